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
    """Centres the data and multiplies by (Σ + εI)^(−1/2), so that their covariance Σ becomes I.

    After `PCA` that scales each component. Alone it is ZCA, the whitening that stays closest to the
    input.

    Parameters
    ----------
    epsilon : float, default=0
        The ε that is added to each eigenvalue. With 0, directions that have no variance give 0.
    center : bool, default=True
        With False nothing is subtracted, and Σ holds the second moments about zero.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> white = ep.Whiten().fit_transform([[0, 0], [1, 2], [2, 3], [3, 7]])
    >>> np.allclose(np.cov(white.T), np.eye(2))
    True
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
