"""What colours the rows: their values, in the order in which a reader expects them."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.table import listed, to_label
from .._types import AnyArray


def _is_missing(value: Any) -> bool:
    # pandas' NA is neither equal nor unequal to itself.
    return value is None or str(value != value) != "False"


def column_of(X: Any, groups: Any) -> tuple[Any, object]:
    """`groups`, or the column of `X` that it names; and a title for the legend, or None."""
    if not isinstance(groups, str | int):
        title = getattr(groups, "name", None)
        return groups, title if isinstance(title, str) and title else None
    is_records = isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)
    keys = X[0] if is_records else X if isinstance(X, Mapping) else None
    names = list(getattr(X, "column_names", getattr(X, "columns", ())) if keys is None else keys)
    if groups not in names:
        has = f"It has {listed(list(map(to_label, names)))}" if names else "It has no labels"
        raise ValueError(f"groups names the column {groups!r}, which is not in X. {has}.")
    return [row.get(groups) for row in X] if is_records else X[groups], groups


def declared_order(groups: Any) -> list[Any]:
    """The categories of a pandas categorical, a polars enum or an ordered Arrow dictionary."""
    if getattr(getattr(groups, "type", None), "ordered", False):
        chunks = getattr(groups, "chunks", [groups])
        return [level for chunk in chunks for level in chunk.dictionary.to_pylist()]
    categories = getattr(getattr(groups, "dtype", None), "categories", None)
    return list(categories.to_list()) if hasattr(categories, "to_list") else []  # type: ignore[union-attr]


def _natural(text: str) -> tuple[list[Any], str]:
    """A key under which "week 2" comes before "week 10", and numbers as text go by value."""
    if re.fullmatch(r"[-+]?\d*\.?\d+", text):
        return ["", float(text)], text
    parts = re.split(r"(\d+)", text.casefold())
    return [float(part) if at % 2 else part for at, part in enumerate(parts)], text


def factorize(groups: AnyArray, declared: list[Any]) -> tuple[list[Any], AnyArray]:
    """The distinct values in order, with None last, and each row's position among them."""
    if groups.dtype != object:
        values, codes = np.unique(groups, return_inverse=True)
        distinct = [None if _is_missing(value) else value for value in values]
        if groups.dtype.kind != "U" and not declared:
            return distinct, codes
    else:
        found: dict[Any, int] = {}
        codes = np.array([found.setdefault(item, len(found)) for item in groups.tolist()], int)
        distinct = [None if _is_missing(value) else value for value in found]
    present = [value for value in distinct if value is not None]
    with contextlib.suppress(TypeError):
        present = sorted(present, key=lambda own: _natural(own) if isinstance(own, str) else own)
    places = {level: at for at, level in enumerate(dict.fromkeys(declared))}
    present.sort(key=lambda level: places.get(level, len(places)))
    positions = {value: at for at, value in enumerate(present)}
    order = np.array([positions.get(value, len(present)) for value in distinct])
    return present + [None] * (len(present) < len(distinct)), order[codes]
