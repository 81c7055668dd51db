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


#: The class of each kind of step in the model file.
_KINDS: dict[str, type[Step]] = {}


class Step:
    """A fitted map from rows to rows. Use one of the subclasses.

    `attributes` are arrays or numbers to keep with the model, in its `attributes_`.
    """

    attributes: Mapping[str, ArrayLike] | None = None

    #: The step's kind in the model file, and each of its tensors with its number of dimensions.
    _kind: ClassVar[str | None] = None
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls._kind is not None:
            _KINDS.setdefault(cls._kind, cls)

    def _compile(self) -> _core.Step:
        if self._kind is None:
            raise ValueError(f"{type(self).__name__} is not a kind of step that a model can hold")
        parts = {
            part: _floats(name, getattr(self, name), dimensions)
            for part, (name, dimensions) in self._tensors.items()
        }
        return _core.Step(f'{{"kind":"{self._kind}"}}', parts)

    def _compile_for(self, known: Mapping[int, _core.Levels]) -> _core.Step:
        """For an input whose categorical columns have these levels."""
        return self._compile()

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Array]) -> Step:
        return cls(**{name: parts[part] for part, (name, _) in cls._tensors.items()})

    def _variance(self) -> Array | None:
        return None

    def _lost(self) -> tuple[Array, float] | None:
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


class RegressionFill(Step):
    """Replaces NaN by its expectation under a normal distribution, given the rest of its row.

    Parameters
    ----------
    mean, deviation : array-like of shape (p,)
        They define `z = (x - mean) / deviation`. A column whose deviation is 0 predicts nothing.
    precision : array-like of shape (p, p), optional
        The inverse of the covariance of `z`.
    loadings, noise : array-like of shape (p, r) and (p,), optional
        In place of `precision`: that covariance is `loadings @ loadings.T + diag(noise)`.
    lost_covariance : array-like of shape (p, p), optional
        What the covariance of the filled training rows lacks, with divisor n. Later stages see the
        sum of the two.
    information : float, default=1
        With `lost_covariance`, the fraction of the rows that later stages count as effective.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Twins(ep.Stage):
    ...     needs, affine, fills_missing = "nothing", False, True
    ...     def learn(self, summary):
    ...         return ep.RegressionFill([0, 0], [1, 1], [[4, -3], [-3, 4]])
    >>> Twins().fit([[0, 1], [1, 0]]).transform([2, float("nan")])
    array([2. , 1.5])
    """

    _kind = "regression_fill"

    def __init__(
        self,
        mean: ArrayLike,
        deviation: ArrayLike,
        precision: ArrayLike | None = None,
        *,
        loadings: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        lost_covariance: ArrayLike | None = None,
        information: float = 1.0,
    ) -> None:
        self.mean = mean
        self.deviation = deviation
        self.precision = precision
        self.loadings = loadings
        self.noise = noise
        self.lost_covariance = lost_covariance
        self.information = information

    def _compile(self) -> _core.Step:
        shapes = {"mean": 1, "deviation": 1, "precision": 2, "loadings": 2, "noise": 1}
        parts = {name: _optional(name, getattr(self, name), own) for name, own in shapes.items()}
        given = {name: values for name, values in parts.items() if values is not None}
        return _core.Step(f'{{"kind":"{self._kind}"}}', given)

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Any]) -> RegressionFill:
        return RegressionFill(**parts)

    def _lost(self) -> tuple[Array, float] | None:
        if not 0 < self.information <= 1:
            raise ValueError(f"information must be above 0 and at most 1, not {self.information}")
        lost = _optional("lost_covariance", self.lost_covariance, 2)
        return None if lost is None else (lost, float(self.information))


class SignedLog(Step):
    """`sign(x) * log(1 + |x|)`."""

    _kind = "log1p"


class SignedExp(Step):
    """`sign(x) * (exp(|x|) - 1)`, the inverse of `SignedLog`."""

    _kind = "expm1"


class UnitLength(Step):
    """Scales each row to length 1. A row of zeros stays as it is."""

    _kind = "normalize"


class UnitSum(Step):
    """Scales each row so that its magnitudes sum to 1. A row of zeros stays as it is."""

    _kind = "normalize_l1"


class UnitMax(Step):
    """Scales each row so that its largest magnitude is 1. A row of zeros stays as it is."""

    _kind = "normalize_max"


class RowZScores(Step):
    """Gives each row mean 0 and variance 1, with divisor p − 1. A constant row gives zeros."""

    _kind = "standardize_rows"


class IsMissing(Step):
    """1 for NaN, and 0 for any other value."""

    _kind = "is_missing"
    #: What the name of each output adds to that of its input.
    suffix: ClassVar[str] = "_missing"


