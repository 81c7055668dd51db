"""The rows that limits are worked out from: in memory, or in a source that is read again."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core, _inputs
from .._fit.stage_input import StageInput
from .._inputs.arrays import read_weights
from .._model.apply import read_for
from .._model.fitted import Fit
from .._types import Array

#: A source, a range of its rows, and the position of the source's first row among all the rows.
Span = tuple[_core.Source, int, int, int]


class RowsInMemory:
    def __init__(self, fit: Fit, stage: str, X: Any) -> None:
        table = read_for(fit.model, fit.labels, X, stage)
        self._source, self.labels = table.source, table.labels or fit.labels
        self.length = table.source.shape[0]

    def summary(self, weights: Array, components: int | None) -> StageInput:
        """What the first stage of a fit with these weights sees."""
        rows = _core.Rows(self._source, read_weights(weights))
        return StageInput(_core.StageInput.of_rows(rows, components))

    def spans(self, start: int, stop: int) -> Iterator[Span]:
        yield self._source, start, stop, 0


class RowsInBatches:
    """Holds one number for each row at most. Folds and weights go by position."""

    def __init__(self, fit: Fit, stage: str, X: Any, needs_order: bool) -> None:
        if _inputs.is_iterator(X):
            raise ValueError(
                "control_limits reads X more than once. Pass a function that returns a new "
                "iterator each time."
            )
        self._fit, self._stage, self._X, self.labels = fit, stage, X, fit.labels
        self._needs_order = needs_order
        self._first: Any = None
        self.length = sum(source.shape[0] for source, _ in self._pass())

    def _pass(self) -> Iterator[tuple[_core.Source, int]]:
        from .._inputs.batches import REORDERING
        from .._inputs.sources import each_batch

        fit, offset, sums = self._fit, 0, np.zeros((2, self._fit.model.n_inputs))
        for table in each_batch(
            self._X, lambda batch: read_for(fit.model, fit.labels, batch, self._stage)
        ):
            length = table.source.shape[0]
            # Sums that are weighted by position change with the order of the rows.
            ramp = np.arange(offset + 1.0, offset + length + 1)
            sums += _core.checksum(
                _core.Rows(table.source, read_weights(ramp) if self._needs_order else None)
            )
            yield table.source, offset
            offset += length
        length, first = self._first = self._first or (offset, sums)
        if offset != length or (abs(sums - first) > REORDERING * first[1]).any():
            raise ValueError(
                "X changed between passes. Folds and weights go by position, so they need the rows "
                "in the same order each time; method='held_out' without weights takes any order."
            )

    def summary(self, weights: Array, components: int | None) -> StageInput:
        from .._fit.remote import RemoteInput
        from .._inputs.sources import as_batches

        for_positions = weights if self._needs_order else None
        batches = as_batches(self._X, for_positions, labels=self.labels)
        core = _core.StageInput.of_remote_rows(batches.width, components)
        return RemoteInput(batches, core, components)

    def spans(self, start: int, stop: int) -> Iterator[Span]:
        for source, offset in self._pass():
            first, last = max(0, start - offset), min(source.shape[0], stop - offset)
            if first < last:
                yield source, first, last, offset


Measured = RowsInMemory | RowsInBatches
