"""Fitting and lazily transforming Dask collections."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._chunks import Chunks, locate, whole_rows
from ._types import Array, Labels
from .summary import Summary

_Answer = TypeVar("_Answer")


class ChunkSummary(Summary):
    """What a stage sees of Dask chunks. Whatever the last reduction cannot tell takes another."""

    def __init__(
        self,
        chunks: Chunks,
        components: int | None,
        steps: tuple[_core.Step, ...] = (),
        earlier: ChunkSummary | None = None,
    ) -> None:
        self._chunks, self._components, self._steps, self._earlier = (
            chunks,
            components,
            steps,
            earlier,
        )
        self._labels = chunks.labels if earlier is None else None
        self._rows_seen: int | None = None
        self._reduced: _core.Tally | None = None

    def _reduce(self, covariance: bool) -> _core.View:
        self._reduced = self._chunks.tally(self._steps, covariance)
        self._view = self._reduced.view(self._components, bool(self._steps))
        return self._view

    def _ask(self, question: Callable[[_core.View], _Answer]) -> _Answer:
        try:
            return question(self._view or self._reduce(self._components is not None))
        except _core.RowsGoneError:
            return question(self._reduce(True))

    def _after(self, step: _core.Step, variance: Array | None, components: int | None) -> Summary:
        following = ChunkSummary(self._chunks, components, (*self._steps, step), self)
        if step.kind == "dense" or (step.kind == "diagonal" and self._view is not None):
            following._view = self._ask(lambda view: view.after(step, variance, components))
        elif step.kind in ("normalize", "kernel"):
            # Refuse NaN while it is still in its own column.
            self._ask(_core.View.mean)
        return following

    def _needs_f64(self) -> bool:
        return super()._needs_f64() or (self._earlier is not None and self._earlier._needs_f64())

    def _gathered(self) -> _core.Tally | None:
        return self._reduced

    def _observe(self) -> tuple[Array, Array]:
        mean, weight, self._rows_seen = self._chunks.observe(self._steps)
        return mean, weight

    @property
    def n_samples(self) -> int:
        summary: ChunkSummary | None = self
        while summary is not None:
            if summary._rows_seen is not None and summary._rows_seen > 1:
                return summary._rows_seen
            summary = summary._earlier
        return super().n_samples

    @property
    def n_features(self) -> int:
        return _core.Model(self._chunks.width, self._steps, False).n_outputs

    @property
    def rows(self) -> _core.Rows:
        return self._chunks.collect(self._steps)


def _map_chunk(chunk: Any, convert: Callable[[Any], Any], names: Labels | None, info: Any) -> Any:
    try:
        result = convert(chunk)
    except ValueError as error:
        locate(error, None, info)
        raise
    if names is None:
        return result
    import pandas

    return pandas.DataFrame(result, index=chunk.index, columns=list(names), copy=False)


def map_chunks(X: Any, convert: Callable[[Any], Any], names: Labels | None) -> Any:
    """`convert` on each chunk of rows, lazily: an array, or with `names` a data frame."""
    X = whole_rows(X)
    if not hasattr(X, "columns"):
        empty = convert(np.empty((0, X.shape[1]), X.dtype))
        chunks = (X.chunks[0], (empty.shape[1],))
        return X.map_blocks(
            lambda chunk, block_id: _map_chunk(chunk, convert, None, block_id[0]),
            chunks=chunks,
            meta=empty,
        )

    def on_partition(chunk: Any, partition_info: Any = None) -> Any:
        return _map_chunk(chunk, convert, labels, partition_info and partition_info["number"])

    labels = names or tuple(range(convert(X._meta).shape[1]))
    frame = X.map_partitions(on_partition, meta=on_partition(X._meta))
    return frame.to_dask_array() if names is None else frame
