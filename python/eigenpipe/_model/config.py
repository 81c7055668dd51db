"""Stages' parameters as JSON values, and back."""

import copy
import math
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from .._params import REGISTRY, Parameters, Snapshot, is_generator, seed

ENTRY_POINT_GROUP = "eigenpipe.stages"
#: Levels of JSON lists and objects inside one another. A pipeline takes three.
MAX_DEPTH = 100
MAX_VALUES = 10_000_000
MAX_CONTAINERS = 500_000
MAX_HEX_DIGITS = 256
_DTYPES = frozenset(np.dtype(code).name for code in "?bBhHiIqQefd")

Build = Callable[[str, dict[str, Any], dict[str, Any]], Any]


class Foreign(Parameters):
    """Mixed into the stand-in for a stage whose class is not at hand."""

    config: dict[str, Any]


def _check_size(config: Any) -> None:
    """Refuses a tree that is too deep or too large. A shared part counts each time it appears."""
    pending = [(config, 1)] if isinstance(config, list | dict) else []
    values = containers = 0
    while pending:
        container, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise ValueError(f"The configuration is nested over {MAX_DEPTH} deep, or holds itself.")
        items = container.values() if isinstance(container, dict) else container
        inner = [(item, depth + 1) for item in items if isinstance(item, (list, dict))]
        values, containers = values + len(items), containers + len(inner)
        if values > MAX_VALUES or containers > MAX_CONTAINERS:
            raise ValueError(
                f"The configuration is too large: the limit is {MAX_VALUES} values, of which "
                f"{MAX_CONTAINERS} may be lists and dicts."
            )
        pending += inner


def encode(stage: Snapshot | None) -> Any:
    """A snapshot as JSON values, which `decode` is sure to accept."""
    config = _encode(stage, "the stage", 0)
    _check_size(config)
    return config


def encode_value(value: Any) -> Any:
    return _encode(value, "a label", 0)


def decode_value(value: Any) -> Any:
    """What `encode_value` was given, which held no stage."""
    return _checked(value, lambda name, params, config: name)


def _as_data(value: Any) -> Any:
    """An object that stages accept in place of plain data, as those data."""
    if is_generator(value):
        # The seed that the fit draws from it.
        return seed(copy.deepcopy(value))
    if type(value).__module__.startswith("numpy.random"):
        return None
    if hasattr(value, "items"):
        return dict(value.items())
    return np.asarray(value) if isinstance(value, range) or hasattr(value, "to_numpy") else value


def _encode(value: Any, where: str, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"Cannot save {where}: it is nested over {MAX_DEPTH} deep.")
    if isinstance(value, Snapshot):
        if issubclass(value.cls, Foreign):
            return value.params["config"]
        name = value.cls.__name__
        params = {
            key: _encode(_as_data(item), f"parameter {key!r} of {name}", depth + 1)
            for key, item in value.params.items()
        }
        return {"stage": value.cls._qualified_name, "params": params}
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, int) and len(hex(value)) <= MAX_HEX_DIGITS:
        return value if abs(value) < 2**63 else {"int": hex(value)}
    if isinstance(value, list | tuple):
        items = [_encode(item, where, depth + 1) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": [_encode(list(pair), where, depth) for pair in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.name in _DTYPES:
        return {
            "array": _encode(value.ravel().tolist(), where, depth),
            "dtype": value.dtype.name,
            "shape": list(value.shape),
        }
    raise ValueError(
        f"Cannot save {where}: this {type(value).__name__} is not a JSON value, an array of "
        "numbers or a stage."
    )


def decode(config: Any, build: Build) -> Any:
    """The stage that `encode` described, calling `build(name, params, config)` for each one."""
    if not (isinstance(config, dict) and "stage" in config):
        raise ValueError(f"A configuration is a dict with the key 'stage', not {_kind(config)}.")
    return _checked(config, build)


def _checked(config: Any, build: Build) -> Any:
    _check_size(config)
    try:
        return _decode(config, build)
    except (TypeError, ArithmeticError) as error:
        raise ValueError(f"The configuration is not valid: {error}") from error


def _decode(value: Any, build: Build) -> Any:
    match value:
        case None | int() | float() | str():
            return value
        case list():
            return [_decode(item, build) for item in value]
        case {"stage": str(name), **rest} if rest.keys() <= {"params"} and isinstance(
            params := rest.get("params", {}), dict
        ):
            return build(name, {key: _decode(item, build) for key, item in params.items()}, value)
        case {"float": "nan" | "inf" | "-inf" as text} if len(value) == 1:
            return float(text)
        case {"int": str(digits)} if len(value) == 1 and len(digits) <= MAX_HEX_DIGITS:
            return int(digits, 16)
        case {"tuple": list(items)} if len(value) == 1:
            return tuple(_decode(items, build))
        case {"dict": list(pairs)} if len(value) == 1 and all(type(pair) is list for pair in pairs):
            return dict(_decode(pairs, build))
        case {"array": list(items), "dtype": str(dtype), "shape": list(shape)} if (
            len(value) == 3 and dtype in _DTYPES
        ):
            numbers = _decode(items, build)
            if all(isinstance(number, (int, float)) for number in numbers):
                with np.errstate(over="raise"):
                    return np.array(numbers, dtype).reshape(shape)
    raise ValueError(f"The configuration holds {_kind(value)}, which it cannot use.")


def _kind(value: Any) -> str:
    """Describes a value without `repr`, which may be endless."""
    if not isinstance(value, dict):
        return f"a value of type {type(value).__name__}"
    keys = [key[:40] if isinstance(key, str) else ... for key in islice(value, 4)]
    return f"a dict with the keys {keys}"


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
            f"The stage {name[:200]!r} is unknown. Import the module that defines it, or install a "
            f"package that lists it in the entry-point group {ENTRY_POINT_GROUP!r}."
        )
    return REGISTRY[name]
