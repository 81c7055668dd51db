"""Rules that keep components by their count or their eigenvalues."""

from typing import Literal

import numpy as np

from .._checks import bad_parameter, check_count, check_not_negative, is_number
from .._types import Array
from ..stage import Selector
from ..summary import Summary


class Kaiser(Selector):
    """Keeps the components whose eigenvalue is above the mean variance of the varying columns.

    On standardized data that mean is 1. An eigenvalue within 1e-5 of it is dropped.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.Pipeline([ep.Standardize(), ep.PCA(), ep.Kaiser()]).fit(X).n_components_
    3
    """

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        return int(np.count_nonzero(eigenvalues > self.cutoff(eigenvalues, summary) * (1 + 1e-5)))

    def cutoff(self, eigenvalues: Array, summary: Summary) -> float:
        variance = summary.variance
        return float(variance.sum() / max(1, int(np.count_nonzero(variance))))

    def reach(self) -> Literal["enough"]:
        return "enough"


class CumulativeVariance(Selector):
    """Keeps the fewest components that together reach an explained variance ratio.

    Parameters
    ----------
    threshold : float
        The ratio, in (0, 1]. One within 1e-6 of it reaches it, and 1 keeps the numerical rank.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.Pipeline([ep.Standardize(), ep.PCA(), ep.CumulativeVariance(0.9)]).fit(X).n_components_
    8
    """

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def validate(self) -> None:
        if not (is_number(self.threshold) and 0 < self.threshold <= 1):
            raise bad_parameter(self, "threshold", "above 0 and at most 1")

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        if self.threshold == 1:
            return len(eigenvalues)
        wanted = (self.threshold - 1e-6) * summary.variance.sum()
        return int(eigenvalues.cumsum().searchsorted(wanted)) + 1

    def reach(self) -> Literal["all", "enough"]:
        return "all" if self.threshold == 1 else "enough"


class TopK(Selector):
    """Keeps at most some number of leading components.

    Parameters
    ----------
    k : int
        That number. Unlike the count of `PCA`, it may exceed the rank of the data.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Pipeline([ep.PCA(), ep.TopK(5)]).fit([[0, 1], [1, 0], [2, 2]]).n_components_
    2
    """

    def __init__(self, k: int) -> None:
        self.k = k

    def validate(self) -> None:
        check_count(self, "k", 1)

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        return self.k

    def reach(self) -> int:
        return self.k


class MinEigenvalue(Selector):
    """Keeps the components whose eigenvalue is above a floor.

    Parameters
    ----------
    value : float
        What an eigenvalue must exceed, in the units that the `PCA` sees.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.Pipeline([ep.Standardize(), ep.PCA(), ep.MinEigenvalue(2)]).fit(X).n_components_
    2
    """

    def __init__(self, value: float) -> None:
        self.value = value

    def validate(self) -> None:
        check_not_negative(self, "value")

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        return int(np.count_nonzero(eigenvalues > self.value))

    def cutoff(self, eigenvalues: Array, summary: Summary) -> float:
        return float(self.value)

    def reach(self) -> Literal["enough"]:
        return "enough"


class DropLeading(Selector):
    """Keeps all but the leading components, such as those that lighting makes in faces.

    Parameters
    ----------
    k : int
        How many to drop. It is an error if none would be left.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.Pipeline([ep.PCA(5), ep.DropLeading(1)]).fit(X).n_components_
    4
    """

    def __init__(self, k: int) -> None:
        self.k = k

    def validate(self) -> None:
        check_count(self, "k", 0)

    def keep(self, eigenvalues: Array, summary: Summary) -> slice:
        return slice(self.k, None)

    def reach(self) -> int:
        return 0
