"""Principal component analysis."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from .._checks import bad_parameter, check_flags, is_count, is_number
from .._fit import selection as _selection
from .._fit.attributes import ComponentAttributes
from .._types import Array
from ..stage import Selector, Stage
from ..steps import Affine
from ..summary import ALL, Summary
from . import iterative
from .minka import MinkaMLE
from .scaling import Standardize
from .selectors import CumulativeVariance, Kaiser
from .whiten import Whiten


class PCA(Stage, ComponentAttributes):
    """Centres the data and rotates them onto their principal axes, exactly.

    Parameters
    ----------
    n_components : int, float, "kaiser", "mle" or None
        How many components to keep: a count, an explained variance ratio in (0, 1] to reach, the
        rule `Kaiser` or `MinkaMLE`, or by default all min(n_samples, n_features).
    whiten : bool, default=False
        Whether to scale each score to variance 1.
    standardize : bool, default=False
        Whether to scale each column to variance 1 first. Use it when the columns' units differ.
    center : bool, default=True
        With False nothing is centred, and the axes are those of the second moments about zero. That
        keeps dot products between rows, as a search among embeddings needs.
    copy : bool
        Ignored, and accepted for compatibility with scikit-learn.
    svd_solver : str
        Ignored, and accepted for compatibility with scikit-learn.
    tol : float
        Ignored, and accepted for compatibility with scikit-learn.
    iterated_power : int or str
        Ignored, and accepted for compatibility with scikit-learn.
    n_oversamples : int
        Ignored, and accepted for compatibility with scikit-learn.
    power_iteration_normalizer : str
        Ignored, and accepted for compatibility with scikit-learn.
    random_state : object
        Ignored, and accepted for compatibility with scikit-learn.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The principal axes, as orthonormal rows. The largest entry of each is positive.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of each score before whitening, with divisor n − 1. These are the eigenvalues.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's fraction of the total variance.
    loadings_ : ndarray of shape (n_features, n_components)
        The components times the square roots of their eigenvalues.
    singular_values_ : ndarray of shape (n_components,)
        Those of the centred data.
    noise_variance_ : float
        The mean of the dropped eigenvalues.
    n_components_ : int
        The number of components that were kept.
    mean_, scale_ : ndarray of shape (n_features,)
        Each column's mean and, with `standardize=True`, its standard deviation.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> pca = ep.PCA(1).fit([[0, 0], [1, 2], [2, 4], [3, 7]])
    >>> pca.explained_variance_ratio_.round(3)
    array([0.999])
    >>> pca.transform([1, 1]).round(2)
    array([-2.26])
    """

    needs = "covariance"
    role = "pca"
    _selectors: Sequence[Selector] = ()

    def __init__(
        self,
        n_components: float | Literal["kaiser", "mle"] | None = None,
        *,
        whiten: bool = False,
        standardize: bool = False,
        center: bool = True,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.standardize = standardize
        self.center = center
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def _limits(self) -> tuple[int, list[Selector]]:
        """The count that was asked for, if any, and every rule that applies."""
        wanted, rules = self.n_components, list(self._selectors)
        if wanted is None or is_count(wanted, 1):
            return ALL if wanted is None else int(wanted), rules
        if isinstance(wanted, str) and wanted in ("kaiser", "mle"):
            return ALL, [Kaiser() if wanted == "kaiser" else MinkaMLE(), *rules]
        if is_number(wanted) and 0 < float(wanted) <= 1:
            return ALL, [CumulativeVariance(float(wanted)), *rules]
        if isinstance(wanted, Selector):
            rule = type(wanted).__name__
            raise ValueError(f"A rule goes after the PCA: write Pipeline([PCA(), {rule}(...)]).")
        expected = "a count of at least 1, a variance ratio in (0, 1], 'kaiser', 'mle' or None"
        raise bad_parameter(self, "n_components", expected)

    def validate(self) -> None:
        self._limits()
        check_flags(self, "whiten", "standardize", "center")

    def validate_width(self, width: int) -> int:
        limit = self._limits()[0]
        return width if limit == ALL else iterative.check_columns(self, width)

    def expand(self) -> Sequence[Stage]:
        before = [Standardize(center=self.center)] if self.standardize else []
        return [*before, self, Whiten(center=self.center)] if self.whiten else [*before, self]

    @property
    def scale_(self) -> Array:
        """After a fit with `standardize=True`, what each column is divided by."""
        if len(self._fit.mixing_steps) != 1 or self._fit.pca != 1:
            raise AttributeError("scale_ exists only after a fit with standardize=True.")
        scale: Array = np.asarray(self._fit.steps[0].step.part("scale"))
        return 1 / scale

    def eigenpairs(self) -> int:
        return _selection.likely_count(*self._limits())

    def with_selectors(self, selectors: Sequence[Selector]) -> PCA:
        bound = object.__new__(type(self))
        bound.__dict__.update(self.__dict__, _selectors=selectors)
        return bound

    def learn(self, summary: Summary) -> Affine:
        limit, rules = self._limits()
        length = min(summary.n_samples, summary.n_features)
        if length < limit != ALL:
            raise ValueError(
                f"PCA: n_components={limit} must be between 1 and min(n_samples, n_features)="
                f"{length}, as X has n_samples={summary.n_samples} and "
                f"n_features={summary.n_features}."
            )
        seen = summary if self.center else summary.about_zero()
        # Asked for before their values, a known number of pairs are found in one go.
        pairs = None if rules else seen.eigen(min(limit, length))
        ranks, spectrum = _selection.select(
            seen, min(limit, length), rules, seen.eigenvalues, length
        )
        count = ranks[-1] + 1
        values, vectors = pairs or seen.eigen(count)
        variance = seen.variance
        spectrum[:count] = values
        dropped = seen.dropped_variance(count)
        if len(ranks) < count:
            dropped += np.delete(values, ranks).sum()
            values, vectors = values[ranks], vectors[:, ranks]
        return Affine(
            center=summary.mean if self.center else None,
            matrix=vectors,
            orthonormal=True,
            variance=values if self.center else None,
            attributes={
                "explained_variance": values,
                "spectrum": spectrum,
                "ranks": ranks,
                "column_variance": variance,
                "total_variance": np.add.reduce(variance),
                "noise_variance": dropped / max(1, length - len(ranks)),
                **(_selection.cutoffs(seen, rules, spectrum) if rules else {}),
            },
        )

    def get_covariance(self) -> Array:
        """The input's covariance under probabilistic PCA, p × p. Whitening does not change it."""
        from .._model.likelihood import Gaussian

        return Gaussian(self._fit).covariance()

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        from .._model.likelihood import Gaussian

        return Gaussian(self._fit).precision()

    def score_samples(self, X: Any) -> Array:
        """The log-likelihood of each row under probabilistic PCA. Whitening does not change it."""
        from .._model.likelihood import Gaussian

        return Gaussian(self._fit).log_likelihood(X)

    def score(self, X: Any, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(np.mean(self.score_samples(X)))
