"""Eigenpairs of rows that come in batches, where one pass for the covariance will not do."""

from functools import partial

import numpy as np

from .. import _core
from .._inputs.batches import Batches
from .._types import Array

#: Up to this many numbers in the covariance, or in the rows if they are fewer, one pass is best.
DIRECT_VALUES = 2**24
#: Past this many there is no falling back on them.
MOST_DIRECT_VALUES = 2**27
MOST_PASSES = 2000
#: The covariance gives eigenvalues above this ratio to the largest as accurately as is promised.
RESOLVED = 1e-5

_Product = tuple[Array, float]


def _weighted_mean(ours: _Product, theirs: _Product) -> _Product:
    weight = ours[1] + theirs[1]
    if not (ours[1] and theirs[1]):
        return ours if ours[1] else theirs
    mean = theirs[0] - ours[0]
    mean *= theirs[1] / weight
    mean += ours[0]
    return mean, weight


class BatchSolver:
    """Drives the core's solvers that ask for passes, and keeps what they found."""

    def __init__(self, batches: Batches, core: _core.StageInput) -> None:
        self._batches, self._core = batches, core
        #: The pairs from Lanczos, for the centred and the uncentred second moments.
        self.found: dict[bool, tuple[Array, Array]] = {}
        self._is_refined = False

    def may_iterate(self, count: int, length: float) -> bool:
        """Whether Lanczos suits `count` components of `length` rows, which is NaN if unknown."""
        width, least = self._core.width, 8 * _core.lanczos_block(count)
        side = float(np.fmin(length, width))
        is_large = side * width > (DIRECT_VALUES if side >= least else MOST_DIRECT_VALUES)
        return is_large and width >= least

    def _multiply(self, vectors: Array, columns: Array, is_single: bool) -> Array:
        work = partial(_core.batch_product, vectors, columns, is_single)
        return self._batches.reduce(self._core.steps[0], work, _weighted_mean)[0]

    def iterated(self, count: int, centred: bool, length: int) -> tuple[Array, Array] | None:
        """At least `count` pairs, or None if they are better found from the covariance."""
        pairs = self.found.get(centred)
        if pairs is not None and len(pairs[0]) >= count:
            return pairs
        if not self.may_iterate(count, length):
            return None
        side = min(length, self._core.width)
        # Forming the covariance costs about as much as this many passes.
        passes = max(16, side // (4 * _core.lanczos_block(count)))
        can_form = side * self._core.width <= MOST_DIRECT_VALUES
        pairs = _core.eigen_in_passes(
            self._core, count, centred, passes if can_form else MOST_PASSES, self._multiply
        )
        if pairs is not None:
            self.found[centred] = pairs
        return pairs

    def refine(self, values: Array) -> bool:
        """Gives an array-like a second pass if `values` are in doubt. Says whether to ask again."""
        if self._is_refined or not self._batches.is_array or values[-1] > RESOLVED * values[0]:
            return False
        self._is_refined, steps = True, self._core.steps[0]
        _core.refine_in_a_pass(self._core, lambda step: self._batches.moments([*steps, step], True))
        return True
