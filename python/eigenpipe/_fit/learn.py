"""Carries a summary through a plan, one stage after another."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._errors import name_column
from .._inputs.schema import levels_of, selected
from .._model.derive import keeping
from .._model.fitted import Fit, FittedStep, Training
from .._types import Array, Labels
from ..steps import Step
from .filled import with_filled
from .groups import choose_among, refuse_text
from .lost import Lost, joined
from .modelled import ModelledInput
from .plan import Task
from .selection import select
from .stage_input import StageInput

#: Given a step's position and the step as it was learnt, returns the one to go on with.
Amend = Callable[[int, FittedStep], FittedStep]


def _copied(attributes: Mapping[str, Any]) -> dict[str, Array]:
    copies = {}
    for name, values in attributes.items():
        copies[str(name)] = copy = np.array(values, float)
        if not _core.all_finite(copy):
            raise ValueError(f"attribute {name!r} holds NaN or infinity")
    return copies


def _as_pca(own: FittedStep, variance: Array | None, task: Task, summary: StageInput) -> FittedStep:
    """Completes the attributes of a step with the role of a PCA, and applies its selectors."""
    attributes = dict(own.attributes)
    values = attributes.get("explained_variance", variance)
    if not own.is_basis or values is None or values.shape != own.matrix().shape[1:]:
        raise ValueError("a PCA needs an Affine with a matrix, and the variance of each output")
    seen = summary if own.step.part("center") is not None else summary.about_zero()
    columns = seen.variance * np.square(1.0 if (scale := own.step.part("scale")) is None else scale)
    spare = min(summary.n_samples, summary.n_features) - len(values)
    usual = {
        "explained_variance": values,
        "spectrum": values,
        "ranks": np.arange(len(values)),
        "column_variance": columns,
        "total_variance": columns.sum(),
        "noise_variance": max(0.0, columns.sum() - values.sum()) / spare if spare > 0 else 0.0,
    }
    own = own._replace(attributes=_copied(usual) | attributes)
    if not task.selectors:
        return own
    kept = select(seen, len(values), task.selectors, lambda _: values, len(values))[0]
    return keeping(own, kept, summary.n_samples)


def _learn_step(task: Task, summary: StageInput) -> tuple[FittedStep, Array | None, Lost | None]:
    """The fitted step, its outputs' variances if they are uncorrelated, and what a fill lost."""
    if task.groups is not None:
        own, lost = _learn_groups(task, summary)
        return own, None, lost
    if levels := summary._levels():
        refuse_text(task, summary.labels)
    step = task.stage.learn(summary)
    if not isinstance(step, Step):
        raise TypeError(
            f"{task.name}.learn must return an Affine or another Step, not {type(step).__name__}."
        )
    try:
        attributes, variance = _copied(step.attributes) if step.attributes else {}, step._variance()
        own = FittedStep(
            step._compile_for(levels), task.name, task.path, task.stage.role, attributes
        )
        if own.role == "pca" and (task.selectors or "noise_variance" not in attributes):
            own = _as_pca(own, variance, task, summary)
            variance = None if variance is None else own.attributes["explained_variance"]
        lost = None if (given := step._lost()) is None else Lost(*given)
    except ValueError as error:
        raise _unusable(task, error) from None
    if levels and not own.step.takes_levels:
        refuse_text(task, summary.labels, has_learnt=True)
    return own, variance, lost


def _learn_groups(task: Task, summary: StageInput) -> tuple[FittedStep, Lost | None]:
    assert task.groups is not None
    labels, width, is_input = (
        summary.labels,
        summary.n_features,
        summary._is_input and not summary._steps,
    )
    groups, branches, earlier = [], [], summary._lost()
    losses: list[tuple[int, Lost | None]] = []
    for number, (name, positions, tasks) in enumerate(
        choose_among(task.groups, labels, width, is_input)
    ):
        steps, outputs, lost = [], len(positions), earlier and earlier.of_columns(positions)
        if tasks:
            first = summary._of_group(number, positions, tasks[0].components)
            if lost:
                first = ModelledInput.after_fill(first, lost, tasks[0].components)
            first._first_labels, first._is_input = selected(labels, width, positions), is_input
            try:
                steps = _learn_all(tasks, seen := [first], None)
            except ValueError as error:
                # A bad entry is located in the input, but a bad statistic in the group.
                if getattr(error, "row", 0) is None:
                    name_column(error, first._first_labels)
                raise
            outputs, lost = seen[-1].n_features, seen[-1]._lost()
        losses.append((outputs, lost))
        groups.append((name, tuple(steps)))
        branches.append((positions, [own.step for own in steps]))
    if not groups:
        raise ValueError(
            f"{task.name} has no output: its groups drop or match none of the columns."
        )
    step = _core.Step.of_branches(width, branches)
    return FittedStep(step, task.name, task.path, None, {}, tuple(groups)), joined(losses)


