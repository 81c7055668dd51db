"""pandas, polars and Arrow tables, column by column."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .. import _core
from .._types import Label, Labels
from .arrays import as_column
from .labelled import pick, record
from .table import Table, match


def _not_numeric(label: Label, dtype: object) -> ValueError:
    return ValueError(f"column {label!r} is not numeric: it has dtype {dtype}. Encode or drop it.")


def _read_column(series: nw.Series[Any], label: Label) -> object:
    """The column as an array or an Arrow stream, whichever needs no copy."""
    native, dtype = series.to_native(), series.dtype
    is_pandas = series.implementation.is_pandas_like()
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        if series.null_count() == len(series):
            return np.broadcast_to(np.float32(np.nan), (len(series), 1))
        if is_pandas and (dtype == nw.Object or str(native.dtype).startswith(("Sparse", "float"))):
            return as_column(native.to_numpy(), f"column {label!r}")
        raise _not_numeric(label, native.dtype if is_pandas else dtype)
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return series.cast(nw.Float64)
    if is_pandas and isinstance(native.dtype, np.dtype):
        return as_column(native.to_numpy(), f"column {label!r}")
    if is_pandas and "pyarrow" not in sys.modules:
        floats = np.result_type(native.dtype.numpy_dtype, np.float32)
        return as_column(native.to_numpy(floats, na_value=np.nan), f"column {label!r}")
    return native


def _read_pandas(frame: Any, wanted: Labels | None) -> Table:
    labels, positions = match(frame.columns.tolist(), wanted)
    index = frame.index
    if positions != list(range(frame.shape[1])):
        # narwhals refuses duplicated labels, even on columns that are not read.
        natives = [frame.iloc[:, position] for position in positions]
    else:
        natives = [column for _, column in frame.items()]
    columns = [
        native.to_numpy()[:, np.newaxis]
        if isinstance(native.dtype, np.dtype) and native.dtype.char in "?bBhHiIlLqQefd"
        else _read_column(nw.from_native(native, series_only=True), label)
        for label, native in zip(labels, natives, strict=True)
    ]
    return Table(_core.Source.columns(columns, len(index)), labels, index=index)


def read_frame(X: Any, wanted: Labels | None) -> Table | None:
    """Reads a data frame or a pandas Series, and returns None for anything else."""
    if dependencies.is_pandas_like_dataframe(X):
        return _read_pandas(X, wanted)
    if dependencies.is_pandas_like_series(X):
        labels, values = pick(X.index.tolist(), X.tolist(), wanted)
        row = record(labels, values)
        is_single = isinstance(X.dtype, np.dtype) and np.can_cast(X.dtype, np.float32)
        return Table(
            _core.Source(row.astype(np.float32) if is_single else row),
            labels,
            is_row=True,
            index=[X.name],
        )
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.RecordBatch):
        X = pyarrow.table(X).select(match(X.schema.names, wanted)[1])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError("X is a lazy frame. Collect it, or pass its batches to partial_fit.")
    if not isinstance(frame, nw.DataFrame):
        return None
    labels, names = pick(frame.columns, frame.columns, wanted)
    columns = [_read_column(frame.get_column(name), name) for name in names]
    return Table(_core.Source.columns(columns, len(frame)), labels)
