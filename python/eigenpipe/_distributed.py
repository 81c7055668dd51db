"""Fitting on Dask collections, by tree reductions of what each stage needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import Self, TypeVar

import numpy as np

from . import _bisection, _core
from ._chunks import Chunks, Steps, check_size
from ._observed import Observed, merge_observed
from ._types import Array
from .summary import Summary

_Answer = TypeVar("_Answer")


def _tally_of(covariance: bool, rows: _core.Rows) -> _core.Tally:
    return _core.Tally.of(rows, covariance)


def _merge_tallies(ours: _core.Tally, theirs: _core.Tally) -> _core.Tally:
    return ours.merged(theirs)


def _observe(rows: _core.Rows) -> tuple[Observed, int]:
    return rows.observed(), rows.count


def _merge_observed(ours: tuple[Observed, int], theirs: tuple[Observed, int]) -> tuple[Observed, int]:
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

        # The extremes may have been mapped, with other rounding than the rows will meet.
        low, high = self._ask(_core.View.extremes)
        if self._steps:
            low, high = np.full_like(low, -np.inf), np.full_like(high, np.inf)
        return _bisection.quantiles(histograms, (low, high), levels)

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
