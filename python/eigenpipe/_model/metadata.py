"""The user's own JSON, which a model file holds as text so that it comes back as it was."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_CHARACTERS = 2**24


def _plain(value: Any, where: str, depth: int, room: list[int]) -> Any:
    """`value` as plain JSON values. `room` counts down the values that may still come."""
    room[0] -= 1
    if depth > MAX_DEPTH or room[0] < 0:
        raise ValueError(f"metadata may nest {MAX_DEPTH} deep and hold {MAX_VALUES} values.")
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiubUO":
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item, where, depth + 1, room) for item in value]
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise ValueError(f"The keys of {where} must be strings, not {key!r:.40}.")
        return {
            key: _plain(item, f"metadata entry {key!r:.40}", depth + 1, room)
            for key, item in value.items()
        }
    if isinstance(value, float) and not np.isfinite(value):
        raise ValueError(f"Cannot save {where}: JSON has no {value}. Write None or a string.")
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"Cannot save {where}: a {type(value).__name__} is not a JSON value.")


def encode(metadata: object) -> str:
    if not isinstance(metadata, Mapping):
        raise ValueError(f"metadata must be a dict, not a {type(metadata).__name__}.")
    text = json.dumps(_plain(metadata, "metadata", 0, [MAX_VALUES]))
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"metadata may take {MAX_CHARACTERS} characters, not {len(text)}.")
    return text


def decode(text: str) -> dict[str, Any]:
    try:
        metadata = json.loads(text)
    except ValueError, RecursionError:
        metadata = None
    if not isinstance(metadata, dict):
        raise ValueError("the file is damaged: its metadata are not a JSON object")
    return metadata
