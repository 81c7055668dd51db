"""Rules that keep the components that stand out from noise."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from .. import _core
from .._checks import bad_parameter, check_count, is_count, is_number
from .._types import Array
from ..stage import Selector
from ..summary import Summary

#: The multiply-adds that `ParallelAnalysis` spends by default, within its fewest and most draws.
BUDGET = 2e10
FEWEST_DRAWS, MOST_DRAWS = 20, 500
#: Of weighted rows, this many of the heaviest are drawn one by one, and two more for each column.
HEAVY_ROWS = 200
#: A fit asks for the count and then for the cutoff, and one set of draws serves both.
_DRAWN: WeakKeyDictionary[Summary, dict[object, Array]] = WeakKeyDictionary()


def _rows_to_draw(summary: Summary) -> tuple[list[float], int]:
    """The heaviest rows' fractions of the weight, and the degrees of freedom of the other rows."""
    effective, weights = summary.effective_samples, summary.weights
    if weights is None or effective == summary.n_samples:
        return [], max(1, round(effective) - 1)
    fractions, count = (
        np.sort(weights[weights > 0])[::-1] / weights.sum(),
        HEAVY_ROWS + 2 * summary.n_features,
    )
    rest = fractions[count:] / fractions[count:].max(initial=1e-300)
    return fractions[:count].tolist(), round(
        rest.sum() ** 2 / np.square(rest).sum()
    ) if rest.any() else 0


class ParallelAnalysis(Selector):
    """Keeps the leading eigenvalues that beat those of independent columns (Horn, 1965).

    The independent columns are normal, with the data's own variances, rows and weights, so a
    column's large unit is no evidence of a component. The first eigenvalue that fails ends the
    count. A draw costs p·min(n, p)² operations, however many the rows are.

    Parameters
    ----------
    n_draws : int, optional
        How many spectra to draw. By default there are 500, falling to 20 as min(n, p) reaches about
        1,000, where spectra hardly vary.
    quantile : float, default=0.95
        Each eigenvalue must be above this quantile of the draws at its rank.
    random_state : int, default=0
        The seed of the draws.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 40)) + rng.normal(size=(500, 40))
    >>> ep.Pipeline([ep.Standardize(), ep.PCA(), ep.ParallelAnalysis()]).fit(X).n_components_
    3
    """

    def __init__(
        self, n_draws: int | None = None, *, quantile: float = 0.95, random_state: int = 0
    ) -> None:
        self.n_draws = n_draws
        self.quantile = quantile
        self.random_state = random_state

    def validate(self) -> None:
        if self.n_draws is not None and not (is_count(self.n_draws, 1) and self.n_draws <= 10**9):
            raise bad_parameter(self, "n_draws", "None or a whole number from 1 to 10**9")
        if not (is_number(self.quantile) and 0 < self.quantile < 1):
            raise bad_parameter(self, "quantile", "between 0 and 1, such as 0.95")
        check_count(self, "random_state", 0)

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        cutoff = self.cutoff(eigenvalues, summary)
        return int(np.logical_and.accumulate(eigenvalues[: len(cutoff)] > cutoff).sum())

    def cutoff(self, eigenvalues: Array, summary: Summary) -> Array:
        drawn = _DRAWN.setdefault(summary, {})
        key = (self.n_draws, self.quantile, self.random_state, len(eigenvalues))
        if key not in drawn:
            drawn[key] = self._draw(len(eigenvalues), summary)
        return drawn[key]

    def _draw(self, length: int, summary: Summary) -> Array:
        variance, (heavy, freedom) = summary.variance, _rows_to_draw(summary)
        if not variance.any():
            return np.empty(0)
        # Sorted, the variances give the same draws whatever the order of the columns.
        relative = np.sort(variance[variance > 0])[::-1] / variance.max()
        rank = min(freedom + len(heavy), len(relative), length)
        affordable = int(BUDGET / (len(relative) * rank * (rank + len(heavy) + 100)))
        draws = self.n_draws or min(MOST_DRAWS, max(FEWEST_DRAWS, affordable))
        spectra = _core.noise_spectra(
            relative, freedom, heavy, draws, int(self.random_state) % 2**64
        )[:, :rank]
        return np.asarray(variance.max() * np.quantile(spectra, self.quantile, axis=0))


class GavishDonoho(Selector):
    """Keeps the components that lower the error of denoising (Gavish and Donoho, 2014).

    It is the hard threshold on singular values that minimises the squared error of a large low-rank
    matrix under white noise. For a square matrix that is 2.858 times the median singular value, or
    (4/√3)·√n·`noise`.

    Parameters
    ----------
    noise : float, optional
        The standard deviation of the noise, in the units that the `PCA` sees. By default it comes
        from the median eigenvalue, which stands for the noise only if the signal takes well under
        half of the components. If that median is 0, the rule keeps the rank.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 40)) + rng.normal(size=(500, 40))
    >>> ep.Pipeline([ep.PCA(), ep.GavishDonoho()]).fit(X).n_components_
    3
    """

    def __init__(self, noise: float | None = None) -> None:
        self.noise = noise

    def validate(self) -> None:
        if self.noise is not None and not (is_number(self.noise) and self.noise >= 0):
            raise bad_parameter(self, "noise", "None or a finite deviation of at least 0")

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        return int(np.count_nonzero(eigenvalues > self.cutoff(eigenvalues, summary)))

    def cutoff(self, eigenvalues: Array, summary: Summary) -> float:
        freedom, rank = (
            max(1, round(summary.effective_samples) - 1),
            int(np.count_nonzero(eigenvalues)),
        )
        short, long = sorted([freedom, int(np.count_nonzero(summary.variance))])
        if self.noise is not None:
            noise_level = float(self.noise) * float(self.noise) * long / freedom
        elif 2 * rank <= short:
            return 0.0
        else:
            # Repeated rows or columns add null directions, which hold no noise to measure.
            short = min(short, rank)
            median = np.median(np.sqrt(eigenvalues[:short])) ** 2
            noise_level = median / _marchenko_pastur_median(short / long)
        aspect = short / long
        factor = 2 * (aspect + 1) + 8 * aspect / (
            aspect + 1 + math.sqrt(aspect * (aspect + 14) + 1)
        )
        return float(factor * noise_level)


def _marchenko_pastur_median(aspect: float) -> float:
    """The median eigenvalue of unit noise in a table with this ratio of sides, at most 1."""

    def eigenvalue(angle: Array) -> Array:
        return 1 + aspect - 2 * math.sqrt(aspect) * np.cos(angle)

    # Over this angle the density is smooth, so the midpoint rule is right to about 1e-7.
    edges = np.linspace(0, math.pi, 4097, dtype=np.float64)
    middles = (edges[1:] + edges[:-1]) / 2
    mass = np.cumsum(np.sin(middles) ** 2 / eigenvalue(middles))
    return float(np.interp(mass[-1] / 2, mass, eigenvalue(edges[1:])))
