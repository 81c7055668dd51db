"""Quantiles of T² and Q: from a distribution that they should have, or from their values."""

import math
from statistics import NormalDist

import numpy as np

from .. import _core, _inputs
from .._fit.stage_input import StageInput
from .._types import Array

#: With this many values beyond a quantile, it needs no model of the tail.
MANY_BEYOND = 50
#: The tail that is modelled holds at least this many values, and this many times the level's part.
TAIL_VALUES, TAIL_DEPTH = 40, 8
#: A formula's limit stands until the values' own is this many standard errors above it, or below.
#: Refits on fewer rows shrink T², and later rows tend to vary more, so lowering needs more proof.
RAISING, LOWERING = 0.8, 2.0


class Sample:
    """The weighted values of one statistic. Rows that could not be measured are left out."""

    def __init__(self, values: Array, weights: Array) -> None:
        used = np.flatnonzero((weights > 0) & ~np.isnan(values))
        if len(used) < 3:
            raise ValueError(
                "control_limits needs at least 3 rows with more observed values than the model has "
                f"components, but X has {len(used)}."
            )
        used = used[np.argsort(values[used], kind="stable")]
        # In units of the largest, the variance cannot leave the range of float64.
        self.unit = float(values[used[-1]]) or 1.0
        self.values, self.weights = values[used] / self.unit, weights[used] / weights[used].sum()

    def _summary(self, count: int | None = None) -> StageInput:
        rows = _inputs.read_rows(self.values[:count, np.newaxis], self.weights[:count])[0]
        return StageInput(_core.StageInput.of_rows(rows, None))

    def percentile(self, level: float) -> float:
        return self.unit * float(self._summary().quantiles([level])[0, 0])

    def chi2(self, level: float, *, trimmed: bool = False) -> float:
        """That of a scaled χ². `trimmed` leaves out gross outliers, which would hide the others."""
        count = None
        if trimmed:
            # The cube root of a χ² is nearly normal, so this is over five deviations out.
            low, high = np.cbrt(self._summary().quantiles([0.25, 0.75])[:, 0])
            count = max(
                3, int(np.searchsorted(self.values, (high + 3.5 * (high - low)) ** 3, "right"))
            )
        summary = self._summary(count)
        return self.unit * scaled_chi2(float(summary.mean[0]), float(summary.variance[0]), level)

    def calibrated(self, formula: float, level: float) -> float:
        """The `formula`'s limit, moved to the values' own as far as they contradict it."""
        rate, size = 1 - level, 1 / float(np.square(self.weights).sum())
        tail = min(0.5, max(TAIL_DEPTH * rate, TAIL_VALUES / size))
        if size * tail < 10:
            return formula
        if size * rate >= MANY_BEYOND or rate > 0.1:
            return self.percentile(level)
        own = self._by_tail(tail, rate)
        # The count beyond a limit is about Poisson, which gives the standard error of its rate.
        error = own - self._by_tail(tail, rate * math.exp(min(1.0, (size * rate) ** -0.5)))
        allowed, gap = error * (RAISING if own > formula else LOWERING), formula - own
        return formula if abs(gap) <= allowed else own + allowed * (allowed / gap)

    def _by_tail(self, tail: float, rate: float) -> float:
        """From a generalized Pareto law for the cube roots of the largest `tail` of the values.

        It is fitted by probability-weighted moments (Hosking and Wallis, 1987).
        """
        beyond = np.cumsum(self.weights[::-1])[::-1]
        first = min(max(1, int(np.count_nonzero(beyond > tail))), len(beyond) - 1)
        roots, tail = np.cbrt(self.values[first - 1 :]), float(beyond[first])
        excess, weights = roots[1:] - roots[0], self.weights[first:] / tail
        mean = float((weights * excess).sum())
        if mean == 0:
            return self.unit * float(self.values[-1])
        ratio = float((weights * excess * (beyond[first:] / tail - weights / 2)).sum()) / mean
        # A very negative shape would end the tail near the largest value that was seen.
        shape = min(max(2 - 1 / max(1 - 2 * ratio, 1e-9), -0.15), 0.6) or 1e-12
        growth = math.expm1(shape * math.log(tail / rate)) / shape
        return self.unit * max(0.0, float(roots[0]) + mean * (1 - shape) * growth) ** 3


def scaled_chi2(mean: float, variance: float, level: float) -> float:
    """The quantile of the g·χ²(h) that has this mean and variance (Box, 1954)."""
    if variance == 0:
        return mean
    return variance / (2 * mean) * _core.chi_squared_quantile(level, 2 * mean * mean / variance)


def jackson_mudholkar(spectrum: Array, level: float) -> float:
    """The quantile of Q for normal residuals with these eigenvalues."""
    unit = float(spectrum.max())
    if unit == 0:
        return 0.0
    first, second, third = (float(((spectrum / unit) ** order).sum()) for order in (1, 2, 3))
    power = 1 - 2 * first * third / (3 * second**2)
    if power < 1e-3:
        # A few large eigenvalues among many small ones leave no positive power that would do.
        return unit * scaled_chi2(first, 2 * second, level)
    spread = NormalDist().inv_cdf(level) * power * math.sqrt(2 * second) / first
    root = 1 + spread + second * power * (power - 1) / first**2
    return unit * first * math.pow(max(root, 0.0), 1 / power)
