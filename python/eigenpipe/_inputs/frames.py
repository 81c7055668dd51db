"""pandas, polars and Arrow tables, column by column."""

import re
import sys
from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .. import _core
from .._errors import NotInMemoryError
from .._types import AnyArray, Labels
from .arrays import read_columns
from .records import pick, record
from .series import PLAIN_IN_ARROW, as_stream, read_column
from .table import Table, match

#: Up to this many rows, copying a frame costs less than looking at each column.
SHORT = 2**12
#: No more values than this are ever copied.
SMALL = 2**20


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize <= 8


def holds_only_numbers(X: Any) -> bool:
    """Whether `X` is a frame whose types alone show that, which is quick to ask of a wide one."""
    if dependencies.is_pandas_like_dataframe(X):
        return all(map(_is_plain, set(X.dtypes)))
    is_polars = dependencies.is_polars_dataframe(X)
    return is_polars and all(kind.is_numeric() for kind in X.dtypes)


def features(
    names: list[Any], wanted: Labels | None, index: Collection[object] = ()
) -> tuple[Labels, list[int]]:
    """As `match`, but without the columns in which pandas or Dask has stored its index."""
    if wanted is None:
        is_index = re.compile(r"__index_level_\d+__|__null_dask_index__").fullmatch
        kept = [
            name
            for name in names
            if name not in index and not (isinstance(name, str) and is_index(name))
        ]
        wanted = match(kept, None)[0] if len(kept) < len(names) else None
    return match(names, wanted)


def _read_native(native: Any, name: str) -> object:
    if _is_plain(native.dtype):
        return native.to_numpy()[:, np.newaxis]
    return read_column(nw.from_native(native, series_only=True), name)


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
    labels, positions = features(frame.columns.tolist(), wanted)
    index, values = frame.index, _as_one_array(frame)
    if values is not None and positions == list(range(values.shape[1])):
        return Table(_core.Source(values), labels, index=index)
    columns: list[object]
    if values is not None:
        columns = [values[:, position : position + 1] for position in positions]
    else:
        # By position, since columns that are not read may share a label.
        natives = [column for _, column in frame.items()]
        columns = read_columns(_read_native, labels, [natives[position] for position in positions])
    return Table(_core.Source.columns(columns, len(index)), labels, index=index)


def _read_short_polars(frame: Any, wanted: Labels | None) -> Table | None:
    """Reads a short frame of one type of float as an array, and returns None for any other."""
    length, width = frame.shape
    if length > SHORT or length * width > SMALL:
        return None
    labels, positions = features(frame.columns, wanted)
    if positions != list(range(width)):
        return None
    polars, dtypes = sys.modules["polars"], set(map(type, frame.dtypes))
    is_float = dtypes in ({polars.Float32}, {polars.Float64})
    return Table(_core.Source(frame.to_numpy()), labels) if is_float else None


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
    if dependencies.is_polars_dataframe(X) and (table := _read_short_polars(X, wanted)):
        return table
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.RecordBatch):
        # narwhals refuses duplicated labels, even on columns that are not read.
        index = (X.schema.pandas_metadata or {}).get("index_columns", ()) if wanted is None else ()
        X = X.select(features(X.schema.names, wanted, index)[1])
        X = X if isinstance(X, pyarrow.Table) else pyarrow.table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise NotInMemoryError("X is a lazy frame. Collect it, or pass it one batch at a time.")
    if not isinstance(frame, nw.DataFrame):
        return None
    native = frame.to_native()
    schema = frame.schema
    labels = features(list(schema), wanted)[0]

    def read_field(label: Any, name: str) -> object:
        is_plain = type(schema[label]) in PLAIN_IN_ARROW
        return as_stream(native[label]) if is_plain else read_column(frame.get_column(label), name)

    columns = read_columns(read_field, labels, list(map(str, labels)))
    return Table(_core.Source.columns(columns, len(frame)), labels)
