"""Stages' parameters as JSON values, and back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._parameters import REGISTRY, Parameters, Snapshot

ENTRY_POINT_GROUP = "eigenpipe.stages"
#: Levels of lists, dictionaries and stages inside one another.
MAX_DEPTH = 32
MAX_VALUES = 10_000_000


class Foreign(Parameters):
    """Mixed into the stand-in for a stage whose class is not at hand."""

    config: dict[str, Any]


def encode(value: Any, where: str = "the stage", depth: int = 0) -> Any:
    """A snapshot, or one of its parameters, as JSON values."""
    if depth > MAX_DEPTH:
        raise ValueError(f"Cannot save {where}: it is nested over {MAX_DEPTH} deep.")
    if isinstance(value, Snapshot):
        if issubclass(value.cls, Foreign):
            return value.params["config"]
        name = value.cls.__name__
        params = {
            key: encode(item, f"parameter {key!r} of {name}", depth + 1)
            for key, item in value.params.items()
        }
        return {"stage": value.cls._qualified_name, "params": params}
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else {"int": hex(value)}
    if isinstance(value, list | tuple):
        items = [encode(item, where, depth + 1) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {
            "dict": [[encode(part, where, depth + 1) for part in item] for item in value.items()]
        }
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.itemsize <= 8:
        return {
            "array": encode(value.ravel().tolist(), where, depth),
            "dtype": value.dtype.name,
            "shape": list(value.shape),
        }
    raise ValueError(
        f"Cannot save {where}: a {type(value).__name__} is not a JSON value, an array of numbers "
        "or a stage."
    )


class Decoder:
    """Rebuilds what `encode` gave, calling `build(name, params, config)` for each stage."""

    def __init__(self, build: Callable[[str, dict[str, Any], dict[str, Any]], Any]) -> None:
        self.build = build
        self.values = 0

    def stage(self, config: Any) -> Any:
        if not (isinstance(config, dict) and "stage" in config):
            raise ValueError(f"A configuration is a dict with the key 'stage', not {config!r:.80}.")
        try:
            return self._decode(config, 0)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"The configuration is not valid: {error}") from error

    def _decode(self, value: Any, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH or self.values > MAX_VALUES:
            raise ValueError(
                f"The configuration is nested over {MAX_DEPTH} deep or has over {MAX_VALUES} values."
            )
        match value:
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self._decode(item, depth + 1) for item in value]
            case {"stage": str(name), **rest} if rest.keys() <= {"params"} and isinstance(
                params := rest.get("params", {}), dict
            ):
                return self.build(
                    name,
                    {key: self._decode(item, depth + 1) for key, item in params.items()},
                    dict(value),
                )
            case {"float": "nan" | "inf" | "-inf" as text} if len(value) == 1:
                return float(text)
            case {"int": str(digits)} if len(value) == 1:
                return int(digits, 16)
            case {"tuple": list(items)} if len(value) == 1:
                return tuple(self._decode(items, depth))
            case {"dict": list(pairs)} if len(value) == 1:
                return dict(self._decode(pair, depth) for pair in pairs)
            case {"array": list(items), "dtype": str(dtype), "shape": list(shape)} if (
                len(value) == 3 and dtype in _DTYPES
            ):
                return np.array(self._decode(items, depth), dtype).reshape(shape)
        keys = f" with keys {list(value)[:4]!r:.80}" if isinstance(value, dict) else ""
        raise ValueError(
            f"The configuration holds a {type(value).__name__}{keys} that means nothing."
        )


_DTYPES = frozenset(np.dtype(code).name for code in "?bBhHiIqQefd")


def find_class(name: str) -> type[Parameters]:
    """The class of that qualified name, importing an installed plugin if it lists one."""
    if name not in REGISTRY:
        from importlib.metadata import entry_points

        package = name.partition(".")[0]
        for entry in entry_points(group=ENTRY_POINT_GROUP):
            if entry.name == name or entry.module.partition(".")[0] == package:
                listed = entry.load()
                if entry.name == name and listed in REGISTRY.values():
                    return REGISTRY[listed._qualified_name]
    if name not in REGISTRY:
        raise ValueError(
            f"The stage {name!r} is unknown. Import the module that defines it, or install a "
            f"package that lists it in the entry-point group {ENTRY_POINT_GROUP!r}."
        )
    return REGISTRY[name]
