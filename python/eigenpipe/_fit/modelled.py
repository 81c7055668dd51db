"""What the stages after a fill see, when that fill knows how much variance it has lost."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._types import Array, lazy
from .stage_input import StageInput

_Answer = TypeVar("_Answer")
#: Wider groups together, as with many levels, are not worth a matrix of all their columns.
MOST_JOINED = 4096


class Lost(NamedTuple):
    """What filled rows lack. See `RegressionFill`."""

    covariance: Array
    information: float

    def through(self, step: _core.Step) -> Lost:
        """After an affine step."""
        covariance, scale, matrix = self.covariance, step.part("scale"), step.part("matrix")
        if scale is not None:
            covariance = covariance * scale * scale[:, np.newaxis]
        if matrix is not None:
            covariance = _core.multiply(matrix.T, _core.multiply(covariance, matrix))
        return Lost(covariance, self.information)


def joined(parts: Sequence[tuple[int, Lost | None]]) -> Lost | None:
    """That of groups of columns side by side, each with its width. None is lost between groups."""
    width = sum(own for own, _ in parts)
    if width > MOST_JOINED or all(lost is None for _, lost in parts):
        return None
    covariance, information, start = np.zeros((width, width)), 0.0, 0
    for own, lost in parts:
        if lost is not None:
            covariance[start : start + own, start : start + own] = lost.covariance
        information += own / width * (1.0 if lost is None else lost.information)
        start += own
    return Lost(covariance, min(information, 1.0))


def _moments_of(rows: _core.Rows) -> _core.StreamingMoments:
    return _core.StreamingMoments.of(rows, True)


def _merged(ours: _core.StreamingMoments, theirs: _core.StreamingMoments) -> _core.StreamingMoments:
    return ours.merged(theirs).flushed()


class ModelledInput(StageInput):
    """Its second moments are the filled rows' and the lost ones together. All else is the rows'.

    Affine steps carry both along. After any other step, only the rows are left.
    """

    def __init__(
        self, core: _core.StageInput, filled: StageInput, lost: Lost, since: Sequence[_core.Step]
    ) -> None:
        self._core, self._start, self._first_lost, self._since = core, filled, lost, since

    @staticmethod
    def after_fill(filled: StageInput, lost: Lost, components: int | None) -> StageInput:
        if filled.n_samples <= filled.n_features:
            return filled
        moments = _core.with_lost_covariance(filled.reduce(_moments_of, _merged), *lost)
        return ModelledInput(
            _core.StageInput.of_stream(moments, components, True), filled, lost, ()
        )

    @lazy
    def _filled(self) -> StageInput:
        filled = self._start
        for step in self._since:
            filled = filled._through(step, None, None)
        return filled

    @property
    def lost(self) -> Lost:
        lost = self._first_lost
        for step in self._since:
            lost = lost.through(step)
        return lost

    def _ask(self, question: Callable[[_core.StageInput], _Answer]) -> _Answer:
        try:
            return question(self._core)
        except _core.RowsGoneError:
            return self._filled._ask(question)

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        if not step.is_affine:
            return self._filled._through(step, variance, components)
        core = self._core.after(step, variance, components)
        return ModelledInput(core, self._start, self._first_lost, (*self._since, step))

    def _flags(self) -> tuple[bool, bool, str | None]:
        needs_f64, is_single, solver = super()._flags()
        return needs_f64 or self._start._flags()[0], is_single, solver

    @property
    def rows(self) -> _core.Rows:
        return self._filled.rows

    def quantiles(self, levels: Sequence[float]) -> Array:
        return self._filled.quantiles(levels)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        return self._filled.batches()

    def reduce(
        self, work: Callable[[_core.Rows], _Answer], merge: Callable[[_Answer, _Answer], _Answer]
    ) -> _Answer:
        return self._filled.reduce(work, merge)

    def _observe(self) -> _core.Observed:
        return self._filled._observe()
