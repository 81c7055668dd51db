"""Works out which columns each group gets, and so which columns of a table are read, and how."""

from collections import Counter
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from .._inputs.arrays import NotNumericError
from .._inputs.schema import Schema, is_positional, levels_of
from .._inputs.table import listed, to_label
from .._types import Kind, Label, Labels
from .plan import Group, Task


class Chosen(NamedTuple):
    """A group with the positions of its columns."""

    name: str
    positions: list[int]
    tasks: list[Task]


def _find(entry: Any, places: dict[Label, int], width: int, by_position: bool) -> list[int]:
    label = to_label(entry)
    if label in places:
        return [places[label]]
    if by_position and isinstance(entry, Integral) and -width <= int(entry) < width:
        return [int(entry) % width]
    # A column of vectors has become several.
    found: list[int] = []
    while (part := f"{label}_{len(found)}") in places:
        found.append(places[part])
    return found


def choose(
    groups: Sequence[Group],
    labels: Labels | None,
    width: int,
    kind: Callable[[int], Kind],
    *,
    by_position: bool,
    has_dropped: bool = False,
) -> list[Chosen]:
    """The groups that have columns and outputs. With `has_dropped`, those are gone already."""
    places = {label: at for at, label in enumerate(labels or ())}
    found: dict[str, list[int]] = {}
    for group in groups:
        if isinstance(group.columns, str):
            continue
        parts = [_find(entry, places, width, by_position) for entry in group.columns]
        absent = [entry for entry, part in zip(group.columns, parts, strict=True) if not part]
        if absent and not (has_dropped and (not group.tasks or group.tasks[0].groups)):
            known = (
                f"has {width} columns, which go by position"
                if labels is None
                else f"has {listed(labels, 12)}"
            )
            raise ValueError(
                f"Columns: {group.name} wants {listed(absent)}, but its input {known}."
            )
        found[group.name] = [at for part in parts for at in part]
        if twice := [at for at, count in Counter(found[group.name]).items() if count > 1]:
            names = [labels[at] if labels else at for at in twice]
            raise ValueError(f"Columns: {group.name} lists {listed(names)} twice.")

    def unclaimed() -> list[int]:
        claimed = {at for group in groups if group.claims for at in found.get(group.name, ())}
        return [at for at in range(width) if at not in claimed]

    kinds = {"numeric": ("numeric", "boolean", "empty"), "categorical": ("categorical",)}
    free = unclaimed()
    for group in groups:
        if isinstance(group.columns, str) and group.columns in kinds:
            found[group.name] = [at for at in free if kind(at) in kinds[group.columns]]
    # The remainder has what is left.
    chosen = [
        (group, found[group.name] if group.name in found else unclaimed()) for group in groups
    ]
    return [Chosen(own.name, at, own.tasks) for own, at in chosen if at and own.tasks is not None]


def _readers(
    tasks: Sequence[Task], positions: list[int], labels: Labels | None, kind: Callable[[int], Kind]
) -> list[tuple[int, Task | None]]:
    """Each use of a column, with the first stage that gets it, or None if it passes through."""
    if not tasks or tasks[0].groups is None:
        return [(at, tasks[0] if tasks else None) for at in positions]
    own = labels and tuple(map(labels.__getitem__, positions))
    groups = choose(
        tasks[0].groups,
        own,
        len(positions),
        lambda at: kind(positions[at]),
        by_position=labels is None,
    )
    inner = [(group.tasks, [positions[at] for at in group.positions]) for group in groups]
    return [use for tasks, columns in inner for use in _readers(tasks, columns, labels, kind)]


def first_schema(tasks: Sequence[Task], X: Any) -> Schema | None:
    """How a fit reads `X`, with no levels yet. None if it reads all of it as numbers."""
    is_numeric = getattr(getattr(X, "dtype", None), "kind", "O") in "fiu"
    if not (tasks and tasks[0].may_take_levels) or (is_numeric and tasks[0].groups is None):
        return None
    from .._inputs.frames import holds_only_numbers
    from .._inputs.mixed import schema_for, split

    if not tasks[0].reads_table and holds_only_numbers(X):
        return None
    if (table := split(X, None)) is None or not len(table.columns):
        return None
    kind, width = table.kinds(), len(table.columns)
    uses = _readers(tasks, list(range(width)), table.labels, kind)
    if not uses:
        raise ValueError("Columns has no output: its groups drop or match none of the columns.")
    used = sorted({at for at, _ in uses})
    as_numbers = {
        at for at, task in uses if task is None or (task.stage.needs != "levels" and task.claims)
    }
    as_levels = {at for at, task in uses if task is not None and task.stage.needs == "levels"}
    # The numbers of an array stay their own codes, so that the core can take it as it is.
    only_levels = as_levels - as_numbers
    categorical = {
        at
        for at in used
        if kind(at) == "categorical"
        or (at in only_levels and (table.labels is not None or kind(at) != "numeric"))
    }
    return schema_for(table, used, categorical) if categorical or len(used) < width else None


def choose_among(
    groups: Sequence[Group], labels: Labels | None, width: int, is_input: bool
) -> list[Chosen]:
    """As `choose`, for columns that have been read. With `is_input`, no stage has come before."""
    levels, is_array = levels_of(labels), is_positional(labels)
    unused = labels.unused if isinstance(labels, Schema) else ()

    def kind(at: int) -> Kind:
        return "other" if at in unused else "categorical" if at in levels else "numeric"

    return choose(
        groups,
        None if is_array and is_input else labels,
        width,
        kind,
        by_position=is_array or not is_input,
        has_dropped=is_input and not is_array,
    )


def refuse_text(task: Task | None, labels: Labels | None, has_learnt: bool = False) -> None:
    """Refuses categorical columns that reach the output, or a stage that wants numbers."""
    if not (levels := levels_of(labels)) or (task and task.may_take_levels and not has_learnt):
        return
    assert labels is not None
    first, *others = [labels[at] for at in levels]
    also = f" Nor are {listed(others, 20)}." if others else ""
    where = "it reaches the output" if task is None else f"{task.name} needs numbers"
    raise NotNumericError(
        f"Column {first!r} is not numeric, but {where}.{also} Encode or drop categorical columns, "
        "as in Columns([('categorical', OneHot())]). If the categories are numbers, such as "
        "ratings, convert them with astype(float)."
    )
