"""One column of vectors, of Arrow, polars, pandas or NumPy, read as a table."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._types import AnyArray
from .arrays import NotNumericError, numeric, read_array
from .tensors import is_tensor


def is_of(value: object, library: str, *classes: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, own) for own in classes))


def is_vector(value: Any) -> bool:
    """Whether one cell holds a vector."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def is_arrow_vectors(kind: Any) -> bool:
    return hasattr(getattr(kind, "storage_type", kind), "value_field")


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ == "NAType"


def holds_vectors(column: Any) -> bool:
    if is_of(column, "polars", "Series"):
        return is_of(column.dtype, "polars", "List", "Array")
    if is_of(column, "pyarrow", "Array", "ChunkedArray"):
        return is_arrow_vectors(column.type)
    dtype = getattr(column, "dtype", None)
    if hasattr(dtype, "pyarrow_dtype"):
        return is_arrow_vectors(dtype.pyarrow_dtype)  # type: ignore[union-attr]
    if getattr(column, "ndim", 1) == 2:
        return True
    if isinstance(column, list | tuple) or (str(dtype) == "object" and column.ndim == 1):
        return is_vector(next((cell for cell in column if not _is_missing(cell)), None))
    return False


def _bad_row(name: str, row: int, length: int | None, width: int | None) -> ValueError:
    if length is None:
        error = ValueError(f"{name} has no vector at row {row}. Drop or fill that row.")
    else:
        error = ValueError(
            f"{name} has a vector of length {length} at row {row}, where {width} is expected."
        )
    error.row = row  # type: ignore[attr-defined]
    return error


def _common_width(lengths: AnyArray, width: int | None, name: str, start: int) -> int:
    """The length that all vectors of a chunk must have. A missing one has −1."""
    width = int(lengths[0]) if width is None else width
    if len(bad := np.flatnonzero((lengths != width) | (lengths < 0))):
        length = int(lengths[bad[0]])
        raise _bad_row(name, start + int(bad[0]), None if length < 0 else length, width)
    return width


def _arrow_blocks(column: Any, width: int | None, name: str) -> Iterator[AnyArray]:
    start = 0
    for chunk in getattr(column, "chunks", [column]):
        if len(chunk := getattr(chunk, "storage", chunk)) == 0:
            continue
        if chunk.null_count or not hasattr(chunk.type, "list_size"):
            lengths = chunk.value_lengths().fill_null(-1).to_numpy()
        else:
            lengths = np.array([chunk.type.list_size])
        width = _common_width(lengths, width, name, start)
        values = chunk.flatten().to_numpy(zero_copy_only=False)
        yield numeric(values, name).reshape(len(chunk), width)
        start += len(chunk)


def _polars_blocks(column: Any, width: int | None, name: str) -> Iterator[AnyArray]:
    start = 0
    for chunk in filter(len, column.get_chunks()):
        if is_of(chunk.dtype, "polars", "List"):
            lengths = chunk.list.len().cast(int).fill_null(-1).to_numpy()
            width = _common_width(lengths, width, name, start)
            values = chunk.explode().to_numpy() if width else np.empty(0)
        else:
            size = int(np.prod(chunk.dtype.shape))
            lengths = (
                np.where(chunk.is_null().to_numpy(), -1, size) if chunk.has_nulls() else [size]
            )
            width, values = _common_width(np.asarray(lengths), width, name, start), chunk.to_numpy()
        yield numeric(values, name).reshape(len(chunk), width)
        start += len(chunk)


def _cell_blocks(cells: Sequence[Any], width: int | None, name: str) -> list[AnyArray]:
    """Each cell's own array, so that nothing is copied."""
    is_plain = set(map(type, cells)) == {np.ndarray}
    if is_plain and cells[0].ndim == 1 and cells[0].dtype.kind in "fiub":
        return list(cells)
    return _checked_cells(cells, width, name)


def _checked_cells(cells: Sequence[Any], width: int | None, name: str) -> list[AnyArray]:
    blocks = []
    for row, cell in enumerate(cells):
        if not is_vector(cell):
            raise _bad_row(name, row, None, width)
        blocks.append(cell_values(cell, f"{name} at row {row}"))
        width = len(blocks[-1]) if width is None else width
        if len(blocks[-1]) != width:
            raise _bad_row(name, row, len(blocks[-1]), width)
    return blocks


def cell_values(cell: Any, name: str) -> AnyArray:
    """One vector as a 1-D array, with NaN for its missing entries."""
    values = numeric(cell, name)
    if values.ndim != 1:
        raise NotNumericError(f"{name} must be a 1-D vector, but has shape {values.shape}.")
    return np.where(np.ma.getmask(cell), np.nan, values) if hasattr(cell, "mask") else values


def read_vectors(column: Any, width: int | None, name: str) -> _core.Source:
    """`width` is the length that the vectors must have, if that is known."""
    if getattr(column, "ndim", 1) == 2 or is_tensor(column):
        source = read_array(column).source
        if width not in (None, source.shape[1]):
            raise _bad_row(name, 0, source.shape[1], width)
        return source
    if hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        column = getattr(column, "array", column).__arrow_array__()
    if len(column) == 0:
        return _core.Source(np.empty((0, width or _declared_width(column, name)), np.float32))
    if is_of(column, "polars", "Series"):
        return _core.stacked(list(_polars_blocks(column, width, name)))
    if is_of(column, "pyarrow", "Array", "ChunkedArray"):
        return _core.stacked(list(_arrow_blocks(column, width, name)))
    cells = column.tolist() if hasattr(column, "tolist") else column
    try:
        source = _core.stacked(_cell_blocks(cells, width, name))
        if source.shape[0] == len(cells) and width in (None, source.shape[1]):
            return source
    except ValueError:
        pass  # The slow way finds the row that is to blame.
    return _core.stacked(_checked_cells(cells, width, name))


def _declared_width(column: Any, name: str) -> int:
    kind = getattr(column, "type", None) or column.dtype
    size = getattr(getattr(kind, "storage_type", kind), "list_size", getattr(kind, "size", None))
    if not size:
        raise ValueError(f"{name} has no rows, so the length of its vectors is unknown.")
    return int(size)
