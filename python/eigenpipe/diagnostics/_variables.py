"""How the variables relate to the components."""

import numpy as np

from .. import _core
from .._model.fitted import Fitted
from .._model.subspace import axes_of, scale_of
from .._types import Array
from ..stage import Stage
from ._model import fit_with_pca


def _ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, and 0 where the denominator is."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def _loadings(fitted: Fitted) -> Array:
    """Each variable's covariance with each component at unit variance, after later rotations."""
    assert fitted.pca is not None
    deviations = np.sqrt(fitted.attributes["explained_variance"])
    loadings: Array = axes_of(fitted) * deviations
    # How each output depends on the whitened scores: a diagonal, until a step mixes them.
    mixing = deviations
    for step in fitted.model.steps[fitted.pca + 1 :]:
        parts = step.parts()
        matrix = parts.get("matrix")
        is_square = step.kind == "dense" and parts["matrix"].shape[1] == len(deviations)
        if step.kind != "diagonal" and not is_square:
            break
        mixing = mixing * parts.get("scale", 1.0)
        if matrix is not None:
            mixing = _core.multiply(np.diag(mixing) if mixing.ndim == 1 else mixing, matrix)
    if mixing.ndim == 1:
        return loadings * np.where(mixing < 0, -1.0, 1.0)
    return _core.multiply(loadings, _ratio(mixing, np.linalg.norm(mixing, axis=0)))


def correlations(model: Stage) -> Array:
    """The correlation of each variable with each component on the training data, p × k.

    On standardized data these are the loadings, FactoMineR's coordinates of the variables. After
    `Varimax` or `align_to` the components are the turned ones, which `transform` returns.
    A constant column or a null component gives 0.
    """
    fitted = fit_with_pca(model)
    deviations = np.sqrt(fitted.attributes["column_variance"])[:, np.newaxis]
    signs = np.where(scale_of(fitted) < 0, -1.0, 1.0)[:, np.newaxis]
    return np.clip(_ratio(_loadings(fitted) * signs, deviations), -1, 1)


def cos2(model: Stage) -> Array:
    """The share of each variable's variance that each component explains, p × k.

    These are the squared `correlations`. With every component kept, each row sums to 1.
    """
    return np.square(correlations(model))


def contributions(model: Stage) -> Array:
    """Each variable's share in each component, in percent, p × k.

    Each column sums to 100, except that of a null component, which is 0.
    """
    squares = np.square(_loadings(fit_with_pca(model)))
    return 100 * _ratio(squares, squares.sum(axis=0))
