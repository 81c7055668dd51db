"""The normal distribution that a `PCA` stands for (Tipping and Bishop's probabilistic PCA)."""

import math
from typing import Any

import numpy as np

from .. import _core, _inputs
from .._errors import naming_columns
from .._types import Array
from .apply import read_for
from .basis import scale_through, since_mixing
from .fitted import Fit
from .subspace import pca_of, span, subspace_of

#: A squared residual below this ratio to the largest variance is rounding.
ROUNDING_RATIO = 1e-9


class Gaussian:
    """Has the fitted variance along each kept axis, and the noise variance across the rest.

    It is given in the input's units, whatever scaling came before the `PCA` or whitening after.
    Without noise it may be confined to a subspace. The precision is then the pseudo-inverse, and
    the density is that within the subspace, and 0 outside it.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        axes = pca_of(fit).matrix()
        self.scale = scale_through(since_mixing(fit.steps[: fit.pca]), len(axes))
        self.noise = float(fit.attributes["noise_variance"])
        variances = fit.attributes["explained_variance"]
        self.live = variances > 0
        self.axes, self.variances = axes[:, self.live], variances[self.live]
        #: The number of directions that have the noise variance.
        self.spare = len(self.scale) - len(self.variances)
        self.is_singular = self.spare > 0 and self.noise == 0

    def covariance(self) -> Array:
        along = self.variances - self.noise
        return _compose(self.axes / self.scale[:, np.newaxis], along, self.noise / self.scale**2)

    def precision(self) -> Array:
        if self.is_singular:
            axes, deviations = self._support()
            return _compose(axes, deviations**-2.0, 0.0)
        across = 1 / self.noise if self.spare else 0.0
        along = 1 / self.variances - across
        return _compose(self.axes * self.scale[:, np.newaxis], along, across * self.scale**2)

    def _support(self) -> tuple[Array, Array]:
        """The axes and deviations of a singular distribution, in the input's units."""
        deviations = np.sqrt(self.variances)
        if not len(deviations) or (self.scale == 1).all():
            return self.axes, deviations
        return _core.svd(self.axes / self.scale[:, np.newaxis] * deviations)[:2]

    def _log_volume(self) -> float:
        """The logarithm of the determinant of 2π times the covariance, over its support."""
        if self.is_singular:
            return 2 * float(np.log(math.sqrt(2 * math.pi) * self._support()[1]).sum())
        across = self.spare * math.log(self.noise) if self.spare else 0.0
        seen = np.log(self.variances).sum() + across + len(self.scale) * math.log(2 * math.pi)
        return float(seen - 2 * np.log(abs(self.scale)).sum())

    def log_likelihood(self, X: Any) -> Array:
        if not _inputs.is_batched(X):
            return self._of_rows(X)
        from .._inputs.sources import each_batch

        return np.concatenate([np.empty(0), *each_batch(X, self._of_rows)])

    def _of_rows(self, X: Any) -> Array:
        fit = self.fit
        table = read_for(fit.model, fit.labels, X, "PCA")
        # What lies along a null axis is outside the support, so it must count as residual.
        subspace = subspace_of(fit) if self.live.all() else span(fit, self.live)
        with naming_columns(table.labels or fit.labels):
            distance, q = subspace.distances(table.source, 0, table.source.shape[0], (True, True))
        if self.is_singular:
            distance[q > self._rounding(distance, table.source.is_single)] = np.inf
        elif self.spare:
            distance += q / self.noise
        return -0.5 * (distance + self._log_volume())

    def _rounding(self, t2: Array, is_single: bool) -> Array:
        """The Q that rounding alone can give rows that lie in the support."""
        epsilon = float(np.finfo(np.float32 if is_single else np.float64).eps)
        of_means = np.square(4 * epsilon * self.fit.attributes["mean"] * self.scale).sum()
        rounding: Array = ROUNDING_RATIO * self.variances.max(initial=0) * (1 + t2) + of_means
        return rounding


def _compose(axes: Array, along: Array, diagonal: Array | float) -> Array:
    """`axes @ diag(along) @ axes.T + diag(diagonal)`."""
    width = len(axes)
    matrix = _core.multiply(axes * along, axes.T) if len(along) else np.zeros((width, width))
    matrix[np.diag_indices(width)] += diagonal
    return matrix
