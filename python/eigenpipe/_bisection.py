"""Exact quantiles of rows that lie in many places, from rounds of histograms that merge.

Points are ordered by value and then by weight, and each sits at the middle of its share of the
total weight, as in `Rows.quantiles`. Each round narrows every quantile's range to one bin.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ._types import Array

BINS = 128
#: The fields of a bin, as `Rows.bins` gives them.
WEIGHT, FIRST, FIRST_WEIGHT, LAST, LAST_WEIGHT = range(5)


def merge_bins(ours: Array, theirs: Array) -> Array:
    merged = ours.copy()
    merged[..., WEIGHT] += theirs[..., WEIGHT]
    for end, beyond in ((FIRST, np.less), (LAST, np.greater)):
        is_tie = theirs[..., end] == ours[..., end]
        further = np.where(
            is_tie,
            beyond(theirs[..., end + 1], ours[..., end + 1]),
            beyond(theirs[..., end], ours[..., end]),
        )
        merged[further, end : end + 2] = theirs[further, end : end + 2]
    return merged


def _narrow(bins: Array, target: float) -> tuple[float, float, float]:
    """The range that holds the position `target`, and that position from the range's start."""
    starts = np.concatenate([[0], bins[:-1, WEIGHT].cumsum()])
    firsts = starts + bins[:, FIRST_WEIGHT] / 2
    at = max(0, int(firsts.searchsorted(target, "right")) - 1)
    low, high = bins[at, FIRST], bins[at, LAST]
    last = starts[at] + bins[at, WEIGHT] - bins[at, LAST_WEIGHT] / 2
    if target < last:
        return low, high, target - starts[at]
    if target > last and at + 1 < len(bins):
        high += (bins[at + 1, FIRST] - high) * ((target - last) / (firsts[at + 1] - last))
    return high, high, 0


def quantiles(
    histograms: Callable[[Array, Array], Array],
    extremes: tuple[Array, Array],
    levels: Sequence[float],
) -> Array:
    """One row for each of `levels`. `histograms(low, high)` is `Rows.bins` over all the rows."""
    if list(levels) != sorted(levels) or not all(0 <= level <= 1 for level in levels):
        raise ValueError("quantiles need levels that ascend within 0 to 1")
    found = np.repeat(histograms(*extremes), len(levels), axis=1)
    low, high, targets = np.zeros((3, *found.shape[:2]))
    for column, level in np.ndindex(targets.shape):
        bins = found[column, level][found[column, level, :, WEIGHT] > 0]
        start = bins[0, FIRST_WEIGHT] / 2
        span = bins[:, WEIGHT].sum() - start - bins[-1, LAST_WEIGHT] / 2
        targets[column, level] = start + levels[level] * span
    unsettled = np.ones(targets.shape, bool)
    while True:
        for at in zip(*unsettled.nonzero(), strict=True):
            bins = found[at][found[at][:, WEIGHT] > 0]
            if len(bins) == 0:
                raise ValueError("X gave other rows when it was read again. Persist it first.")
            low[at], high[at], targets[at] = _narrow(bins, targets[at])
        unsettled = low < high
        if not unsettled.any():
            return np.ascontiguousarray(low.T)
        found = histograms(low.ravel(), np.where(unsettled, high, -np.inf).ravel())
