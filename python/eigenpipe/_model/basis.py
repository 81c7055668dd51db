"""The one reading of a fit's components and loadings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .. import _core
from .._types import Array
from .fitted import Attributes, FittedStep


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, and 0 where the denominator is."""
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def scale_through(steps: Sequence[FittedStep], width: int) -> Array:
    """What per-column `steps` multiply each column by."""
    scale = np.ones(width)
    for own in steps:
        scale *= 1.0 if (factor := own.step.part("scale")) is None else factor
    return scale


def since_mixing(steps: Sequence[FittedStep]) -> Sequence[FittedStep]:
    """The steps after the last that made new columns."""
    mixing = [at for at, own in enumerate(steps) if own.step.makes_new_columns]
    return steps[mixing[-1] + 1 :] if mixing else steps


def _way_back(own: FittedStep) -> Array:
    """The weight of each of a step's outputs in each of its inputs, as its inverse has them."""
    matrix, inverse = own.matrix(), own.step.part("inverse")
    scale = scale_through([own], len(matrix))[:, np.newaxis]
    return ratio((matrix if inverse is None else inverse.T) * scale, scale * scale)


def score_variance(own: FittedStep, count: int) -> Array:
    """That of a step's outputs. Independent sources, and any that it does not give, have 1."""
    variance = None if "mixing" in own.attributes else own.attributes.get("explained_variance")
    return variance if variance is not None and variance.shape == (count,) else np.ones(count)


def _knows_its_scores(own: FittedStep) -> bool:
    """A rotation needs earlier steps for their covariance. Format 1 kept only the last PCA's."""
    is_bare = own.role == "pca" and "explained_variance" not in own.attributes
    return own.is_basis and own.role != "rotation" and not is_bare


class Basis:
    """The last linear basis among some steps, against the columns that the first one sees.

    The first is the earliest from which only affine steps lead to the last.
    """

    def __init__(self, steps: Sequence[FittedStep], last: int) -> None:
        self.steps, self.first, self.last = steps, last, last
        for at in reversed(range(last)):
            if not steps[at].step.is_affine:
                break
            self.first = at if _knows_its_scores(steps[at]) else self.first
        self.own = steps[last]
        #: Whether the model's outputs are these components, each by itself.
        self.is_output = last + len(since_mixing(steps)) + 1 == len(steps)

    @staticmethod
    def of(steps: Sequence[FittedStep]) -> Basis | None:
        bases = (Basis(steps, at) for at in reversed(range(len(steps))) if steps[at].is_basis)
        return next((own for own in bases if steps[own.first].role != "rotation"), None)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """The covariances of the columns with the scores, and the scores' deviations."""
        first = self.steps[self.first]
        matrix = first.matrix()
        # The covariance of the scores, as a vector for as long as it is diagonal.
        if (cross := first.attributes.get("covariances")) is not None:
            scores = _core.multiply(matrix.T * scale_through([first], len(matrix)), cross)
        else:
            scores = score_variance(first, matrix.shape[1])
            cross = _way_back(first) * scores
        for own in self.steps[self.first + 1 : self.last + 1]:
            scale = scale_through([own], len(scores))
            cross = cross * scale
            scores = scores * scale * (scale if scores.ndim == 1 else scale[:, np.newaxis])
            if own.step.makes_new_columns:
                matrix, scores = own.matrix(), np.diag(scores) if scores.ndim == 1 else scores
                cross = _core.multiply(cross, matrix)
                scores = _core.multiply(matrix.T, _core.multiply(scores, matrix))
        variance = np.maximum(scores if scores.ndim == 1 else np.diagonal(scores), 0)
        if self.own.role == "pca":
            variance = self.own.attributes.get("explained_variance", variance)
        return cross, np.sqrt(variance)

    @cached_property
    def _pattern(self) -> Array:
        """The weight of each score of the last basis in each column."""
        pattern = _way_back(self.steps[self.first])
        for own in self.steps[self.first + 1 : self.last + 1]:
            if own.step.makes_new_columns:
                pattern = _core.multiply(pattern, _way_back(own))
            else:
                scale = scale_through([own], pattern.shape[1])
                pattern = ratio(pattern * scale, scale * scale)
        return pattern

    @property
    def deviations(self) -> Array:
        """Those of the scores as the last basis gives them, with the signs of later steps."""
        deviations = self._moments[1]
        later = self.steps[self.last + 1 :] if self.is_output else ()
        return np.where(scale_through(later, len(deviations)) < 0, -deviations, deviations)

    @cached_property
    def covariances(self) -> Array:
        """Of each column with each component at unit variance, p × k."""
        deviations = self.deviations
        return ratio(self._moments[0] * deviations, deviations * deviations)

    @cached_property
    def loadings(self) -> Array:
        """`covariances`, but the pattern of oblique factors, and with a sparse basis's zeros."""
        attributes = self.own.attributes
        if "factor_correlations" in attributes:
            return self._pattern * self.deviations
        if self.first < self.last or "mixing" in attributes or self.own.role is not None:
            return self.covariances
        loadings: Array = attributes["components"].T * np.sqrt(
            attributes.get("explained_variance", 1.0)
        )
        return np.where(self.deviations < 0, -loadings, loadings)

    @property
    def correlations(self) -> Array:
        variance = Attributes(self.steps[self.first].attributes)["column_variance"]
        scale = scale_through(since_mixing(self.steps[: self.first]), len(variance))
        covariances = np.where(scale[:, np.newaxis] < 0, -self.covariances, self.covariances)
        return np.clip(ratio(covariances, np.sqrt(variance)[:, np.newaxis]), -1, 1)

    @property
    def explained(self) -> tuple[Array | None, Array | None]:
        """The variance that each component explains, and the total that it is a part of."""
        attributes = self.own.attributes
        if self.own.role == "pca" or (self.first == self.last and self.own.role is None):
            return attributes.get("explained_variance"), attributes.get("total_variance")
        total = self.steps[self.first].attributes.get("total_variance")
        if self.own.role != "rotation":
            return (self.covariances**2).sum(axis=0), total
        # Rotated scores may be correlated, and then only pattern times structure adds up.
        return (self._pattern * self._moments[0]).sum(axis=0), total

    @property
    def names(self) -> list[str]:
        """PC1, … by rank in the whole spectrum; RC1, … for a rotation; else the outputs' names."""
        count = self.own.matrix().shape[1]
        if self.own.role == "pca":
            return [f"PC{rank + 1:.0f}" for rank in self.own.attributes.get("ranks", range(count))]
        if self.own.role == "rotation":
            return [f"RC{at + 1}" for at in range(count)]
        return [f"{self.own.name.lower()}{at}" for at in range(count)]
