"""Independent component analysis."""

from typing import Any

from .. import _core
from ..stage import Stage
from ..steps import Affine
from ..summary import ALL, Summary
from . import iterative


class ICA(Stage):
    """Separates the data into independent sources, heavy-tailed and light-tailed alike.

    It whitens the `n_components` leading principal components, by default all min(n, p), and
    rotates them until they are least Gaussian. The sources are `(x - mean_) @ components_.T`, have
    unit variance, and are mixed back by `mixing_`, p × k. Null directions give sources of 0.

    Sources come in order of the variance that they explain or, for white input, of how far from
    Gaussian they are. Each component's first largest entry is positive.

    The search ends when no pair of sources would turn by more than `tol` radians, or with a
    `ConvergenceWarning` after `max_iter` passes. `random_state` picks its start; None means 0.
    """

    needs = "rows"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def validate(self) -> None:
        iterative.check_optional_count(self, "n_components")
        iterative.limits(self)
        iterative.check_seed(self)

    def eigenpairs(self) -> int:
        return min(int(self.n_components or ALL), ALL)

    def learn(self, summary: Summary) -> Affine:
        rows, mean = summary.rows, summary.mean
        eigen = summary.eigen(iterative.count_components(self, summary))
        unmixing, mixing, passes, converged = _core.ica(
            rows, mean, eigen, *iterative.limits(self), iterative.seed(self.random_state)
        )
        if not converged:
            iterative.warn_unconverged(
                self, " Gaussian sources cannot be told apart, so fewer components may help too."
            )
        return Affine(
            center=mean,
            matrix=unmixing.T,
            inverse=mixing,
            variance=eigen[0] > 0,
            attributes={
                "components": unmixing,
                "mixing": mixing.T,
                "explained_variance": (mixing**2).sum(axis=1),
                "total_variance": summary.variance.sum(),
                "n_iter": passes,
                "converged": converged,
            },
        )