class Bounds(Step):
    """Clips each column to its entries of `lower` and `upper`, which may be infinite."""

    _kind = "clip"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {
        "lower": ("lower", 1),
        "upper": ("upper", 1),
    }

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        # A model holds only finite numbers.
        self.lower = np.maximum(lower, np.finfo(float).min)
        self.upper = np.minimum(upper, np.finfo(float).max)


class YeoJohnson(Step):
    """`sign(x) * ((1 + |x|)**a - 1) / a`, where `a` is the column's λ, or 2 − λ below 0."""

    _kind = "yeo_johnson"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {"lambdas": ("lambdas", 1)}

    def __init__(self, lambdas: ArrayLike) -> None:
        self.lambdas = lambdas


class _YeoJohnsonInverse(YeoJohnson):
    _kind = "yeo_johnson_inverse"


def _by_column(name: str, values: Any) -> Array:
    """A row for each column, or one for all. Shorter ones repeat their last entry."""
    if isinstance(values, list | tuple) and values and all(np.ndim(row) == 1 for row in values):
        longest = max(map(len, values))
        values = [np.pad(row, (0, longest - len(row)), "edge") for row in values]
    return _floats(name, np.atleast_2d(values), 2)


class Piecewise(Step):
    """Any function of each column: linear between its knots, and flat beyond them.

    Parameters
    ----------
    knots, values : array-like of shape (n_features, n_knots) or (n_knots,)
        Each column's ascending inputs and its outputs there. A single row serves all the columns,
        and the rows of a list may differ in length. A knot that is repeated is a jump, and itself
        gives the middle of it, except that the first and last knots give the first and last
        values. The step has an inverse if each row of `values` only rises or only falls.
    attributes : dict, optional
        Arrays or numbers to keep with the model.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Fold(ep.Stage):
    ...     needs, affine = "nothing", False
    ...
    ...     def learn(self, summary):
    ...         return ep.Piecewise([-1, 0, 1], [1, 0, 1])
    >>> Fold().fit_transform([[-0.5], [3.0]]).ravel()
    array([0.5, 1. ])
    """

    _kind = "piecewise"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {
        "knots": ("knots", 2),
        "values": ("values", 2),
    }

    def __init__(
        self,
        knots: ArrayLike,
        values: ArrayLike,
        *,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.knots = _by_column("knots", knots)
        self.values = _by_column("values", values)
        self.attributes = attributes


class NormalScores(Piecewise):
    """The standard normal quantile of a `Piecewise` whose values are probabilities.

    Those are kept within 1e-7 of 0 and 1. An input within its column's `margin` of the first or
    the last knot counts as that knot.
    """

    _kind = "normal_scores"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {
        **Piecewise._tensors,
        "margin": ("margin", 1),
    }

    def __init__(self, knots: ArrayLike, values: ArrayLike, margin: ArrayLike = 0.0) -> None:
        super().__init__(knots, values)
        self.margin = np.broadcast_to(margin, max(len(self.knots), len(self.values)))


class _NormalScoresInverse(Piecewise):
    _kind = "normal_scores_inverse"


class Codes(Step):
    """Bytes for vector search. It must be the last step.

    "int8" gives `x / unit`, rounded and clipped to ±127. "binary" gives the packed bits of `x > 0`.
    `unit` has an entry for each column: what a code of 1 decodes to.
    """

    def __init__(self, code: Literal["int8", "binary"], unit: ArrayLike) -> None:
        self.code = code
        self.unit = unit

    def _compile(self) -> _core.Step:
        if self.code not in ("int8", "binary"):
            raise ValueError(f"the code must be 'int8' or 'binary', not {self.code!r}")
        return _core.Step(f'{{"kind":"{self.code}"}}', {"unit": _floats("unit", self.unit, 1)})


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


class Branches(Step):
    """What `Columns` learns: for each branch, the positions of its columns and their steps."""

    _kind = "branches"

    def __init__(self, n_inputs: int, branches: list[tuple[list[int], list[Step]]]) -> None:
        self.n_inputs = n_inputs
        self.branches = branches

    def _compile(self) -> _core.Step:
        branches = [(own, [step._compile() for step in steps]) for own, steps in self.branches]
        return _core.Step.of_branches(self.n_inputs, branches)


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
    if record["kind"] in ("int8", "binary"):
        return Codes(record["kind"], parts["unit"])
    return _KINDS[record["kind"]]._decompile(record, parts)


def decompile(step: _core.Step) -> Step:
    """A fitted step as its stage returned it, with copies of its arrays."""
    import json

    record = json.loads(step.record)
    if (branches := step.branches) is not None:
        inner = [(columns, list(map(decompile, steps))) for columns, steps in branches]
        return Branches(record["branches"]["n_inputs"], inner)
    return _decompile(record, step.parts())


def suffix_of(step: _core.Step) -> str:
    """What a step adds to the label of each column, if anything."""
    import json

    kind = json.loads(step.record)["kind"]
    return next(
        (getattr(cls, "suffix", "") for cls in Step.__subclasses__() if cls._kind == kind), ""
    )
