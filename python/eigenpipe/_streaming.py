"""The running state of `partial_fit`.

Leading nonlinear stages that learn nothing are applied to each batch before it is tallied. An
`Impute` among them waits for the end: its gaps are tallied as a mask beside a provisional fill.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _core, _inputs
from ._errors import UnavailableError, name_column
from ._inputs.table import check_width
from ._observed import Observed, merge_observed
from ._planning import Task
from ._types import Array, Labels
from .summary import Summary

_Answer = TypeVar("_Answer")


def _refusal(task: Task) -> UnavailableError:
    return UnavailableError(
        f"{task.name} needs the rows again at this place in the pipeline, so partial_fit cannot be used. Use fit."
    )


def _count_leading(tasks: list[Task]) -> int:
    for index, task in enumerate(tasks):
        if task.stage.affine or task.stage.needs not in ("nothing", "gaps"):
            return index
    return len(tasks)


class Recipe:
    """What a plan needs of a stream. Making one refuses a plan that cannot stream."""

    def __init__(self, tasks: list[Task]) -> None:
        count = _count_leading(tasks)
        self.leading, rest = tasks[:count], tasks[count:]
        #: The position of the stage that fills gaps.
        self.filler = next(
            (index for index, task in enumerate(self.leading) if task.stage.needs == "gaps"), None
        )
        self.covariance = any(task.stage.needs == "covariance" for task in rest)
        self.uses_tally = any(task.stage.needs != "nothing" for task in rest)
        self.components = rest[0].components if rest else None
        mixed = bent = False
        for index, task in enumerate(tasks):
            needs = task.stage.needs
            late_gaps = needs == "gaps" and index != self.filler
            if (
                needs == "rows"
                or late_gaps
                or (needs == "extremes" and mixed)
                or (needs != "nothing" and bent)
            ):
                raise _refusal(task)
            mixed |= needs == "covariance"
            bent |= index >= count and not task.stage.affine

    def steps(self, width: int) -> list[_core.Step]:
        """The steps of the leading stages, but for the one that fills gaps."""
        steps = []
        for index, task in enumerate(self.leading):
            if index != self.filler:
                steps.append(task.learn(_Leading(width))._compile())
                # A fill can be chosen late only if each value is mapped by itself.
                if (
                    steps[-1].kind != "log1p"
                    and self.filler is not None
                    and (self.uses_tally or index < self.filler)
                ):
                    raise _refusal(task)
        return steps


class Stream:
    """Everything seen so far. Adding a batch gives a new stream, so a bad one changes nothing."""

    def __init__(self, leading: list[Task]) -> None:
        self.names = [task.name for task in leading]
        self.labels: Labels | None = None
        self.width: int | None = None
        self.count = 0
        #: Of the rows after the leading stages. Once there is a `fill`, also of their mask.
        self.tally: _core.Tally | None = None
        #: NaN for a column that has had no value yet; its gaps are 0 in the tally.
        self.fill: Array | None = None
        #: What the first stage and the one that fills gaps see, by their positions.
        self.means: dict[int, Observed] = {}

    @staticmethod
    def after_fit(tasks: list[Task], summaries: list[Summary]) -> Stream:
        """What a fit gathered, without its rows."""
        count = _count_leading(tasks)
        stream, first, last = Stream(tasks[:count]), summaries[0], summaries[count]
        stream.labels, stream.width, stream.count = first.labels, first.n_features, first.n_samples
        stream.tally = last._gathered()
        if count:
            stream.means = {
                index: summary._observed
                for index, summary in enumerate(summaries[:count])
                if summary._observed
            }
            if (whole := first._gathered()) is not None:
                stream.means[0] = first.mean, np.full(stream.width, whole.weight)
            weights = [weight for _, weight in stream.means.values()]
            if stream.tally is not None and not np.allclose(
                weights, stream.tally.weight, rtol=1e-10, atol=0
            ):
                # Gaps were filled, with no mask to undo it.
                stream.tally = None
        return stream

    def serves(self, recipe: Recipe) -> bool:
        """Whether what has been gathered is enough for `recipe`."""
        if self.names != [task.name for task in recipe.leading]:
            return False
        if self.tally is None:
            return self.width is None or not recipe.uses_tally
        return self.tally.has_covariance or not recipe.covariance

    def extended(self, recipe: Recipe, X: Any, sample_weight: Any, stage: str) -> Stream:
        stream = copy.copy(self)
        if _inputs.is_dask(X):
            X, sample_weight = (
                Summary.of(X, sample_weight, "covariance" if recipe.covariance else "moments"),
                None,
            )
        if isinstance(X, Summary):
            if recipe.leading:
                raise _refusal(recipe.leading[0])
            if sample_weight is not None or (
                recipe.covariance and not X._mergeable().has_covariance
            ):
                raise ValueError(
                    f"{stage} needs a summary with needs='covariance', and no sample_weight beside it."
                )
            tally = X._in_order(self.labels)
            stream._accept(X.labels, tally.width, tally.count, stage)
            stream._add(tally)
            return stream
        rows, labels = _inputs.read_rows(X, sample_weight, self.labels)
        stream._accept(labels, rows.shape[1], rows.count, stage)
        try:
            stream._read(recipe, rows)
        except ValueError as error:
            name_column(error, stream.labels)
            raise
        return stream

    def _accept(self, labels: Labels | None, width: int, count: int, stage: str) -> None:
        check_width(width, self.width or width, stage)
        self.labels, self.width, self.count = self.labels or labels, width, self.count + count

    def _add(self, tally: _core.Tally) -> None:
        self.tally = tally if self.tally is None else self.tally.merged(tally)

    def _read(self, recipe: Recipe, rows: _core.Rows) -> None:
        steps = recipe.steps(rows.shape[1])
        if recipe.leading and recipe.filler is None:
            # Refuse NaN while it is still in its own column.
            _core.Tally.of(rows, False)
        positions = {0, recipe.filler or 0} if recipe.leading else set()
        self.means = {
            at: merge_observed(self.means.get(at), rows.after(steps[:at]).observed())
            for at in positions
        }
        if recipe.leading and not recipe.uses_tally:
            self.tally = None
            return
        rows = rows.after(steps) if steps else rows
        # A mask quadruples the work, so it waits for the first gap.
        if self.fill is None:
            try:
                return self._add(_core.Tally.of(rows, recipe.covariance))
            except ValueError:
                if recipe.filler is None:
                    raise
            seen = self.tally is not None and self.tally.count > 0
            self.fill = (
                self.tally.centre()
                if self.tally is not None and seen
                else np.full(rows.shape[1], np.nan)
            )
            self.tally = self.tally and self.tally.with_empty_mask()
        if np.isnan(self.fill).any():
            old, self.fill = self.fill, np.where(np.isnan(self.fill), rows.observed()[0], self.fill)
            self.tally = self.tally and self.tally.refilled(
                np.nan_to_num(old), np.nan_to_num(self.fill)
            )
        self._add(_core.Tally.of(rows.with_mask(np.nan_to_num(self.fill)), recipe.covariance))

    def summary(self, recipe: Recipe) -> Summary:
        """What the first stage sees."""
        assert self.width is not None
        if self.count < 2:
            raise ValueError(
                f"Only {self.count} sample has been seen, but a fit needs at least 2 rows."
            )
        if not recipe.leading:
            return self.after_leading(recipe, [])
        summary = _Leading(self.width, self, recipe)
        summary._labels = self.labels
        return summary

    def after_leading(self, recipe: Recipe, steps: list[_core.Step]) -> Summary:
        """What the stage after the leading ones sees, now that their `steps` are known."""
        assert self.width is not None
        tally = self.tally
        if tally is None:
            return _Leading(self.width, self)
        if self.fill is not None:
            gaps = _core.Source(np.full(self.width, np.nan))
            fill = _core.Model(self.width, steps, False).apply(gaps, None)[0]
            tally = tally.refilled(np.nan_to_num(self.fill), fill).select(range(self.width))
        summary = Summary._of_tally(tally, self.labels)
        summary._view = tally.view(recipe.components, bool(steps))
        return summary


class _Leading(Summary):
    """What a stage sees of a stream before the tally: its size, and maybe its observed mean."""

    def __init__(
        self,
        width: int,
        stream: Stream | None = None,
        recipe: Recipe | None = None,
        steps: tuple[_core.Step, ...] = (),
    ) -> None:
        self._width, self._stream, self._recipe, self._steps = width, stream, recipe, steps
        self._observed = stream.means.get(len(steps)) if stream and recipe else None

    def _ask(self, question: Callable[[_core.View], _Answer]) -> _Answer:
        raise _core.RowsGoneError("what it asked for needs the rows, which are gone")

    @property
    def n_samples(self) -> int:
        return self._stream.count if self._stream else 0

    @property
    def n_features(self) -> int:
        return self._width

    @property
    def mean(self) -> Array:
        return self.observed_mean

    def _after(self, step: _core.Step, variance: Array | None, components: int | None) -> Summary:
        steps = (*self._steps, step)
        if self._stream and self._recipe and len(steps) == len(self._recipe.leading):
            return self._stream.after_leading(self._recipe, list(steps))
        return _Leading(self._width, self._stream, self._recipe, steps)
