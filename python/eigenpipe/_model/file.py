"""A fit in the model file, whose description `docs/format.md` specifies."""

from __future__ import annotations

import contextlib
import copyreg
import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._inputs.table import original, to_label
from .._types import Array, Labels
from . import config
from .fitted import Fit, FittedStep, Training

#: Each output column's name repeats that of a stage.
MAX_NAME = 256
ROLES = (None, "pca", "rotation", "whiten")
#: Stands in where no other tensor is as long as a row, which the format insists on.
PLACEHOLDER = "stages.columns"


class Contents(NamedTuple):
    """A model file, before its description has been checked."""

    model: _core.Model
    labels: Labels | None
    attributes: dict[str, Array]
    description: Any


def damaged(part: str) -> ValueError:
    return ValueError(f"the file is damaged: {part} does not agree with its steps")


def write(fit: Fit, stage_config: Any = None) -> bytes:
    import json

    # What `attributes_` shows goes by its own name, where Rust programs look for it.
    tensors: dict[str, Array] = dict(fit.attributes)
    for at, own in enumerate(fit.steps):
        for name, values in own.attributes.items():
            if values is not tensors.get(name):
                tensors[f"stages.{at}.{name}"] = values
    if "mean" not in tensors:
        tensors[PLACEHOLDER] = np.zeros(fit.model.n_inputs)
    names = None
    if fit.labels is not None and any(original(label) is not label for label in fit.labels):
        # Dates, for one, keep only their text.
        with contextlib.suppress(ValueError):
            names = config.encode_value(list(map(original, fit.labels)))
    description = {
        "config": stage_config,
        "names": names,
        **fit.training._asdict(),
        "stages": [
            {
                "name": own.name,
                "path": own.path,
                "role": own.role,
                "attributes": sorted(own.attributes),
            }
            for own in fit.steps
        ],
    }
    return _core.write_model(fit.model, fit.labels, tensors, json.dumps(description))


def read(data: bytes) -> Contents:
    import json

    model, labels, attributes, text = _core.read_model(data)
    return Contents(model, None if labels is None else tuple(labels), attributes, json.loads(text))


def _fitted_step(
    step: _core.Step, at: int, entry: Any, unused: dict[str, Array], tensors: dict[str, Array]
) -> FittedStep:
    match entry:
        case {
            "name": str(name),
            "path": list() | None as path,
            "role": role,
            "attributes": list(names),
        } if (
            len(entry) == 4
            and len(name) <= MAX_NAME
            and role in ROLES
            and all(type(index) is int for index in path or ())
            and all(isinstance(key, str) for key in names)
        ):
            attributes = {}
            for key in names:
                stored = f"stages.{at}.{key}" if f"stages.{at}.{key}" in tensors else key
                if stored not in tensors:
                    raise damaged(f"attribute {key!r}")
                attributes[key] = tensors[stored]
                unused.pop(stored, None)
            return FittedStep(step, name, None if path is None else tuple(path), role, attributes)
    raise damaged(f"its description of stage {at}")


def to_fit(contents: Contents) -> Fit:
    model, labels, tensors, description = contents
    match description:
        case {
            "config": _,
            "names": list() | None as names,
            "n_samples": int(count),
            "effective_samples": int(effective) | float(effective),
            "is_single": bool(is_single),
            "stages": list(entries),
        } if len(description) == 6 and len(entries) == len(model.steps):
            unused = {name: values for name, values in tensors.items() if name != PLACEHOLDER}
            steps = [
                _fitted_step(step, at, entry, unused, tensors)
                for at, (step, entry) in enumerate(zip(model.steps, entries, strict=True))
            ]
            if names is not None:
                spelled = tuple(map(to_label, config.decode_value(names)))
                labels = spelled if spelled == labels else labels
            training = Training(count, effective, is_single)
            return checked(Fit(model.n_inputs, steps, labels, training, unused, model.needs_f64))
    raise ValueError("the file is damaged: its description of the pipeline is not valid")


def checked(fit: Fit) -> Fit:
    """Refuses a loaded fit that no stages could have given."""
    if not (1 <= fit.training.n_samples < 2**63 and 0 < fit.training.effective_samples < math.inf):
        raise damaged("its number of rows")
    width = fit.model.n_inputs
    _check_shapes(fit.own_attributes, {"mean": (width,)})
    for own in fit.steps:
        count = _core.Model(width, [own.step], False).n_outputs
        shapes: dict[str, tuple[int, ...]] = {
            "mean": (width,),
            "column_variance": (width,),
            "range": (2,),
            "covariances": (width, count),
        }
        if own.role in ("pca", "rotation") and not own.is_basis:
            raise damaged("the position of its PCA")
        if own.role == "pca":
            known = np.size(own.attributes.get("spectrum", ()))
            ranks = own.attributes.get("ranks", np.empty(0))
            if ((ranks < 0) | (ranks >= known) | (ranks % 1 != 0)).any():
                raise damaged("attribute 'ranks'")
            shapes |= {"explained_variance": (count,), "spectrum": (known,), "ranks": (count,)}
            shapes |= {"total_variance": (), "noise_variance": ()}
        _check_shapes(own.attributes, shapes)
        width = count
    return fit


def _check_shapes(attributes: Any, shapes: dict[str, tuple[int, ...]]) -> None:
    for name in sorted(shapes.keys() & attributes.keys()):
        is_negative = name.endswith(("_variance", "spectrum")) and (attributes[name] < 0).any()
        if is_negative or attributes[name].shape != shapes[name]:
            raise damaged(f"attribute {name!r}")


def from_bytes(data: bytes) -> Fit:
    return to_fit(read(data))


# For Dask, which sends a fit to its workers.
copyreg.pickle(Fit, lambda fit: (from_bytes, (write(fit),)))
