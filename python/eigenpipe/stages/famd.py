"""Factor analysis of mixed data."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._fit.attributes import ComponentAttributes
from ..columns import Columns
from ..stage import Selector, Stage
from ..steps import Affine
from ..summary import Summary
from .one_hot import OneHot
from .pca import PCA
from .scaling import Standardize


class _InverseRootFrequency(Stage):
    """Divides each indicator by the root of its mean."""

    def learn(self, summary: Summary) -> Affine:
        mean = summary.mean
        return Affine(scale=np.where(mean > 0, mean, 1) ** -0.5)


class FAMD(Stage, ComponentAttributes):
    """PCA of a table of numeric and categorical columns, weighted as in R's FactoMineR.

    Numeric columns are standardized, and each level's indicator is divided by the root of its
    frequency. With categories alone, the axes are those of multiple correspondence analysis.

    Parameters
    ----------
    n_components : int, float or None
        As for `PCA`.
    min_frequency : int or float, optional
        A level in fewer rows than this is rare, as for `OneHot`.
    max_categories : int, optional
        The most indicators of one column.
    unknown : "auto", "error" or "ignore"
        What becomes of a level that training did not have, as for `OneHot`.

    Attributes
    ----------
    explained_variance_ : array
        FactoMineR's eigenvalues, whose divisor is n.
    components_, loadings_ : arrays
        With an entry for each numeric column, and then for each level.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> table = {"age": [20, 30, 40, 50], "city": ["Oslo", "Oslo", "Rome", "Rome"]}
    >>> ep.FAMD(2).fit(table).explained_variance_.round(3)
    array([1.894, 0.106])
    """

    needs = "covariance"
    role = "pca"
    _selectors: Sequence[Selector] = ()

    def __init__(
        self,
        n_components: float | None = None,
        *,
        min_frequency: float | None = None,
        max_categories: int | None = None,
        unknown: Literal["auto", "error", "ignore"] = "auto",
    ) -> None:
        self.n_components = n_components
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.unknown = unknown

    def _pca(self) -> PCA:
        return PCA(self.n_components).with_selectors(self._selectors)

    def validate(self) -> None:
        self._pca().validate()

    def expand(self) -> Sequence[Stage]:
        levels = [
            OneHot(self.min_frequency, self.max_categories, self.unknown),
            _InverseRootFrequency(),
        ]
        return Columns([("numeric", Standardize(ddof=0)), ("categorical", levels)]), self

    def eigenpairs(self) -> int:
        return self._pca().eigenpairs()

    def with_selectors(self, selectors: Sequence[Selector]) -> FAMD:
        bound = object.__new__(type(self))
        bound.__dict__.update(self.__dict__, _selectors=selectors)
        return bound

    def learn(self, summary: Summary) -> Affine:
        step, factor = self._pca().learn(summary), 1 - 1 / summary.n_samples
        step.attributes = {
            name: values if name == "ranks" else np.asarray(values) * factor
            for name, values in (step.attributes or {}).items()
        }
        return step
