"""What per-column stages see of a stream whose missing values a later stage fills."""

import numpy as np

from .. import _core
from .._model.fitted import run
from .._types import Array
from .stage_input import CompleteInput, StageInput


class IncompleteInput(StageInput):
    """The observed moments of each column, until a step fills the missing values.

    `masked` are the moments of the rows with the `provisional` fill, and of their mask.
    """

    def __init__(
        self,
        core: _core.StageInput,
        masked: _core.StreamingMoments,
        provisional: Array,
        is_mapped: bool,
    ) -> None:
        self._core, self._masked = core, masked
        self._provisional, self._is_mapped = provisional, is_mapped

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        if step.is_affine and step.is_per_column:
            core = self._core.after(step, variance, components)
            return IncompleteInput(core, self._masked, self._provisional, self._is_mapped)
        if not step.fills_missing or (fill := step.part("fill")) is None:
            raise _core.RowsGoneError("values are missing, and no stage has filled them")
        # Filling after shifts and scalings is filling before them, with what they map to the fill.
        scalings = self._core.steps[1]
        fill = run(_core.Model(self.n_features, scalings, False).inverse(), fill)
        moments = self._masked.filled(self._provisional, fill)
        core = _core.StageInput.of_stream(moments, components, self._is_mapped)
        for scaling in scalings:
            core = core.after(scaling, None, components)
        return CompleteInput(core, moments)

    def _accumulated(self) -> None:
        return None

    @property
    def n_samples(self) -> int:
        return self._masked.count

    @property
    def observed_mean(self) -> Array:
        return np.where(self.observed_counts > 0, self.mean, np.nan)
