"""Turns one fit's axes to agree with another's."""

import numpy as np

from .. import _core
from .._inputs.table import match
from .._types import Array
from ..steps import Affine
from .fitted import Fitted

#: The attributes that have an entry for each axis, and along which dimension.
PER_AXIS = {"components": 0, "loadings": 1, "mixing": 1}


def _order(new: Fitted, old: Fitted) -> list[int]:
    """Where each of the old fit's input columns is among the new one's."""
    if new.labels is not None and old.labels is not None:
        match(old.labels, new.labels)
        return match(new.labels, old.labels)[1]
    if new.model.n_inputs != old.model.n_inputs:
        raise ValueError(
            f"Cannot align a fit on {new.model.n_inputs} columns to one on {old.model.n_inputs}."
        )
    return list(range(new.model.n_inputs))


def _last_mixing(fitted: Fitted) -> int | None:
    mixing = [
        index for index, step in enumerate(fitted.model.steps) if step.kind in ("dense", "kernel")
    ]
    return mixing[-1] if mixing else None


def _landmarks(fitted: Fitted) -> Array | None:
    """Input rows that a kernel step was fitted on, as nearly as the steps before it allow."""
    steps = fitted.model.steps
    for index, step in enumerate(steps):
        if step.kind == "kernel":
            way_back = _core.Model(fitted.model.n_inputs, steps[:index], False).inverse()
            return way_back.apply(_core.Source(step.parts()["landmarks"]), None)
    return None


def _score_covariance(new: Fitted, old: Fitted, order: list[int]) -> Array:
    """How the old scores vary with the new ones, up to a factor."""
    # A kernel's inverse is too rough to probe with, but it has kept real rows.
    rows = _landmarks(new)
    if rows is None and (rows := _landmarks(old)) is not None:
        rows = rows[:, np.argsort(order)]
    if rows is None:
        return _probed_covariance(new, old, order)
    ours = new.model.apply(_core.Source(rows), None)
    theirs = old.model.apply(_core.Source(rows[:, order]), None)
    return _core.multiply((ours - ours.mean(axis=0)).T, theirs - theirs.mean(axis=0))


def _probed_covariance(new: Fitted, old: Fitted, order: list[int]) -> Array:
    """Finds it with no rows, by moving one new score at a time."""
    width = new.model.n_outputs
    deviations = np.ones(width)
    if new.pca is not None and new.pca == _last_mixing(new):
        deviations = np.sqrt(new.attributes["explained_variance"])
        for step in new.model.steps[new.pca + 1 :]:
            deviations = deviations * step.parts().get("scale", 1.0)
    centre = new.model.apply(_core.Source(new.attributes["mean"]), None)
    ends = [
        new.inverse.apply(_core.Source(centre + sign * np.diag(deviations)), None)
        for sign in (1, -1)
    ]
    high, low = (old.model.apply(_core.Source(rows[:, order]), None) for rows in ends)
    covariance: Array = deviations[:, np.newaxis] * (high - low)
    return covariance


def _signs(new: Fitted, old: Fitted, order: list[int]) -> Array:
    shared = min(new.model.n_outputs, old.model.n_outputs)
    on_columns = all(
        fit.pca == _last_mixing(fit)
        and fit.components is not None
        and fit.components.shape[1] == len(order)
        for fit in (new, old)
    )
    first_mixing = all(
        sum(step.kind in ("dense", "kernel") for step in fit.model.steps) == 1 for fit in (new, old)
    )
    if on_columns and first_mixing and new.components is not None and old.components is not None:
        agreement = (new.components[:shared, order] * old.components[:shared]).sum(axis=1)
    else:
        agreement = np.diagonal(_score_covariance(new, old, order))
    signs = np.ones(new.model.n_outputs)
    signs[:shared][agreement < 0] = -1
    return signs


def _flipped(step: _core.Step, signs: Array) -> _core.Step:
    """The step with its outputs flipped, and also its inputs if it is per-column."""
    parts = step.parts()
    for name in {"dense": ("matrix", "offset"), "diagonal": ("center", "offset")}.get(
        step.kind, ()
    ):
        if name in parts:
            parts[name] = parts[name] * signs
    if "inverse" in parts:
        parts["inverse"] = parts["inverse"] * signs[:, np.newaxis]
    return (
        Affine(**parts, orthonormal="inverse" not in parts)._compile()
        if step.kind in ("dense", "diagonal")
        else step
    )


def align(new: Fitted, old: Fitted, rotate: bool) -> Fitted:
    order, steps, attributes = _order(new, old), new.model.steps, dict(new.attributes)
    if rotate and new.model.n_outputs != old.model.n_outputs:
        raise ValueError(
            f"rotate=True needs equal widths, but the fits have {new.model.n_outputs} and "
            f"{old.model.n_outputs} outputs."
        )
    if rotate:
        left, _, right = _core.svd(_score_covariance(new, old, order))
        steps.append(Affine(matrix=_core.multiply(left, right), orthonormal=True)._compile())
    elif (last := _last_mixing(new)) is not None:
        signs = _signs(new, old, order)
        if steps[last].kind == "kernel":
            steps.append(Affine(scale=signs)._compile())
        else:
            steps[last:] = [_flipped(step, signs) for step in steps[last:]]
        for name, axis in PER_AXIS.items():
            if (
                name in attributes
                and attributes[name].ndim == 2
                and attributes[name].shape[axis] == len(signs)
            ):
                attributes[name] = attributes[name] * np.expand_dims(signs, 1 - axis)
    model = _core.Model(new.model.n_inputs, steps, new.model.needs_f64)
    return Fitted(model, new.labels, attributes, new.n_samples, new.pca, new.prefix)
