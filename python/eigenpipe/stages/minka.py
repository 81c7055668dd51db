"""Minka's choice of dimension for probabilistic PCA."""

import math

import numpy as np

from .._types import Array
from ..stage import Selector
from ..summary import Summary


class MinkaMLE(Selector):
    """Keeps the number of components with the most Bayesian evidence (Minka, 2000).

    It suits a few strong components over noise of one variance, and needs at least as many rows as
    columns. Null directions are left out. If they are half or more, it keeps the rank.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 40)) + rng.normal(size=(500, 40))
    >>> ep.Pipeline([ep.PCA(), ep.MinkaMLE()]).fit(X).n_components_
    3
    """

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        n, p = summary.n_samples, int(np.count_nonzero(summary.variance))
        if n < p:
            raise ValueError(
                "MinkaMLE, or n_components='mle', needs n_samples >= n_features, "
                f"but X has {n} rows and {p} columns."
            )
        rank = int(np.count_nonzero(eigenvalues))
        if rank <= 1 or 2 * rank <= p:
            return rank
        return _most_evident(eigenvalues[:rank] / eigenvalues[0], summary.effective_samples)


def _most_evident(values: Array, n: float) -> int:
    """The count with the largest evidence, by Laplace's approximation."""
    p, logs = len(values), np.log(values)
    noises = np.cumsum(values[::-1])[::-1] / np.arange(p, 0, -1)
    evidence, unit = np.full(p, -np.inf), math.log(2 * math.pi / n) / 2
    # Equal eigenvalues leave an angle free. It ranges over π, which a relative difference of this
    # size would allow it too.
    tie = math.sqrt(2 / (math.pi * n))

    def apart(larger: Array | float, smaller: Array | float) -> Array:
        return np.asarray(np.log(np.maximum(larger - smaller, tie * smaller)) / 2)

    # For each axis, the log of the fraction of its sphere that the data leave open to it.
    occam = np.zeros(p)
    for k in range(1, p):
        last, half = values[k - 1], (p - k + 1) / 2
        prior = math.lgamma(half) - half * math.log(math.pi) - math.log(2)
        occam[k - 1] = prior + (p - k) * unit - apart(last, values[k:]).sum()
        occam[: k - 1] -= apart(1 / last, 1 / values[: k - 1])
        against_noise = (p - k) * apart(1 / noises[k], 1 / values[:k])
        likelihood = -n / 2 * (logs[:k].sum() + (p - k) * math.log(noises[k]))
        evidence[k] = likelihood + k * unit + np.minimum(occam[:k] - against_noise, 0).sum()
    return int(np.argmax(evidence))
