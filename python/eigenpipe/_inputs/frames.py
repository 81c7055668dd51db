"""pandas, polars and Arrow tables, column by column."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .. import _core
from .._types import AnyArray, Label, Labels
from .arrays import as_column
from .records import pick, record
from .table import Table, match

#: Up to this many rows, copying a pandas frame costs less than looking at each column.
SHORT = 2**12
#: No more values than this are ever copied.
SMALL = 2**20
#: The types whose Arrow buffers the core reads as they are.
_PLAIN_IN_ARROW = frozenset(
    {nw.Boolean, nw.Float32, nw.Float64, nw.Int8, nw.Int16, nw.Int32, nw.Int64}
    | {nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64}
)


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize <= 8


def _is_index(name: str) -> bool:
    """That is how pandas stores an unnamed index in Arrow and Parquet."""
    return name.startswith("__index_level_")


def _read_column(series: nw.Series[Any], label: Label) -> object:
    """The column as an array or an Arrow stream, whichever needs no copy."""
    native, dtype = series.to_native(), series.dtype
    is_pandas = series.implementation.is_pandas_like()
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        if series.null_count() == len(series):
            return np.broadcast_to(np.nan, (len(series), 1))
        if is_pandas and (dtype == nw.Object or str(native.dtype).startswith(("Sparse", "float"))):
            return as_column(native.to_numpy(), f"column {label!r}")
        found = native.dtype if is_pandas else getattr(native, "type", dtype)
        if str(found).startswith("decimal"):  # narwhals knows only one of Arrow's widths.
            return native.astype("float64[pyarrow]") if is_pandas else native.cast("float64")
        raise ValueError(
            f"column {label!r} is not numeric: it has dtype {found}. Encode or drop it."
        )
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return series.cast(nw.Float64)
    if is_pandas and sys.modules.get("pyarrow") is None:
        floats = np.result_type(native.dtype.numpy_dtype, np.float32)
        return as_column(native.to_numpy(floats, na_value=np.nan), f"column {label!r}")
    return series if is_pandas else native


def _as_one_array(frame: Any) -> AnyArray | None:
    """The values of a pandas frame that holds them in one array of numbers, or is small."""
    dtypes = set(frame.dtypes)
    if frame.shape[1] < 2 or not all(map(_is_plain, dtypes)):
        return None
    if len(frame) > SHORT or frame.size > SMALL:
        # `to_numpy` copies any other frame, which trying it twice on one row shows cheaply.
        head = frame.iloc[:1]
        if len(dtypes) > 1 or not np.may_share_memory(head.to_numpy(), head.to_numpy()):
            return None
    if len(dtypes) == 1:
        return np.asarray(frame.to_numpy())
    # Columns of different precision stay apart, since each is judged by its own rounding.
    floats = {np.result_type(dtype, np.float32) for dtype in dtypes}
    return frame.to_numpy(floats.pop()) if len(floats) == 1 else None


def _read_pandas(frame: Any, wanted: Labels | None) -> Table:
    labels, positions = match(frame.columns.tolist(), wanted)
    index, values = frame.index, _as_one_array(frame)
    if values is not None and positions == list(range(values.shape[1])):
        return Table(_core.Source(values), labels, index=index)
    columns: list[object]
    if values is not None:
        columns = [values[:, position : position + 1] for position in positions]
    else:
        # By position, since columns that are not read may share a label.
        natives = [column for _, column in frame.items()]
        columns = [
            native.to_numpy()[:, np.newaxis]
            if _is_plain((native := natives[position]).dtype)
            else _read_column(nw.from_native(native, series_only=True), label)
            for label, position in zip(labels, positions, strict=True)
        ]
    return Table(_core.Source.columns(columns, len(index)), labels, index=index)


def _read_series(series: Any, wanted: Labels | None) -> Table:
    labels, values = pick(series.index.tolist(), series.tolist(), wanted)
    row = record(labels, values)
    if _is_plain(series.dtype):
        row = row.astype(np.result_type(series.dtype, np.float32))
    return Table(_core.Source(row), labels, is_row=True, index=[series.name])


def read_frame(X: Any, wanted: Labels | None) -> Table | None:
    """Reads a data frame or a pandas Series, and returns None for anything else."""
    X = nw.to_native(X, pass_through=True)
    if dependencies.is_pandas_like_dataframe(X):
        return _read_pandas(X, wanted)
    if dependencies.is_pandas_like_series(X):
        return _read_series(X, wanted)
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.RecordBatch):
        # narwhals refuses duplicated labels, even on columns that are not read.
        X = X.select(match(X.schema.names, wanted)[1])
        X = X if isinstance(X, pyarrow.Table) else pyarrow.table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it, or pass its batches to partial_fit.")
    if not isinstance(frame, nw.DataFrame):
        return None
    native = frame.to_native()
    schema = {name: dtype for name, dtype in frame.schema.items() if not _is_index(name)}
    labels, fields = pick(list(schema), list(schema.items()), wanted)
    columns = [
        native[name]
        if type(dtype) in _PLAIN_IN_ARROW
        else _read_column(frame.get_column(name), name)
        for name, dtype in fields
    ]
    return Table(_core.Source.columns(columns, len(frame)), labels)
