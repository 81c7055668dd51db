"""Turns a stage into a flat list of things to learn, before any row is read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .steps import Step
from .summary import Summary

if TYPE_CHECKING:
    from .stage import Stage

NEEDS = ("nothing", "gaps", "moments", "extremes", "covariance", "rows")
MAX_NESTING = 16
MAX_STAGES = 10_000


class Task:
    """A stage, and the selectors that were handed to it."""

    __slots__ = ("components", "name", "rules", "stage")

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.name = type(stage).__name__
        self.rules: list[Stage] = []
        #: How many components the stages from here to the next nonlinear one expect to want.
        self.components: int | None = None

    def learn(self, summary: Summary) -> Step:
        return (
            self.stage._learn_with(summary, self.rules) if self.rules else self.stage.learn(summary)
        )


def _flatten(stage: Stage, flat: list[Stage], depth: int) -> None:
    if depth > MAX_NESTING or len(flat) > MAX_STAGES:
        raise ValueError(
            f"A pipeline may nest {MAX_NESTING} deep and hold {MAX_STAGES} stages, and may not hold itself."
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
    for part in flat:
        if part.needs not in NEEDS:
            raise ValueError(
                f"{type(part).__name__}.needs must be one of {NEEDS}, not {part.needs!r}."
            )
        if part._role != "selector":
            tasks.append(Task(part))
            if part._role != "whiten":
                selecting = tasks[-1] if part._role == "pca" else None
        elif selecting is not None:
            selecting.rules.append(part)
        else:
            raise ValueError(
                f"{type(part).__name__} selects components, so it must follow a PCA, with only "
                "Whiten or other selectors between them."
            )
    components = None
    for task in reversed(tasks):
        if task.stage.needs == "covariance":
            components = task.stage._components(task.rules)
        elif not task.stage.affine:
            components = None
        task.components = components
    return tasks
