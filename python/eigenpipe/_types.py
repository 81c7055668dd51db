"""Types that the whole package shares."""

from collections.abc import Callable
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type AnyArray = NDArray[Any]
type Label = str | int
type Labels = tuple[Label, ...]
#: Of a column. An "empty" one has no value and no type to go by, and a date is of an "other" kind.
type Kind = Literal["numeric", "boolean", "categorical", "empty", "other"]
type QuantileMethod = Literal["linear", "averaged_inverted_cdf"]
type Path = str | PathLike[str]
type Progress = bool | Callable[[float], object]
