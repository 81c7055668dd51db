"""Steps that hold other steps, and the reading of any compiled one."""

import operator
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._types import Array
from ._base import _KINDS, Affine, Step, _floats
from ._values import Codes


class KernelMap(Step):
    """The step that takes each row's kernel values with some landmarks, and then an affine map.

    Parameters
    ----------
    kernel : {"rbf", "polynomial", "cosine"}
        The kernel value of `x` and `l` is `exp(-gamma * |x - l|²)`, `(gamma * x·l + coef0) **
        degree` or their cosine.
    landmarks : array-like of shape (n_landmarks, n_inputs)
        The rows to compare with.
    then : Affine
        The map of the kernel values.
    gamma : float
        The factor on the kernel's squared distance or dot product.
    coef0 : float
        The constant term of the polynomial kernel.
    degree : int
        The degree of the polynomial kernel.
    inverse : Step, optional
        The step from outputs back to inputs.
    attributes : mapping, optional
        Arrays to keep with the model.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Bump(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.KernelMap("rbf", [[0]], ep.Affine())
    >>> Bump().fit_transform([[0], [1]]).ravel().round(2)
    array([1.  , 0.37])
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

    return getattr(_KINDS.get(json.loads(step.record)["kind"]), "suffix", "")
