"""Dask collections: fits by tree reductions of what each stage needs, and lazy transforms."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, Self, TypeVar

import numpy as np

from .. import _bisection, _core
from .._inputs.batches import Chunks, Steps, check_size, is_frame, locate, whole_rows
from .._observed import Observed, merge_observed
from .._types import AnyArray, Array, Labels
from ..summary import Summary

_Answer = TypeVar("_Answer")
Convert = Callable[[Any], AnyArray]


def _tally_of(covariance: bool, rows: _core.Rows) -> _core.Tally:
    return _core.Tally.of(rows, covariance)


def _merge_tallies(ours: _core.Tally, theirs: _core.Tally) -> _core.Tally:
    return ours.merged(theirs)


def _observe(rows: _core.Rows) -> tuple[Observed, int]:
    return rows.observed(), rows.count


def _merge_observed(
    ours: tuple[Observed, int], theirs: tuple[Observed, int]
) -> tuple[Observed, int]:
    return merge_observed(ours[0], theirs[0]), ours[1] + theirs[1]


def _largest_weight(rows: _core.Rows) -> float:
    return rows.weight_unit


def _copy(rows: _core.Rows) -> tuple[Array, Array]:
    values, weights = rows.batch(0, rows.shape[0])
    return values, weights * rows.weight_unit


def tally(chunks: Chunks, steps: Steps, covariance: bool) -> _core.Tally:
    """The summary of all rows after `steps`."""
    if covariance:
        width = _core.Model(chunks.width, steps, False).n_outputs
        check_size(
            width * np.fmin(sum(chunks.lengths), width),
            f"X is too wide: the covariance of {width} columns",
            "Use fewer columns, or fit a memory-mapped array with a count of components.",
        )
    return chunks.reduce(steps, partial(_tally_of, covariance), _merge_tallies)


class ChunkSummary(Summary):
    """What a stage sees of Dask chunks. Whatever the last reduction cannot tell takes another."""

    _reduced: _core.Tally | None = None
    #: The number of rows, if a reduction that gave no view has counted them.
    _counted = 0
    _earlier_needs_f64 = False

    def __init__(self, chunks: Chunks, components: int | None, steps: Steps = ()) -> None:
        self._chunks, self._components, self._steps = chunks, components, steps
        self._labels = None if steps else chunks.labels

    def _reduce(self, covariance: bool) -> _core.View:
        self._earlier_needs_f64 = self._needs_f64()
        self._reduced = tally(self._chunks, self._steps, covariance)
        self._view = self._reduced.view(self._components, bool(self._steps))
        return self._view

    def _known(self) -> _core.View:
        return self._view or self._reduce(self._components is not None)

    def _ask(self, question: Callable[[_core.View], _Answer]) -> _Answer:
        try:
            return question(self._known())
        except _core.RowsGoneError:
            return question(self._reduce(True))

    def _after(self, step: _core.Step, variance: Array | None, components: int | None) -> Summary:
        following = ChunkSummary(self._chunks, components, (*self._steps, step))
        # Only gaps can be on their way to an `Impute`, and they would fail a reduction.
        is_wanted = self._view is not None or components is not None
        if step.kind == "dense" or (step.kind == "diagonal" and is_wanted):
            following._view = self._ask(lambda view: view.after(step, variance, components))
        elif step.kind in ("normalize", "kernel"):
            # Refuse NaN while it is still in its own column.
            self._ask(_core.View.mean)
        following._counted, following._earlier_needs_f64 = self._counted, self._needs_f64()
        return following

    def _needs_f64(self) -> bool:
        return self._earlier_needs_f64 or super()._needs_f64()

    def _gathered(self) -> _core.Tally | None:
        return self._reduced

    def _observe(self) -> Observed:
        observed, self._counted = self._chunks.reduce(self._steps, _observe, _merge_observed)
        return observed

    def about_zero(self) -> Self:
        # Reducing first lets the copy share the result.
        self._known()
        return super().about_zero()

    @property
    def n_samples(self) -> int:
        return self._counted if self._counted > 1 else super().n_samples

    @property
    def n_features(self) -> int:
        return _core.Model(self._chunks.width, self._steps, False).n_outputs

    def quantiles(self, levels: Sequence[float]) -> Array:
        check_size(
            5 * _bisection.BINS * len(levels) * self.n_features,
            f"Finding the quantiles of {self.n_features} columns",
            "Use fewer columns.",
        )

        def histograms(low: Array, high: Array) -> Array:
            work = methodcaller("bins", low, high, _bisection.BINS)
            return self._chunks.reduce(self._steps, work, _bisection.merge_bins)

        # A reduction refuses NaN. Extremes that it maps are not rounded as the rows will be.
        view, endless = self._known(), np.full(self.n_features, np.inf)
        extremes = (-endless, endless) if self._steps else view.extremes()
        return _bisection.quantiles(histograms, extremes, levels)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        # Refuse NaN, as the rows of an array would have.
        self._known()
        unit = self._chunks.reduce((), _largest_weight, max)
        copies = self._chunks.each(self._steps, _copy)
        return ((values, weights / unit) for values, weights in copies if len(weights))

    @property
    def rows(self) -> _core.Rows:
        check_size(
            self.n_samples * self.n_features,
            f"A stage that works on all {self.n_samples} rows of {self.n_features} columns at once",
            "Fit it on a sample, or put a PCA before it.",
        )
        copies = self._chunks.each(self._steps, _copy)
        values, weights = map(np.concatenate, zip(*copies, strict=True))
        uniform = self._chunks.weights is None
        return _core.Rows(
            _core.Source(values), None if uniform else _core.Source(weights[:, np.newaxis])
        )


def _on_block(convert: Convert, chunk: Any, block_id: tuple[int | None, ...]) -> AnyArray:
    try:
        return convert(chunk)
    except ValueError as error:
        locate(error, None, block_id[0])
        raise


def _on_partition(convert: Convert, names: Labels, chunk: Any, partition_info: Any = None) -> Any:
    import pandas

    result = _on_block(convert, chunk, (partition_info and partition_info["number"],))
    return pandas.DataFrame(result, index=chunk.index, columns=list(names), copy=False)


def map_chunks(X: Any, convert: Convert, names: Labels | None) -> Any:
    """`convert` on each chunk of rows: a Dask array, or with `names` a Dask data frame."""
    X = whole_rows(X)
    if is_frame(X):
        labels = names or tuple(range(convert(X._meta).shape[1]))
        work = partial(_on_partition, convert, labels)
        frame = X.map_partitions(work, meta=work(X._meta))
        return frame.to_dask_array() if names is None else frame
    empty = convert(np.empty((0, X.shape[1]), X.dtype))
    chunks = (X.chunks[0], (empty.shape[1],))
    array = X.map_blocks(partial(_on_block, convert), chunks=chunks, meta=empty)
    if names is None:
        return array
    import dask.dataframe

    return dask.dataframe.from_dask_array(array, columns=list(names))
