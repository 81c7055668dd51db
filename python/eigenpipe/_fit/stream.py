"""The running state of `partial_fit`.

Leading nonlinear stages that learn nothing are applied to each batch before it is accumulated. One
that fills missing values waits for the end, and until then the core keeps their mask.
"""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core, _inputs
from .._errors import NotFittedError, naming_columns
from .._inputs.table import check_width, original, to_label
from .._model.fitted import run
from .._types import Array, Labels
from ..summary import MergeableSummary, Summary, moments_in_order
from .incomplete import IncompleteInput
from .plan import Task
from .recipe import Recipe, keeps_missing, leading_tasks, signature
from .stage_input import CompleteInput, PartialInput, StageInput


class Stream:
    """Everything seen so far. Adding a batch gives a new stream, so a bad one changes nothing."""

    labels: Labels | None = None
    #: 0 until the first batch.
    width = 0
    count = 0
    #: Of the rows after the leading stages. Once there is a provisional `fill`, also of their mask.
    moments: _core.StreamingMoments | None = None
    fill: Array | None = None
    #: For a recipe with a late filler, once there is a `fill`: what the stages before it see.
    observed: _core.ObservedMoments | None = None

    def __init__(self, leading: list[Task] | None) -> None:
        #: None after unpickling, when the stage's configuration has it.
        self.signature = None if leading is None else signature(leading)
        #: What the first leading stage and the one that fills see, by their positions.
        self.means: dict[int, _core.Observed] = {}

    @staticmethod
    def after_fit(tasks: list[Task], summaries: list[StageInput]) -> Stream:
        """What a fit accumulated, without its rows."""
        leading, first = leading_tasks(tasks), summaries[0]
        stream = Stream(leading)
        stream.labels, stream.width, stream.count = first.labels, first.n_features, first.n_samples
        stream.moments = summaries[len(leading)]._accumulated()
        for index, summary in enumerate(summaries[: len(leading)]):
            whole = summary._accumulated() if index == 0 or summary._observed is None else None
            seen = summary._observed if whole is None else whole.observed()
            if seen is None:
                continue
            stream.means[index] = seen
            if stream.moments and (seen.weight < stream.moments.weight * (1 - 1e-10)).any():
                # Values were filled, with no mask to undo it.
                stream.moments = None
        return stream

    def to_data(self) -> dict[str, Any]:
        """Plain data for a pickle. This stream goes on from them too, as a resumed one will."""
        moments = self.moments = self.moments and self.moments.anonymized()
        return {
            "labels": self.labels and list(map(original, self.labels)),
            "width": self.width,
            "count": self.count,
            "moments": moments and moments.to_bytes(None),
            "fill": self.fill,
            "observed": self.observed and self.observed.values,
            "means": [(at, seen.mean, seen.weight) for at, seen in self.means.items()],
        }

    @staticmethod
    def from_data(data: dict[str, Any]) -> Stream:
        stream = Stream(None)
        stream.labels = data["labels"] and tuple(map(to_label, data["labels"]))
        stream.width, stream.count, stream.fill = data["width"], data["count"], data["fill"]
        stream.moments = data["moments"] and _core.StreamingMoments(data["moments"])
        if data.get("observed") is not None:
            stream.observed = _core.ObservedMoments(data["observed"])
        stream.means = {at: _core.Observed(mean, weight) for at, mean, weight in data["means"]}
        return stream

    def obstacle(self, recipe: Recipe) -> str | None:
        """Why what has been accumulated is not enough for `recipe`, if it is not."""
        if self.signature != signature(recipe.leading):
            return "its leading nonlinear stages have changed"
        if recipe.reader is None or self.count == 0:
            return None
        if self.observed is not None and recipe.late_filler is None:
            return "its rows had missing values, which no stage fills any more"
        if self.moments is None and (recipe.filler is not None or recipe.late_filler):
            return "its fit filled missing values for good, and more rows would change the fill"
        if self.moments is None or (recipe.covariance and not self.moments.has_covariance):
            return "its fit did not form the covariance that more rows would add to"
        return None

    def extended(self, recipe: Recipe, X: Any, sample_weight: Any, stage: str) -> Stream:
        """The stream after one more batch: rows, a `Summary` or a Dask collection."""
        stream = copy.copy(self)
        if isinstance(X, Summary) or _inputs.is_dask(X):
            summary = _as_summary(recipe, X, sample_weight, stage)
            moments = moments_in_order(summary, self.labels)
            stream._accept(recipe, summary.labels, moments.width, moments.count, stage)
            stream._add(moments)
            return stream
        rows, labels = _inputs.read_rows(X, sample_weight, self.labels)
        stream._accept(recipe, labels, rows.shape[1], rows.count, stage)
        with naming_columns(stream.labels):
            if recipe.leading or recipe.late_filler:
                stream._read_through_leading(recipe, rows)
            else:
                stream._add(_core.StreamingMoments.of(rows, recipe.covariance))
        return stream

    def _accept(
        self, recipe: Recipe, labels: Labels | None, width: int, count: int, stage: str
    ) -> None:
        check_width(width, self.width or width, stage)
        recipe.check_width(width)
        self.labels, self.width, self.count = self.labels or labels, width, self.count + count

    def _add(self, moments: _core.StreamingMoments) -> None:
        self.moments = moments if self.moments is None else self.moments.merged(moments)

    def _read_through_leading(self, recipe: Recipe, rows: _core.Rows) -> None:
        blind, filler = _LeadingInput(self, recipe, ()), recipe.filler
        steps = [
            task.stage.learn(blind)._compile()
            for index, task in enumerate(recipe.leading)
            if index != filler
        ]
        allows_missing = filler is not None and keeps_missing(steps[:filler])
        if allows_missing:
            recipe.check_late_fill(steps)
        fills_late = recipe.late_filler is not None and keeps_missing(steps)
        if allows_missing or fills_late or _core.Model(self.width, steps, False).accepts_nan:
            seen = {0: _core.Observed.of(rows)}
        else:
            # This refuses NaN while it is still in its own column.
            seen = {0: _core.StreamingMoments.of(rows, False).observed()}
        if filler:
            seen[filler] = _core.Observed.of(rows.after(steps[:filler]))
        self.means = {
            at: self.means[at].merged(new) if at in self.means else new for at, new in seen.items()
        }
        if recipe.reader is None:
            self.moments = None
        elif allows_missing or fills_late:
            rows, before = rows.after(steps), self.moments
            self.moments, self.fill = _core.StreamingMoments.extended(
                before, self.fill, rows, recipe.covariance
            )
            if fills_late and self.fill is not None:
                earlier = self.observed or (before and _core.ObservedMoments.of_complete(before))
                batch = _core.ObservedMoments.of(rows)
                self.observed = earlier.merged(batch) if earlier else batch
        else:
            self._add(_core.StreamingMoments.of(rows.after(steps), recipe.covariance))

    def check_count(self) -> None:
        if self.count < 2:
            raise NotFittedError(
                f"partial_fit has seen {self.count} sample(s) with a weight above zero, but a fit "
                "needs at least 2 rows."
            )

    def seen_after(self, recipe: Recipe, steps: Sequence[_core.Step] = ()) -> StageInput:
        """What the stage that follows these leading `steps` sees."""
        self.check_count()
        moments = self.moments
        if moments is None or len(steps) < len(recipe.leading):
            return _LeadingInput(self, recipe, steps)
        if self.fill is not None and self.observed is not None:
            core = _core.StageInput.of_remote_rows(len(self.fill), None)
            core.supply_observed(self.observed)
            return IncompleteInput(core, moments, self.fill, bool(steps))
        if self.fill is not None:
            fill = run(_core.Model(self.width, steps, False), np.full(self.width, np.nan))
            moments = moments.filled(self.fill, fill)
        core = _core.StageInput.of_stream(moments, recipe.components, bool(steps))
        return CompleteInput(core, moments)


