"""The ONNX nodes of groups of columns and of levels.

A row is kept in pieces, so that a level stays a row number until it meets a matrix, and then
gathers one row of fused weights.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Array
from .onnx_graph import Graph, element_type

FLOAT, DOUBLE, INT64 = map(element_type, (np.float32, np.float64, np.int64))

#: A string tensor has no null. These stand for one, unless they are levels: the last three are
#: what ONNX Runtime makes of the missing values in an array of objects.
MISSING_TEXTS = ("", "nan", "None", "<NA>")
#: The kinds of step that would make a number of infinity, and of NaN as well.
BOUNDED, CODES = ("clip", "is_missing", "piecewise", "normal_scores"), ("int8", "binary")


class Numbers(NamedTuple):
    """Columns of the graph's dtype."""

    name: str
    width: int
    #: Whether NaN here comes from bad input, and so is no missing value.
    is_mixed: bool = False


class Codes(NamedTuple):
    """A column of text: a level's code, or `size` if it is missing, or `size + 1` if unknown."""

    name: str
    size: int
    width: int = 1


class Rows(NamedTuple):
    """`table[rows[index]] * scale + offset`, with zeros past the table. None is the identity."""

    name: str
    rows: Any
    table: Array | None
    scale: Array
    offset: Array
    width: int


Piece = Numbers | Codes | Rows


def encoded(graph: Graph, x: str, levels: Sequence[Any]) -> Codes:
    """The codes of a string input. Levels that are numbers or booleans go by their text."""
    codes = dict.fromkeys(MISSING_TEXTS, len(levels))
    for code, level in enumerate(levels):
        if not isinstance(level, str):
            flags = {0: ("False", "false"), 1: ("True", "true")}.get(level, ())
            whole = (str(int(level)), f"{int(level)}.0") if level == int(level) else ()
            codes |= dict.fromkeys((str(level), *whole, *flags), code)
    codes |= {level: code for code, level in enumerate(levels) if isinstance(level, str)}
    found = graph(
        "LabelEncoder",
        x,
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=len(levels) + 1,
    )
    return Codes(graph("Squeeze", found, graph.constant([1], np.int64)), len(levels))


