"""Minka's choice of dimension for probabilistic PCA."""

import math

import numpy as np

from .._types import Array
from ..stage import Selector
from ..summary import Summary


class MinkaMLE(Selector):
    """Keeps the number of components with the most Bayesian evidence (Minka, 2000).

    It suits a few strong components over noise of one variance, and needs n ≥ p. Null directions
    mean that there is no noise, so it then keeps the rank.
    """

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        n, p = summary.n_samples, summary.n_features
        if n < p:
            raise ValueError(
                "MinkaMLE, or n_components='mle', needs n_samples >= n_features, "
                f"but X has {n} rows and {p} columns."
            )
        if p == 1 or eigenvalues[-1] == 0:
            return p
        values = eigenvalues / eigenvalues[0]
        logs = np.log(values)
        noises = np.cumsum(values[::-1])[::-1] / np.arange(p, 0, -1)
        evidence = np.full(p, -np.inf)
        prior = curvature = 0.0
        # Each count adds one row to Laplace's approximation; equal eigenvalues make it infinite.
        with np.errstate(divide="ignore", invalid="ignore"):
            for k in range(1, p):
                last, half = values[k - 1], (p - k + 1) / 2
                prior += math.lgamma(half) - half * math.log(math.pi) - math.log(2)
                curvature += (
                    np.log(last - values[k:]).sum() + np.log(1 / last - 1 / values[: k - 1]).sum()
                )
                against_noise = (p - k) * np.log(1 / noises[k] - 1 / values[:k]).sum()
                angles = p * k - k * (k + 1) / 2
                likelihood = -n / 2 * (logs[:k].sum() + (p - k) * math.log(noises[k]))
                volume = (angles + k) / 2 * math.log(2 * math.pi / n)
                evidence[k] = prior + likelihood + volume - (curvature + against_noise) / 2
        return int(np.argmax(np.where(np.isfinite(evidence), evidence, -np.inf)))
