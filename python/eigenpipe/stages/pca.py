"""Principal component analysis."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum
from typing import Any, Literal

import numpy as np

from .._errors import bad_parameter, check_flags, is_count, is_number
from .._fit import selection as _selection
from .._types import Array
from ..stage import Selector, Stage
from ..steps import Affine
from ..summary import ALL, Summary
from .minka import MinkaMLE
from .scaling import Standardize
from .selectors import CumulativeVariance, Kaiser
from .whiten import Whiten

#: A spectrum of up to this length is cheap enough to find whole.
SMALL_SPECTRUM = 1000


class PCA(Stage):
    """Centres the data and rotates them onto their principal axes, exactly.

    `n_components` is a count, a share of the variance in (0, 1], "kaiser", "mle", or None for all
    min(n, p). `standardize` and `whiten` put those stages before and after. `center=False` takes
    the axes of the second moments about 0, which keeps dot products.

    Each component's first largest entry is positive. The remaining parameters are scikit-learn's;
    they are accepted and change nothing.
    """

    needs = "covariance"
    role = "pca"
    _selectors: Sequence[Selector] = ()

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

    def _limits(self) -> tuple[int, list[Selector]]:
        """The count that was asked for, if any, and every rule that applies."""
        wanted, rules = self.n_components, list(self._selectors)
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
        self._limits()
        check_flags(self, "whiten", "standardize", "center")

    def expand(self) -> Sequence[Stage]:
        before = [Standardize()] if self.standardize else []
        return [*before, self, Whiten()] if self.whiten else [*before, self]

    def eigenpairs(self) -> int:
        return _selection.likely_count(*self._limits())

    def with_selectors(self, selectors: Sequence[Selector]) -> PCA:
        bound = object.__new__(type(self))
        bound.__dict__.update(self.__dict__, _selectors=selectors)
        return bound

    def learn(self, summary: Summary) -> Affine:
        limit, rules = self._limits()
        length = min(summary.n_samples, summary.n_features)
        if length < limit != ALL:
            raise ValueError(
                f"PCA: n_components={limit} must be between 1 and min(n_samples, n_features)="
                f"{length}, as X has n_samples={summary.n_samples} and "
                f"n_features={summary.n_features}."
            )
        seen = summary if self.center else summary.about_zero()
        ranks, spectrum = _selection.select(seen, min(limit, length), rules)
        count = ranks[-1] + 1
        values, vectors = seen.eigen(count)
        variance = seen.variance
        total = float(np.add.reduce(variance))
        # On a few numbers, Python's sums are quicker than NumPy's.
        rest = total - fsum(spectrum.tolist())
        if len(spectrum) < length <= SMALL_SPECTRUM and rest < 1e-4 * total:
            # Too little is left for that subtraction to tell. Sparse rows are summed in float64,
            # and would be made dense for it if they are wide, so they get more room.
            is_spared = seen.sparse_input and length < seen.n_features and rest > 1e-11 * total
            spectrum = spectrum if is_spared else seen.eigenvalues()
        spectrum[:count] = values
        dropped = fsum(spectrum.tolist()[count:]) + max(0, rest) * (len(spectrum) < length)
        if len(ranks) < count:
            dropped += np.delete(values, ranks).sum()
            values, vectors = values[ranks], vectors[:, ranks]
        return Affine(
            center=summary.mean if self.center else None,
            matrix=vectors,
            orthonormal=True,
            variance=values if self.center else None,
            attributes={
                "explained_variance": values,
                "spectrum": spectrum,
                "ranks": ranks,
                "column_variance": variance,
                "total_variance": total,
                "noise_variance": dropped / max(1, length - len(ranks)),
            },
        )

    def get_covariance(self) -> Array:
        """The input's covariance under probabilistic PCA, p × p. Whitening does not change it."""
        from .._model.likelihood import Gaussian

        return Gaussian(self._fitted).covariance()

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        from .._model.likelihood import Gaussian

        return Gaussian(self._fitted).precision()

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row under probabilistic PCA. Whitening does not change it."""
        from .._model.likelihood import Gaussian

        return Gaussian(self._fitted).log_likelihood(X)

    def score(self, X: Any, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(np.mean(self.score_samples(X)))
