"""Other forms of a fit: with fewer components, and as one matrix."""

from collections.abc import Iterator, Sequence

import numpy as np

from .. import _core
from .._checks import is_count
from .._types import Array
from .fitted import Fit, FittedStep


def keeping(own: FittedStep, kept: Sequence[int], n_samples: int) -> FittedStep:
    """The step of a PCA with only the components at these positions."""
    parts, attributes = own.step.parts(), dict(own.attributes)
    width, count = parts["matrix"].shape
    for name, axis in {"matrix": 1, "offset": 0, "inverse": 0}.items():
        if name in parts:
            parts[name] = parts[name].take(kept, axis)
    if "noise_variance" in attributes:
        length = min(n_samples, width)
        dropped = np.delete(attributes["explained_variance"], kept).sum()
        dropped += attributes["noise_variance"] * (length - count)
        attributes["noise_variance"] = np.asarray(dropped / max(1, length - len(kept)))
    for name in attributes.keys() & {"explained_variance", "ranks", "components"}:
        attributes[name] = attributes[name].take(kept, 0)
    return own._replace(step=_core.Step(own.step.record, parts), attributes=attributes)


def truncate(fit: Fit, k: int) -> Fit:
    """The fit that its last PCA would have given with its first `k` components."""
    if fit.model.code_dtype is not None:
        raise ValueError("Fewer components of this model need a refit, since it ends with codes.")
    at = fit.mixing_steps[-1] if fit.mixing_steps else None
    if at is None or at != fit.pca:
        cause = "it has no PCA" if at is None else f"{fit.steps[at].name} mixes them"
        raise ValueError(f"Fewer components of this model need a refit, since {cause}.")
    count = fit.model.n_outputs
    if not (is_count(k, 1) and k <= count):
        raise ValueError(f"k must be a whole number from 1 to {count}, not {k!r}.")
    steps = [*fit.steps[:at], keeping(fit.steps[at], range(k), fit.training.n_samples)]
    mixer = None
    for own in fit.steps[at + 1 :]:
        parts = {name: values[:k] for name, values in own.step.parts().items()}
        mixer = mixer if own.step.is_per_column else own.name
        if parts and mixer is not None:
            raise ValueError(
                f"Fewer components of this model need a refit, since {own.name} learnt from all of "
                "them" + ("." if mixer == own.name else f", through {mixer}.")
            )
        attributes = {
            name: values[:k] if values.shape == (count,) and name != "range" else values
            for name, values in own.attributes.items()
        }
        steps.append(own._replace(step=_core.Step(own.step.record, parts), attributes=attributes))
    return fit.with_steps(steps)


def _nonlinear(steps: Sequence[FittedStep]) -> Iterator[str]:
    for own in steps:
        if not (own.step.is_affine or own.groups):
            yield own.name
        for _, inner in own.groups:
            yield from _nonlinear(inner)


def _as_matrix(steps: Sequence[_core.Step], width: int) -> tuple[Array, Array]:
    matrix, offset = None, np.zeros(width)
    for step in _core.Model(width, steps, False).fused()[0]:
        if (branches := step.branches) is None:
            parts = step.parts()
            own = parts["matrix"] if "matrix" in parts else np.diag(parts["scale"])
            center, shift = parts["center"], parts["offset"]
        else:
            maps = [(columns, *_as_matrix(inner, len(columns))) for columns, inner in branches]
            identity = np.eye(len(offset))
            own = np.hstack([_core.multiply(identity[:, at], part) for at, part, _ in maps])
            center, shift = np.zeros(len(offset)), np.concatenate([part for *_, part in maps])
        offset = _core.multiply((offset - center)[np.newaxis], own)[0] + shift
        matrix = own if matrix is None else _core.multiply(matrix, own)
    return np.eye(width) if matrix is None else matrix, offset


def to_affine(fit: Fit) -> tuple[Array, Array]:
    if (name := next(_nonlinear(fit.steps), None)) is not None:
        raise ValueError(f"The model is not one affine map, since {name} is nonlinear.")
    return _as_matrix(fit.model.steps, fit.model.n_inputs)
