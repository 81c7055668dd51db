"""NumPy arrays, and whatever NumPy can make one of."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._types import AnyArray, Labels
from .table import Table, listed
from .tensors import is_tensor, open_tensor, tensor_values

_RESHAPE = " Reshape your data: X.reshape(len(X), -1) makes a row of each item."


class NotNumericError(ValueError, TypeError):
    """An entry is no number. scikit-learn's checks expect a `TypeError` for some such entries."""


def _to_float(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise ValueError(f"it holds the text {value!r:.40}")
    if isinstance(value, complex | np.complexfloating):
        raise ValueError("Complex data not supported")
    pandas = sys.modules.get("pandas")
    is_missing = value is None or (pandas is not None and value is pandas.NA)
    return np.nan if is_missing else float(value)


def _refuse_containers(values: Any, name: str) -> None:
    """NumPy would walk through any object that has a length and items, however long that takes."""
    for _ in range(4):
        if isinstance(values, list | tuple | range | deque):
            values = values[0] if len(values) else None
            continue
        kind = type(values)
        is_array = any(
            hasattr(values, way)
            for way in ("__array__", "__array_interface__", "typecode", "strides")
        )
        if hasattr(kind, "__len__") and not (
            is_array or isinstance(values, str | bytes | bytearray | dict)
        ):
            inner = " Pass its matrix, as in adata.X." * ("X" in dir(values))
            raise ValueError(
                f"{name} is or holds a {kind.__name__}, which is not an array. Pass a NumPy array, "
                f"a data frame, a sparse matrix or a list of rows.{inner}"
            )
        return


def numeric(values: Any, name: str) -> AnyArray:
    """`values` as an array of a type that the core reads. Only exotic types are copied."""
    if type(values) is not np.ndarray:
        values = tensor_values(values, name) if is_tensor(values) else values
        if isinstance(values, list | tuple) and values and is_tensor(values[0]):
            values = [tensor_values(own, name) if is_tensor(own) else own for own in values]
        _refuse_containers(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a table with rows of equal length: {error}") from None
    kind = array.dtype.kind
    if array.dtype.isbuiltin == 2 and array.dtype.type.__module__ == "ml_dtypes":
        return array if array.dtype.name == "bfloat16" else array.astype(np.float32)
    if kind in "fiub":
        return array if array.itemsize <= 8 else array.astype(np.float64)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind != "O":
        what = "text" if kind in "SUT" else "values"
        raise NotNumericError(f"{name} is not numeric: it holds {what} of dtype {array.dtype}.")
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


def _unwrapped(values: Any) -> Any:
    """The array behind an array-like, with its mask if it has one, as a netCDF variable does."""
    if is_tensor(values):
        return values
    is_wrapper = hasattr(values, "__array__") and not isinstance(values, np.ndarray)
    return np.asanyarray(values) if is_wrapper else values


def read_array(X: Any) -> Table:
    if is_tensor(X):
        X = open_tensor(X, "X")
        if isinstance(X, tuple):
            return Table(X[0], is_row=X[1] == 1)
    X = _unwrapped(X)
    array = numeric(X, "X")
    if array.ndim not in (1, 2):
        raise ValueError(
            f"X must be 2-D, or one 1-D row, but has shape {array.shape}."
            + _RESHAPE * (array.ndim > 2)
        )
    source = _core.Source(array)
    if (mask := mask_of(X)) is not None:
        source = source.masked(_core.Source(mask))
    return Table(source, is_row=array.ndim == 1)


def as_column(values: Any, name: str) -> AnyArray:
    """A 1-D sequence as an n × 1 array, with NaN where it is masked."""
    values = _unwrapped(values)
    array = numeric(values, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {array.shape}.")
    if (mask := mask_of(values)) is not None:
        array = np.where(mask, np.nan, array)
    return array[:, np.newaxis]


def read_columns(
    read: Callable[[Any, str], Any], labels: Labels, columns: Sequence[Any]
) -> list[Any]:
    """`read(column, name)` for each. An error names all that are not numeric."""
    found, refused = [], {}
    for label, column in zip(labels, columns, strict=True):
        try:
            found.append(read(column, f"column {label!r}"))
        except NotNumericError as error:
            refused[label] = error
    if refused:
        first, *others = refused
        also, them = (f" Nor are {listed(others, 20)}.", "them") if others else ("", "it")
        raise NotNumericError(
            f"{refused[first]}{also} Convert {them} to numbers, or encode or drop {them} with a "
            "group of Columns."
        )
    return found


def for_each_row(sample_weight: Any, length: int) -> Any:
    """The weights, where one number stands for `length` equal ones."""
    if np.isscalar(sample_weight):
        return np.broadcast_to(np.asarray(sample_weight), length)
    return sample_weight


def read_weights(sample_weight: Any) -> _core.Source:
    return _core.Source(as_column(sample_weight, "sample_weight"))
