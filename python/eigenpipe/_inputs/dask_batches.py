"""A Dask array or data frame as chunks of whole rows, and tree reductions over them."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
from dask.callbacks import Callback

from .. import _core
from .arrays import as_column, for_each_row
from .batches import Batches, Checksum, Merge, Place, Task
from .lazy import is_dask
from .table import match
from .vector_column import holds_vectors

FAN_IN = 4
#: The most that one message may hold; several of them are in flight at once.
MAX_BYTES = 2**30


class TooLargeError(MemoryError, ValueError):
    """A Dask fit would have to pass more between processes than they can be expected to hold."""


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


def _merge_all[Part](merge: Merge[Part], *parts: Part) -> Part:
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


class DaskBatches(Batches):
    """The row chunks of `X`, each with its weights."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        X = whole_rows(X)
        self.labels = match(X.columns, None)[0] if is_frame(X) else None
        self.width, self.is_weighted = X.shape[1], sample_weight is not None
        #: NaN for a chunk whose length is not known.
        self.lengths = (math.nan,) * X.npartitions if is_frame(X) else X.chunks[0]
        self.length = sum(self.lengths)
        self.weights: list[Any] | None = None
        if is_frame(X) and _is_series(sample_weight, X.npartitions):
            self.chunks, self.weights = _paired(X, sample_weight)
            return
        self.chunks = X.to_delayed() if is_frame(X) else list(X.to_delayed().flat)
        if sample_weight is not None:
            _refuse_shuffled(self.chunks[0])
            self.weights = self._split(sample_weight)

    def head(self, X: Any) -> Any:
        """Rows that show the columns' types. Only the length of a vector takes reading a chunk."""
        if not is_frame(X):
            return np.empty((0, self.width), X.dtype)
        if any(
            str(kind) == "object" or holds_vectors(X._meta[name]) for name, kind in X.dtypes.items()
        ):
            for chunk in self.chunks:
                if len(head := chunk.head().compute()):
                    return head
        return X._meta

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
        length = self.length = sum(self.lengths)
        if not is_dask(weights):
            column = as_column(for_each_row(weights, length), "sample_weight")
            weights = dask.array.from_array(column[:, 0], -1, name=False)
        if weights.shape != (length,):
            raise ValueError(f"sample_weight has shape {weights.shape}, but X has {length} rows.")
        return list(weights.rechunk((self.lengths,)).to_delayed())

    def check_size(self, values: float, what: str, advice: str) -> None:
        if 8 * values > MAX_BYTES:
            raise TooLargeError(
                f"{what} needs {8 * values / 2**30:.1f} GiB of memory, over the limit of "
                f"{MAX_BYTES / 2**30:.3g} GiB for what a Dask fit passes between processes. "
                f"{advice}"
            )

    @staticmethod
    def _merge_moments(
        ours: _core.StreamingMoments, theirs: _core.StreamingMoments
    ) -> _core.StreamingMoments:
        # Pickling flushes, and the result must not depend on which parts had to travel.
        return ours.merged(theirs).flushed()

    def _leaves(self, task: Task) -> list[Any]:
        # The task travels once for all the chunks.
        shared = dask.delayed(partial(Task.run, task), pure=False)
        parts = zip(self.chunks, self.weights or [None] * len(self.chunks), strict=True)
        leaf = dask.delayed(_summarize, pure=False)
        return [leaf(shared, chunk, weights, index) for index, (chunk, weights) in enumerate(parts)]

    def _reduce(self, task: Task, merge: Merge[tuple[Any, Checksum]]) -> tuple[Any, Checksum]:
        leaves = level = self._leaves(task)
        node = dask.delayed(_merge_all, pure=False)
        while len(level) > 1:
            level = [node(merge, *level[at : at + FAN_IN]) for at in range(0, len(level), FAN_IN)]
        # The vectors of a Lanczos pass are large, and have to travel. Undoing a setting that was
        # made before the import of distributed would take all of its defaults away.
        options = {"distributed.admin.large-graph-warning-threshold": MAX_BYTES}
        with dask.config.set(options if "distributed" in sys.modules else {}):
            merged: tuple[Any, Checksum] = _compute(level[0], leaves)
        return merged

    def _each(self, task: Task) -> Iterator[tuple[Any, Checksum]]:
        return (leaf.compute() for leaf in self._leaves(task))


def _summarize[Part](run: Callable[..., Part], chunk: Any, weights: Any, index: int) -> Part:
    return run(chunk, weights, Place(f"chunk {index}"))
