"""Preprocessing that is not affine."""

from ..steps import SignedLog, UnitLength
from ..summary import Summary
from .scaling import Columnwise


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
