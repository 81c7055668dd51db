"""The immutable result of a fit: each stage's step and attributes, in order."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _core
from .._inputs.schema import Schema, default_labels, levels_of
from .._types import Array, Labels
from .names import labels_after
from .small_frames import SmallFrames


def read_only(values: Any) -> Array:
    array: Array = np.asarray(values, np.float64)
    array.flags.writeable = False
    return array


class _NoAttribute(KeyError, ValueError):
    def __str__(self) -> str:
        return f"This needs the fitted attribute {self.args[0]!r}, which the model does not hold."


class Attributes(dict[str, Array]):
    """A model that was converted, or written by another program, may lack some."""

    def __missing__(self, name: str) -> Array:
        raise _NoAttribute(name)


class FittedStep(NamedTuple):
    """What one stage learnt."""

    step: _core.Step
    #: The name of the stage's class.
    name: str
    #: The stage's position in each pipeline that it is inside, outermost first, if that is known.
    path: tuple[int, ...] | None
    role: str | None
    attributes: Mapping[str, Array]
    #: If the step has branches: each one's name and fitted steps.
    groups: tuple[tuple[str, tuple[FittedStep, ...]], ...] = ()

    @property
    def is_basis(self) -> bool:
        """Whether its outputs are linear components that have loadings."""
        has_components = self.role in ("pca", "rotation") or "components" in self.attributes
        return has_components and self.step.is_affine and self.step.makes_new_columns

    def matrix(self) -> Array:
        matrix = self.step.part("matrix")
        assert matrix is not None
        return matrix


def chain(width: int, steps: Sequence[FittedStep], needs_f64: bool = False) -> _core.Model:
    return _core.Model(width, [fitted.step for fitted in steps], needs_f64)


def run(model: _core.Model, rows: Array) -> Array:
    """The images of float64 rows, or of one row."""
    return model.apply(_core.Source(rows)).reshape(*rows.shape[:-1], -1)


class Training(NamedTuple):
    """What a fit remembers of its rows."""

    n_samples: int
    #: (Σw)² / Σw².
    effective_samples: float
    #: Whether every column was float32 or narrower.
    is_single: bool = False


class Fit:
    """Fitted steps and the model that they make. Its own `attributes` describe the input."""

    #: The user's JSON, if the fit came from a file that had any.
    metadata: str | None = None

    def __init__(
        self,
        width: int,
        steps: Sequence[FittedStep],
        labels: Labels | None,
        training: Training,
        attributes: Mapping[str, Array],
        needs_f64: bool = False,
    ) -> None:
        self.model = chain(width, steps, needs_f64)
        self.steps = tuple(steps)
        self.labels = labels
        self.training = training
        self.own_attributes = attributes

    def with_steps(self, steps: Sequence[FittedStep]) -> Fit:
        width, needs_f64 = self.model.n_inputs, self.model.needs_f64
        return Fit(width, steps, self.labels, self.training, self.own_attributes, needs_f64)

    def without_codes(self) -> Fit:
        """The steps before a `Quantize`, which can only be the last."""
        return self if self.model.code_dtype is None else self.with_steps(self.steps[:-1])

    def between(self, start: int, stop: int) -> Fit:
        """Some of the steps, as a fit on the outputs of those before them."""
        before, mean = self.with_steps(self.steps[:start]), self.mean_before(start)
        width, attributes = before.model.n_outputs, {} if mean is None else {"mean": mean}
        steps, labels = self.steps[start:stop], before.output_labels
        return Fit(width, steps, labels, self.training, attributes, self.model.needs_f64)

    def mean_before(self, position: int) -> Array | None:
        """The mean of what a step sees: from the nearest that is stored, through affine steps."""
        for at in range(position, -1, -1):
            stored = self.steps[at].attributes.get("mean") if at < len(self.steps) else None
            if (mean := self.own_attributes.get("mean") if at == 0 else stored) is not None:
                return run(chain(len(mean), self.steps[at:position]), mean)
            if at and not self.steps[at - 1].step.is_affine:
                break
        return None

    def reader(self) -> _core.Reader:
        """What maps arrays, dicts and lists with no Python work."""
        labels = self.labels
        if not isinstance(labels, Schema):
            return _core.Reader(self.model, labels)
        keys = None if labels.is_positional else labels
        return _core.Reader(self.model, keys, dict(labels.levels), list(labels.unused))

    @cached_property
    def small_frames(self) -> SmallFrames:
        return SmallFrames(self.reader(), self.model.n_inputs, self.labels)

    @cached_property
    def inverse(self) -> _core.Model:
        return self.model.inverse()

    @cached_property
    def pca(self) -> int | None:
        """The position of the last step that has the role of a PCA."""
        return max((at for at, own in enumerate(self.steps) if own.role == "pca"), default=None)

    @cached_property
    def mixing_steps(self) -> list[int]:
        """The positions of the steps that make new columns."""
        return [at for at, own in enumerate(self.steps) if own.step.makes_new_columns]

    @cached_property
    def attributes(self) -> Attributes:
        """Each name's last value, except that the last PCA's and the input's have precedence.

        Writing to one would not change the model, so it is refused.
        """
        merged = {name: values for own in self.steps for name, values in own.attributes.items()}
        if self.pca is not None:
            for name in ("components", "column_variance"):
                merged.pop(name, None)
            merged |= self.steps[self.pca].attributes
        merged.pop("mean", None)
        merged |= self.own_attributes
        return Attributes({name: read_only(values) for name, values in merged.items()})

    @cached_property
    def components(self) -> Array | None:
        if self.pca is None:
            return self.attributes.get("components")
        return read_only(self.steps[self.pca].matrix().T)

    @property
    def prefix(self) -> str | None:
        """What names the outputs, if they are not the input's columns."""
        return self.steps[self.mixing_steps[-1]].name.lower() if self.mixing_steps else None

    @cached_property
    def output_labels(self) -> Labels | None:
        return self.labels_before(len(self.steps))

    def labels_before(self, position: int) -> Labels | None:
        """Those of the columns that a step sees."""
        return labels_after(self.steps[:position], self.labels, self.model.n_inputs)

    @property
    def takes_arrays(self) -> bool:
        """Whether the numbers of an array are its values. For a column with levels they are not."""
        return not levels_of(self.labels)

    @property
    def output_names(self) -> Labels:
        return self.output_labels or default_labels(self.model.n_outputs)


class Fittable(Protocol):
    """A stage, to the code below it."""

    @property
    def _fit(self) -> Fit: ...


def fit_of(model: Fittable) -> Fit:
    if not hasattr(type(model), "_fit"):
        raise TypeError(
            f"model must be a fitted eigenpipe stage or pipeline, not a {type(model).__name__}."
        )
    return model._fit
