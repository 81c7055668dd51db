"""Means of columns that have gaps."""

from typing import TypeAlias

import numpy as np

from . import _core
from ._types import Array

#: Each column's mean without its gaps, or NaN if it has no value, and the weight behind it.
Observed: TypeAlias = tuple[Array, Array]


def observed_in(tally: _core.Tally) -> Observed:
    mean = tally.centre() if tally.count else np.full(tally.width, np.nan)
    return mean, np.full(tally.width, tally.weight)


def merge_observed(ours: Observed | None, theirs: Observed) -> Observed:
    if ours is None:
        return theirs
    weight = ours[1] + theirs[1]
    # Moving from the heavier side keeps the digits of the mean, and passes over an empty side.
    swap = theirs[1] > ours[1]
    heavy, light = np.where(swap, theirs[0], ours[0]), np.where(swap, ours[0], theirs[0])
    share = np.minimum(ours[1], theirs[1]) / np.where(weight > 0, weight, 1)
    return np.where(share > 0, heavy + (light - heavy) * share, heavy), weight
