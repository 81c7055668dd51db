"""Principal component analysis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np

from .. import _selection
from .._errors import bad_parameter, check_flags, is_count, is_number
from .._types import Array
from ..stage import Selector, Stage
from ..steps import Affine
from ..summary import ALL, Summary
from .minka import MinkaMLE
from .scaling import Standardize
from .selectors import CumulativeVariance, Kaiser
from .whiten import Whiten


class PCA(Stage):
    """Centres the data and rotates them onto their principal axes, exactly.

    `n_components` is a count, a share of the variance in (0, 1], "kaiser", "mle", or None for all
    min(n, p). `standardize` and `whiten` put those stages before and after. `center=False` takes
    the axes of the second moments about 0, which keeps dot products.

    Each component's first largest entry is positive. The remaining parameters are scikit-learn's;
    they are accepted and change nothing.
    """

    needs = "covariance"
    _role = "pca"

    def __init__(
        self,
        n_components: float | Literal["kaiser", "mle"] | None = None,
        *,
        whiten: bool = False,
        standardize: bool = False,
        center: bool = True,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.standardize = standardize
        self.center = center
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def _limits(self, handed: Sequence[Stage]) -> tuple[int, list[Selector]]:
        """The count that was asked for, if any, and every rule that applies."""
        wanted, rules = self.n_components, cast("list[Selector]", list(handed))
        if wanted is None or is_count(wanted, 1):
            return ALL if wanted is None else int(wanted), rules
        if isinstance(wanted, str) and wanted in ("kaiser", "mle"):
            return ALL, [Kaiser() if wanted == "kaiser" else MinkaMLE(), *rules]
        if is_number(wanted) and 0 < float(wanted) <= 1:
            return ALL, [CumulativeVariance(float(wanted)), *rules]
        expected = (
            "a count of at least 1, a share of the variance in (0, 1], 'kaiser', 'mle' or None"
        )
        raise bad_parameter(self, "n_components", expected)

    def validate(self) -> None:
        self._limits(())
        check_flags(self, "whiten", "standardize", "center")

    def expand(self) -> Sequence[Stage]:
        before = [Standardize()] if self.standardize else []
        return [*before, self, Whiten()] if self.whiten else [*before, self]

    def _components(self, rules: Sequence[Stage]) -> int:
        return min(_selection.likely_count(*self._limits(rules)), ALL)

    def learn(self, summary: Summary) -> Affine:
        return self._learn_with(summary, ())

    def _learn_with(self, summary: Summary, rules: Sequence[Stage]) -> Affine:
        limit, selectors = self._limits(rules)
        length = min(summary.n_samples, summary.n_features)
        if length < limit != ALL:
            raise ValueError(
                f"PCA: n_components={limit} must be between 1 and min(n_samples, n_features)={length}, "
                f"as X has n_samples={summary.n_samples} and n_features={summary.n_features}."
            )
        seen = summary if self.center else summary.about_zero()
        kept: list[int] | slice
        if selectors:
            kept, spectrum = _selection.select(seen, limit, selectors)
            count = kept[-1] + 1
        else:
            count = min(limit, length)
            kept, spectrum = slice(None), seen.eigenvalues(count)
        leading, vectors = seen.eigen(count)
        spectrum[:count] = leading
        if isinstance(kept, list) and len(kept) == count:
            kept = slice(None)
        values, variance = leading[kept], seen.variance
        total = float(variance.sum())
        return Affine(
            center=summary.mean if self.center else None,
            matrix=vectors[:, kept],
            orthonormal=True,
            variance=values if self.center else None,
            attributes={
                "explained_variance": values,
                "spectrum": spectrum,
                "ranks": np.arange(count)[kept],
                "column_variance": variance,
                "total_variance": total,
                "noise_variance": _mean_dropped(spectrum, kept, count, total, length),
            },
        )

    def get_covariance(self) -> Array:
        """The input's covariance under probabilistic PCA, p × p. Whitening does not change it."""
        from .._likelihood import Gaussian

        return Gaussian(self._fitted).covariance()

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        from .._likelihood import Gaussian

        return Gaussian(self._fitted).precision()

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row under probabilistic PCA. Whitening does not change it."""
        from .._likelihood import Gaussian

        return Gaussian(self._fitted).log_likelihood(X)

    def score(self, X: Any, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(np.mean(self.score_samples(X)))


def _mean_dropped(
    spectrum: Array, kept: list[int] | slice, count: int, total: float, length: int
) -> float:
    skipped = np.delete(spectrum[:count], kept) if isinstance(kept, list) else ()
    # Subtracting from the total loses small eigenvalues, so it is done only if they are unknown.
    after = (
        spectrum[count:].sum()
        if len(spectrum) == length
        else max(0.0, total - spectrum[:count].sum())
    )
    return float(after + sum(skipped)) / max(1, length - count + len(skipped))
