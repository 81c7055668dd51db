"""Kernel principal component analysis."""

from typing import Any, Literal

import numpy as np

from .. import _core
from .._checks import bad_parameter, check_flags, check_not_negative, is_number
from .._fit.attributes import VarianceAttributes
from .._params import seed
from .._types import Array
from ..stage import Stage
from ..steps import Affine, KernelMap, kernel_record
from ..summary import ALL, Summary
from . import iterative

KERNELS = ("rbf", "polynomial", "poly", "cosine", "linear")
MAX_DEGREE = 64


def _attributes(variance: Array, total: float, summary: Summary) -> dict[str, Any]:
    return {
        "eigenvalues": variance * (summary.n_samples - 1),
        "explained_variance": variance,
        "total_variance": total,
    }


def _expansion(parts: tuple[Array, Array, Array, Array]) -> tuple[Array, Affine]:
    landmarks, center, matrix, offset = parts
    return landmarks, Affine(center=center, matrix=matrix, offset=offset)


class KernelPCA(Stage, VarianceAttributes):
    """PCA in the feature space of a kernel, which can follow curved structure.

    An exact "rbf" or "polynomial" model, and its file, holds every training row, and its fit takes
    4n² bytes. The other two kernels need no kernel matrix.

    Parameters
    ----------
    n_components : int, optional
        The number of components, of which null ones give scores of 0. By default every one that is
        not null is kept, which takes time in proportion to n³.
    kernel : {"rbf", "polynomial", "poly", "cosine", "linear"}, default="rbf"
        "rbf" is `exp(-gamma * |x - y|²)`, and "polynomial" is `(gamma * x·y + coef0) ** degree`.
    gamma : float, optional
        By default 1 / n_features.
    degree : int, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant term of the polynomial kernel.
    landmarks : int, optional
        Gives Nyström's approximation on this many rows m, which are all that the model then holds.
        The fit takes time n·m², and memory that does not grow with n.
    alpha : float, default=1
        The ridge penalty of `inverse_transform`, a regression from scores to rows. Lower it to
        follow the training rows more closely.
    fit_inverse_transform : bool, default=True
        Whether to learn that regression.
    random_state : int, RandomState, Generator or None, default=0
        Picks the landmarks.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        Those of the centred kernel matrix.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each score.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.Pipeline([ep.Standardize(), ep.KernelPCA(2)]).fit_transform(X).shape
    (178, 2)
    """

    needs = "rows"
    affine = False

    def __init__(
        self,
        n_components: int | None = None,
        kernel: Literal["rbf", "polynomial", "poly", "cosine", "linear"] = "rbf",
        gamma: float | None = None,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        landmarks: int | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.landmarks = landmarks
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.random_state = random_state

    @property
    def eigenvalues_(self) -> Array:
        """Those of the centred kernel matrix, which are n − 1 times `explained_variance_`."""
        return self.attributes_["eigenvalues"]

    def validate(self) -> None:
        iterative.check_optional_count(self, "n_components")
        iterative.check_optional_count(self, "landmarks")
        if self.landmarks is not None and self.landmarks < (self.n_components or 1):
            raise bad_parameter(self, "landmarks", f"at least n_components={self.n_components}")
        if not isinstance(self.kernel, str) or self.kernel not in KERNELS:
            raise bad_parameter(self, "kernel", f"one of {KERNELS}")
        if self.gamma is not None and not (is_number(self.gamma) and self.gamma > 0):
            raise bad_parameter(self, "gamma", "a finite number above 0, or None")
        if not (is_number(self.degree) and self.degree in range(1, MAX_DEGREE + 1)):
            raise bad_parameter(self, "degree", f"a whole number from 1 to {MAX_DEGREE}")
        if not is_number(self.coef0):
            raise bad_parameter(self, "coef0", "a finite number")
        check_not_negative(self, "alpha")
        check_flags(self, "fit_inverse_transform")
        iterative.check_seed(self)

    def learn(self, summary: Summary) -> Affine | KernelMap:
        import json

        # This first pass also refuses NaN while it is still in its own column.
        summary.refuse_missing()
        mean, length = summary.mean, summary.n_samples
        if (self.n_components or 1) > length:
            raise ValueError(
                f"KernelPCA: n_components={self.n_components} must be between 1 and "
                f"n_samples={length}."
            )
        if self.kernel == "linear":
            return self._learn_linear(summary, mean)
        kernel = "polynomial" if self.kernel == "poly" else self.kernel
        gamma = float(self.gamma or 1 / summary.n_features)
        coef0, degree = float(self.coef0), int(self.degree)
        forth, squares, total, back = _core.kernel_pca(
            summary.rows,
            json.dumps(kernel_record(kernel, gamma, coef0, degree)),
            self.n_components,
            self.landmarks and min(self.landmarks, ALL),
            float(self.alpha) if self.fit_inverse_transform else None,
            seed(self.random_state),
        )
        bessel = length / (length - 1)
        return KernelMap(
            kernel,
            *_expansion(forth),
            gamma=gamma,
            coef0=coef0,
            degree=degree,
            inverse=None if back is None else KernelMap("rbf", *_expansion(back[1]), gamma=back[0]),
            attributes=_attributes(squares * bessel, total * bessel, summary),
        )

    def _learn_linear(self, summary: Summary, mean: Array) -> Affine:
        values, axes = summary.eigen(min(self.n_components or ALL, summary.n_samples, len(mean)))
        rank = int(np.count_nonzero(values))
        nulls = (0, (self.n_components or max(rank, 1)) - rank)
        variance = np.pad(values[:rank], nulls)
        return Affine(
            center=mean,
            matrix=np.pad(axes[:, :rank], ((0, 0), nulls)),
            orthonormal=True,
            variance=variance,
            attributes=_attributes(variance, summary.variance.sum(), summary),
        )
