"""Whitening."""

import numpy as np

from .. import _core
from .._errors import check_not_negative
from .._types import Array
from ..stage import Stage
from ..steps import Affine
from ..summary import Summary


def _reciprocal(deviation: Array) -> Array:
    """`1 / deviation`, and 0 for a null direction."""
    return np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)


class Whiten(Stage):
    """Centres and multiplies by (Σ + `epsilon`·I)^(−1/2), so that the covariance becomes I.

    After `PCA` that scales each component; alone it is ZCA, which stays closest to the input.
    With `epsilon=0`, null directions map to 0.
    """

    needs = "covariance"
    role = "whiten"

    def __init__(self, epsilon: float = 0.0) -> None:
        self.epsilon = epsilon

    def validate(self) -> None:
        check_not_negative(self, "epsilon")

    def learn(self, summary: Summary) -> Affine:
        if summary.uncorrelated:
            return Affine(
                center=summary.mean, scale=_reciprocal(np.sqrt(summary.variance + self.epsilon))
            )
        values, vectors = summary.eigen()
        deviations = np.sqrt(values + self.epsilon)
        # With fewer rows than columns, the directions that the data lack have `epsilon` alone.
        rest = np.sqrt([self.epsilon if len(values) < len(vectors) else 0.0])

        def function_of(along: Array, elsewhere: Array) -> Array:
            matrix = _core.multiply(vectors * (along - elsewhere), vectors.T)
            matrix[np.diag_indices_from(matrix)] += elsewhere
            return matrix

        is_white = self.epsilon == 0 and np.count_nonzero(values) == len(vectors)
        return Affine(
            center=summary.mean,
            matrix=function_of(_reciprocal(deviations), _reciprocal(rest)),
            inverse=function_of(deviations, rest),
            variance=np.ones(len(vectors)) if is_white else None,
        )
