"""What `Stage.learn` returns: the kinds of step that the runtime can carry out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np

from . import _core
from ._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_FLOAT64 = np.dtype(np.float64)


def _floats(name: str, values: ArrayLike, dimensions: int) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != dimensions:
        raise ValueError(f"{name} must be {dimensions}-D, but has shape {array.shape}")
    return array.astype(np.float64, copy=False)


def _optional(name: str, values: ArrayLike | None, dimensions: int = 1) -> Array | None:
    if values is None or (
        type(values) is np.ndarray and values.dtype is _FLOAT64 and values.ndim == dimensions
    ):
        return values
    return _floats(name, values, dimensions)


class Step:
    """A fitted map from rows to rows. Use one of the subclasses.

    `attributes` are arrays or numbers to keep with the model, in its `attributes_`.
    """

    attributes: Mapping[str, ArrayLike] | None = None

    def _compile(self) -> _core.Step:
        raise ValueError(f"{type(self).__name__} is not a kind of step that a model can hold")

    def _variance(self) -> Array | None:
        return None


class Affine(Step):
    """`((x - center) * scale) @ matrix + offset`. A part that is None changes nothing.

    `matrix` has one row for each input column. Its way back is `inverse` if that is given, its
    transpose if it is `orthonormal`, and otherwise its pseudo-inverse.

    `variance` promises that the outputs of `matrix` are uncorrelated on the training data and have
    these variances. Later stages then need no further pass.
    """

    def __init__(
        self,
        center: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        matrix: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        inverse: ArrayLike | None = None,
        orthonormal: bool = False,
        variance: ArrayLike | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.center = center
        self.scale = scale
        self.matrix = matrix
        self.offset = offset
        self.inverse = inverse
        self.orthonormal = orthonormal
        self.variance = variance
        self.attributes = attributes

    def _compile(self) -> _core.Step:
        return _core.Step.affine(
            _optional("center", self.center),
            _optional("scale", self.scale),
            _optional("matrix", self.matrix, 2),
            _optional("offset", self.offset),
            _optional("inverse", self.inverse, 2),
            bool(self.orthonormal),
        )

    def _variance(self) -> Array | None:
        return _optional("variance", self.variance)


class FillGaps(Step):
    """Replaces NaN by its column's entry of `values`."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = values

    def _compile(self) -> _core.Step:
        return _core.Step.impute(_floats("values", self.values, 1))


class SignedLog(Step):
    """`sign(x) * log(1 + |x|)`."""

    def _compile(self) -> _core.Step:
        return _core.Step.log1p()


class UnitLength(Step):
    """Scales each row to length 1. A row of zeros stays as it is."""

    def _compile(self) -> _core.Step:
        return _core.Step.normalize()


class KernelMap(Step):
    """Each row's likeness to the rows of `landmarks`, and then the affine map `then` of those.

    The likeness of `x` and `l` is `exp(-gamma * |x - l|²)` for "rbf", `(gamma * x·l + coef0) **
    degree` for "polynomial", and their cosine for "cosine". `inverse` is a step that leads back.
    """

    def __init__(
        self,
        kernel: Literal["rbf", "polynomial", "cosine"],
        landmarks: ArrayLike,
        then: Affine,
        *,
        gamma: float = 1.0,
        coef0: float = 1.0,
        degree: int = 3,
        inverse: Step | None = None,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.kernel = kernel
        self.landmarks = landmarks
        self.then = then
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.inverse = inverse
        self.attributes = attributes

    def _compile(self) -> _core.Step:
        # The way back never passes through `then`, so no pseudo-inverse of it is worked out.
        then = self.then
        one_way = Affine(then.center, then.scale, then.matrix, then.offset, orthonormal=True)
        return _core.Step.kernel(
            (self.kernel, self.gamma, self.coef0, self.degree),
            _floats("landmarks", self.landmarks, 2),
            one_way._compile(),
            None if self.inverse is None else self.inverse._compile(),
        )
