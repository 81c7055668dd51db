"""Rules that keep components by their count or their eigenvalues."""

from typing import Literal

import numpy as np

from .._checks import bad_parameter, check_count, check_not_negative, is_number
from .._types import Array
from ..stage import Selector
from ..summary import Summary


class Kaiser(Selector):
    """Keeps the eigenvalues above the mean variance of the non-constant columns.

    On standardized data that mean is 1. An eigenvalue within 1e-5 of it is dropped.
    """

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        return int(np.count_nonzero(eigenvalues > self.cutoff(eigenvalues, summary) * (1 + 1e-5)))

    def cutoff(self, eigenvalues: Array, summary: Summary) -> float:
        variance = summary.variance
        return float(variance.sum() / max(1, np.count_nonzero(variance)))

    def reach(self) -> Literal["enough"]:
        return "enough"


class CumulativeVariance(Selector):
    """Keeps the fewest components whose explained variance ratio reaches `threshold`, in (0, 1].

    A ratio within 1e-6 of the threshold reaches it. A threshold of 1 keeps the numerical rank.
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
    """Keeps at most the `k` leading components."""

    def __init__(self, k: int) -> None:
        self.k = k

    def validate(self) -> None:
        check_count(self, "k", 1)

    def keep(self, eigenvalues: Array, summary: Summary) -> int:
        return self.k

    def reach(self) -> int:
        return self.k


class MinEigenvalue(Selector):
    """Keeps the components whose eigenvalue is strictly above `value`."""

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
    """Keeps all but the `k` leading components, such as those that lighting makes in faces."""

    def __init__(self, k: int) -> None:
        self.k = k

    def validate(self) -> None:
        check_count(self, "k", 0)

    def keep(self, eigenvalues: Array, summary: Summary) -> slice:
        return slice(self.k, None)

    def reach(self) -> int:
        return 0
