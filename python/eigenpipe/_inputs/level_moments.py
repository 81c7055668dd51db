"""The moments of a table, in which a categorical column stands as its levels' indicators."""

from functools import partial
from typing import Any

from .. import _core
from .._errors import naming_columns
from .._types import Labels
from .dispatch import is_batched, read_rows
from .frequencies import frequencies_of, in_order
from .indicators import compile_lookup
from .schema import Schema, levels_of, selected
from .table import match

#: For each categorical column, by its position: its levels in order, with their numbers of rows.
Counts = dict[int, dict[Any, int]]
#: Stands for a numeric column where others have a level.
VALUE = ()


def layout(width: int, counts: Counts) -> list[tuple[int, Any]]:
    """The input column and the level of each column of the moments."""
    return [(at, level) for at in range(width) for level in counts.get(at, [VALUE])]


def n_inputs(moments: _core.StreamingMoments, counts: Counts) -> int:
    return moments.width - sum(len(own) - 1 for own in counts.values())


def schema_of(X: Any) -> Schema | None:
    """How to read a table that has categorical columns, and None for any other."""
    from .mixed import schema_for, split

    if (table := split(X, None)) is None:
        return None
    columns, kind = range(len(table.columns)), table.kinds()
    categorical = {at for at in columns if kind(at) == "categorical"}
    return schema_for(table, columns, categorical) if categorical else None


def _merge_counts(ours: Counts, theirs: Counts) -> Counts:
    return {
        at: {
            level: own.get(level, 0) + theirs[at].get(level, 0)
            for level in in_order(own | theirs[at])
        }
        for at, own in ours.items()
    }


def _count(labels: Labels, rows: _core.Rows) -> Counts:
    positions = list(levels_of(labels))
    own = rows.after([_core.Step.of_branches(len(labels), [(positions, [])])])
    found = frequencies_of(selected(labels, len(labels), positions).levels, own)
    # A column of no rows still needs a place.
    counts = [{level: both[1] for level, both in levels.items()} or {None: 0} for levels in found]
    return dict(zip(positions, counts, strict=True))


def _expansion(labels: Labels, counts: Counts) -> _core.Step:
    def steps(at: int) -> list[_core.Step]:
        size = len(counts[at])
        return [
            compile_lookup(
                [(list(counts[at]), range(size), size, size)], {0: levels_of(labels)[at]}
            )
        ]

    return _core.Step.of_branches(
        len(labels), [([at], steps(at) if at in counts else []) for at in range(len(labels))]
    )


def accumulate(
    X: Any, sample_weight: Any, covariance: bool
) -> tuple[_core.StreamingMoments, Labels | None, Counts]:
    if is_batched(X):
        from .sources import as_batches

        batches = as_batches(X, sample_weight, schema_of)
        labels = batches.labels
        counts = (
            batches.reduce((), partial(_count, labels), _merge_counts)
            if labels and levels_of(labels)
            else {}
        )
        return (
            batches.moments([_expansion(labels, counts)] if labels and counts else (), covariance),
            labels,
            counts,
        )
    is_numeric = getattr(getattr(X, "dtype", None), "kind", "O") in "fiub"
    rows, labels = read_rows(X, sample_weight, None if is_numeric else schema_of(X), True)
    counts = _count(labels, rows) if labels and levels_of(labels) else {}
    with naming_columns(labels):
        rows = rows.after([_expansion(labels, counts)]) if labels and counts else rows
        return _core.StreamingMoments.of(rows, covariance), labels, counts


def merge(
    ours: tuple[_core.StreamingMoments, Labels | None, Counts],
    theirs: tuple[_core.StreamingMoments, Labels | None, Counts],
) -> tuple[_core.StreamingMoments, Counts]:
    """Each is moments with their labels and counts. The result has the first one's order."""
    width = n_inputs(ours[0], ours[2])
    order = match(theirs[1], ours[1])[1] if ours[1] and theirs[1] else list(range(width))
    other = {at: theirs[2][own] for at, own in enumerate(order) if own in theirs[2]}
    if width != n_inputs(theirs[0], theirs[2]) or other.keys() != ours[2].keys():
        raise ValueError("The two summaries differ in their columns, or in which are categorical.")
    counts, parts = _merge_counts(ours[2], other), []
    for (moments, _, own), positions in [(ours, range(width)), (theirs, order)]:
        places = {key: at for at, key in enumerate(layout(width, own))}
        sources = [places.get((positions[at], level)) for at, level in layout(width, counts)]
        parts.append(
            moments.combined([(0.0, [] if at is None else [(at, 0.0, 1.0)]) for at in sources])
        )
    return parts[0].merged(parts[1]), counts
