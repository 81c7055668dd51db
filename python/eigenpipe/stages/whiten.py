"""Whitening."""

import numpy as np

from .. import _core
from .._checks import check_flags, check_not_negative
from .._types import Array
from ..steps import Affine
from ..summary import Summary
from .scaling import Columnwise


def _reciprocal(deviation: Array) -> Array:
    """`1 / deviation`, and 0 for a null direction."""
    return np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)


class Whiten(Columnwise):
    """Centres and multiplies by (Σ + `epsilon`·I)^(−1/2), so that the covariance becomes I.

    After `PCA` that scales each component; alone it is ZCA, which stays closest to the input.
    With `epsilon=0`, null directions map to 0. With `center=False` nothing is subtracted, and Σ
    holds the second moments about 0.
    """

    needs = "covariance"
    role = "whiten"

    def __init__(self, epsilon: float = 0.0, *, center: bool = True) -> None:
        self.epsilon = epsilon
        self.center = center

    def validate(self) -> None:
        check_not_negative(self, "epsilon")
        check_flags(self, "center")

    def learn(self, summary: Summary) -> Affine:
        mean = summary.mean if self.center else None
        summary = summary if self.center else summary.about_zero()
        if summary.uncorrelated:
            return Affine(center=mean, scale=_reciprocal(np.sqrt(summary.variance + self.epsilon)))
        values, vectors = summary.eigen()
        deviations = np.sqrt(values + self.epsilon)
        # With fewer rows than columns, the directions that the data lack have `epsilon` alone.
        rest = np.sqrt([self.epsilon if len(values) < len(vectors) else 0.0])

        def function_of(along: Array, elsewhere: Array) -> Array:
            matrix = _core.multiply(vectors * (along - elsewhere), vectors.T)
            matrix[np.diag_indices_from(matrix)] += elsewhere
            return matrix

        is_white = self.center and self.epsilon == 0 and np.count_nonzero(values) == len(vectors)
        return Affine(
            center=mean,
            matrix=function_of(_reciprocal(deviations), _reciprocal(rest)),
            inverse=function_of(deviations, rest),
            variance=np.ones(len(vectors)) if is_white else None,
        )
