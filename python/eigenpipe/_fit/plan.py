"""Turns a stage into a flat list of things to learn, before any row is read."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

from .._types import Array
from ..steps import Step
from ..summary import Summary

NEEDS = ("nothing", "gaps", "levels", "moments", "extremes", "covariance", "rows")
MAX_NESTING = 16
MAX_STAGES = 4_000

Role = Literal["pca", "whiten", "selector", "rotation"]


class Rule(Protocol):
    """`Selector`, which documents these."""

    def keep(self, eigenvalues: Array, summary: Summary) -> int | slice: ...
    def cutoff(self, eigenvalues: Array, summary: Summary) -> float | Array | None: ...
    def reach(self) -> int | Literal["all", "enough"]: ...


class Learner(Protocol):
    """`Stage`, which documents these."""

    needs: ClassVar[str]
    affine: ClassVar[bool]
    fills_missing: ClassVar[bool]
    claims_columns: ClassVar[bool]
    role: ClassVar[Role | None]

    def learn(self, summary: Summary) -> Step: ...
    def validate(self) -> None: ...
    def validate_width(self, width: int) -> int | None: ...
    def expand(self) -> Sequence[Learner]: ...
    def eigenpairs(self) -> int | None: ...
    def with_selectors(self, selectors: Any) -> Learner | None: ...
    def _members(self) -> Sequence[Any] | None: ...
    def _groups(self) -> Sequence[tuple[str, Any, Sequence[Any] | None]] | None: ...
    def _own_params(self) -> dict[str, Any]: ...


class Group(NamedTuple):
    """Some columns with their plan, which is None if they are dropped."""

    name: str
    #: Labels or positions, a kind of column, or "remainder".
    columns: Any
    tasks: list[Task] | None

    @property
    def claims(self) -> bool:
        """Whether its columns are withheld from groups of a kind, and from the remainder."""
        return not self.tasks or any(task.claims for task in self.tasks)


class Task:
    """A stage that is ready to learn."""

    __slots__ = ("components", "groups", "name", "path", "selectors", "stage")

    def __init__(self, stage: Learner, path: tuple[int, ...]) -> None:
        self.stage, self.path = stage, path
        self.name = type(stage).__name__
        #: The rules after it that it does not apply by itself.
        self.selectors: list[Any] = []
        #: How many components the stages from here to the next nonlinear one expect to want.
        self.components: int | None = None
        self.groups: list[Group] | None = None

    @property
    def claims(self) -> bool:
        return self.stage.claims_columns

    @property
    def accepts_missing(self) -> bool:
        if plans := [group.tasks for group in self.groups or () if group.tasks]:
            return all(any(task.accepts_missing for task in tasks) for tasks in plans)
        return self.fills_missing or self.stage.needs == "levels"

    @property
    def reads_table(self) -> bool:
        """Whether it has groups or reads levels."""
        return self.groups is not None or self.stage.needs == "levels"

    @property
    def may_take_levels(self) -> bool:
        """A plugin is shown categorical columns, and only its step tells whether it takes them."""
        is_plugin = not type(self.stage).__module__.startswith("eigenpipe")
        return is_plugin or self.reads_table or not self.claims

    @property
    def fills_missing(self) -> bool:
        return self.stage.fills_missing or self.stage.needs == "gaps"


def _flatten_all(members: Sequence[Any], path: tuple[int, ...], depth: int) -> Iterator[Task]:
    for index, member in enumerate(members):
        if not isinstance(member, str):
            yield from _flatten(member, (*path, index), depth + 1)


def _flatten(stage: Learner, path: tuple[int, ...], depth: int) -> Iterator[Task]:
    if depth > MAX_NESTING:
        raise _too_large()
    stage.validate()
    if (members := stage._members()) is not None:
        yield from _flatten_all(members, path, depth)
        return
    for part in stage.expand():
        if part is stage:
            task = Task(stage, path)
            if (groups := stage._groups()) is not None:
                task.groups = [
                    Group(
                        name,
                        columns,
                        None if stages is None else _ordered(_flatten_all(stages, (), depth)),
                    )
                    for name, columns, stages in groups
                ]
            yield task
        else:
            yield from _flatten(part, path, depth + 1)


def _too_large() -> ValueError:
    return ValueError(
        f"A pipeline may nest {MAX_NESTING} deep and hold {MAX_STAGES} stages, "
        "and may not hold itself."
    )


def plan(stage: Learner) -> list[Task]:
    return _ordered(_flatten(stage, (), 0))


def _ordered(flat: Iterator[Task]) -> list[Task]:
    tasks: list[Task] = []
    selecting: Task | None = None
    for count, task in enumerate(flat):
        part = task.stage
        if count > MAX_STAGES:
            raise _too_large()
        if part.needs not in NEEDS:
            raise ValueError(f"{task.name}.needs must be one of {NEEDS}, not {part.needs!r}.")
        if part.role != "selector":
            tasks.append(task)
            if part.role != "whiten":
                selecting = task if part.role == "pca" else None
        elif selecting is not None:
            selecting.selectors.append(part)
        else:
            raise ValueError(
                f"{task.name} selects components, so it must follow a PCA, with only "
                "Whiten or other selectors between them."
            )
    components = None
    for task in reversed(tasks):
        if task.selectors and (bound := task.stage.with_selectors(task.selectors)) is not None:
            task.stage, task.selectors = bound, []
        components = task.stage.eigenpairs() or (components if task.stage.affine else None)
        task.components = components
    return tasks
