"""Independent component analysis."""

from typing import Any

import numpy as np

from .. import _core
from .._fit.attributes import IterationAttributes, LinearAttributes, MixingAttributes
from .._params import seed
from .._types import Array
from ..stage import Stage
from ..steps import Affine
from ..summary import ALL, Summary
from . import iterative


def _without_round_off(values: Array, axes: Array, summary: Summary) -> tuple[Array, Array]:
    """The eigenpairs, with those that float32 rounding could explain made null and put last.

    Recordings are often stored as float32 and widened later. Whitening would make a source of
    their rounding, and that one spoils the others.
    """
    variance = summary.variance
    round_off = np.square(4 * float(np.finfo(np.float32).eps) * summary.mean)
    tolerance = np.clip(round_off, 1e-10 * variance, 1e-8 * variance)
    is_null = values <= (np.square(axes) * tolerance[:, np.newaxis]).sum(axis=0)
    order = np.argsort(is_null, kind="stable")
    return np.where(is_null, 0.0, values)[order], axes[:, order]


class ICA(Stage, LinearAttributes, MixingAttributes, IterationAttributes):
    """Separates the data into independent sources, heavy-tailed and light-tailed alike.

    It whitens the leading principal components and rotates them until they are least Gaussian. The
    sources have unit variance, and null directions give sources of 0. They come in order of the
    variance that they explain or, for white input, of how far from Gaussian they are.

    Parameters
    ----------
    n_components : int, optional
        The number of sources, by default min(n_samples, n_features).
    max_iter : int, default=1000
        The most passes over the rows, after which it gives a `ConvergenceWarning`.
    tol : float, default=1e-4
        It stops when no pair of sources would rotate by more than this many radians.
    random_state : int, RandomState, Generator or None, default=0
        Picks the start. None means 0.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The sources are `(X - mean_) @ components_.T`. The largest entry of a row is positive.
    mixing_ : ndarray of shape (n_features, n_components)
        What mixes the sources back into the centred columns.
    explained_variance_ : ndarray of shape (n_components,)
        The variance that each source adds to the columns.
    n_iter_ : int
        The number of passes.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> sources = np.random.default_rng(0).uniform(-1, 1, (5000, 2)) * 3**0.5
    >>> ep.ICA().fit(sources @ [[2, 1], [1, 1]]).mixing_.round(1)
    array([[2., 1.],
           [1., 1.]])
    """

    needs = "rows"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def validate(self) -> None:
        iterative.check_optional_count(self, "n_components")
        iterative.limits(self)
        iterative.check_seed(self)

    def eigenpairs(self) -> int:
        return min(int(self.n_components or ALL), ALL)

    def learn(self, summary: Summary) -> Affine:
        rows, mean = summary.rows, summary.mean
        eigen = _without_round_off(
            *summary.eigen(iterative.count_components(self, summary)), summary
        )
        unmixing, mixing, passes, converged = _core.ica(
            rows, mean, eigen, *iterative.limits(self), seed(self.random_state)
        )
        if not converged:
            iterative.warn_unconverged(
                self, " Gaussian sources cannot be told apart, so fewer components may help too."
            )
        return Affine(
            center=mean,
            matrix=unmixing.T,
            inverse=mixing,
            variance=eigen[0] > 0,
            attributes={
                "components": unmixing,
                "mixing": mixing.T,
                "explained_variance": (mixing**2).sum(axis=1),
                "column_variance": summary.variance,
                "total_variance": summary.variance.sum(),
                "n_iter": passes,
                "converged": converged,
            },
        )
