"""What every step has, and the affine one."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._types import Array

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
    """A fitted map from rows to rows, which a stage's `learn` returns. Use one of the subclasses.

    Attributes
    ----------
    attributes : mapping, optional
        Arrays or numbers to keep with the model, in its `attributes_`.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> [step] = ep.Center().fit([[1], [3]]).steps_
    >>> isinstance(step, ep.Step), step.center
    (True, array([2.]))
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
    """The step `((x - center) * scale) @ matrix + offset`. A part that is None changes nothing.

    Parameters
    ----------
    center, scale : array-like of shape (n_inputs,), optional
        What is subtracted from each column, and what it is then multiplied by.
    matrix : array-like of shape (n_inputs, n_outputs), optional
        What mixes the columns.
    offset : array-like of shape (n_outputs,), optional
        What is added last.
    inverse : array-like of shape (n_outputs, n_inputs), optional
        What undoes `matrix`, by default its pseudo-inverse.
    orthonormal : bool, default=False
        Whether the transpose of `matrix` undoes it.
    variance : array-like of shape (n_outputs,), optional
        A promise that the outputs of `matrix` are uncorrelated on the training data and have these
        variances. Later stages then need no further pass.
    attributes : mapping, optional
        Arrays to keep with the model. The name `x` gives the stage `x_`, and `components` gives it
        loadings and plots.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Total(ep.Stage):
    ...     def learn(self, summary):
    ...         return ep.Affine(matrix=[[1], [1]])
    >>> Total().fit_transform([[1, 2], [3, 4]]).ravel()
    array([3., 7.])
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
