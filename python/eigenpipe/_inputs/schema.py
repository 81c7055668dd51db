"""Labels that also say how each column is read."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .. import _core
from .._types import Label, Labels

#: How many levels on either side of an unknown one, in sorted order, are compared with it.
NEIGHBOURS = 500


class Schema(tuple[Label, ...]):
    """The labels of a table that has categorical columns, or columns that are not read."""

    #: Those of each categorical column, by its position.
    levels: Mapping[int, _core.Levels]
    #: Whether the table had no labels, so that these are `x0`, `x1`, … and go by position.
    is_positional: bool
    #: The positions of the columns that no stage reads, and that may hold anything.
    unused: frozenset[int]
    #: For one table that has been read: its value at a row and a column.
    cell: Callable[[int, int], object] | None = None

    @staticmethod
    def of(
        labels: Iterable[Label],
        levels: Mapping[int, _core.Levels],
        is_positional: bool = False,
        unused: Iterable[int] = (),
    ) -> Schema:
        schema = Schema(labels)
        schema.levels, schema.is_positional = levels, is_positional
        schema.unused = frozenset(unused)
        return schema

    def with_levels(self, levels: Mapping[int, _core.Levels]) -> Schema:
        return Schema.of(self, levels, self.is_positional, self.unused)

    def unknown_level(self, row: int, column: int) -> tuple[object, object] | None:
        """The value in a categorical column, and the level that is most like it."""
        if self.cell is None or column not in self.levels:
            return None
        import difflib

        value, levels = self.cell(row, column), self.levels[column].to_list()
        texts = {str(level): level for level in levels if level != value}
        ordered = sorted(texts, key=str.casefold)
        text = str(value)[:200]
        at = bisect_left(ordered, text.strip().casefold(), key=str.casefold)
        near = {
            own[:200].casefold(): own
            for own in ordered[max(0, at - NEIGHBOURS) :][: 2 * NEIGHBOURS]
        }
        found = difflib.get_close_matches(text.casefold(), near, 1, 0)
        return value, texts[near[found[0]]] if found else None


#: Given a table, how a fit reads it, or None for all its columns as numbers.
SchemaOf = Callable[[Any], Schema | None]


def default_labels(width: int) -> Labels:
    return tuple(f"x{index}" for index in range(width))


def levels_of(labels: Labels | None) -> Mapping[int, _core.Levels]:
    return labels.levels if isinstance(labels, Schema) else {}


def is_positional(labels: Labels | None) -> bool:
    return labels is None or (isinstance(labels, Schema) and labels.is_positional)


def selected(labels: Labels | None, width: int, positions: Iterable[int]) -> Schema:
    """The labels and levels of some of `width` columns."""
    names, levels, chosen = labels or default_labels(width), levels_of(labels), list(positions)
    kept: dict[int, Any] = {at: levels[own] for at, own in enumerate(chosen) if own in levels}
    return Schema.of(map(names.__getitem__, chosen), kept, is_positional(labels))


def union(
    ours: Mapping[int, _core.Levels], theirs: Mapping[int, _core.Levels]
) -> Mapping[int, _core.Levels]:
    both = {}
    for at, own in ours.items():
        try:
            both[at] = _core.Levels(own.to_list() + theirs[at].to_list())
        except ValueError as error:
            raise ValueError(f"column {at} cannot be read as categories: {error}.") from None
    return both
