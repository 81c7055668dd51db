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

    The rows of `components_` have unit length and exact zeros, and need not be orthogonal. A
    column enters a component when its loading is above `alpha` typical deviations of that
    component's columns; for standardized data, when its correlation with the component's factor
    is above `alpha`. So 0 gives PCA, and 1 leaves about one column in each.

    `explained_variance_` counts only what the earlier components leave unexplained, so it can be
    summed. Each component's first largest entry is positive.

    The search ends when no entry moves by more than `tol`, or with a `ConvergenceWarning` after
    `max_iter` iterations. Nothing in it is random: `random_state` is accepted and changes nothing.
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
