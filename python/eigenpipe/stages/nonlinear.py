"""Preprocessing that is not affine."""

import numpy as np

from .._types import Array
from ..steps import FillGaps, SignedLog, UnitLength
from ..summary import Summary
from .scaling import Columnwise


class Impute(Columnwise):
    """Fills each missing value (NaN, null or a masked entry) with its column's mean.

    A column with no values is filled with 0. Put this stage first, or after `Log1p`. Its inverse
    passes values through.
    """

    needs = "gaps"
    affine = False

    @property
    def statistics_(self) -> Array:
        """What fills each column."""
        step = self.steps_[0]
        assert isinstance(step, FillGaps)
        return np.asarray(step.values)

    def learn(self, summary: Summary) -> FillGaps:
        return FillGaps(np.nan_to_num(summary.observed_mean))


class Log1p(Columnwise):
    """Compresses large values: `sign(x) * log(1 + |x|)`."""

    needs = "nothing"
    affine = False

    def learn(self, summary: Summary) -> SignedLog:
        return SignedLog()


class Normalize(Columnwise):
    """Scales each row to length 1; a row of zeros stays. Its inverse passes values through."""

    needs = "nothing"
    affine = False

    def learn(self, summary: Summary) -> UnitLength:
        return UnitLength()
