"""The last PCA of a fit, taken apart for diagnostics and likelihoods."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from .. import _core
from .._types import AnyArray
from ..steps import Affine
from .fitted import Fit, FittedStep

#: Packing the axes costs far more than measuring one row, so it is done once for each fit.
_COMPILED: WeakKeyDictionary[Fit, _core.Subspace] = WeakKeyDictionary()


def pca_of(fit: Fit) -> FittedStep:
    assert fit.pca is not None
    return fit.steps[fit.pca]


def span(fit: Fit, kept: AnyArray | bool = True) -> _core.Subspace:
    """The subspace of the `kept` axes of the last PCA."""
    model, pca = fit.model, pca_of(fit)
    centring = Affine(pca.step.part("center"), pca.step.part("scale"))._compile()
    before, variances = [*model.steps[: fit.pca], centring], fit.attributes["explained_variance"]
    return _core.Subspace(model.n_inputs, before, pca.matrix() * kept, variances, model.needs_f64)


def subspace_of(fit: Fit) -> _core.Subspace:
    """The subspace of the kept axes."""
    if fit not in _COMPILED:
        _COMPILED[fit] = span(fit)
    return _COMPILED[fit]
