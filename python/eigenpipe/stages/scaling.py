"""Stages that shift and scale each column by itself."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._checks import bad_parameter, check_count, check_flags, is_number
from .._inputs.table import listed, to_label
from .._types import Array
from ..stage import Stage
from ..steps import Affine
from ..summary import Summary


def _reciprocal(spread: Array) -> Array:
    """`1 / spread`, and 1 for a column that has none."""
    if np.count_nonzero(spread) < len(spread):
        spread[spread == 0] = 1
    return np.reciprocal(spread)


def _per_column(stage: Stage, part: str, default: float) -> Array:
    """One of the arrays of a fitted stage's `Affine`."""
    values = getattr(stage.steps_[0], part)
    return np.full(stage.n_features_in_, default) if values is None else np.asarray(values)


class Columnwise(Stage):
    """A stage with one output for each input column."""

    def validate_width(self, width: int) -> int:
        return width


class Center(Columnwise):
    """Subtracts each column's mean.

    Attributes
    ----------
    center_ : ndarray of shape (n_features,)
        What is subtracted from each column.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Center().fit_transform([[1], [2], [6]]).ravel()
    array([-2., -1.,  3.])
    """

    @property
    def center_(self) -> Array:
        """What is subtracted from each column."""
        return _per_column(self, "center", 0)

    def learn(self, summary: Summary) -> Affine:
        return Affine(center=summary.mean)


class Standardize(Columnwise):
    """Gives each column mean 0 and variance 1. A constant column keeps scale 1.

    Parameters
    ----------
    ddof : int, default=1
        The variance has divisor n − `ddof`. With 0 this equals scikit-learn's `StandardScaler`.
    center : bool, default=True
        With False the columns are only divided by their standard deviations.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (n_features,)
        What is subtracted from each column, and what it is then divided by.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Standardize().fit_transform([[10], [20], [30]]).ravel()
    array([-1.,  0.,  1.])
    """

    def __init__(self, ddof: int = 1, *, center: bool = True) -> None:
        self.ddof = ddof
        self.center = center

    center_ = Center.center_

    @property
    def scale_(self) -> Array:
        """What each column is divided by, as in scikit-learn's `StandardScaler`."""
        return 1 / _per_column(self, "scale", 1)

    def validate(self) -> None:
        check_count(self, "ddof", 0)
        check_flags(self, "center")

    def learn(self, summary: Summary) -> Affine:
        variance = summary.variance
        if self.ddof != 1:
            counts = summary.observed_counts
            least = int(counts.min(where=counts > 1, initial=summary.n_samples))
            if self.ddof >= least:
                raise bad_parameter(self, "ddof", f"below the number of rows, {least}")
            variance *= np.maximum(counts - 1, 0) / np.maximum(counts - self.ddof, 1)
        return Affine(summary.mean if self.center else None, _reciprocal(np.sqrt(variance)))


class Scale(Columnwise):
    """Multiplies each column by a fixed weight, such as its importance.

    Parameters
    ----------
    weights : float, sequence of float or dict
        One number for all the columns, one for each, or `{label: weight}` with 1 for the rest. The
        columns of an array go by their positions.

    Attributes
    ----------
    scale_ : ndarray of shape (n_features,)
        What each column is multiplied by.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Scale({"age": 3}).fit_transform({"age": [1, 2], "debt": [5, 6]})
    array([[3., 5.],
           [6., 6.]])
    """

    needs = "nothing"

    def __init__(self, weights: float | Sequence[float] | Mapping[Any, float] | Array) -> None:
        self.weights = weights

    @property
    def scale_(self) -> Array:
        """What each column is multiplied by."""
        return _per_column(self, "scale", 1)

    def _by_label(self) -> dict[Any, Any] | None:
        # A pandas Series is no Mapping, but its labels count all the same.
        items = getattr(self.weights, "items", None)
        return None if items is None else {to_label(name): weight for name, weight in items()}

    def validate(self) -> None:
        by_label = self._by_label()
        values = np.asarray(self.weights if by_label is None else list(by_label.values()))
        if values.ndim > 1 or values.dtype.kind not in "fiub" or not np.isfinite(values).all():
            raise bad_parameter(
                self, "weights", "finite numbers: one, a sequence, or by column label"
            )

    def learn(self, summary: Summary) -> Affine:
        by_label, width = self._by_label(), summary.n_features
        if by_label is None:
            weights = np.asarray(self.weights)
            if weights.ndim and len(weights) != width:
                raise ValueError(f"Scale has {len(weights)} weights, but sees {width} columns.")
            return Affine(scale=np.full(width, weights, float))
        labels = summary.labels or range(width)
        if unknown := sorted(by_label.keys() - labels, key=str):
            raise ValueError(
                f"Scale has weights for {listed(unknown)}, "
                f"but the columns are {listed(list(labels))}."
            )
        return Affine(scale=[by_label.get(label, 1.0) for label in labels])