def _unusable(task: Task, error: ValueError) -> ValueError:
    if hasattr(error, "column") or isinstance(error, _core.RowsGoneError):
        return error
    return ValueError(f"{task.name} returned a step that cannot be used: {error}.")


def _log(task: Task, summary: StageInput) -> None:
    # Nobody can be listening unless the module has been imported.
    logging = sys.modules.get("logging")
    if logging and (log := logging.getLogger("eigenpipe")).isEnabledFor(logging.DEBUG):
        shape = f"{summary.n_samples} × {summary.n_features}"
        solver, passes = summary._work()
        if solver is not None:
            log.debug("%s on %s: passes=%d solver=%s", task.name, shape, passes, solver)


def _learn_all(
    tasks: list[Task], summaries: list[StageInput], amend: Amend | None
) -> list[FittedStep]:
    steps: list[FittedStep] = []
    #: The first stage to measure the columns keeps their moments, from which later ones follow.
    is_measured, measured = False, summaries[0]
    for following_at, task in enumerate(tasks, 1):
        summary = summaries[-1]
        ahead = tasks[following_at].components if following_at < len(tasks) else None
        try:
            own, variance, lost = _learn_step(task, summary)
            own = own if amend is None else amend(len(steps), own)
            if (
                not is_measured
                and task.stage.needs not in ("nothing", "gaps")
                and not own.step.takes_levels
            ):
                is_measured, moments = True, {} if summary is measured else {"mean": summary.mean}
                if "column_variance" not in own.attributes:
                    moments["column_variance"] = summary.variance
                if moments:
                    own = own._replace(attributes=moments | dict(own.attributes))
            try:
                following = summary._through(own.step, variance, ahead)
                # An amended step may have other columns than the one that was learnt.
                if lost and (amend is None or len(lost.covariance) == following.n_features):
                    following = ModelledInput.after_fill(following, lost, ahead)
            except ValueError as error:
                raise _unusable(task, error) from None
        except _core.RowsGoneError as error:
            raise ValueError(
                f"{task.name} cannot be fitted from a summary or a stream: {error}. Fit it on the "
                f"rows, or summarise what it needs (it declares needs={task.stage.needs!r})."
            ) from None
        if task.components is not None and task.stage.needs != "moments":
            _log(task, summary)
        is_measured &= own.step.is_affine
        steps.append(own)
        following._first_labels, following._steps = summary._first_labels, tuple(steps)
        following._first_width, following._is_input = measured.n_features, summary._is_input
        summaries.append(following)
    return [
        with_filled(own, summaries[at:]) if own.step.fills_missing else own
        for at, own in enumerate(steps)
    ]


def learn(
    tasks: list[Task], first: StageInput, labels: Labels | None, amend: Amend | None = None
) -> tuple[Fit, list[StageInput]]:
    """The fit, and the summary that each stage saw followed by that of the output."""
    first._first_labels, summaries = labels, [first]
    try:
        steps = _learn_all(tasks, summaries, amend)
        is_table = bool(steps) and (steps[0].step.is_lookup or bool(steps[0].groups))
        if is_table:
            # No figure of the input itself makes sense, so it is the output that is checked.
            refuse_text(None, summaries[-1].labels if summaries[-1]._levels() else None)
            summaries[-1].refuse_missing()
        # The effective count comes from a pass that some stage has made, and is worth no other.
        count = (summaries[-1] if is_table else first).n_samples
        training = Training(count, count)
        for summary in reversed(summaries):
            if summary._accumulated() is not None:
                training = Training(count, summary.effective_samples, summary._flags()[1])
                break
        attributes: dict[str, Array] = {}
        needs_f64 = summaries[-1]._flags()[0] or any(own.step.needs_f64 for own in steps)
        fit = Fit(first.n_features, steps, labels, training, attributes, needs_f64)
        if is_table or levels_of(labels):
            return fit, summaries
        has_missing = fit.model.accepts_nan
        if not has_missing:
            first.refuse_missing()
        attributes["mean"] = np.nan_to_num(first.observed_mean) if has_missing else first.mean
    except ValueError as error:
        name_column(error, labels)
        raise
    return fit, summaries
