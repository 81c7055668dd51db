"""Types that the whole package shares."""

from collections.abc import Callable
from os import PathLike
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
AnyArray: TypeAlias = NDArray[Any]
Label: TypeAlias = str | int
Labels: TypeAlias = tuple[Label, ...]
#: Of a column. An "empty" one has no value and no type to go by, and a date is of an "other" kind.
Kind: TypeAlias = Literal["numeric", "boolean", "categorical", "empty", "other"]
Path: TypeAlias = str | PathLike[str]
Progress: TypeAlias = bool | Callable[[float], object]

_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    """`functools.cached_property` without its lock, which a forked child could inherit."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: _Value = vars(instance).setdefault(self.compute.__name__, self.compute(instance))
        return value
