"""The summary that a stage's `learn` gets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from .. import _core
from .._model.basis import Basis, scale_through, since_mixing
from .._model.fitted import FittedStep, run
from .._types import Array, Labels
from ..steps import Affine
from ..summary import Summary

_Answer = TypeVar("_Answer")


def check_weighted_count(count: int) -> None:
    if count < 2:
        raise ValueError(
            f"X has {count} sample(s) with a weight above zero, but a fit needs at least 2 rows."
        )


class StageInput(Summary):
    """The data after the steps that have been learnt so far."""

    #: The labels of the pipeline's input, and the steps from there.
    _first_labels: Labels | None = None
    _steps: Sequence[FittedStep] = ()
    _observed: _core.Observed | None = None

    def __init__(self, core: _core.StageInput) -> None:
        self._core = core

    def _ask(self, question: Callable[[_core.StageInput], _Answer]) -> _Answer:
        return question(self._core)

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        """What the next stage sees, but for its labels and steps."""
        return StageInput(self._core.after(step, variance, components))

    def _accumulated(self) -> _core.StreamingMoments | None:
        """The pass over the rows that this summary rests on, if there has been one."""
        return self._core.accumulated()

    def _observe(self) -> _core.Observed:
        return _core.Observed.of(self.rows)

    def _flags(self) -> tuple[bool, bool, str | None]:
        """Whether float32 is too coarse, whether the input is float32, and the solver that ran."""
        return self._core.needs_f64, self._core.is_single, self._core.solver

    @property
    def labels(self) -> Labels | None:
        for own in reversed(self._steps):
            if own.step.makes_new_columns:
                return tuple(f"{own.name.lower()}{index}" for index in range(self.n_features))
        return self._first_labels

    @property
    def n_samples(self) -> int:
        return self._core.count

    @property
    def n_features(self) -> int:
        return self._core.width

    @property
    def observed_mean(self) -> Array:
        if self._observed is None:
            self._observed = self._observe()
        return self._observed.mean

    def _scalings_since_pca(self) -> Sequence[FittedStep] | None:
        """The last PCA and the steps after it, if those only shift and scale."""
        start = len(self._steps) - len(since_mixing(self._steps)) - 1
        steps = self._steps[start:]
        is_pca = start >= 0 and steps[0].role == "pca"
        return steps if is_pca and all(own.step.is_affine for own in steps) else None

    @property
    def loadings(self) -> Array | None:
        basis = None if self._scalings_since_pca() is None else Basis.of(self._steps)
        return None if basis is None else basis.loadings.copy()

    def _diagonal_second_moments(self) -> Array | None:
        steps = self._scalings_since_pca()
        if steps is None or any(
            own.step.part(name) is not None for own in steps for name in ("center", "offset")
        ):
            return None
        scale = scale_through(steps[1:], self.n_features)
        return np.asarray(steps[0].attributes["explained_variance"] * scale * scale)


class CompleteInput(StageInput):
    """Of moments alone. No value was missing from them, so there is nothing to fill."""

    def __init__(self, core: _core.StageInput, moments: _core.StreamingMoments) -> None:
        self._core, self._moments = core, moments

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        if step.fills_missing:
            # What is left of such a step is the identity, or for an indicator 0.
            ones = run(_core.Model(self.n_features, [step], False), np.ones(self.n_features))
            if ones.all():
                return CompleteInput(self._core, self._moments)
            step = Affine(scale=ones)._compile()
        core = self._core.after(step, variance, components)
        return CompleteInput(core, self._moments)

    def _accumulated(self) -> _core.StreamingMoments | None:
        return None if self._core.steps[0] else self._moments

    @property
    def observed_mean(self) -> Array:
        return self.mean
