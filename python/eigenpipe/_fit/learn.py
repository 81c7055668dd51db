"""Carries a summary through a plan, one stage after another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._errors import name_column
from .._model.fitted import Fitted
from .._types import Array
from ..steps import Affine, Step
from ..summary import Summary
from .plan import Task


def _learn(task: Task, summary: Summary) -> Step:
    try:
        step = task.learn(summary)
    except _core.RowsGoneError as error:
        raise ValueError(
            f"{task.name} cannot be fitted from a summary or a stream: {error}. Fit it on the "
            f"rows, or gather what it needs (it declares needs={task.stage.needs!r})."
        ) from None
    if not isinstance(step, Step):
        raise TypeError(
            f"{task.name}.learn must return an Affine or another Step, not {type(step).__name__}."
        )
    return step


def _copied(attributes: Mapping[str, Any]) -> dict[str, Array]:
    copies = {str(name): np.array(values, np.float64) for name, values in attributes.items()}
    if bad := [name for name, values in copies.items() if not np.isfinite(values).all()]:
        raise ValueError(f"attribute {bad[0]!r} holds NaN or infinity")
    return copies


def _loadings_of(step: Step, attributes: Mapping[str, Any]) -> Callable[[], Array]:
    assert isinstance(step, Affine)
    return lambda: np.asarray(step.matrix) * np.sqrt(attributes["explained_variance"])


def learn(tasks: list[Task], first: Summary) -> tuple[Fitted, list[Summary]]:
    """The fit, and the summary that each stage saw followed by that of the output."""
    try:
        return _learn_all(tasks, first)
    except ValueError as error:
        name_column(error, first.labels)
        raise


def _learn_all(tasks: list[Task], first: Summary) -> tuple[Fitted, list[Summary]]:
    summary, summaries = first, [first]
    steps: list[_core.Step] = []
    attributes: dict[str, Any] = {}
    described: set[str] = set()
    pca = prefix = None
    for index, task in enumerate(tasks):
        step = _learn(task, summary)
        is_pca = task.stage.role == "pca"
        ahead = tasks[index + 1].components if index + 1 < len(tasks) else None
        try:
            compiled = step._compile()
            following = summary._after(compiled, step._variance(), ahead)
            learnt = (
                step.attributes if is_pca else step.attributes and _copied(step.attributes)
            ) or {}
        except _core.RowsGoneError as error:
            raise ValueError(
                f"{task.name} cannot be fitted from a summary or a stream: {error}."
            ) from None
        except ValueError as error:
            if hasattr(error, "column"):
                raise
            raise ValueError(f"{task.name} returned a step that cannot be used: {error}.") from None

        kind = compiled.kind
        if kind in ("dense", "kernel"):
            prefix = task.name.lower()
            following._prefix = prefix
        else:
            following._labels, following._prefix = summary._labels, summary._prefix
            following._loadings = summary._loadings if kind == "diagonal" else None
        if is_pca:
            pca, described = index, {*learnt, "components"}
            attributes.pop("loadings", None)
            attributes.update(learnt)
            following._loadings = _loadings_of(step, learnt)
        elif learnt:
            # A later stage may rotate a PCA's loadings, but the rest go on describing the PCA.
            attributes.update({name: learnt[name] for name in learnt.keys() - described})
        steps.append(compiled)
        summary = following
        summaries.append(summary)

    # A kernel's scores are small differences of likenesses.
    needs_f64 = summary._needs_f64() or any(step.kind == "kernel" for step in steps)
    model = _core.Model(first.n_features, steps, needs_f64)
    attributes["mean"] = np.nan_to_num(first.observed_mean) if model.accepts_nan else first.mean
    return Fitted(model, first.labels, attributes, first.n_samples, pca, prefix), summaries
