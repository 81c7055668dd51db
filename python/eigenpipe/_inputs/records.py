"""Dictionaries: one record, a list of records, or columns by name."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from .. import _core
from .._types import AnyArray, Labels
from .arrays import as_column, numeric, read_columns
from .table import Table, check_no_extra_position, match
from .vector_column import is_of

_PLAIN = frozenset({float, int, bool, np.float64, np.float32, np.int64})
_PLAIN_OR_NONE = _PLAIN | {type(None)}
_UNLABELLED = _PLAIN_OR_NONE | {list, tuple, np.ndarray, str}


def pick(
    names: Sequence[object], values: Sequence[Any], wanted: Labels | None
) -> tuple[Labels, list[Any]]:
    labels, positions = match(names, wanted)
    return labels, [values[position] for position in positions]


def _pick_items(mapping: Mapping[Any, Any], wanted: Labels | None) -> tuple[Labels, list[Any]]:
    # Asking first keeps a defaultdict from making up the values that it lacks.
    if wanted is not None and all(map(mapping.__contains__, wanted)):
        check_no_extra_position(mapping, wanted)
        return wanted, list(map(mapping.__getitem__, wanted))
    return pick(list(mapping), list(mapping.values()), wanted)


def _plain_record(values: list[Any]) -> AnyArray | None:
    """The values as float64, if all are ordinary numbers."""
    with suppress(OverflowError):
        if _PLAIN.issuperset(map(type, values)):
            return np.fromiter(values, np.float64, len(values))
    return None


def record(labels: Labels, values: list[Any]) -> AnyArray:
    """One record's values as float64."""
    if (row := _plain_record([np.nan if value is None else value for value in values])) is not None:
        return row
    numbers = list(map(_number, labels, values, strict=True))
    return np.array(numbers, np.float64).reshape(len(values))


def _number(label: object, value: object) -> AnyArray:
    try:
        return as_column([value], f"column {label!r}")
    except ValueError as error:
        error.args = (f"{error} Its value is {value!r:.40}.",)
        raise


def _is_series(value: object) -> bool:
    return is_of(value, "pandas", "Series")


def check_same_index(values: Sequence[Any]) -> None:
    indexes = [column.index for column in values if _is_series(column)]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise ValueError("The Series in X have different indexes. Align them in a DataFrame.")


def as_common_type(X: Any) -> Any:
    """Rarer containers of labelled values as the common ones, so that their labels are seen."""
    if isinstance(X, np.ndarray | np.void):
        return X if X.dtype.names is None else {name: X[name] for name in X.dtype.names}
    if is_of(X, "polars", "Series") and is_of(X.dtype, "polars", "Struct"):
        return X.struct.unnest()
    return list(X) if isinstance(X, deque) else X


def as_record(row: Any, wanted: Labels | None) -> Mapping[Any, Any] | None:
    """The row's values by label, or None if it goes by position."""
    if isinstance(row, Mapping):
        return row
    if _is_series(row):
        return dict(zip(*pick(row.index.tolist(), row.tolist(), wanted), strict=True))
    fields = getattr(row, "_fields", ())
    # A named tuple goes by position if it lacks a label, as when pandas has renamed its fields,
    # unless that would move one of the others.
    if fields and wanted is not None and not set(fields).issuperset(wanted):
        is_moved = any(own in wanted and wanted.index(own) != at for at, own in enumerate(fields))
        fields = fields if is_moved else ()
    return dict(zip(fields, row, strict=True)) if fields else None


def as_records(rows: Sequence[Any], wanted: Labels | None) -> Sequence[Any] | None:
    """The rows by label, with None for one that has none; or None if all go by position."""
    kinds = set(map(type, rows))
    if kinds == {dict}:
        return rows
    if kinds <= _UNLABELLED:
        return None
    records = [as_record(row, wanted) for row in rows]
    return records if any(own is not None for own in records) else None


def read_mapping(mapping: Mapping[Any, Any], wanted: Labels | None) -> Table:
    labels, values = _pick_items(mapping, wanted)
    if not values or isinstance(values[0], float | int) or np.ndim(values[0]) == 0:
        return Table(_core.Source(record(labels, values)), labels, is_row=True)
    check_same_index(values)
    if all(isinstance(column, list | tuple | np.ndarray) for column in values):
        columns: list[Any] = read_columns(as_column, labels, values)
    else:
        from .series import read_loose_column

        columns = read_columns(read_loose_column, labels, values)
    return Table(_core.Source.columns(columns, len(values[0])), labels)


def _each[Row](read: Callable[[Any], Row], records: Iterable[Any]) -> list[Row]:
    rows = []
    try:
        for item in records:
            rows.append(read(item))
    except ValueError as error:
        error.args = (f"In record {len(rows)}, {error}",)
        raise
    return rows


def to_columns(records: Sequence[Any], wanted: Labels | None) -> tuple[Labels, list[Sequence[Any]]]:
    """The `wanted` labels, or all that occur, and the values under each."""
    kinds = set(map(type, records))
    if not all(issubclass(kind, Mapping) for kind in kinds):
        raise ValueError("X mixes records with rows of another kind.")
    labels = wanted or match(dict.fromkeys(chain.from_iterable(records)), None)[0]
    if kinds == {dict} and not any(isinstance(label, int) for label in labels):
        with suppress(KeyError):
            return labels, [list(map(itemgetter(label), records)) for label in labels]
    rows = _each(lambda item: _pick_items(item, labels)[1], records)
    return labels, list(zip(*rows, strict=True))


def read_records(records: Sequence[Any], wanted: Labels | None) -> Table:
    labels, columns = to_columns(records, wanted)
    if columns and all(_PLAIN_OR_NONE.issuperset(map(type, own)) for own in columns):
        with suppress(OverflowError):
            return Table(_core.Source(np.array(columns, np.float64).T.copy()), labels)
    rows = _each(lambda row: record(labels, list(row)), zip(*columns, strict=True))
    return Table(_core.Source(numeric(rows, "X")), labels)
