"""A Dask array or data frame as chunks of whole rows, and tree reductions over them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import dask
import numpy as np
from dask.callbacks import Callback

from .. import _core
from .._errors import name_column
from .._types import Labels
from .arrays import as_column, for_each_row
from .dispatch import is_dask, read_rows
from .table import match

_Part = TypeVar("_Part")
Steps = Sequence[_core.Step]

FAN_IN = 4
#: The most that one message may hold; several of them are in flight at once.
MAX_BYTES = 2**30


class TooLargeError(MemoryError, ValueError):
    """A Dask fit would have to pass more between processes than they can be expected to hold."""


def check_size(values: float, what: str, advice: str) -> None:
    if 8 * values > MAX_BYTES:
        raise TooLargeError(
            f"{what} needs {8 * values / 2**30:.1f} GiB of memory, over the limit of "
            f"{MAX_BYTES / 2**30:.3g} GiB for what a Dask fit passes between processes. {advice}"
        )


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def whole_rows(X: Any) -> Any:
    """`X`, with each chunk of an array spanning all its columns."""
    if X.ndim != 2:
        raise ValueError(f"A Dask X must be 2-D, but has {X.ndim} dimensions. Reshape your data.")
    if is_frame(X):
        return X
    if math.isnan(X.shape[1]):
        raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes().")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def locate(error: ValueError, labels: Labels | None, index: int | None) -> None:
    """Says which chunk the row in an error from the core belongs to."""
    name_column(error, labels)
    if (row := error.__dict__.pop("row", None)) is not None:
        error.args = (str(error).replace(f"row {row}", f"row {row} of chunk {index}", 1),)


def _on_chunk(
    work: Callable[[_core.Rows], _Part],
    labels: Labels | None,
    steps: Steps,
    chunk: Any,
    weights: Any,
    index: int,
) -> _Part:
    try:
        return work(read_rows(chunk, weights, labels)[0].after(steps))
    except ValueError as error:
        locate(error, labels, index)
        raise


def _moments_of(covariance: bool, rows: _core.Rows) -> _core.StreamingMoments:
    return _core.StreamingMoments.of(rows, covariance)


def _merge_moments(
    ours: _core.StreamingMoments, theirs: _core.StreamingMoments
) -> _core.StreamingMoments:
    # Pickling flushes, and the result must not depend on which parts had to travel.
    return ours.merged(theirs).flushed()


def _merge_all(merge: Callable[[_Part, _Part], _Part], *parts: _Part) -> _Part:
    return reduce(merge, parts)


def _finished(_: object) -> None:
    """A small stand-in for a finished task, to count without holding its result."""


def _compute_reporting(root: Any, leaves: Sequence[Any], report: Callable[[float], None]) -> Any:
    # A cluster's scheduler is a method of its client.
    client = getattr(dask.base.get_scheduler(collections=[root]), "__self__", None)
    if client is None:

        def after_task(_key: Any, _result: Any, _graph: Any, state: Any, _worker: Any) -> None:
            left = sum(len(state[name]) for name in ("ready", "waiting", "running"))
            report(len(state["finished"]) / (len(state["finished"]) + left))

        return root.compute(callbacks=[*Callback.active, (None, None, None, after_task, None)])
    from distributed import as_completed

    result, *marks = client.compute([root, *map(dask.delayed(_finished), leaves)])
    for done, _ in enumerate(as_completed(marks), 1):
        report(done / len(marks))
    return result.result()


def _compute(root: Any, leaves: Sequence[Any]) -> Any:
    report = _core.progress.get(None)
    if report is None:
        return root.compute()
    # Tasks that run in this process inherit the variable, and must not report their own passes.
    token = _core.progress.set(None)
    try:
        return _compute_reporting(root, leaves, report)
    finally:
        _core.progress.reset(token)


def _is_series(weights: Any, partitions: int) -> bool:
    is_labelled = is_dask(weights) and not hasattr(weights, "chunks")
    return is_labelled and weights.ndim == 1 and weights.npartitions == partitions


def _pair(chunk: Any, weights: Any) -> tuple[Any, Any]:
    return chunk, weights


def _paired(frame: Any, weights: Any) -> tuple[list[Any], list[Any]]:
    """The partitions of both, from one expression. Apart, each would get a shuffle of its own."""
    options = {"meta": frame._meta, "enforce_metadata": False, "align_dataframes": False}
    pairs = frame.map_partitions(_pair, weights, **options).to_delayed()
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _is_barrier(key: object) -> bool:
    name = key[0] if isinstance(key, tuple) else key
    return re.fullmatch(r"(shuffle-)?barrier-[0-9a-f]+", str(name)) is not None


def _refuse_shuffled(collection: Any) -> None:
    # A shuffle that waits at a barrier gives its rows in the order in which they happen to arrive.
    if any(map(_is_barrier, collection.__dask_graph__())):
        raise ValueError(
            "sample_weight cannot be matched to the rows of X, since a Dask shuffle (as in a merge "
            "or a sort) leaves their order open. Pass X as a data frame and sample_weight as a "
            "column of the same frame, or persist the frame first."
        )


class Batches:
    """The row chunks of `X`, each with its weights."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        X = whole_rows(X)
        self.labels: Labels | None = match(X.columns, None)[0] if is_frame(X) else None
        self.width: int = X.shape[1]
        #: NaN for a chunk whose length is not known.
        self.lengths = (math.nan,) * X.npartitions if is_frame(X) else X.chunks[0]
        self.weights: list[Any] | None = None
        if is_frame(X) and _is_series(sample_weight, X.npartitions):
            self.chunks, self.weights = _paired(X, sample_weight)
            return
        self.chunks = X.to_delayed() if is_frame(X) else list(X.to_delayed().flat)
        if sample_weight is not None:
            _refuse_shuffled(self.chunks[0])
            self.weights = self._split(sample_weight)

    def _split(self, weights: Any) -> list[Any]:
        import dask.array

        if is_dask(weights):
            weights = weights if hasattr(weights, "chunks") else weights.astype(float).values
            _refuse_shuffled(weights)
            is_unknown = math.isnan(weights.size) and math.isnan(sum(self.lengths))
            if is_unknown and weights.numblocks == (len(self.chunks),):
                # Cut like X, as a column of the same frame is. Each chunk checks its own length.
                return list(weights.to_delayed())
            if math.isnan(weights.size):
                weights = weights.copy().compute_chunk_sizes()
        if math.isnan(sum(self.lengths)):
            self.lengths = dask.compute(*map(dask.delayed(len), self.chunks))
        length = sum(self.lengths)
        if not is_dask(weights):
            column = as_column(for_each_row(weights, length), "sample_weight")
            weights = dask.array.from_array(column[:, 0], -1, name=False)
        if weights.shape != (length,):
            raise ValueError(f"sample_weight has shape {weights.shape}, but X has {length} rows.")
        return list(weights.rechunk((self.lengths,)).to_delayed())

    def _leaves(self, steps: Steps, work: Callable[[_core.Rows], Any]) -> list[Any]:
        # The steps travel once for all the chunks.
        shared = dask.delayed(partial(_on_chunk, work, self.labels, steps), pure=False)
        parts = zip(self.chunks, self.weights or [None] * len(self.chunks), strict=True)
        task = dask.delayed(_summarize, pure=False)
        return [task(shared, chunk, weights, index) for index, (chunk, weights) in enumerate(parts)]

    def reduce(
        self,
        steps: Steps,
        work: Callable[[_core.Rows], _Part],
        merge: Callable[[_Part, _Part], _Part],
    ) -> _Part:
        """`work` on each chunk's rows after `steps`, merged in a fixed order."""
        leaves = level = self._leaves(steps, work)
        task = dask.delayed(_merge_all, pure=False)
        while len(level) > 1:
            level = [task(merge, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        merged: _Part = _compute(level[0], leaves)
        return merged

    def moments(self, steps: Steps, covariance: bool) -> _core.StreamingMoments:
        """Those of all rows after `steps`."""
        if covariance:
            width = _core.Model(self.width, steps, False).n_outputs
            check_size(
                width * np.fmin(sum(self.lengths), width),
                f"X is too wide: the covariance of {width} columns",
                "Use fewer columns, or fit a memory-mapped array with a count of components.",
            )
        return self.reduce(steps, partial(_moments_of, covariance), _merge_moments)

    def each(self, steps: Steps, work: Callable[[_core.Rows], _Part]) -> Iterator[_Part]:
        """`work` on each chunk's rows after `steps`, one chunk at a time."""
        return (leaf.compute() for leaf in self._leaves(steps, work))


def _summarize(on_chunk: Callable[..., _Part], chunk: Any, weights: Any, index: int) -> _Part:
    return on_chunk(chunk, weights, index)
