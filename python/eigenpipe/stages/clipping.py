"""Stages that keep each column within bounds."""

from collections.abc import Sequence

import numpy as np

from .._checks import bad_parameter, is_number
from .._types import Array
from ..steps import Bounds
from ..summary import Summary
from .scaling import Columnwise


class _Bounded(Columnwise):
    affine = False

    def _bound(self, name: str) -> Array:
        bound = np.asarray(getattr(self.steps_[0], name))
        return np.where(abs(bound) == np.finfo(float).max, np.copysign(np.inf, bound), bound)

    @property
    def lower_(self) -> Array:
        """Each column's lower bound."""
        return self._bound("lower")

    @property
    def upper_(self) -> Array:
        """Each column's upper bound."""
        return self._bound("upper")


class Clip(_Bounded):
    """Replaces each value that passes a fixed bound by that bound.

    Its inverse passes values through.

    Parameters
    ----------
    lower, upper : float or sequence of float, optional
        One bound for all the columns, or one for each. None or infinity leaves that side open.

    Attributes
    ----------
    lower_, upper_ : ndarray of shape (n_features,)
        Each column's bounds.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Clip(-1, 1).fit_transform([[-3.0], [0.5], [2.0]]).ravel()
    array([-1. ,  0.5,  1. ])
    """

    needs = "nothing"

    def __init__(
        self,
        lower: float | Sequence[float] | Array | None = None,
        upper: float | Sequence[float] | Array | None = None,
    ) -> None:
        self.lower = lower
        self.upper = upper

    def _bounds(self) -> tuple[Array, Array]:
        lower = np.asarray(-np.inf if self.lower is None else self.lower)
        return lower, np.asarray(np.inf if self.upper is None else self.upper)

    def validate(self) -> None:
        lower, upper = self._bounds()
        for name, bound, shut in (("lower", lower, np.inf), ("upper", upper, -np.inf)):
            is_numbers = bound.ndim < 2 and bound.dtype.kind in "fiu"
            # The labels of a Series would be ignored.
            is_labelled = hasattr(getattr(self, name), "items")
            if is_labelled or not is_numbers or (np.isnan(bound) | (bound == shut)).any():
                raise bad_parameter(self, name, "None, a number, or a list of one for each column")
        if (lower.ndim and upper.ndim and lower.shape != upper.shape) or (lower > upper).any():
            raise bad_parameter(self, "upper", f"at least lower={self.lower!r} in each column")

    def validate_width(self, width: int) -> int:
        for bound in self._bounds():
            if bound.ndim and len(bound) != width:
                raise ValueError(f"Clip has {len(bound)} bounds, but sees {width} columns.")
        return width

    def learn(self, summary: Summary) -> Bounds:
        width = self.validate_width(summary.n_features)
        lower, upper = self._bounds()
        return Bounds(np.full(width, lower, float), np.full(width, upper, float))


class Winsorize(_Bounded):
    """Clips each column to two exact quantiles of its observed training values.

    The quantiles interpolate linearly, as NumPy's do. They need the rows, so `partial_fit` refuses
    this stage. Its inverse passes values through.

    Parameters
    ----------
    lower : float, default=0.01
        The level of the lower quantile, from 0 to 1.
    upper : float, default=0.99
        The level of the upper quantile.

    Attributes
    ----------
    lower_, upper_ : ndarray of shape (n_features,)
        Each column's bounds.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Winsorize(0, 0.75).fit_transform([[1.0], [2.0], [3.0], [4.0], [99.0]]).ravel()
    array([1., 2., 3., 4., 4.])
    """

    needs = "rows"

    def __init__(self, lower: float = 0.01, upper: float = 0.99) -> None:
        self.lower = lower
        self.upper = upper

    def validate(self) -> None:
        if not (is_number(self.lower) and 0 <= self.lower < 1):
            raise bad_parameter(self, "lower", "a level of at least 0 and below 1")
        if not (is_number(self.upper) and self.lower < self.upper <= 1):
            raise bad_parameter(self, "upper", f"a level above lower={self.lower!r} and at most 1")

    def learn(self, summary: Summary) -> Bounds:
        lower, upper = summary.quantiles([self.lower, self.upper])
        return Bounds(lower, np.maximum(lower, upper))
