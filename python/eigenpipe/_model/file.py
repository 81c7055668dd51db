"""A fit in the model file, whose description `docs/format.md` specifies."""

import contextlib
import copyreg
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _core
from .._inputs.schema import Schema, default_labels, is_positional, levels_of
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


def _entries(
    steps: Sequence[FittedStep], prefix: str, tensors: dict[str, Array]
) -> list[dict[str, Any]]:
    """Describes `steps`, and adds those of their attributes that `tensors` lacks."""
    entries = []
    for at, own in enumerate(steps):
        for name, values in own.attributes.items():
            if values is not tensors.get(name):
                tensors[f"{prefix}.{at}.{name}"] = values
        entry: dict[str, Any] = {
            "name": own.name,
            "path": own.path,
            "role": own.role,
            "attributes": sorted(own.attributes),
        }
        if own.groups:
            entry["groups"] = [
                [name, _entries(inner, f"{prefix}.{at}.{number}", tensors)]
                for number, (name, inner) in enumerate(own.groups)
            ]
        entries.append(entry)
    return entries


def write(fit: Fit, stage_config: Any = None, metadata: str | None = None) -> bytes:
    import json

    # What `attributes_` shows goes by its own name, where Rust programs look for it.
    tensors: dict[str, Array] = dict(fit.attributes)
    stages = _entries(fit.steps, "stages", tensors)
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
        "stages": stages,
    }
    if metadata := metadata or fit.metadata:
        description["metadata"] = metadata
    labels = None if is_positional(fit.labels) else fit.labels
    levels, outputs = dict(levels_of(fit.labels)), fit.output_labels
    return _core.write_model(fit.model, labels, levels, tensors, json.dumps(description), outputs)


def read(data: bytes) -> Contents:
    import json

    model, names, levels, attributes, text = _core.read_model(data)
    labels: Labels | None = None if names is None else tuple(names)
    unused = (
        set(range(model.n_inputs)) - used_columns(model.steps, range(model.n_inputs))
        if model.steps and model.steps[0].branches
        else set()
    )
    if levels or unused:
        labels = Schema.of(labels or default_labels(model.n_inputs), levels, labels is None, unused)
    return Contents(model, labels, attributes, json.loads(text))


def used_columns(steps: Sequence[_core.Step], columns: Sequence[int]) -> set[int]:
    """Those of `columns` that no leading step with branches drops."""
    if not steps or (branches := steps[0].branches) is None:
        return set(columns)
    return set().union(
        *(used_columns(inner, [columns[at] for at in own]) for own, inner in branches)
    )


def _groups(
    step: _core.Step, at: str, entry: Any, unused: dict[str, Array], tensors: dict[str, Array]
) -> tuple[Any, ...]:
    found, groups = [], entry.get("groups", [])
    if type(groups) is not list or len(groups) != len(branches := step.branches or ()):
        raise damaged(f"its groups of stage {at}")
    for number, (group, (_, steps)) in enumerate(zip(groups, branches, strict=True)):
        match group:
            case [str(name), list(entries)] if len(name) <= MAX_NAME and len(entries) == len(steps):
                inner = [
                    _fitted_step(own, f"{at}.{number}.{index}", entries[index], unused, tensors)
                    for index, own in enumerate(steps)
                ]
                found.append((name, tuple(inner)))
            case _:
                raise damaged(f"its groups of stage {at}")
    return tuple(found)


def _fitted_step(
    step: _core.Step, at: str, entry: Any, unused: dict[str, Array], tensors: dict[str, Array]
) -> FittedStep:
    match entry:
        case {
            "name": str(name),
            "path": list() | None as path,
            "role": role,
            "attributes": list(names),
        } if (
            len(entry) == 4 + ("groups" in entry)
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
            groups = _groups(step, at, entry, unused, tensors)
            return FittedStep(
                step, name, None if path is None else tuple(path), role, attributes, groups
            )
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
            **rest,
        } if (
            rest.keys() <= {"metadata"}
            and isinstance(rest.get("metadata", ""), str)
            and len(entries) == len(model.steps)
        ):
            unused = {name: values for name, values in tensors.items() if name != PLACEHOLDER}
            steps = [
                _fitted_step(step, str(at), entry, unused, tensors)
                for at, (step, entry) in enumerate(zip(model.steps, entries, strict=True))
            ]
            if names is not None:
                spelled = tuple(map(to_label, config.decode_value(names)))
                if spelled == labels:
                    labels = (
                        Schema.of(spelled, labels.levels) if isinstance(labels, Schema) else spelled
                    )
            training = Training(count, effective, is_single)
            fit = Fit(model.n_inputs, steps, labels, training, unused, model.needs_f64)
            fit.metadata = cast("str | None", rest.get("metadata"))
            return checked(fit)
    raise ValueError("the file is damaged: its description of the pipeline is not valid")


def checked(fit: Fit) -> Fit:
    """Refuses a loaded fit that no stages could have given."""
    if not (1 <= fit.training.n_samples < 2**63 and 0 < fit.training.effective_samples < math.inf):
        raise damaged("its number of rows")
    _check_shapes(fit.own_attributes, {"mean": (fit.model.n_inputs,)})
    _check_steps(fit.steps, fit.model.n_inputs)
    return fit


def _check_steps(steps: Sequence[FittedStep], width: int) -> None:
    for own in steps:
        count = own.step.n_outputs(width)
        for (_, inner), (columns, _) in zip(own.groups, own.step.branches or (), strict=False):
            _check_steps(inner, len(columns))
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


def _check_shapes(attributes: Any, shapes: dict[str, tuple[int, ...]]) -> None:
    for name in sorted(shapes.keys() & attributes.keys()):
        is_negative = name.endswith(("_variance", "spectrum")) and (attributes[name] < 0).any()
        if is_negative or attributes[name].shape != shapes[name]:
            raise damaged(f"attribute {name!r}")


def from_bytes(data: bytes) -> Fit:
    return to_fit(read(data))


# For Dask, which sends a fit to its workers.
copyreg.pickle(Fit, lambda fit: (from_bytes, (write(fit),)))
