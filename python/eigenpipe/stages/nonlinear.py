"""Preprocessing that is not affine."""

import numpy as np

from ..stage import Stage
from ..steps import FillGaps, SignedLog, UnitLength
from ..summary import Summary


class Impute(Stage):
    """Fills each gap (NaN, null or a masked entry) with its column's mean, or 0 if it has none.

    Put it first, or after `Log1p`. Its inverse passes values through.
    """

    needs = "gaps"
    affine = False

    def learn(self, summary: Summary) -> FillGaps:
        return FillGaps(np.nan_to_num(summary.observed_mean))


class Log1p(Stage):
    """Compresses large values: `sign(x) * log(1 + |x|)`."""

    needs = "nothing"
    affine = False

    def learn(self, summary: Summary) -> SignedLog:
        return SignedLog()


class Normalize(Stage):
    """Scales each row to length 1; a row of zeros stays. Its inverse passes values through."""

    needs = "nothing"
    affine = False

    def learn(self, summary: Summary) -> UnitLength:
        return UnitLength()
