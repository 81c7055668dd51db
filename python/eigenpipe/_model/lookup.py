"""Steps on categorical columns. A column of text travels as the codes of its levels."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs.indicators import REFUSED, LevelsByColumn, as_level, compile_lookup
from .._types import Array
from ..steps import Step


class Lookup(Step):
    """Maps each level of each column to a row of numbers, and joins the rows.

    Its inverse gives the level whose row is nearest.

    Parameters
    ----------
    levels : list of lists
        For each column, its levels. `None` stands for a missing value.
    tables : list of arrays
        For each column, a row or a single number for each of its levels.
    unknown : list of arrays, optional
        For each column, the row of any other level. By default such a level is an error.
    attributes : mapping, optional
        Arrays to keep with the model.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Frequency(ep.Stage):
    ...     needs, affine = "levels", False
    ...     def learn(self, summary):
    ...         weights = [list(own.values()) for own in summary.levels]
    ...         return ep.Lookup([list(own) for own in summary.levels], weights)
    >>> Frequency().fit_transform({"city": ["Oslo", "Rome", "Oslo"]}).ravel()
    array([2., 1., 2.])
    """

    _kind = "lookup"

    def __init__(
        self,
        levels: Sequence[Sequence[Any]],
        tables: Sequence[ArrayLike],
        *,
        unknown: Sequence[ArrayLike | None] | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.levels = levels
        self.tables = tables
        self.unknown = unknown
        self.attributes = attributes

    def _compile_for(self, known: LevelsByColumn) -> _core.Step:
        others = [None] * len(self.levels) if self.unknown is None else self.unknown
        if not len(self.levels) == len(self.tables) == len(others):
            raise ValueError("levels, tables and unknown need one entry for each column")
        columns = []
        for levels, given, other in zip(map(list, self.levels), self.tables, others, strict=True):
            table = np.asarray(given, np.float64)
            if table.ndim not in (1, 2) or len(table) != len(levels) or not table.size:
                raise ValueError(
                    f"a table of shape {table.shape} does not suit {len(levels)} levels"
                )
            table = table.reshape(len(levels), -1)
            if other is not None:
                table = np.vstack(
                    [table, np.broadcast_to(np.asarray(other, float), table.shape[1])]
                )
            rest = REFUSED if other is None else len(levels)
            columns.append((levels, range(len(levels)), rest, table))
        return compile_lookup(columns, known)

    def _compile(self) -> _core.Step:
        return self._compile_for({})

    def entries(self, column: int, index: int | None) -> list[tuple[int, float]]:
        """The outputs that a level sets, and their values. None stands for an unknown level."""
        other = None if self.unknown is None else self.unknown[column]
        row = other if index is None else np.asarray(self.tables[column])[index]
        return [] if row is None else list(enumerate(np.ravel(row).tolist()))

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Array]) -> Step:
        return _decompile(record, parts, {})


class Indicators(Step):
    """A `Lookup` whose tables are identity matrices, which are never formed.

    `positions` has the place of the 1 for each of a column's `levels`, and `unknown` that for any
    other level: the column's entry of `widths` for none, or −1 for an error.
    """

    def __init__(
        self,
        levels: Sequence[Sequence[Any]],
        positions: Sequence[Sequence[int]],
        unknown: Sequence[int],
        widths: Sequence[int],
    ) -> None:
        self.levels = levels
        self.positions = positions
        self.unknown = unknown
        self.widths = widths

    def _compile_for(self, known: LevelsByColumn) -> _core.Step:
        parts = zip(self.levels, self.positions, self.unknown, self.widths, strict=True)
        return compile_lookup(list(parts), known)

    def _compile(self) -> _core.Step:
        return self._compile_for({})

    def entries(self, column: int, index: int | None) -> list[tuple[int, float]]:
        """The outputs that a level sets, and their values. None stands for an unknown level."""
        return [(self.unknown[column] if index is None else self.positions[column][index], 1.0)]

    def own_levels(self) -> list[dict[int, Any]]:
        """For each column, the levels that have an output to themselves, by its position."""
        found = []
        for levels, positions, unknown, width in zip(
            self.levels, self.positions, self.unknown, self.widths, strict=True
        ):
            counts = np.bincount(np.r_[positions, unknown].astype(int) + 1, minlength=width + 2)[1:]
            pairs = sorted(zip(positions, levels, strict=True), key=lambda pair: pair[0])
            found.append({at: level for at, level in pairs if 0 <= at < width and counts[at] == 1})
        return found


def _decompile(
    record: dict[str, Any], parts: dict[str, Array], known: LevelsByColumn
) -> Lookup | Indicators:
    sizes = record["lookup"]["indicators"]
    levels, rows, unknown = [], [], []
    for at in range(len(sizes)):
        *own, missing, other = map(int, parts[f"{at}.rows"])
        names: dict[Any, Any] = dict(enumerate(known[at].to_list())) if at in known else {}
        keys = [names.get(key, key) for key in map(as_level, parts[f"{at}.keys"].tolist())]
        levels.append(keys + [None] * (missing != other))
        rows.append(own + [missing] * (missing != other))
        unknown.append(other)
    if None not in sizes:
        return Indicators(levels, rows, unknown, sizes)
    tables = [
        parts[f"{at}.table"] if size is None else np.eye(size) for at, size in enumerate(sizes)
    ]
    tables = [np.vstack([table, np.zeros(table.shape[1])]) for table in tables]
    others = [
        None if at == REFUSED else table[at] for table, at in zip(tables, unknown, strict=True)
    ]
    return Lookup(
        levels, [table[at] for table, at in zip(tables, rows, strict=True)], unknown=others
    )


def read_lookup(step: _core.Step, known: LevelsByColumn) -> Lookup | Indicators:
    """A compiled lookup with its levels in place of their codes."""
    return _decompile(json.loads(step.record), step.parts(), known)