class Lowering:
    """Adds steps to a graph. `kinds` adds the nodes of any other kind of step, by its name."""

    def __init__(
        self, graph: Graph, kinds: Mapping[str, Callable[..., str]], input_dtype: np.dtype[Any]
    ) -> None:
        self.graph, self.kinds, self.input_dtype = graph, kinds, input_dtype
        #: Columns that are NaN for a row that the runtime refuses, and otherwise 0.
        self.refusals: list[str] = []

    def apply(self, steps: Sequence[_core.Step], pieces: list[Piece]) -> list[Piece]:
        """`steps` are fused."""
        for step in steps:
            if (branches := step.branches) is not None:
                pieces = [own for branch in branches for own in self._branch(*branch, pieces)]
                continue
            record, parts = json.loads(step.record), step.parts()
            kind = record.pop("kind")
            if kind == "lookup":
                pieces = self._lookup(pieces, parts, **record["lookup"])
            elif kind == "affine" and any(isinstance(own, Rows) for own in pieces):
                pieces = (self._embed if "matrix" in parts else self._scale)(pieces, **parts)
            else:
                x = self.joined(pieces)
                if step.fills_missing:
                    self._refuse_spread(pieces)
                if kind in BOUNDED:
                    is_infinite = self.graph("IsInf", x.name)
                    self._refuse(self.graph("Where", is_infinite, np.nan, 0.0))
                elif kind in CODES:
                    self._refuse(x.name)
                name = self.kinds[kind](self.graph, x.name, **record, **parts)
                is_mixed = x.is_mixed or not step.is_per_column
                pieces = [Numbers(name, step.n_outputs(x.width), is_mixed)]
        return pieces

    def joined(self, pieces: Sequence[Piece]) -> Numbers:
        parts = list(map(self._numbers, pieces))
        if len(parts) == 1:
            return parts[0]
        name = self.graph("Concat", *(own.name for own in parts), axis=1)
        return Numbers(name, sum(own.width for own in parts))

    def _refuse_spread(self, pieces: Sequence[Piece]) -> None:
        for own in pieces:
            if isinstance(own, Numbers) and own.is_mixed:
                self._refuse(own.name)

    def _refuse(self, x: str) -> None:
        """Refuses the rows in which `x` is not finite."""
        zeros, axes = self.graph("Mul", x, 0.0), self.graph.constant([1], np.int64)
        self.refusals.append(self.graph("ReduceSum", zeros, axes))

    def _numbers(self, piece: Piece) -> Numbers:
        graph = self.graph
        if isinstance(piece, Numbers):
            return piece
        if isinstance(piece, Codes):
            values = np.r_[np.arange(piece.size), np.nan, -1]
            return Numbers(graph("Gather", values[:, np.newaxis], piece.name), 1)
        if piece.table is not None:
            return Numbers(
                self._gather(piece, piece.table * piece.scale, piece.offset), piece.width
            )
        row = graph("Gather", graph.constant(piece.rows[:, np.newaxis], np.int64), piece.name)
        is_one = graph("Equal", row, graph.constant(np.arange(piece.width), np.int64))
        return Numbers(
            graph("Where", is_one, piece.scale + piece.offset, piece.offset), piece.width
        )

    def _gather(self, piece: Rows, table: Array, offset: Array) -> str:
        padded = np.vstack([table, np.zeros(table.shape[1])]) + offset
        return self.graph("Gather", padded[piece.rows], piece.name)

    def _select(self, pieces: Sequence[Piece], columns: Sequence[int]) -> list[Piece]:
        starts = np.cumsum([0, *(own.width for own in pieces)])
        owners = np.searchsorted(starts, columns, "right") - 1
        selected: list[Piece] = []
        for owner, run in groupby(zip(owners, columns, strict=True), key=lambda pair: pair[0]):
            piece, within = pieces[owner], [column - starts[owner] for _, column in run]
            if within != list(range(piece.width)):
                x = self._numbers(piece)
                name = self.graph("Gather", x.name, self.graph.constant(within, np.int64), axis=1)
                piece = x._replace(name=name, width=len(within))
            selected.append(piece)
        return selected

    def _branch(
        self, columns: list[int], steps: list[_core.Step], pieces: list[Piece]
    ) -> list[Piece]:
        fused = _core.Model(len(columns), steps, False).fused()[0]
        return self.apply(fused, self._select(pieces, columns))

    def _lookup(
        self,
        pieces: list[Piece],
        parts: dict[str, Array],
        indicators: list[int | None],
        decodes: bool,
    ) -> list[Piece]:
        if decodes:
            raise ValueError("to_onnx cannot export the inverse of a lookup.")
        self._refuse_spread(pieces)
        found: list[Piece] = []
        for at, size in enumerate(indicators):
            [column] = self._select(pieces, [at])
            keys, rows = parts[f"{at}.keys"], parts[f"{at}.rows"].astype(np.int64)
            if isinstance(column, Codes):
                by_key = dict(zip(keys.tolist(), rows.tolist(), strict=False))
                own = [by_key.get(code, rows[-1]) for code in range(column.size)]
                index, rows = column.name, np.array([*own, rows[-2], by_key.get(-1, rows[-1])])
            else:
                index, rows = self._search(self._numbers(column).name, keys), np.r_[rows, -1]
            if (rows < 0).any():
                marks = np.where(rows < 0, np.nan, 0.0)[:, np.newaxis]
                self.refusals.append(self.graph("Gather", marks, index))
            table = parts.get(f"{at}.table")
            width = size or np.shape(parts[f"{at}.table"])[1]
            found.append(Rows(index, rows, table, np.ones(width), np.zeros(width), width))
        return found

    def _search(self, x: str, keys: Array) -> str:
        """The position of x among the keys, after which come NaN, any other number and infinity."""
        graph, count, is_whole = self.graph, len(keys), keys % 1 == 0
        with np.errstate(over="ignore"):
            single = keys.astype(np.float32)
        is_lost = (single != keys)[is_whole].any() or (np.diff(single) == 0).any()
        if is_lost and np.float32 in (self.input_dtype, graph.dtype):
            raise ValueError(
                'float32 cannot tell the levels of a numeric column apart. Pass dtype="float64", '
                "and give the graph float64 rows."
            )

        def at(values: Array, place: str) -> str:
            return graph("Gather", graph.constant(np.r_[values, np.nan], np.float64), place)

        def integer(value: int) -> str:
            return graph.constant(value, np.int64)

        x = graph("Cast", graph("Squeeze", x, graph.constant([1], np.int64)), to=DOUBLE)
        # A binary search for the nearest key.
        bounds = graph.constant(np.r_[0, keys[:-1] / 2 + keys[1:] / 2], np.float64)
        place, left = graph("Cast", graph("Less", x, x), to=INT64), count
        while left > 1:
            middle = graph("Add", place, integer(left // 2))
            place = graph("Where", graph("Less", graph("Gather", bounds, middle), x), middle, place)
            left -= left // 2
        key = at(keys, place)
        is_key = graph("Equal", x, key)
        if not is_whole.all():
            # A level such as 0.1 is the same one in either precision.
            rounded = graph("Cast", graph("Cast", x, to=FLOAT), to=DOUBLE)
            is_key = graph(
                "Or", is_key, graph("Equal", x, at(np.where(is_whole, keys, single), place))
            )
            is_key = graph(
                "Or", is_key, graph("Equal", rounded, at(np.where(is_whole, np.nan, keys), place))
            )
        other = graph("Where", graph("IsInf", x), integer(count + 2), integer(count + 1))
        return graph(
            "Where", is_key, place, graph("Where", graph("IsNaN", x), integer(count), other)
        )

    def _scale(
        self, pieces: list[Piece], center: Array, offset: Array, scale: Array
    ) -> list[Piece]:
        scaled: list[Piece] = []
        for own, span in zip(pieces, _spans(pieces), strict=True):
            if isinstance(own, Rows):
                moved = (own.offset - center[span]) * scale[span] + offset[span]
                scaled.append(own._replace(scale=own.scale * scale[span], offset=moved))
            else:
                x = self._numbers(own)
                name = self.kinds["affine"](
                    self.graph, x.name, center[span], offset[span], scale[span]
                )
                scaled.append(x._replace(name=name))
        return scaled

    def _embed(
        self, pieces: list[Piece], center: Array, offset: Array, matrix: Array
    ) -> list[Piece]:
        terms, others, is_other = [], [], np.zeros(len(center), bool)
        for own, span in zip(pieces, _spans(pieces), strict=True):
            if isinstance(own, Rows):
                weights = own.scale[:, np.newaxis] * matrix[span]
                table = weights if own.table is None else own.table @ weights
                terms.append(self._gather(own, table, (own.offset - center[span]) @ matrix[span]))
            else:
                others.append(own)
                is_other[span] = True
        if others:
            x, affine = self.joined(others).name, self.kinds["affine"]
            terms.append(affine(self.graph, x, center[is_other], offset, matrix=matrix[is_other]))
        else:
            terms.append(self.graph.constant(offset))
        return [Numbers(self.graph("Sum", *terms), len(offset), True)]


def _spans(pieces: Sequence[Piece]) -> list[slice]:
    ends = np.cumsum([own.width for own in pieces])
    return [slice(end - own.width, end) for own, end in zip(pieces, ends, strict=True)]
