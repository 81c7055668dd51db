"""Flips or rotates one fit's axes to agree with another's."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._inputs.table import match
from .._types import Array
from ..steps import Affine
from .basis import score_variance
from .fitted import Fit, FittedStep, chain, run
from .probes import probes, with_cosine_unrolled

#: The attributes that have an entry for each axis, and along which dimension.
PER_AXIS = {"components": 0, "mixing": 1, "covariances": 1}


class Order(NamedTuple):
    """Where each of the old fit's input columns is among the new one's, or −1 if it is not."""

    positions: list[int]
    #: What stands in for an absent column.
    absent: Array | float = 0.0

    def of(self, rows: Array) -> Array:
        return np.where(np.less(self.positions, 0), self.absent, rows[:, self.positions])


def _after_table(fit: Fit) -> Fit:
    """The steps after those on groups and levels that the fit starts with."""
    start = next(
        (at for at, own in enumerate(fit.steps) if not (own.groups or own.step.is_lookup)),
        len(fit.steps),
    )
    return fit.between(start, len(fit.steps)) if start else fit


def _order(new: Fit, old: Fit, may_differ: bool) -> Order:
    if may_differ and new.labels and old.labels:
        # Either fit may have met levels that the other has not.
        places, mean = {label: at for at, label in enumerate(new.labels)}, old.mean_before(0)
        if not places.keys().isdisjoint(old.labels):
            return Order(
                [places.get(label, -1) for label in old.labels], 0.0 if mean is None else mean
            )
    if new.labels is not None and old.labels is not None:
        match(old.labels, new.labels)
        return Order(match(new.labels, old.labels)[1])
    if new.model.n_inputs != old.model.n_inputs:
        raise ValueError(
            f"Cannot align a fit on {new.model.n_inputs} columns to one on {old.model.n_inputs}."
        )
    return Order(list(range(new.model.n_inputs)))


def _after_normalizing(fit: Fit) -> _core.Model:
    """The model for probes, which stand for rows that any leading `Normalize` has already seen."""
    first = min(fit.mixing_steps, default=0)
    leading = [own for own in fit.steps[:first] if own.step.is_per_column]
    return chain(fit.model.n_inputs, [*leading, *fit.steps[first:]])


def _scores(new: Fit, old: Fit, order: Order) -> tuple[Array, Array]:
    """Both fits' outputs on the same probes."""
    new, old = with_cosine_unrolled(new), with_cosine_unrolled(old)
    models = _after_normalizing(new), _after_normalizing(old)
    is_affine = all(step.is_affine for model in models for step in model.steps)
    pairs = [
        (run(models[0], rows), run(models[1], order.of(rows))) for rows in probes(new, is_affine)
    ]
    if not pairs:
        raise ValueError("rotate=True needs a fit that has components.")
    ours, theirs = map(np.concatenate, zip(*pairs, strict=True))
    return ours, theirs


def _rotation(new: Fit, old: Fit, order: Order) -> Array:
    """The orthogonal Procrustes solution. Null components stay where they are."""
    ours, theirs = _scores(new, old, order)
    products = _core.multiply(ours.T, theirs)
    products[np.diag_indices_from(products)] += 1e-15 * abs(products).max() or 1.0
    left, _, right = _core.svd(products)
    return _core.multiply(left, right)


def _signs(new: Fit, old: Fit, order: Order) -> Array:
    shared, signs = min(new.model.n_outputs, old.model.n_outputs), np.ones(new.model.n_outputs)
    if all(fit.mixing_steps == [fit.pca] for fit in (new, old)):
        ours, theirs = (fit.steps[fit.mixing_steps[0]].matrix() for fit in (new, old))
        ours = order._replace(absent=0.0).of(ours.T).T
    else:
        ours, theirs = _scores(new, old, order)
        ours = ours - ours.mean(axis=0)
    signs[:shared][(ours[:, :shared] * theirs[:, :shared]).sum(axis=0) < 0] = -1
    return np.where(score_variance(new.steps[new.mixing_steps[-1]], len(signs)) > 0, signs, 1)


