"""Rows that come in pieces. A pass does some work on each batch, and merges the results.

Dask is one scheduler of such passes, and a loop in this process is the other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import name_column
from .._types import Array, Labels
from .dispatch import read_rows
from .schema import Schema, levels_of, union

Steps = Sequence[_core.Step]
type Work[Part] = Callable[[_core.Rows], Part]
type Merge[Part] = Callable[[Part, Part], Part]

#: How far another order of the rows may move a column's sum, relative to that of its magnitudes.
REORDERING = 1e-11


class Place(NamedTuple):
    """Where a batch lies in its source. `start` is its first row, if users count rows that way."""

    name: str
    start: int | None = None


class Checksum(NamedTuple):
    """What every pass over a source must agree on."""

    rows: int
    #: For each column, the weighted sum of its values and that of their magnitudes.
    sums: Array

    def merged(self, other: Checksum) -> Checksum:
        return Checksum(self.rows + other.rows, self.sums + other.sums)


def locate(error: ValueError, labels: Labels | None, place: Place) -> None:
    """Says where in the whole source the row in an error from the core is."""
    name_column(error, labels)
    if (row := error.__dict__.pop("row", None)) is not None:
        found = f"{row} of {place.name}" if place.start is None else place.start + row
        error.args = (str(error).replace(f"row {row}", f"row {found}", 1),)


class Task(NamedTuple):
    """What a pass does to each batch. It travels to the workers."""

    work: Work[Any]
    steps: Steps
    labels: Labels | None
    width: int
    #: Whether the result is the levels that occur in the batch, and not that of `work`.
    finds_levels: bool = False

    def rows(self, batch: Any, weights: Any, place: Place) -> _core.Rows:
        """The one place where a batch becomes rows."""
        rows = read_rows(batch, weights, self.labels)[0]
        if rows.shape[1] != self.width:
            raise ValueError(
                f"X has {self.width} columns at first, but {rows.shape[1]} in {place.name}."
            )
        return rows

    def run(self, batch: Any, weights: Any, place: Place) -> tuple[Any, Checksum]:
        try:
            if self.finds_levels:
                return levels_of(read_rows(batch, None, self.labels, True)[1]), Checksum(
                    0, np.zeros(0)
                )
            rows = self.rows(batch, weights, place)
            return self.work(rows.after(self.steps)), Checksum(rows.count, _core.checksum(rows))
        except ValueError as error:
            locate(error, self.labels, place)
            raise


def _merge_checked[Part](
    merge: Merge[Part], ours: tuple[Part, Checksum], theirs: tuple[Part, Checksum]
) -> tuple[Part, Checksum]:
    return merge(ours[0], theirs[0]), ours[1].merged(theirs[1])


def _moments_of(covariance: bool, rows: _core.Rows) -> _core.StreamingMoments:
    return _core.StreamingMoments.of(rows, covariance)


class Batches(ABC):
    """The batches of a source, each with its weights. Every pass is checked against the first."""

    labels: Labels | None
    width: int
    is_weighted: bool
    #: The number of rows, or NaN if only a pass can tell.
    length: float
    #: Whether a fit must keep the accuracy promise for arrays, whatever passes that takes.
    is_array = False
    passes = 0
    _first: Checksum | None = None

    @abstractmethod
    def _reduce(self, task: Task, merge: Merge[tuple[Any, Checksum]]) -> tuple[Any, Checksum]:
        """The task's results, merged in a fixed order."""

    @abstractmethod
    def _each(self, task: Task) -> Iterator[tuple[Any, Checksum]]:
        """The task's results, one batch at a time."""

    def check_size(self, values: float, what: str, advice: str) -> None:  # noqa: B027
        """Refuses to pass this many numbers between processes, if that is too many."""

    @staticmethod
    def _merge_moments(
        ours: _core.StreamingMoments, theirs: _core.StreamingMoments
    ) -> _core.StreamingMoments:
        return ours.merged(theirs)

    def _check_unchanged(self, seen: Checksum) -> None:
        self.passes += 1
        first = self._first = self._first or seen
        with np.errstate(invalid="ignore"):
            moved = abs(seen.sums - first.sums) > REORDERING * first.sums[1]
        if seen.rows != first.rows:
            change = f"it had {first.rows} rows at first, and {seen.rows} in pass {self.passes}"
        elif moved.any():
            column = int(moved.any(axis=0).argmax())
            label = self.labels[column] if self.labels else column
            change = f"column {label!r} has other values in pass {self.passes}"
        else:
            return
        order = ", in the order of sample_weight" if self.is_weighted else ""
        raise ValueError(
            f"X changed during the fit: {change}. It must give the same rows each time that it is "
            f"read{order}."
        )

    def find_levels(self, schema: Schema) -> None:
        """Reads the source as `schema` says from now on, with the levels that a pass finds."""
        self.labels, self.width = schema, len(schema)
        if schema.levels:
            task = Task(len, (), schema, self.width, finds_levels=True)  # type: ignore[arg-type]
            self.labels = schema.with_levels(self._reduce(task, partial(_merge_checked, union))[0])

    def reduce[Part](self, steps: Steps, work: Work[Part], merge: Merge[Part]) -> Part:
        """`work` on each batch's rows after `steps`, merged in a fixed order."""
        task = Task(work, steps, self.labels, self.width)
        merged: Part
        merged, seen = self._reduce(task, partial(_merge_checked, merge))
        self._check_unchanged(seen)
        return merged

    def each[Part](self, steps: Steps, work: Work[Part]) -> Iterator[Part]:
        """`work` on each batch's rows after `steps`, one batch at a time."""
        total = None
        for part, seen in self._each(Task(work, steps, self.labels, self.width)):
            total = seen if total is None else total.merged(seen)
            yield part
        assert total is not None
        self._check_unchanged(total)

    def moments(self, steps: Steps, covariance: bool) -> _core.StreamingMoments:
        """Those of all rows after `steps`."""
        if covariance:
            width = _core.Model(self.width, steps, False).n_outputs
            self.check_size(
                width * np.fmin(self.length, width),
                f"X is too wide: the covariance of {width} columns",
                "Use fewer columns, or ask for a count of components.",
            )
        return self.reduce(steps, partial(_moments_of, covariance), self._merge_moments)
