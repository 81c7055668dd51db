"""What a stage sees of rows that come in batches: each pass is a tree reduction over them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import methodcaller

import numpy as np

from .. import _core
from .._inputs.batches import Batches
from .._inputs.frequencies import Frequencies, frequencies_of, merge_frequencies
from .._types import Array, QuantileMethod
from .batch_solver import BatchSolver
from .stage_input import StageInput, check_weighted_count

#: The numbers in the histogram of one quantile.
HISTOGRAM_SIZE = 640


def _observe(rows: _core.Rows) -> tuple[_core.Observed, int]:
    return _core.Observed.of(rows), rows.count


def _merge_observed[Seen: (_core.Observed, _core.ObservedMoments)](
    ours: tuple[Seen, int], theirs: tuple[Seen, int]
) -> tuple[Seen, int]:
    return ours[0].merged(theirs[0]), ours[1] + theirs[1]


def _observe_moments(rows: _core.Rows) -> tuple[_core.ObservedMoments, int]:
    return _core.ObservedMoments.of(rows), rows.count


def _largest_weight(rows: _core.Rows) -> float:
    return rows.weight_unit


def _copy(rows: _core.Rows) -> tuple[Array, Array]:
    values, weights = rows.batch(0, rows.shape[0])
    return values, weights * rows.weight_unit


class RemoteInput(StageInput):
    """Whatever the core cannot tell from the passes so far takes another."""

    _moments: _core.StreamingMoments | None = None
    #: The number of rows, if a pass that gave no moments has counted them.
    _counted = 0
    #: What a pass raised at a missing value. It stands for any question that needs them all.
    _missing: ValueError | None = None

    def __init__(self, batches: Batches, core: _core.StageInput, components: int | None) -> None:
        self._batches, self._core, self._components = batches, core, components
        #: Shared with the view that `about_zero` gives.
        self._solver = BatchSolver(batches, core)

    @property
    def _all_steps(self) -> list[_core.Step]:
        return [step for steps in self._core.steps for step in steps]

    def _ask[Answer](self, question: Callable[[_core.StageInput], Answer]) -> Answer:
        wanted = self._components
        is_direct = wanted is not None and not self._solver.may_iterate(
            wanted, self._batches.length
        )
        for covariance in [True] if is_direct else [False, True]:
            try:
                return question(self._core)
            except _core.RowsGoneError:
                if self._missing is not None:
                    raise self._missing from None
                self._supply(covariance)
        try:
            return question(self._core)
        except _core.RowsGoneError as error:
            raise self._missing or error from None

    def _supply(self, covariance: bool) -> None:
        steps = self._core.steps[0]
        try:
            self._moments = self._batches.moments(steps, covariance)
        except ValueError as error:
            if not str(error).startswith("X has NaN"):
                raise
            observed, self._counted = self._batches.reduce(steps, _observe_moments, _merge_observed)
            check_weighted_count(self._counted)
            self._missing = error
            self._core.supply_observed(observed)
            return
        if self._batches.is_weighted:
            check_weighted_count(self._moments.count)
        self._core.supply(self._moments)

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        core = self._ask(lambda core: core.after(step, variance, components))
        following = RemoteInput(self._batches, core, components)
        following._counted = self._counted
        return following

    def _accumulated(self) -> _core.StreamingMoments | None:
        return self._moments or super()._accumulated()

    def _count_levels(self) -> Frequencies:
        work = partial(frequencies_of, self._levels())
        return self._batches.reduce(self._all_steps, work, merge_frequencies)

    def _observe(self) -> _core.Observed:
        observed, self._counted = self._batches.reduce(self._all_steps, _observe, _merge_observed)
        return observed

    @property
    def n_samples(self) -> int:
        if self._counted < 2:
            # A pass that meets a missing value counts the rows in its own way.
            self._ask(_core.StageInput.observed_counts)
        return self._counted if self._counted > 1 else self._ask(lambda core: core.count)

    def reduce[Answer](
        self, work: Callable[[_core.Rows], Answer], merge: Callable[[Answer, Answer], Answer]
    ) -> Answer:
        return self._batches.reduce(self._all_steps, work, merge)

    def _work(self) -> tuple[str | None, int]:
        solver = self._core.solver or ("Lanczos" if self._solver.found else None)
        return solver, self._batches.passes

    def _iterated(self, k: int | None) -> tuple[Array, Array] | None:
        self._ask(_core.StageInput.mean)
        return self._solver.iterated(self._count(k), self._centred, self.n_samples)

    def eigenvalues(self, k: int | None = None) -> Array:
        if (pairs := self._iterated(k)) is not None:
            values = pairs[0].copy()
            return values if values[-1] else np.pad(values, (0, self._count(None) - len(values)))
        values = super().eigenvalues(k)
        return super().eigenvalues(k) if self._solver.refine(values[: self._count(k)]) else values

    def eigen(self, k: int | None = None) -> tuple[Array, Array]:
        if (pairs := self._iterated(k)) is not None:
            return pairs[0][:k].copy(), pairs[1][:, :k].copy()
        pairs = super().eigen(k)
        return super().eigen(k) if self._solver.refine(pairs[0]) else pairs

    def dropped_variance(self, k: int) -> float:
        if (pairs := self._iterated(k)) is None:
            return super().dropped_variance(k)
        values = pairs[0]
        unseen = max(0.0, self.variance.sum() - values.sum()) if values[-1] else 0.0
        return float(values[k:].sum() + unseen)

    def quantiles(self, levels: Sequence[float], method: QuantileMethod = "linear") -> Array:
        width, steps = self.n_features, self._all_steps
        size = HISTOGRAM_SIZE * len(levels) * width
        self._batches.check_size(
            size, f"Finding the quantiles of {width} columns", "Use fewer columns."
        )

        def count(low: list[float], high: list[float]) -> Array:
            work = methodcaller("histograms", low, high)
            return self._batches.reduce(steps, work, _core.merge_histograms)

        # A pass refuses infinity. Extremes mapped from it are not rounded as the rows will be.
        endless = self.mean + np.inf
        low, high = (-endless, endless) if steps else (self.minimum, self.maximum)
        found = _core.search_quantiles(low.tolist(), high.tolist(), list(levels), method, count)
        return np.reshape(found, (width, len(levels))).T.copy()

    def batches(self) -> Iterator[tuple[Array, Array]]:
        # Refuse infinity, as the rows of an array would have.
        self._ask(_core.StageInput.mean)
        unit = self._batches.reduce((), _largest_weight, max)
        copies = self._batches.each(self._all_steps, _copy)
        return ((values, weights / unit) for values, weights in copies if len(weights))

    @property
    def rows(self) -> _core.Rows:
        self._batches.check_size(
            self.n_samples * self.n_features,
            f"A stage that works on all {self.n_samples} rows of {self.n_features} columns at once",
            "Fit it on a sample, or put a PCA before it.",
        )
        copies = self._batches.each(self._all_steps, _copy)
        values, weights = map(np.concatenate, zip(*copies, strict=True))
        uniform = not self._batches.is_weighted
        return _core.Rows(
            _core.Source(values), None if uniform else _core.Source(weights[:, np.newaxis])
        )
