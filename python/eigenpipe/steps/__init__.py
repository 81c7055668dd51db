"""What `Stage.learn` returns: the kinds of step that the runtime can carry out."""

from ._base import Affine, Step
from ._nested import Branches, KernelMap, decompile, kernel_record, suffix_of
from ._regression import RegressionFill
from ._values import (
    Bounds,
    Codes,
    FillGaps,
    IsMissing,
    NormalScores,
    Piecewise,
    RowZScores,
    SignedExp,
    SignedLog,
    UnitLength,
    UnitMax,
    UnitSum,
    YeoJohnson,
)

__all__ = [
    "Affine",
    "Bounds",
    "Branches",
    "Codes",
    "FillGaps",
    "IsMissing",
    "KernelMap",
    "NormalScores",
    "Piecewise",
    "RegressionFill",
    "RowZScores",
    "SignedExp",
    "SignedLog",
    "Step",
    "UnitLength",
    "UnitMax",
    "UnitSum",
    "YeoJohnson",
    "decompile",
    "kernel_record",
    "suffix_of",
]
