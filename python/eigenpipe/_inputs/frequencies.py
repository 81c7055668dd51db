"""The weight and the number of rows of each level. Batches may meet levels in any order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import _core
from .indicators import as_level

#: For each column, its levels in order, with None last for a missing value.
Frequencies = list[dict[Any, tuple[float, int]]]


def in_order(levels: Iterable[Any]) -> list[Any]:
    """Numbers, then text, and then the missing value."""
    return sorted(levels, key=lambda level: (level is None, isinstance(level, str), level))


def frequencies_of(known: Mapping[int, _core.Levels], rows: _core.Rows) -> Frequencies:
    found: Frequencies = []
    for at, table in enumerate(rows.frequencies()):
        keys, weights, counts = table.T.tolist()
        levels: Sequence[Any] = list(map(as_level, keys))
        if at in known:
            names = dict(enumerate(known[at].to_list()))
            levels = list(map(names.get, levels))
        found.append(dict(zip(levels, zip(weights, map(int, counts), strict=True), strict=True)))
    return found


def merge_frequencies(ours: Frequencies, theirs: Frequencies) -> Frequencies:
    merged = []
    for own, other in zip(ours, theirs, strict=True):
        both = dict(own)
        for level, (weight, count) in other.items():
            before = both.get(level, (0.0, 0))
            both[level] = (before[0] + weight, before[1] + count)
        if len(both) > len(own):
            both = {level: both[level] for level in in_order(both)}
        merged.append(both)
    return merged
