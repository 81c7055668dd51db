"""Turns a stage into a flat list of things to learn, before any row is read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..steps import Step
from ..summary import Summary

if TYPE_CHECKING:
    from ..stage import Stage

NEEDS = ("nothing", "gaps", "moments", "extremes", "covariance", "rows")
MAX_NESTING = 16
MAX_STAGES = 4_000


class Task:
    """A stage that is ready to learn: one that selects holds its selectors."""

    __slots__ = ("components", "name", "stage")

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.name = type(stage).__name__
        #: How many components the stages from here to the next nonlinear one expect to want.
        self.components: int | None = None

    def learn(self, summary: Summary) -> Step:
        return self.stage.learn(summary)


def _flatten(stage: Stage, flat: list[Stage], depth: int) -> None:
    if depth > MAX_NESTING or len(flat) > MAX_STAGES:
        raise ValueError(
            f"A pipeline may nest {MAX_NESTING} deep and hold {MAX_STAGES} stages, "
            "and may not hold itself."
        )
    stage.validate()
    for part in stage.expand():
        if part is stage:
            flat.append(stage)
        else:
            _flatten(part, flat, depth + 1)


def plan(stage: Stage) -> list[Task]:
    flat: list[Stage] = []
    _flatten(stage, flat, 0)
    tasks: list[Task] = []
    selecting: Task | None = None
    selectors: list[Any] = []
    for part in flat:
        if part.needs not in NEEDS:
            raise ValueError(
                f"{type(part).__name__}.needs must be one of {NEEDS}, not {part.needs!r}."
            )
        if part.role != "selector":
            tasks.append(Task(part))
            if part.role != "whiten":
                selecting, selectors = tasks[-1] if part.role == "pca" else None, []
        elif selecting is not None:
            selectors.append(part)
            selecting.stage = selecting.stage.with_selectors(selectors)
        else:
            raise ValueError(
                f"{type(part).__name__} selects components, so it must follow a PCA, with only "
                "Whiten or other selectors between them."
            )
    components = None
    for task in reversed(tasks):
        components = task.stage.eigenpairs() or (components if task.stage.affine else None)
        task.components = components
    return tasks