def _as_summary(recipe: Recipe, X: Any, sample_weight: Any, stage: str) -> MergeableSummary:
    if reads_rows := recipe.leading[0] if recipe.leading else recipe.late_filler:
        raise ValueError(
            f"{reads_rows.name} needs the rows of each batch, so partial_fit cannot take a "
            "summary or a Dask collection. Pass the rows, or use fit."
        )
    return as_summary(X, sample_weight, recipe.covariance, stage)


def as_summary(X: Any, sample_weight: Any, covariance: bool, stage: str) -> MergeableSummary:
    if not isinstance(X, Summary):
        return Summary.of(X, sample_weight, "covariance" if covariance else "moments")
    summary = as_batch(X, sample_weight)
    if covariance and not summary._moments.has_covariance:
        raise ValueError(f"{stage} needs a summary made with needs='covariance'.")
    return summary


def as_batch(summary: Summary, sample_weight: Any) -> MergeableSummary:
    if not isinstance(summary, MergeableSummary):
        raise ValueError("Only a summary made by Summary.of can stand for rows.")
    if sample_weight is not None:
        raise ValueError("A summary has its weights already: pass sample_weight to Summary.of.")
    return summary


class _LeadingInput(PartialInput):
    """What a leading stage sees of a stream: its size, and maybe its observed mean."""

    def __init__(self, stream: Stream, recipe: Recipe, steps: Sequence[_core.Step]) -> None:
        super().__init__(stream.count, _core.Model(stream.width, steps, False).n_outputs)
        self._stream, self._recipe, self._leading = stream, recipe, steps
        self._first_labels, self._observed = stream.labels, stream.means.get(len(steps))

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        return self._stream.seen_after(self._recipe, (*self._leading, step))

    @property
    def mean(self) -> Array:
        return self.observed_mean
