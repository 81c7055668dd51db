"""The running state of `partial_fit`.

Leading nonlinear stages that learn nothing are applied to each batch before it is tallied. An
`Impute` among them waits for the end: its gaps are tallied as a mask beside a provisional fill.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import _core, _inputs
from .._errors import NotFittedError, naming_columns
from .._inputs.table import check_width
from .._observed import Observed, merge_observed, observed_in
from .._types import Array, Labels
from ..summary import Summary
from .plan import Task
from .recipe import Recipe, keeps_gaps, leading_tasks, signature

_Answer = TypeVar("_Answer")


class Stream:
    """Everything seen so far. Adding a batch gives a new stream, so a bad one changes nothing."""

    labels: Labels | None = None
    #: 0 until the first batch.
    width = 0
    count = 0
    #: Of the rows after the leading stages. Once there is a `fill`, also of their mask.
    tally: _core.Tally | None = None
    #: NaN for a column that has had no value yet; its gaps are 0 in the tally.
    fill: Array | None = None

    def __init__(self, leading: list[Task]) -> None:
        self.signature = signature(leading)
        #: What the first leading stage and the one that fills gaps see, by their positions.
        self.means: dict[int, Observed] = {}

    @staticmethod
    def after_fit(tasks: list[Task], summaries: list[Summary], width: int, count: int) -> Stream:
        """What a fit gathered, without its rows."""
        leading = leading_tasks(tasks)
        stream = Stream(leading)
        stream.labels, stream.width, stream.count = summaries[0].labels, width, count
        stream.tally = summaries[len(leading)]._gathered()
        for index, summary in enumerate(summaries[: len(leading)]):
            whole = summary._gathered() if index == 0 else None
            seen = summary._observed if whole is None else observed_in(whole)
            if seen is None:
                continue
            stream.means[index] = seen
            if stream.tally is not None and (seen[1] < stream.tally.weight * (1 - 1e-10)).any():
                # Gaps were filled, with no mask to undo it.
                stream.tally = None
        return stream

    def obstacle(self, recipe: Recipe) -> str | None:
        """Why what has been gathered is not enough for `recipe`, if it is not."""
        if self.signature != signature(recipe.leading):
            return "its leading nonlinear stages have changed"
        if recipe.reader is None or self.count == 0:
            return None
        if self.tally is None and recipe.filler is not None:
            return "its fit filled gaps for good, and more rows would change the fill"
        if self.tally is None or (recipe.covariance and not self.tally.has_covariance):
            return "its fit did not form the covariance that more rows would add to"
        return None

    def extended(self, recipe: Recipe, X: Any, sample_weight: Any, stage: str) -> Stream:
        """The stream after one more batch: rows, a `Summary` or a Dask collection."""
        stream = copy.copy(self)
        if isinstance(X, Summary) or _inputs.is_dask(X):
            summary = _as_summary(recipe, X, sample_weight, stage)
            tally = summary._in_order(self.labels)
            stream._accept(summary.labels, tally.width, tally.count, stage)
            stream._add(tally)
            return stream
        rows, labels = _inputs.read_rows(X, sample_weight, self.labels)
        stream._accept(labels, rows.shape[1], rows.count, stage)
        with naming_columns(stream.labels):
            if recipe.leading:
                stream._read_through_leading(recipe, rows)
            else:
                stream._add(_core.Tally.of(rows, recipe.covariance))
        return stream

    def _accept(self, labels: Labels | None, width: int, count: int, stage: str) -> None:
        check_width(width, self.width or width, stage)
        self.labels, self.width, self.count = self.labels or labels, width, self.count + count

    def _add(self, tally: _core.Tally) -> None:
        self.tally = tally if self.tally is None else self.tally.merged(tally)

    def _read_through_leading(self, recipe: Recipe, rows: _core.Rows) -> None:
        blind, filler = _BeforeTally(self), recipe.filler
        steps = [
            task.learn(blind)._compile()
            for index, task in enumerate(recipe.leading)
            if index != filler
        ]
        allows_gaps = filler is not None and keeps_gaps(steps[:filler])
        if allows_gaps:
            recipe.check_late_fill(steps)
        # A tally refuses NaN while it is still in its own column.
        seen = {0: rows.observed() if allows_gaps else observed_in(_core.Tally.of(rows, False))}
        if filler:
            seen[filler] = rows.after(steps[:filler]).observed()
        self.means = {at: merge_observed(self.means.get(at), new) for at, new in seen.items()}
        if recipe.reader is None:
            self.tally = None
        elif allows_gaps:
            self._add_with_gaps(rows.after(steps), recipe.covariance)
        else:
            self._add(_core.Tally.of(rows.after(steps), recipe.covariance))

    def _add_with_gaps(self, rows: _core.Rows, covariance: bool) -> None:
        if self.fill is None:
            # A mask quadruples the work, so it waits for the first gap.
            try:
                return self._add(_core.Tally.of(rows, covariance))
            except ValueError as error:
                if getattr(error, "row", None) is None:
                    raise
            self.fill = np.full(self.width, np.nan)
            if self.tally is not None:
                self.fill = observed_in(self.tally)[0]
                self.tally = self.tally.with_empty_mask()
        if (unknown := np.isnan(self.fill)).any():
            old, self.fill = self.fill, np.where(unknown, rows.observed()[0], self.fill)
            if self.tally is not None:
                self.tally = self.tally.refilled(np.nan_to_num(old), np.nan_to_num(self.fill))
        self._add(_core.Tally.of(rows.with_mask(np.nan_to_num(self.fill)), covariance))

    def summary(self, recipe: Recipe) -> Summary:
        """What the first stage sees."""
        if self.count < 2:
            raise NotFittedError(
                f"partial_fit has seen {self.count} sample(s) with a weight above zero, but a fit "
                "needs at least 2 rows."
            )
        return self.seen_after(recipe, ())

    def seen_after(self, recipe: Recipe, steps: tuple[_core.Step, ...]) -> Summary:
        """What the stage that follows these leading `steps` sees."""
        tally = self.tally
        if tally is None or len(steps) < len(recipe.leading):
            return _BeforeTally(self, recipe, steps)
        if self.fill is not None:
            gaps = _core.Source(np.full(self.width, np.nan))
            fill = _core.Model(self.width, steps, False).apply(gaps, None)[0]
            tally = tally.refilled(np.nan_to_num(self.fill), fill).select(range(self.width))
        summary = Summary._of_tally(tally, self.labels)
        summary._view = tally.view(recipe.components, bool(steps))
        return summary


def _as_summary(recipe: Recipe, X: Any, sample_weight: Any, stage: str) -> Summary:
    if recipe.leading:
        raise ValueError(
            f"{recipe.leading[0].name} needs the rows of each batch, so partial_fit cannot take a "
            "summary or a Dask collection. Pass the rows, or use fit."
        )
    if not isinstance(X, Summary):
        return Summary.of(X, sample_weight, "covariance" if recipe.covariance else "moments")
    if sample_weight is not None:
        raise ValueError("A summary has its weights already: pass sample_weight to Summary.of.")
    if recipe.covariance and not X._mergeable().has_covariance:
        raise ValueError(f"{stage} needs a summary made with needs='covariance'.")
    return X


class _BeforeTally(Summary):
    """What a leading stage sees of a stream: its size, and maybe its observed mean."""

    def __init__(
        self, stream: Stream, recipe: Recipe | None = None, steps: tuple[_core.Step, ...] = ()
    ) -> None:
        self._stream, self._recipe, self._steps = stream, recipe, steps
        self._labels = stream.labels
        self._observed = stream.means.get(len(steps))

    def _ask(self, question: Callable[[_core.View], _Answer]) -> _Answer:
        raise _core.RowsGoneError("what it asked for needs the rows, which are gone")

    @property
    def n_samples(self) -> int:
        return self._stream.count

    @property
    def n_features(self) -> int:
        return _core.Model(self._stream.width, self._steps, False).n_outputs

    @property
    def mean(self) -> Array:
        return self.observed_mean

    def _after(self, step: _core.Step, variance: Array | None, components: int | None) -> Summary:
        assert self._recipe is not None
        return self._stream.seen_after(self._recipe, (*self._steps, step))
