"""Type aliases that the whole package shares."""

from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
AnyArray: TypeAlias = NDArray[Any]
Label: TypeAlias = str | int
Labels: TypeAlias = tuple[Label, ...]
Path: TypeAlias = str | PathLike[str]
Progress: TypeAlias = bool | Callable[[float], object]