class MinMaxScale(Columnwise):
    """Maps each column's training range to a fixed range.

    Parameters
    ----------
    low : float, default=0
        What the least training value becomes, and a constant column too.
    high : float, default=1
        What the greatest training value becomes.

    Attributes
    ----------
    data_min_, data_max_, data_range_ : ndarray of shape (n_features,)
        Each column's least and greatest training value, and their difference.
    scale_ : ndarray of shape (n_features,)
        What each column is multiplied by.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.MinMaxScale().fit_transform([[10], [20], [50]]).ravel()
    array([0.  , 0.25, 1.  ])
    """

    needs = "extremes"

    def __init__(self, low: float = 0.0, high: float = 1.0) -> None:
        self.low = low
        self.high = high

    @property
    def scale_(self) -> Array:
        """What each column is multiplied by, as in scikit-learn's `MinMaxScaler`."""
        return _per_column(self, "scale", 1)

    @property
    def data_min_(self) -> Array:
        """Each column's least training value."""
        return _per_column(self, "center", 0)

    @property
    def data_range_(self) -> Array:
        """Each column's greatest training value less its least."""
        return self.attributes_["data_range"]

    @property
    def data_max_(self) -> Array:
        """Each column's greatest training value."""
        return self.data_min_ + self.data_range_

    def validate(self) -> None:
        if not (is_number(self.low) and is_number(self.high) and self.low < self.high):
            raise bad_parameter(self, "high", f"a finite number above low={self.low!r}")

    def learn(self, summary: Summary) -> Affine:
        minimum = summary.minimum
        spread = (summary.maximum - minimum) * (summary.variance > 0)
        return Affine(
            center=minimum,
            scale=_reciprocal(spread.copy()) * (self.high - self.low),
            offset=np.full(len(minimum), float(self.low)) if self.low else None,
            attributes={"range": [self.low, self.high], "data_range": spread},
        )


class RobustScale(Columnwise):
    """Subtracts each column's median and divides by its interquartile range, if that is above 0.

    Exact quantiles need the rows, so `partial_fit` refuses this stage.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (n_features,)
        Each column's median, and what it is divided by.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.RobustScale().fit_transform([[1], [2], [3], [4], [99]]).ravel()
    array([-1. , -0.5,  0. ,  0.5, 48. ])
    """

    needs = "rows"
    center_ = Center.center_

    @property
    def scale_(self) -> Array:
        """What each column is divided by, as in scikit-learn's `RobustScaler`."""
        return 1 / _per_column(self, "scale", 1)

    def learn(self, summary: Summary) -> Affine:
        low, median, high = summary.quantiles([0.25, 0.5, 0.75])
        spread = high - low
        is_rounding = spread <= 4 * np.finfo(float).eps * np.maximum(abs(low), abs(high))
        return Affine(
            center=median, scale=_reciprocal(spread * ~is_rounding * (summary.variance > 0))
        )
