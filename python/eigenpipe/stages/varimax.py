"""Rotations of the components of a PCA."""

import numpy as np

from .. import _core
from .._checks import bad_parameter, is_number
from .._fit.attributes import FactorAttributes
from .._types import AnyArray, Array
from ..stage import Stage
from ..steps import Affine
from ..summary import Summary

#: Past this, two oblique factors are one, and their pattern is huge numbers that cancel.
MOST_CORRELATION = 0.9999


class Varimax(Stage):
    """Whitens the scores of the `PCA` before it, and rotates them so each loads on few variables.

    The criterion is Kaiser-normalised, as in R's `varimax`, and is iterated until its gradient is
    zero to machine precision. Constant columns have no say, and null components stay last and give
    0.

    The pipeline's `loadings_` are then the rotated ones, in descending order of their sums of
    squares, and the largest entry of each is positive. Its `components_` and
    `explained_variance_` go on describing the `PCA`.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> pipe = ep.Pipeline([ep.Standardize(), ep.PCA(2), ep.Varimax()]).fit(X)
    >>> pipe.loadings_[:2].round(2)
    array([[ 0.17,  0.81],
           [-0.59,  0.25]])
    """

    role = "rotation"

    def validate_width(self, width: int) -> int:
        return width

    def learn(self, summary: Summary) -> Affine:
        loadings, live, scale = _whitening(self, summary)
        rotation = np.eye(len(scale))
        if len(live):
            found = _core.varimax(loadings)
            rotation[np.ix_(live, live)] = _arranged(loadings, found, found)[0]
        return Affine(
            center=summary.mean if summary.uncorrelated else None,
            scale=scale,
            matrix=rotation,
            orthonormal=True,
            variance=scale > 0 if summary.uncorrelated else None,
        )


class Promax(Stage, FactorAttributes):
    """Rotates the scores of the `PCA` before it to factors that may be correlated.

    It is R's `promax`: the varimax loadings are raised to a power, which leaves little of the small
    ones, and the factors are those whose loadings come closest to that. They have unit variance,
    and descend by the variance that they explain. Null components stay last and give 0.

    The pipeline's `loadings_` are then the pattern: the weights of the factors in each variable.
    `diagnostics.correlations` gives the structure.

    Parameters
    ----------
    power : float, default=4
        At least 1. A higher power gives a simpler pattern and more correlated factors, and 1 gives
        `Varimax`.

    Attributes
    ----------
    factor_correlations_ : ndarray of shape (n_components, n_components)
        The correlations of the factors.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> rng = np.random.default_rng(0)
    >>> traits = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], size=2000)
    >>> items = traits.repeat(4, axis=1) + 0.3 * rng.normal(size=(2000, 8))
    >>> model = ep.Pipeline([ep.PCA(2, standardize=True), ep.Promax()]).fit(items)
    >>> model.factor_correlations_.round(1)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    role = "rotation"

    def __init__(self, power: float = 4) -> None:
        self.power = power

    def validate(self) -> None:
        if not (is_number(self.power) and self.power >= 1):
            raise bad_parameter(self, "power", "a finite number of at least 1, such as 4")

    def validate_width(self, width: int) -> int:
        return width

    def learn(self, summary: Summary) -> Affine:
        loadings, live, scale = _whitening(self, summary)
        to_pattern, to_factors, block = np.eye(len(scale)), np.eye(len(scale)), np.ix_(live, live)
        if len(live):
            found = _core.promax(loadings, float(self.power))
            to_pattern[block], to_factors[block] = _arranged(loadings, *found)
        correlations = np.triu(_core.multiply(to_factors.T, to_factors), 1)
        if abs(correlations).max() > MOST_CORRELATION:
            raise ValueError(
                "Promax finds two factors that are almost perfectly correlated. That happens "
                "when the columns differ much in variance, so put Standardize first."
            )
        return Affine(
            center=summary.mean if summary.uncorrelated else None,
            scale=scale,
            matrix=to_factors,
            inverse=to_pattern.T,
            attributes={"factor_correlations": correlations + correlations.T + np.eye(len(scale))},
        )


def _whitening(stage: Stage, summary: Summary) -> tuple[Array, AnyArray, Array]:
    """The loadings and the positions of the components that vary, and what whitens all of them."""
    loadings = summary.loadings
    if loadings is None:
        raise ValueError(
            f"{type(stage).__name__} rotates loadings, so it must follow a PCA, with only Whiten "
            "or selectors between them."
        )
    # The scores of an uncentred PCA are orthogonal about 0, not about their mean.
    variance = (summary if summary.uncorrelated else summary.about_zero()).variance
    live = np.flatnonzero((variance > 0) & loadings.any(axis=0))
    scale = np.zeros(len(variance))
    scale[live] = variance[live] ** -0.5
    return loadings[:, live], live, scale


def _arranged(loadings: Array, to_pattern: Array, to_factors: Array) -> tuple[Array, Array]:
    """Both matrices of a rotation, with the order and signs of their columns fixed."""
    loadings = loadings / abs(loadings).max()
    pattern = _core.multiply(loadings, to_pattern)
    sizes = abs(pattern)
    leaders = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-4), axis=0)
    signs = np.where(pattern[leaders, np.arange(len(leaders))] < 0, -1.0, 1.0)
    # Factors of one size go in the order of their leading variables, not that of rounding errors.
    explained = (pattern * _core.multiply(loadings, to_factors)).sum(axis=0)
    order = np.argsort(-explained)
    tiers = np.cumsum(np.r_[True, explained[order][1:] < explained[order][:-1] * (1 - 2e-6)])
    order = order[np.lexsort((leaders[order], tiers))]
    return (to_pattern * signs)[:, order], (to_factors * signs)[:, order]
