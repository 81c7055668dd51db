"""The covariance that filled rows lack, carried through steps and groups of columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Array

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

    def of_columns(self, positions: list[int]) -> Lost | None:
        covariance = self.covariance[np.ix_(positions, positions)]
        return Lost(covariance, self.information) if covariance.any() else None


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
