"""Tables and records in which a vector `v` stands for the columns `v_0`, `v_1`, …"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Label, Labels
from .arrays import as_column, read_columns
from .table import Table, match, to_label
from .vector_column import (
    cell_values,
    holds_vectors,
    is_arrow_vectors,
    is_of,
    is_vector,
    read_vectors,
)


class Entry(NamedTuple):
    """One of the columns that a column of vectors stands for."""

    source: _core.Source
    position: int


class Unpacked(NamedTuple):
    """A table whose vectors have been taken apart. Its other columns have not been looked at."""

    labels: Labels | None
    columns: Sequence[Any]
    length: int
    index_: object = None


@lru_cache(maxsize=64)
def _lengths(labels: Labels) -> dict[str, int]:
    """The vectors that these labels could come from, with their lengths."""
    lengths: dict[str, int] = {}
    for found in map(
        re.compile(r"(.*)_(0|[1-9][0-9]{0,8})", re.DOTALL).fullmatch, map(str, labels)
    ):
        if found:
            lengths[found[1]] = max(lengths.get(found[1], 0), int(found[2]) + 1)
    return {name: length for name, length in lengths.items() if f"{name}_0" in labels}


@lru_cache(maxsize=64)
def _entry_labels(name: str, length: int) -> tuple[str, ...]:
    return tuple(f"{name}_{position}" for position in range(length))


def _wanted_lengths(wanted: Labels | None) -> dict[str, int] | None:
    # A plain tuple, so that the cache holds nothing else that the labels may carry.
    return None if wanted is None else _lengths(tuple(wanted))


def flatten_record(record: Mapping[Any, Any], wanted: Labels | None) -> Mapping[Any, Any]:
    """The record with a key for each entry of its vectors."""
    lengths = _wanted_lengths(wanted)
    if lengths is None:
        keys = [key for key, value in record.items() if is_vector(value)]
    else:
        keys = [key for key in lengths if key in record and f"{key}_0" not in record]
        keys = [key for key in keys if key not in wanted]  # type: ignore[operator]
    if not keys:
        return record
    flat = {}
    for key, value in record.items():
        if key not in keys:
            flat[key] = value
            continue
        if not is_vector(value):
            raise ValueError(f"column {key!r} must hold a vector, but its value is {value!r:.40}.")
        values = cell_values(value, f"column {key!r}").tolist()
        if lengths is not None and len(values) != lengths[key]:
            raise ValueError(
                f"column {key!r} has a vector of length {len(values)}, where {lengths[key]} is "
                "expected."
            )
        flat.update(zip(_entry_labels(str(key), len(values)), values, strict=True))
    return flat


def _flatten_records(records: Sequence[Any], wanted: Labels | None) -> Sequence[Any]:
    first = flatten_record(records[0], wanted) if wanted is None else records[0]
    if first is records[0] and not any(key in first for key in _wanted_lengths(wanted) or ()):
        return records
    flat: list[Any] = []
    try:
        for record in records:
            is_record = isinstance(record, Mapping)
            flat.append(flatten_record(record, wanted or tuple(first)) if is_record else record)
    except ValueError as error:
        error.args = (f"In record {len(flat)}, {error}",)
        raise
    return flat


def _is_record(X: Mapping[Any, Any], lengths: dict[str, int] | None) -> bool:
    """Whether a mapping is one row. Nothing but 1-D values could also be columns."""
    if lengths is None:
        return not all(hasattr(own, "__len__") and not isinstance(own, str) for own in X.values())
    held = (X[key] for key in lengths if key in X)
    return not any(holds_vectors(own) or (hasattr(own, "__len__") and not len(own)) for own in held)


def _unpack_columns(
    names: Sequence[Any],
    get: Callable[[int], Any],
    candidates: Sequence[int],
    wanted: Labels | None,
    index: object = None,
) -> Unpacked | None:
    """Of a table in which only the columns at `candidates` may hold vectors."""
    lengths, vectors = _wanted_lengths(wanted), {}
    for at in candidates:
        name = str(names[at])
        if lengths is not None and (name not in lengths or f"{name}_0" in names):
            continue
        column = get(at)
        if holds_vectors(column) or (lengths and not len(column)):
            width = None if lengths is None else lengths[name]
            vectors[at] = read_vectors(column, width, f"column {to_label(names[at])!r}")
    if not vectors:
        return None
    found: list[Label] = []
    columns: list[Any] = []
    for at, name in enumerate(names):
        if (source := vectors.get(at)) is None:
            found.append(name)
            columns.append(at)
        else:
            found += _entry_labels(str(name), source.shape[1])
            columns += [Entry(source, position) for position in range(source.shape[1])]
    labels, positions = match(found, wanted)
    picked = [get(own) if type(own) is int else own for own in map(columns.__getitem__, positions)]
    return Unpacked(labels, picked, next(iter(vectors.values())).shape[0], index)


def _unpack_frame(X: Any, wanted: Labels | None) -> Unpacked | None:
    if is_of(X, "pandas", "DataFrame"):
        kinds = enumerate(X.dtypes)
        nested = [
            at for at, kind in kinds if kind.kind == "O" and kind.name not in ("str", "category")
        ]
        names = X.columns.tolist() if nested else []
        return _unpack_columns(names, lambda at: X.iloc[:, at], nested, wanted, X.index)
    if is_of(X, "polars", "DataFrame"):
        nested = [at for at, kind in enumerate(X.dtypes) if kind.is_nested()]
        return _unpack_columns(X.columns, X.to_series, nested, wanted)
    if not is_of(X, "pyarrow", "Table", "RecordBatch"):
        return None
    if not any(map(is_arrow_vectors, X.schema.types)):
        return None
    from .frames import features

    if wanted is None:
        index = (X.schema.pandas_metadata or {}).get("index_columns", ())
        X = X.select(features(X.schema.names, None, index)[1])
    nested = [at for at, kind in enumerate(X.schema.types) if is_arrow_vectors(kind)]
    return _unpack_columns(X.schema.names, X.column, nested, wanted)


def _unpack_alone(X: Any, wanted: Labels | None) -> Unpacked:
    """A column by itself. It goes by position, as an array does, unless its name is fitted."""
    name = getattr(X, "name", None)
    is_named = name is not None and name != ""
    source = read_vectors(X, None if len(X) or not wanted else len(wanted), "X")
    labels: Labels | None = _entry_labels(str(name), source.shape[1]) if is_named else None
    if wanted is not None and labels != tuple(wanted):
        labels = None
    columns = [Entry(source, position) for position in range(source.shape[1])]
    return Unpacked(labels, columns, len(X), X.index if is_of(X, "pandas", "Series") else None)


def unpack(X: Any, wanted: Labels | None) -> Any:
    """`X` without vectors: flat records, an `Unpacked` table, or itself if it has none."""
    lengths = _wanted_lengths(wanted)
    if isinstance(X, np.ndarray):
        is_column = X.dtype.kind == "O" and X.ndim == 1 and holds_vectors(X)
        return _unpack_alone(X, wanted) if is_column else X
    if isinstance(X, list | tuple):
        is_records = lengths != {} and X and isinstance(X[0], Mapping)
        return _flatten_records(X, wanted) if is_records else X
    if isinstance(X, Mapping):
        if lengths == {} or hasattr(X, "tocsr"):
            return X
        if _is_record(X, lengths):
            return flatten_record(X, wanted)
        values = list(X.values())
        return _unpack_columns(list(X), values.__getitem__, range(len(X)), wanted) or X
    if type(X).__module__.startswith("narwhals") and hasattr(X, "to_native"):
        X = X.to_native()
    if is_of(X, "pandas", "Series"):
        if (
            lengths
            and X.dtype == object
            and len(X) < 2**16
            and any(key in X.index for key in lengths)
        ):
            return flatten_record(X.to_dict(), wanted)
        is_row = wanted is not None and X.dtype == object and all(own in X.index for own in wanted)
        is_row = is_row and not is_vector(X[wanted[0]])  # type: ignore[index]
        return _unpack_alone(X, wanted) if not is_row and holds_vectors(X) else X
    if is_of(X, "polars", "Series") or is_of(X, "pyarrow", "Array", "ChunkedArray"):
        return _unpack_alone(X, wanted) if holds_vectors(X) else X
    return X if lengths == {} else _unpack_frame(X, wanted) or X


def source_of(columns: Sequence[Any], length: int) -> _core.Source:
    """As `Source.columns`, where a column may also be an `Entry`."""

    def run_of(item: tuple[int, Any]) -> tuple[_core.Source, int] | None:
        at, column = item
        return (column.source, column.position - at) if type(column) is Entry else None

    parts = []
    for run, items in groupby(enumerate(columns), run_of):
        own = [column for _, column in items]
        if run is None:
            parts.append((_core.Source.columns(own, length), 0, len(own)))
        else:
            parts.append((run[0], own[0].position, own[0].position + len(own)))
    return _core.joined(parts) if parts else _core.Source.columns([], length)


def _read_column(column: Any, name: str) -> object:
    if type(column) is Entry:
        return column
    if isinstance(column, list | tuple | np.ndarray):
        return as_column(column, name)
    from .series import read_loose_column

    return read_loose_column(column, name)


def read_unpacked(table: Unpacked) -> Table:
    columns = table.columns
    if table.labels is not None:
        columns = read_columns(_read_column, table.labels, columns)
    return Table(source_of(columns, table.length), table.labels, index=table.index_)
