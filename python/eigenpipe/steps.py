"""What `Stage.learn` returns: the kinds of step that the runtime can carry out."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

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

    #: The step's kind in the model file, and each of its tensors with its number of dimensions.
    _kind: ClassVar[str | None] = None
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {}

    def _compile(self) -> _core.Step:
        if self._kind is None:
            raise ValueError(f"{type(self).__name__} is not a kind of step that a model can hold")
        parts = {
            part: _floats(name, getattr(self, name), dimensions)
            for part, (name, dimensions) in self._tensors.items()
        }
        return _core.Step(f'{{"kind":"{self._kind}"}}', parts)

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Array]) -> Step:
        return cls(**{name: parts[part] for part, (name, _) in cls._tensors.items()})

    def _variance(self) -> Array | None:
        return None


class Affine(Step):
    """`((x - center) * scale) @ matrix + offset`. A part that is None changes nothing.

    `matrix` has one row for each input column. Its inverse is `inverse` if that is given, its
    transpose if it is `orthonormal`, and otherwise its pseudo-inverse.

    `variance` promises that the outputs of `matrix` are uncorrelated on the training data and have
    these variances. Later stages then need no further pass.
    """

    _kind = "affine"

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

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Array]) -> Affine:
        center, scale, matrix, offset, inverse = map(
            parts.get, ("center", "scale", "matrix", "offset", "inverse")
        )
        return Affine(center, scale, matrix, offset, inverse=inverse, orthonormal=inverse is None)

    def _variance(self) -> Array | None:
        return _optional("variance", self.variance)


class FillGaps(Step):
    """Replaces NaN by its column's entry of `values`."""

    _kind = "impute"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {"fill": ("values", 1)}

    def __init__(self, values: ArrayLike) -> None:
        self.values = values


class SignedLog(Step):
    """`sign(x) * log(1 + |x|)`."""

    _kind = "log1p"


class SignedExp(Step):
    """`sign(x) * (exp(|x|) - 1)`, the inverse of `SignedLog`."""

    _kind = "expm1"


class UnitLength(Step):
    """Scales each row to length 1. A row of zeros stays as it is."""

    _kind = "normalize"


class KernelMap(Step):
    """Each row's kernel values with the rows of `landmarks`, and the affine map `then` of those.

    That of `x` and `l` is `exp(-gamma * |x - l|²)` for "rbf", `(gamma * x·l + coef0) **
    degree` for "polynomial", and their cosine for "cosine". `inverse` is the inverse step.
    """

    _kind = "kernel"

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
        import json

        # The inverse never passes through `then`, so no pseudo-inverse of it is worked out.
        then = self.then
        parts = (
            Affine(then.center, then.scale, then.matrix, then.offset, orthonormal=True)
            ._compile()
            .parts()
        )
        parts["landmarks"] = _floats("landmarks", self.landmarks, 2)
        record = {
            "kind": self._kind,
            "kernel": kernel_record(self.kernel, self.gamma, self.coef0, self.degree),
        }
        if self.inverse is not None:
            inverse = self.inverse._compile()
            record["inverse"] = json.loads(inverse.record)
            parts |= {f"back.{name}": values for name, values in inverse.parts().items()}
        return _core.Step(json.dumps(record), parts)

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Array]) -> KernelMap:
        back = {name[5:]: values for name, values in parts.items() if name.startswith("back.")}
        inverse = _decompile(record["inverse"], back) if "inverse" in record else None
        options, then = dict(record["kernel"]), Affine._decompile(record, parts)
        return KernelMap(options.pop("name"), parts["landmarks"], then, inverse=inverse, **options)


def kernel_record(name: str, gamma: float, coef0: float, degree: int) -> dict[str, Any]:
    """A kernel as the model file has it."""
    options = {"gamma": float(gamma), "coef0": float(coef0), "degree": operator.index(degree)}
    used = {"rbf": ["gamma"], "polynomial": list(options), "cosine": []}
    if name not in used:
        raise ValueError(f"the kernel must be 'rbf', 'polynomial' or 'cosine', not {name!r}")
    if bad := [key for key in used[name] if not np.isfinite(options[key])]:
        raise ValueError(f"{bad[0]} holds NaN or infinity")
    return {"name": name} | {key: options[key] for key in used[name]}


def _decompile(record: dict[str, Any], parts: dict[str, Array]) -> Step:
    kind = next(cls for cls in Step.__subclasses__() if cls._kind == record["kind"])
    return kind._decompile(record, parts)


def decompile(step: _core.Step) -> Step:
    """A fitted step as its stage returned it, with copies of its arrays."""
    import json

    return _decompile(json.loads(step.record), step.parts())
