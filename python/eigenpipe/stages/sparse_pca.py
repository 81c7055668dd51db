"""Sparse principal components."""

from typing import Any

import numpy as np

from .. import _core
from .._checks import check_not_negative
from .._fit.attributes import IterationAttributes, LinearAttributes
from ..stage import Stage
from ..steps import Affine
from ..summary import Summary
from . import iterative


class SparsePCA(Stage, LinearAttributes, IterationAttributes):
    """Centres the data and projects them onto components that each use few columns.

    An ℓ1 penalty picks each component's columns, and their values are then refitted without it.

    Parameters
    ----------
    n_components : int, optional
        The number of components, by default min(n_samples, n_features).
    alpha : float, default=0.3
        On standardized data, a column enters a component when its correlation with the component's
        factor is above `alpha`. Other data are measured in the typical deviation of the component's
        columns. So 0 gives PCA, and 1 leaves about one column in each. Unlike scikit-learn's, it
        does not depend on the units or on the number of rows.
    max_iter : int, default=10000
        The most iterations, after which it gives a `ConvergenceWarning`.
    tol : float, default=1e-5
        It stops when no entry moves by more than this.
    random_state : object
        Accepted for scikit-learn's sake. Nothing here is random.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Rows of unit length with exact zeros, which need not be orthogonal. The largest entry
        of each is positive.
    explained_variance_ : ndarray of shape (n_components,)
        What each component explains beyond the earlier ones, so that these can be summed.
    n_iter_ : int
        The number of iterations.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 12))
    >>> X[:, :4] += 2 * rng.normal(size=(500, 1))
    >>> np.flatnonzero(ep.SparsePCA(1).fit(X).components_)
    array([0, 1, 2, 3])
    """

    needs = "covariance"

    def __init__(
        self,
        n_components: int | None = None,
        alpha: float = 0.3,
        *,
        max_iter: int = 10_000,
        tol: float = 1e-5,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def validate(self) -> None:
        iterative.check_optional_count(self, "n_components")
        check_not_negative(self, "alpha")
        iterative.limits(self)

    def validate_width(self, width: int) -> int:
        return iterative.check_columns(self, width)

    def learn(self, summary: Summary) -> Affine:
        count = iterative.count_components(self, summary)
        is_wide = 2 * summary.n_samples < summary.n_features
        if is_wide:
            # The loadings of all n components are a root of the covariance, and far smaller.
            values, vectors = summary.eigen()
            products, start = (vectors * np.sqrt(values)).T, (values[:count], vectors[:, :count])
        else:
            products, start = summary.covariance, summary.eigen(count)
        components, variance, covariances, iterations, converged = _core.sparse_pca(
            products, is_wide, start, float(self.alpha), *iterative.limits(self)
        )
        if not converged:
            iterative.warn_unconverged(self)
        return Affine(
            center=summary.mean,
            matrix=components.T,
            attributes={
                "components": components,
                "explained_variance": variance,
                "covariances": covariances.T,
                "column_variance": summary.variance,
                "total_variance": summary.variance.sum(),
                "n_iter": iterations,
                "converged": converged,
            },
        )
