"""Preprocessing that is not affine, and learns nothing."""

from typing import Literal

from .._checks import bad_parameter
from ..steps import RowZScores, SignedLog, Step, UnitLength, UnitMax, UnitSum
from ..summary import Summary
from .scaling import Columnwise

NORMS = {"l2": UnitLength, "l1": UnitSum, "max": UnitMax, "standard": RowZScores}


class Log1p(Columnwise):
    """Compresses large values, as in counts and prices: `sign(x) * log(1 + |x|)`.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Log1p().fit_transform([[0], [9], [-99]]).ravel().round(2)
    array([ 0.  ,  2.3 , -4.61])
    """

    needs = "nothing"
    affine = False

    def learn(self, summary: Summary) -> SignedLog:
        return SignedLog()


class Normalize(Columnwise):
    """Scales each row by itself. Its inverse passes values through.

    Parameters
    ----------
    norm : {"l2", "l1", "max", "standard"}, default="l2"
        What becomes 1: the row's length, the sum of its magnitudes, or the largest of them. A row
        of zeros stays. "standard" gives the row's z-scores (the standard normal variate of
        spectroscopy), with divisor p − 1, and zeros for a constant row.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Normalize("l1").fit_transform([[1.0, 3.0], [0.0, 0.0]])
    array([[0.25, 0.75],
           [0.  , 0.  ]])
    """

    needs = "nothing"
    affine = False

    def __init__(self, norm: Literal["l2", "l1", "max", "standard"] = "l2") -> None:
        self.norm = norm

    def validate(self) -> None:
        if not (isinstance(self.norm, str) and self.norm in NORMS):
            raise bad_parameter(self, "norm", f"one of {tuple(NORMS)}")

    def learn(self, summary: Summary) -> Step:
        return NORMS[self.norm]()
