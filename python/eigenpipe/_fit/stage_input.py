"""The summary that a stage's `learn` gets."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .. import _core
from .._inputs.frequencies import Frequencies, frequencies_of
from .._inputs.schema import levels_of
from .._model.basis import Basis, scale_through, since_mixing
from .._model.fitted import FittedStep, run
from .._model.names import labels_after
from .._types import Array, Labels
from ..steps import Affine
from ..summary import Summary
from .lost import Lost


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
    _first_width = 0
    #: Whether its first columns are the pipeline's input, or some of that.
    _is_input = True
    _observed: _core.Observed | None = None
    _counts: Frequencies | None = None
    #: What a fill has lost, where the figures of this summary do not hold it.
    _unapplied: Lost | None = None

    def __init__(self, core: _core.StageInput) -> None:
        self._core = core

    def _ask[Answer](self, question: Callable[[_core.StageInput], Answer]) -> Answer:
        return question(self._core)

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        """What the next stage sees, but for its labels and steps."""
        return StageInput(self._core.after(step, variance, components))

    def _accumulated(self) -> _core.StreamingMoments | None:
        """The pass over the rows that this summary rests on, if there has been one."""
        return self._core.accumulated()

    def _lost(self) -> Lost | None:
        """The covariance that an earlier fill has taken from these rows, if it knows."""
        return self._unapplied

    def _observe(self) -> _core.Observed:
        return _core.Observed.of(self.rows)

    def _flags(self) -> tuple[bool, bool]:
        """Whether float32 is too coarse, and whether the input is float32."""
        return self._core.needs_f64, self._core.is_single

    def _work(self) -> tuple[str | None, int]:
        """The solver that ran, and the passes over the rows so far."""
        return self._core.solver, self._core.passes

    @property
    def labels(self) -> Labels | None:
        return labels_after(self._steps, self._first_labels, self._first_width or self.n_features)

    def _levels(self) -> Mapping[int, _core.Levels]:
        """Those of the categorical columns, which only groups pass on."""
        if not levels_of(self._first_labels) or not all(own.groups for own in self._steps):
            return {}
        return levels_of(self.labels)

    def _of_group(self, number: int, positions: list[int], components: int | None) -> StageInput:
        """What the first stage of a group sees, but for its labels."""
        picking = _core.Step.of_branches(self.n_features, [(positions, [])])
        return self._through(picking, None, components)

    def _frequencies(self) -> Frequencies:
        if self._counts is None:
            self._counts = self._count_levels()
        return self._counts

    def _count_levels(self) -> Frequencies:
        return frequencies_of(self._levels(), self.rows)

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


class PartialInput(StageInput):
    """Of a stream's rows, where only their number and width are known."""

    def __init__(self, count: int, width: int) -> None:
        self._rows, self._width = count, width

    def _ask[Answer](self, question: Callable[[_core.StageInput], Answer]) -> Answer:
        raise _core.RowsGoneError("what it asked for needs the rows, which are gone")

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        return PartialInput(self._rows, step.n_outputs(self._width))

    def _accumulated(self) -> None:
        return None

    def refuse_missing(self) -> None:
        """Each batch has been checked."""

    def _flags(self) -> tuple[bool, bool]:
        return False, False

    def _work(self) -> tuple[None, int]:
        return None, 0

    @property
    def n_samples(self) -> int:
        return self._rows

    @property
    def n_features(self) -> int:
        return self._width
