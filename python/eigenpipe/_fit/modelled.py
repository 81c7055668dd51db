"""What the stages after a fill see, when that fill knows how much variance it has lost."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from .. import _core
from .._types import Array, QuantileMethod
from .lost import Lost
from .stage_input import StageInput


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
        try:
            of_filled = filled.reduce(_moments_of, _merged)
        except ValueError:
            # Other columns still have missing values, which a later group may yet take in.
            filled._unapplied = lost
            return filled
        moments = _core.with_lost_covariance(of_filled, *lost)
        return ModelledInput(
            _core.StageInput.of_stream(moments, components, True), filled, lost, ()
        )

    @cached_property
    def _filled(self) -> StageInput:
        filled = self._start
        for step in self._since:
            filled = filled._through(step, None, None)
        return filled

    def _lost(self) -> Lost:
        lost = self._first_lost
        for step in self._since:
            lost = lost.through(step)
        return lost

    def _ask[Answer](self, question: Callable[[_core.StageInput], Answer]) -> Answer:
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

    def _flags(self) -> tuple[bool, bool]:
        needs_f64, is_single = super()._flags()
        return needs_f64 or self._start._flags()[0], is_single

    @property
    def rows(self) -> _core.Rows:
        return self._filled.rows

    def quantiles(self, levels: Sequence[float], method: QuantileMethod = "linear") -> Array:
        return self._filled.quantiles(levels, method)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        return self._filled.batches()

    def reduce[Answer](
        self, work: Callable[[_core.Rows], Answer], merge: Callable[[Answer, Answer], Answer]
    ) -> Answer:
        return self._filled.reduce(work, merge)

    def _observe(self) -> _core.Observed:
        return self._filled._observe()
