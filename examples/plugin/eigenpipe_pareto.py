"""A stage in a package of its own."""

from dataclasses import dataclass

import numpy as np

import eigenpipe as ep


@dataclass
class Pareto(ep.Stage):
    """Centres, and divides each column by the root of its standard deviation."""

    power: float = 0.25

    def learn(self, summary: ep.Summary) -> ep.Affine:
        variance = np.where(summary.variance > 0, summary.variance, 1)
        return ep.Affine(center=summary.mean, scale=variance**-self.power)
