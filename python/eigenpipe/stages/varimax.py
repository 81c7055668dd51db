"""Varimax rotation."""

import numpy as np

from .. import _core
from .._types import Array
from ..stage import Stage
from ..steps import Affine
from ..summary import Summary


class Varimax(Stage):
    """Whitens the scores of the `PCA` before it, and rotates them so each loads on few variables.

    The criterion is Kaiser-normalised, as in R, and is iterated to convergence. `loadings_` are
    then the rotated ones, in descending order of their sums of squares, and each has its first
    largest entry positive. Null components stay last and give 0.
    """

    role = "rotation"

    def validate_width(self, width: int) -> int:
        return width

    def learn(self, summary: Summary) -> Affine:
        loadings = summary.loadings
        if loadings is None:
            raise ValueError(
                "Varimax rotates loadings, so it must follow a PCA, with only Whiten or selectors "
                "between them."
            )
        # The scores of an uncentred PCA are orthogonal about 0, not about their mean.
        centred = summary.uncorrelated
        variance = (summary if centred else summary.about_zero()).variance
        live = np.flatnonzero((variance > 0) & loadings.any(axis=0))
        scale, rotation = np.zeros(len(variance)), np.eye(len(variance))
        if len(live):
            scale[live] = variance[live] ** -0.5
            rotation[np.ix_(live, live)] = _rotation(loadings[:, live])
        return Affine(
            center=summary.mean if centred else None,
            scale=scale,
            matrix=rotation,
            orthonormal=True,
            variance=scale > 0 if centred else None,
        )


def _rotation(loadings: Array) -> Array:
    """The varimax rotation, with the order and signs of its columns fixed."""
    rotation = _core.varimax(loadings)
    rotated = _core.multiply(loadings / abs(loadings).max(), rotation)
    sizes = abs(rotated)
    leaders = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-4), axis=0)
    signs = np.where(rotated[leaders, np.arange(len(leaders))] < 0, -1.0, 1.0)
    # Factors of one size go in the order of their leading variables, not that of rounding errors.
    lengths = np.linalg.norm(rotated, axis=0)
    order = np.argsort(-lengths)
    tiers = np.cumsum(np.r_[True, lengths[order][1:] < lengths[order][:-1] * (1 - 1e-6)])
    ordered: Array = (rotation * signs)[:, order[np.lexsort((leaders[order], tiers))]]
    return ordered
