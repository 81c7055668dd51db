"""Passes over a lazy source, by a loop in this process."""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._types import Labels
from .arrays import as_column
from .batches import Batches, Checksum, Merge, Place, Task, locate
from .dispatch import read_rows
from .lazy import is_array_like, is_dask, is_iterator, open_batches
from .schema import SchemaOf

#: A batch, its weights and its place.
Piece = tuple[Any, Any, Place]


def overlapped[Part](
    pieces: Generator[Piece], work: Callable[[Any, Any, Place], Part]
) -> Iterator[Part]:
    """`work` on each piece in turn, while the next one is read.

    It is the work that moves to another thread, since a source may belong to the caller's.
    """
    # An error's traceback would keep the source open, and DuckDB allows one reader at a time.
    with closing(pieces), ThreadPoolExecutor(1, "eigenpipe-batch") as helper:
        running: Future[Part] | None = None
        for piece in pieces:
            done = [] if running is None else [running.result()]
            running = helper.submit(work, *piece)
            del piece
            yield from done
        if running is not None:
            yield running.result()


def _length(batch: Any) -> int:
    if isinstance(batch, dict):
        column = next(iter(batch.values()), ())
        return len(column) if np.ndim(column) else 1
    return int(batch.shape[0]) if hasattr(batch, "shape") else len(batch)


def _wrong_length(weights: int, rows: object) -> ValueError:
    return ValueError(f"sample_weight has shape ({weights},), but X has {rows} rows.")


def pieces(X: Any, sample_weight: Any = None) -> Generator[Piece]:
    """One pass over `X`. The weights go to the rows by position."""
    is_split = sample_weight is not None and not np.isscalar(sample_weight)
    if is_split:
        whole = sample_weight.compute() if is_dask(sample_weight) else sample_weight
        sample_weight = as_column(whole, "sample_weight")[:, 0]
    is_array, start = is_array_like(X), 0
    if is_array and is_split and len(sample_weight) != X.shape[0]:
        raise _wrong_length(len(sample_weight), X.shape[0])
    for index, batch in enumerate(open_batches(X)):
        stop = start + _length(batch) if is_array or is_split else 0
        if is_split and stop > len(sample_weight):
            raise _wrong_length(len(sample_weight), f"at least {stop}")
        weights = sample_weight[start:stop] if is_split else sample_weight
        yield batch, weights, Place(f"batch {index}", start if is_array else None)
        start = stop
        del batch
    if is_split and start != len(sample_weight):
        raise _wrong_length(len(sample_weight), start)


def map_batches[Part](
    X: Any, work: Callable[[Any, Any], Part], sample_weight: Any = None, *, is_live: bool = False
) -> Iterator[Part]:
    """`work(batch, weights)` for each batch. With `is_live`, an iterator is never read ahead."""

    def located(batch: Any, weights: Any, place: Place) -> Part:
        try:
            return work(batch, weights)
        except ValueError as error:
            locate(error, None, place)
            raise

    if is_live and is_iterator(X):
        return (located(*piece) for piece in pieces(X, sample_weight))
    return overlapped(pieces(X, sample_weight), located)


def no_batches() -> ValueError:
    return ValueError("X gave no batches, but a fit needs at least 2 rows.")


class LocalBatches(Batches):
    """Holds two batches at a time: one that is worked on, and one that is being read."""

    def __init__(
        self, X: Any, sample_weight: Any, schema_of: SchemaOf | None, labels: Labels | None
    ) -> None:
        self._source, self._weights = X, sample_weight
        self.is_weighted, self.is_array = sample_weight is not None, is_array_like(X)
        self.length = int(X.shape[0]) if self.is_array else math.nan
        # The first batch tells the columns, and the first pass goes on from it.
        rest = pieces(X, sample_weight)
        if (first := next(rest, None)) is None:
            raise no_batches()
        # An empty batch does not tell the length of its vectors.
        while not _length(first[0]) and (later := next(rest, None)) is not None:
            first = later
        schema = schema_of and schema_of(first[0])
        rows, self.labels = read_rows(first[0], None, labels or schema, labels is None)
        self.labels = labels or self.labels
        self.width = rows.shape[1]
        self._started: Iterator[Piece] | None = chain(iter([first]), rest)
        self._count = math.nan
        if schema is not None:
            self.find_levels(schema)

    def _pieces(self) -> Generator[Piece]:
        started, self._started = self._started, None
        report, count, rows = _core.progress.get(None), 0, 0
        for count, piece in enumerate(started or pieces(self._source, self._weights), 1):
            rows += _length(piece[0]) if self.is_array else 0
            yield piece
            del piece
            if report is not None:
                # Until a pass has counted the batches, the fraction can only approach 1.
                known = rows / max(1, self.length) if self.is_array else count / self._count
                report(count / (count + 20) if math.isnan(known) else min(1.0, known))
        if count == 0:
            self._check_unchanged(Checksum(0, np.zeros((2, self.width))))
            raise no_batches()
        self._count = count

    def _each(self, task: Task) -> Iterator[tuple[Any, Checksum]]:
        return overlapped(self._pieces(), task.run)

    def _reduce(self, task: Task, merge: Merge[tuple[Any, Checksum]]) -> tuple[Any, Checksum]:
        total: list[tuple[Any, Checksum]] = []

        def add(batch: Any, weights: Any, place: Place) -> None:
            part = task.run(batch, weights, place)
            total.append(merge(total.pop(), part) if total else part)

        for _ in overlapped(self._pieces(), add):
            pass
        return total[0]