def _flip_outputs(own: FittedStep, signs: Array) -> FittedStep:
    parts, attributes = own.step.parts(), dict(own.attributes)
    for name in parts.keys() & {"matrix", "offset", "inverse"}:
        parts[name] = parts[name] * (signs[:, np.newaxis] if name == "inverse" else signs)
    for name, axis in PER_AXIS.items():
        if name in attributes and attributes[name].shape[axis:][:1] == signs.shape:
            attributes[name] = attributes[name] * np.expand_dims(signs, 1 - axis)
    return own._replace(step=_core.Step(own.step.record, parts), attributes=attributes)


def _follow(own: FittedStep, signs: Array, shift: Array) -> tuple[FittedStep, Array]:
    """The step that would have been learnt on `signs * x + shift`, and its outputs' shift."""
    parts, attributes = own.step.parts(), dict(own.attributes)
    if "mean" in attributes:
        attributes["mean"] = signs * attributes["mean"] + shift
    if not own.step.is_affine:
        # It is an odd function, or a fill that no value reaches.
        return own._replace(attributes=attributes), shift
    center, scale, offset = parts.get("center"), parts.get("scale", 1.0), parts.get("offset", 0.0)
    if center is None:
        shift = shift * scale + offset - signs * offset
    elif (ends := attributes.get("range")) is None:
        parts["center"], shift = signs * center + shift, offset - signs * offset
    else:
        # The other end of the data becomes the lower end of the range.
        flipped = signs < 0
        parts["center"] = signs * (center + flipped * (ends[1] - ends[0]) / scale) + shift
        shift = flipped * ends.sum()
    return own._replace(step=_core.Step(own.step.record, parts), attributes=attributes), shift


def align(new: Fit, old: Fit, rotate: bool) -> Fit:
    if new.model.code_dtype is None:
        return _align_scores(new, old.without_codes(), rotate)
    if rotate:
        raise ValueError(
            "rotate=True would change the scores that Quantize has learnt its scale from. Align "
            "model[:-1], and fit a Quantize on its outputs."
        )
    # Codes are symmetric about 0, so a change of sign leaves their step as it is.
    scores = _align_scores(new.without_codes(), old.without_codes(), rotate)
    return new.with_steps([*scores.steps, new.steps[-1]])


def _align_scores(new: Fit, old: Fit, rotate: bool) -> Fit:
    whole, new, old = new, _after_table(new), _after_table(old)
    order, steps = _order(new, old, new is not whole), list(new.steps)
    head = whole.steps[: len(whole.steps) - len(steps)]
    if any(inner.is_basis for own in head for _, group in own.groups for inner in group):
        raise ValueError("align_to cannot align components that lie inside a group of Columns.")
    if rotate and new.model.n_outputs != old.model.n_outputs:
        raise ValueError(
            f"rotate=True needs equal widths, but the fits have {new.model.n_outputs} and "
            f"{old.model.n_outputs} outputs."
        )
    if rotate:
        step = Affine(matrix=_rotation(new, old, order), orthonormal=True)._compile()
        steps.append(FittedStep(step, new.prefix or "x", steps[-1].path, "rotation", {}))
    elif new.mixing_steps:
        last, signs = new.mixing_steps[-1], _signs(new, old, order)
        if steps[last].step.is_affine:
            steps[last] = _flip_outputs(steps[last], signs)
        else:
            # A kernel's inverse expects the signs that it was fitted on.
            flip = FittedStep(Affine(scale=signs)._compile(), "", steps[last].path, None, {})
            steps.insert(last := last + 1, flip)
        shift = np.zeros(len(signs))
        for at in range(last + 1, len(steps)):
            steps[at], shift = _follow(steps[at], signs, shift)
    return whole.with_steps([*head, *steps])
