"""What a plan needs of a stream, and whether it can stream at all."""

from collections.abc import Sequence

from .. import _core
from .._errors import UnavailableError
from .plan import Task


def _refusal(task: Task, cause: str = "") -> UnavailableError:
    return UnavailableError(
        f"{task.name} needs the rows again{cause}, so this pipeline cannot be fitted with "
        "partial_fit. Use fit, on a memory-mapped array or on Dask if the rows are many, or "
        f"replace {task.stage!r}."
    )


def leading_tasks(tasks: list[Task]) -> list[Task]:
    """The first stages that learn nothing or only a fill, up to the last nonlinear one."""
    if tasks and tasks[0].reads_table:
        return tasks[:1]
    count = 0
    for seen, task in enumerate(tasks, 1):
        if task.stage.needs not in ("nothing", "gaps"):
            break
        count = count if task.stage.affine else seen
    return tasks[:count]


def signature(leading: list[Task]) -> list[tuple[str, str]]:
    """What must stay the same about the leading stages for a stream to go on."""
    return [(task.name, repr(task.stage._own_params())) for task in leading]


def keeps_missing(steps: Sequence[_core.Step]) -> bool:
    """Whether `steps` map each value by itself, so that a missing one can be filled after them."""
    return all(step.is_per_column for step in steps)


def _late_filler(tasks: list[Task]) -> Task | None:
    for task in tasks:
        if task.fills_missing and task.stage.needs in ("nothing", "gaps"):
            return task
        if not task.stage.affine or task.stage.needs not in ("nothing", "moments", "extremes"):
            break
    return None


class Recipe:
    """A plan, split into the leading stages and the rest. Making one refuses what cannot stream."""

    def __init__(self, tasks: list[Task]) -> None:
        self.tasks, self.leading = tasks, leading_tasks(tasks)
        rest = tasks[len(self.leading) :]
        #: A first stage that has groups or reads levels, which makes the stream a `TableStream`.
        self.head = tasks[0] if tasks and tasks[0].reads_table else None
        fillers = [index for index, task in enumerate(self.leading) if task.stage.needs == "gaps"]
        #: The position of the leading stage that fills missing values.
        self.filler = fillers[0] if fillers else None
        #: The first stage that learns from the moments.
        self.reader = next((task for task in rest if task.stage.needs != "nothing"), None)
        self.covariance = any(task.stage.needs == "covariance" for task in rest)
        self.components = rest[0].components if rest else None
        #: A stage that fills missing values after stages that only shift and scale.
        self.late_filler = (
            None if fillers or self.head or self.reader is None else _late_filler(rest)
        )
        if len(fillers) > 1:
            raise _refusal(
                self.leading[fillers[1]], " after another stage that fills missing values"
            )
        mixer = self.head
        nonlinear: Task | None = None
        for task in rest:
            if task is self.late_filler:
                continue
            needs = task.stage.needs
            if needs in ("rows", "gaps") or task.reads_table:
                raise _refusal(task)
            # Extremes survive only per-column maps, and nothing survives a nonlinear one.
            obstacle = nonlinear or (mixer if needs == "extremes" else None)
            if obstacle is not None and needs != "nothing":
                raise _refusal(task, f" after {obstacle.name}")
            mixer = task if needs == "covariance" else mixer
            nonlinear = nonlinear if task.stage.affine else task
        if self.head is not None:
            self._check_groups(self.head)

    def _check_groups(self, head: Task) -> None:
        """All that a `TableStream` works out rests on one covariance."""
        parts = [Recipe(group.tasks) for group in head.groups or () if group.tasks]
        self.covariance = any(own.reader for own in [self, *parts])
        for own in parts:
            if own.late_filler or (own.head and own.head.groups is not None):
                raise _refusal(own.late_filler or own.tasks[0], f" inside {head.name}")
            nonlinear = [task for task in own.tasks[len(own.leading) :] if not task.stage.affine]
            if nonlinear and self.reader:
                raise _refusal(self.reader, f" after {nonlinear[0].name}")

    def check_width(self, width: int | None) -> None:
        """Refuses now what no number of rows could make fit."""
        for task in self.tasks:
            width = None if width is None else task.stage.validate_width(width)

    def check_late_fill(self, steps: Sequence[_core.Step], is_read: bool = False) -> None:
        """Refuses a fill that is mixed into other columns before the rows are accumulated.

        `steps` are those of the leading stages but for the filler.
        """
        if self.filler is None or not (self.reader or is_read):
            return
        after = zip(self.leading[self.filler + 1 :], steps[self.filler :], strict=True)
        for task, step in after:
            if step.fills_missing or not keeps_missing([step]):
                filler = self.leading[self.filler].name
                raise _refusal(
                    self.reader or task,
                    f" after {filler} and then {task.name}" if self.reader else f" after {filler}",
                )
