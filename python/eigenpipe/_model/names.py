"""The labels and levels of the columns after some fitted steps."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from .. import _core
from .._inputs.schema import Schema, default_labels, is_positional, levels_of, selected
from .._types import Label, Labels
from ..steps import suffix_of
from .lookup import Indicators, read_lookup


class Named(Protocol):
    """`FittedStep`, which documents these."""

    @property
    def step(self) -> _core.Step: ...
    @property
    def name(self) -> str: ...
    @property
    def groups(self) -> Sequence[tuple[str, Sequence[Named]]]: ...


def _distinct(names: Iterable[Label]) -> list[Label]:
    """The names, with a number on each that has been used before."""
    found: dict[Label, None] = {}
    numbers = Counter[Label]()
    for name in names:
        own = name
        while own in found:
            numbers[name] += 1
            own = f"{name}_{numbers[name] + 1}"
        found[own] = None
    return list(found)


def _after_lookup(step: _core.Step, labels: Labels) -> list[Label]:
    lookup, names = read_lookup(step, levels_of(labels)), list[Label]()
    if isinstance(lookup, Indicators):
        for label, levels, width in zip(labels, lookup.own_levels(), lookup.widths, strict=True):
            own = (levels.get(at, "rare") for at in range(width))
            names += [f"{label}_{'nan' if level is None else level}" for level in own]
    else:
        for label, table in zip(labels, lookup.tables, strict=True):
            width = np.shape(table)[1]
            names += [label] if width == 1 else [f"{label}_{at}" for at in range(width)]
    return _distinct(names)


def _after_groups(own: Named, labels: Labels | None, width: int) -> Schema:
    names: list[tuple[str, Label]] = []
    levels: dict[int, _core.Levels] = {}
    for (name, steps), (columns, _) in zip(own.groups, own.step.branches or (), strict=True):
        found = labels_after(steps, selected(labels, width, columns), len(columns)) or ()
        levels |= {len(names) + at: known for at, known in levels_of(found).items()}
        names += [(name, label) for label in found]
    counts = Counter(str(label) for _, label in names)
    joined = (label if counts[str(label)] == 1 else f"{name}__{label}" for name, label in names)
    return Schema.of(_distinct(joined), levels, is_positional(labels))


def labels_after(steps: Sequence[Named], labels: Labels | None, width: int) -> Labels | None:
    """None for as long as the columns are those of an input that has no labels."""
    for own in steps:
        step, count = own.step, own.step.n_outputs(width)
        if own.groups:
            labels = _after_groups(own, labels, width)
        elif step.is_lookup:
            labels = tuple(_after_lookup(step, labels or default_labels(width)))
        elif not step.is_affine and (suffix := suffix_of(step)) and count == width:
            labels = tuple(f"{label}{suffix}" for label in labels or default_labels(width))
        elif step.makes_new_columns:
            labels = tuple(f"{own.name.lower()}{index}" for index in range(count))
        width = count
    return labels
