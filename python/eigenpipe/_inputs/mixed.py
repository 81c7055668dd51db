"""Tables with columns of text or categories, which are read as the codes of their levels."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .. import _core
from .._types import Kind, Labels
from .arrays import read_columns
from .categorical import NotCategoricalError, cell, factorize, kind_of
from .frames import features
from .records import as_common_type, as_record, as_records, check_same_index, pick, to_columns
from .schema import Schema, default_labels
from .series import read_loose_column
from .table import Table
from .vectors import Entry, Unpacked, flatten_record, source_of, unpack


class Split(NamedTuple):
    """A table as its columns, which have not been looked at."""

    #: None for an array.
    labels: Labels | None
    columns: Sequence[Any]
    length: int
    is_row: bool = False
    index_: object = None

    def kinds(self) -> Callable[[int], Kind]:
        known: dict[object, Kind] = {}

        def kind(at: int) -> Kind:
            column = self.columns[at]
            dtype = column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)
            # The type decides, and a wide table has few. Only objects have to be looked at.
            is_typed = dtype is not None and getattr(dtype, "char", None) != "O"
            key = (type(column), getattr(column, "ndim", 1), str(dtype)) if is_typed else at
            return known.get(key) or known.setdefault(key, kind_of(column))

        return kind


def _split_mapping(X: Mapping[Any, Any], wanted: Labels | None) -> Split:
    labels, values = pick(list(X), list(X.values()), wanted)
    if not values or not all(
        hasattr(own, "__len__") and not isinstance(own, str) for own in values
    ):
        return Split(labels, [[value] for value in values], 1, is_row=True)
    check_same_index(values)
    return Split(labels, values, len(values[0]))


def _split_frame(X: Any, wanted: Labels | None) -> Split | None:
    X = nw.to_native(X, pass_through=True)
    if dependencies.is_pandas_like_dataframe(X):
        labels, positions = features(X.columns.tolist(), wanted)
        every = [column for _, column in X.items()]
        columns = [
            own.to_numpy() if isinstance(own.dtype, np.dtype) else own
            for own in map(every.__getitem__, positions)
        ]
        return Split(labels, columns, len(X), index_=X.index)
    if dependencies.is_pandas_like_series(X):
        labels, values = pick(X.index.tolist(), X.tolist(), wanted)
        return Split(labels, [[value] for value in values], 1, True, [X.name])
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(X, pyarrow.Table | pyarrow.RecordBatch):
        index = (X.schema.pandas_metadata or {}).get("index_columns", ())
        labels, positions = features(X.schema.names, wanted, index)
        return Split(labels, list(map(X.column, positions)), len(X))
    if dependencies.is_polars_dataframe(X):
        labels, positions = features(X.columns, wanted)
        return Split(labels, list(map(X.to_series, positions)), len(X))
    return None


def split(X: Any, wanted: Labels | None) -> Split | None:
    """The `wanted` columns of `X`, or all. None for a container of numbers alone."""
    X = as_common_type(X)
    if isinstance(X, list | tuple):
        if wanted is not None and (record := as_record(X, wanted)) is not None:
            return _split_mapping(record, wanted)
        if (records := as_records(X, wanted)) is not None:
            return Split(*to_columns(records, wanted), len(X))
        X = np.array(X, object)
    if isinstance(X, np.ndarray):
        if X.ndim not in (1, 2):
            return None
        rows = X if X.ndim == 2 else X[np.newaxis]
        return Split(None, rows.T if type(X) is not np.matrix else X.A.T, len(rows), X.ndim == 1)  # type: ignore[arg-type]
    if isinstance(X, Mapping) and not hasattr(X, "tocsr"):
        return _split_mapping(X, wanted)
    return _split_frame(X, wanted)


def _read(table: Split, schema: Schema, learns: bool) -> Table:
    """With `learns`, the levels that occur join those of `schema`."""
    levels = dict(schema.levels)

    def read(at: int, name: str) -> object:
        if at in schema.unused:
            return np.broadcast_to(np.float32(0), (table.length, 1))
        if type(table.columns[at]) is Entry:
            return table.columns[at]
        if at not in levels:
            return read_loose_column(table.columns[at], name)
        column = factorize(table.columns[at], name)
        try:
            levels[at] = _core.Levels(levels[at].to_list(), column) if learns else levels[at]
        except ValueError as error:
            raise NotCategoricalError(f"{name} cannot be read as categories: {error}.") from None
        return column, levels[at]

    source = source_of(read_columns(read, schema, range(len(schema))), table.length)
    labels = schema.with_levels(levels)
    if not learns:
        labels.cell = lambda row, at: cell(table.columns[at], row)
    return Table(source, labels, is_row=table.is_row, index=table.index_)


def read_mixed(X: Any, schema: Schema, learns: bool = False) -> Table | None:
    """Reads `X` as `schema` says, or returns None if it is to be read as plain numbers."""
    is_numeric = isinstance(X, np.ndarray) and X.dtype.kind in "fiub"
    if is_numeric and not schema.levels:
        return None
    wanted = None if schema.is_positional else schema
    unpacked = X if wanted is None else unpack(X, wanted)
    table = (
        Split(*unpacked[:3], False, unpacked.index_)
        if type(unpacked) is Unpacked
        else split(unpacked, wanted)
    )
    if table is None:
        if schema.levels and not isinstance(X, np.ndarray):
            raise ValueError(
                f"The model has categorical columns, which a {type(X).__name__} cannot hold. "
                "Pass a data frame, records or an array of objects."
            )
        return None
    if (
        schema.is_positional
        and table.labels
        and (table.is_row or isinstance(X, list | tuple))
        and table.index_ is None
    ):
        raise ValueError("The model was fitted without labels, so it cannot match a record's keys.")
    if len(table.columns) != len(schema):
        raise ValueError(
            f"X has {len(table.columns)} features, but the model is expecting {len(schema)} "
            "features as input."
        )
    return _read(table, schema, learns)


def schema_for(table: Split, used: Sequence[int], categorical: Collection[int]) -> Schema:
    """The schema, with no levels yet, of a model that reads these columns of `table`."""
    empty, width = _core.Levels([]), len(table.columns)
    if table.labels is None:
        levels = dict.fromkeys(sorted(categorical), empty)
        return Schema.of(default_labels(width), levels, True, set(range(width)).difference(used))
    columns = {table.labels[at]: table.columns[at] for at in used}
    if table.is_row:
        labels = tuple(flatten_record({label: own[0] for label, own in columns.items()}, None))
    else:
        unpacked = unpack(columns, None)
        labels = tuple((unpacked.labels or ()) if type(unpacked) is Unpacked else columns)
    names = {table.labels[at] for at in categorical}
    return Schema.of(labels, {at: empty for at, label in enumerate(labels) if label in names})
