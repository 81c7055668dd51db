"""Means of columns that have gaps."""

from typing import TypeAlias

import numpy as np

from ._types import Array

#: Each column's mean without its gaps, and the weight behind it.
Observed: TypeAlias = tuple[Array, Array]


def merge_observed(ours: Observed | None, theirs: Observed) -> Observed:
    if ours is None:
        return theirs
    weight = ours[1] + theirs[1]
    moved = ours[0] + (theirs[0] - ours[0]) * (theirs[1] / np.where(weight > 0, weight, 1))
    return np.where(theirs[1] == 0, ours[0], np.where(ours[1] == 0, theirs[0], moved)), weight
