"""Made-up rows that are distributed like a fit's training rows, which it no longer has."""

import math
from collections.abc import Iterator

import numpy as np

from .. import _core
from .._types import Array
from ..steps import Affine, KernelMap, UnitLength, decompile
from .basis import ratio, score_variance
from .fitted import Fit, FittedStep, chain, run


def with_cosine_unrolled(fit: Fit) -> Fit:
    """The same map, with each cosine kernel as the scaling to unit length and matrix that it is."""
    steps: list[FittedStep] = []
    for own in fit.steps:
        step = None if own.step.is_affine else decompile(own.step)
        if not (isinstance(step, KernelMap) and step.kernel == "cosine"):
            steps.append(own)
            continue
        landmarks, unit = np.asarray(step.landmarks), UnitLength()._compile()
        axes = run(_core.Model(landmarks.shape[1], [unit], False), landmarks).T
        center = own.step.part("center")
        cosines = Affine(matrix=axes, offset=None if center is None else -center)
        rest = Affine(None, step.then.scale, step.then.matrix, step.then.offset)
        attributes = {name: own.attributes[name] for name in own.attributes.keys() - {"mean"}}
        steps += [
            own._replace(step=part, attributes=attributes)
            for part in (unit, cosines._compile(), rest._compile())
        ]
    return fit.with_steps(steps)


def _white(width: int, is_affine: bool) -> Array:
    """Rows whose mean is exactly 0 and whose covariance is I, which is all an affine map sees."""
    if is_affine:
        half = np.eye(width)
    else:
        half = _core.svd(np.random.default_rng(0).normal(size=(2048 + width, width)))[0]
    return np.concatenate([half, -half]) * math.sqrt(len(half))


def _at_first_mixing(fit: Fit, is_affine: bool) -> tuple[int, Array]:
    """Rows at the first step that makes new columns, and how many steps lead to them."""
    at = fit.mixing_steps[0]
    own, width = fit.steps[at], chain(fit.model.n_inputs, fit.steps[: at + 1]).n_outputs
    if (landmarks := own.step.part("landmarks")) is not None:
        return at, landmarks
    deviations, mean = np.sqrt(score_variance(own, width)), fit.mean_before(at + 1)
    white, mean = _white(width, is_affine), np.zeros(width) if mean is None else mean
    if own.role == "pca":
        # The variances of an uncentred PCA are about 0, and so include the mean.
        unit = ratio(mean, deviations)
        white -= np.outer((white * unit).sum(axis=1), unit) / (
            1 + math.sqrt(max(0.0, 1 - float(unit @ unit)))
        )
    return at + 1, mean + white * deviations


def probes(fit: Fit, is_affine: bool) -> Iterator[Array]:
    """Batches of input rows. There are none if the fit knows nothing of their spread."""
    spread = [at for at, own in enumerate(fit.steps) if "column_variance" in own.attributes]
    if fit.mixing_steps:
        at, rows = _at_first_mixing(fit, is_affine)
    elif spread and (mean := fit.mean_before(at := spread[0])) is not None:
        deviations = np.sqrt(fit.steps[at].attributes["column_variance"])
        rows = mean + np.random.default_rng(0).normal(size=(64, len(mean))) * deviations
    else:
        return
    try:
        inverse = chain(fit.model.n_inputs, fit.steps[:at]).inverse()
    except ValueError:
        # A step has no inverse, so nothing is known of the rows before it.
        return
    for batch in np.array_split(rows, min(len(rows), 1 + len(rows) * fit.model.n_inputs // 2**22)):
        yield run(inverse, batch)
