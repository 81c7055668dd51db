"""The runtime's step on levels, in which a column of text is the codes of its levels."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._types import Array

LevelsByColumn = Mapping[int, _core.Levels]
#: The row that stands for an error.
REFUSED = -1


def as_level(number: float) -> float | None:
    """A value of a numeric column as a level: None if it is missing, and an int if it is whole."""
    return None if number != number else int(number) if number.is_integer() else number


def compile_lookup(
    columns: Sequence[tuple[Sequence[Any], Any, int, Array | int]], known: LevelsByColumn
) -> _core.Step:
    """Each column is its levels, their rows, the row of any other level, and its table or width."""
    parts: dict[str, Array] = {}
    for at, (levels, rows, unknown, table) in enumerate(columns):
        if at in known:
            keys = np.array(known[at].codes(levels))
        else:
            keys = np.array([np.nan if level is None else level for level in levels], np.float64)
        rows, is_missing = np.asarray(rows, np.float64), np.isnan(keys)
        # Levels that the training column lacks have no code, and so count as unknown.
        used = np.flatnonzero(keys >= 0 if at in known else ~is_missing)
        used = used[np.argsort(keys[used], kind="stable")]
        missing = rows[is_missing][0] if is_missing.any() else unknown
        parts[f"{at}.keys"], parts[f"{at}.rows"] = keys[used], np.r_[rows[used], missing, unknown]
        if not isinstance(table, int):
            parts[f"{at}.table"] = table
    sizes = [table if isinstance(table, int) else None for *_, table in columns]
    record = {"kind": "lookup", "lookup": {"indicators": sizes, "decodes": False}}
    return _core.Step(json.dumps(record), parts)
