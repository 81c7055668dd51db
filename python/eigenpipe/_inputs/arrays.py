"""NumPy arrays, and whatever NumPy can make one of."""

import sys
from typing import Any

import numpy as np

from .. import _core
from .._types import AnyArray
from .table import Table


class NotNumericError(ValueError, TypeError):
    """An entry is no number. scikit-learn's checks expect a `TypeError` for some such entries."""


def _to_float(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise ValueError(f"it holds the text {value!r:.40}")
    if isinstance(value, complex | np.complexfloating):
        raise ValueError("Complex data not supported")
    pandas = sys.modules.get("pandas")
    is_gap = value is None or (pandas is not None and value is pandas.NA)
    return np.nan if is_gap else float(value)


def numeric(values: Any, name: str) -> AnyArray:
    """`values` as an array of a type that the core reads. Only exotic types are copied."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a table with rows of equal length: {error}") from None
    kind = array.dtype.kind
    if kind in "fiub":
        return array if array.itemsize <= 8 else array.astype(np.float64)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind != "O":
        what = "text" if kind in "SUT" else "values"
        raise ValueError(f"{name} is not numeric: it holds {what} of dtype {array.dtype}.")
    try:
        return np.fromiter(map(_to_float, array.flat), np.float64, array.size).reshape(array.shape)
    except (ValueError, TypeError, OverflowError) as error:
        raise NotNumericError(f"{name} is not numeric: {error}.") from None


def mask_of(values: object) -> AnyArray | None:
    """The mask of a masked array, or of a list of them, if it has one."""
    # Looking for the module spares the import of `numpy.ma`, which is slow.
    masked = sys.modules.get("numpy.ma")
    if masked is None:
        return None
    if isinstance(values, list | tuple) and any(
        isinstance(row, masked.MaskedArray) for row in values
    ):
        values = masked.asarray(values)
    mask: AnyArray = (
        masked.getmask(values) if isinstance(values, masked.MaskedArray) else masked.nomask
    )
    return None if mask is masked.nomask else mask


def read_array(X: Any) -> Table:
    if hasattr(X, "__next__"):
        raise ValueError(
            "X is an iterator. Make a list of its rows, or pass each batch to partial_fit."
        )
    array = numeric(X, "X")
    if array.ndim not in (1, 2):
        raise ValueError(f"X must be 2-D, or one 1-D row, but has shape {array.shape}.")
    source = _core.Source(array)
    if (mask := mask_of(X)) is not None:
        source = source.masked(_core.Source(mask))
    return Table(source, is_row=array.ndim == 1)


def as_column(values: Any, name: str) -> AnyArray:
    """A 1-D sequence as an n × 1 array, with NaN where it is masked."""
    array = numeric(values, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {array.shape}.")
    if (mask := mask_of(values)) is not None:
        array = np.where(mask, np.nan, array)
    return array[:, np.newaxis]


def for_each_row(sample_weight: Any, length: int) -> Any:
    """The weights, where one number stands for `length` equal ones."""
    return np.broadcast_to(sample_weight, length) if np.isscalar(sample_weight) else sample_weight


def read_weights(sample_weight: Any) -> _core.Source:
    return _core.Source(as_column(sample_weight, "sample_weight"))
