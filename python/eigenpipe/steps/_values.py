"""Steps that map each value, or each row, and keep the columns."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._types import Array
from ._base import Step, _floats


class FillGaps(Step):
    """The step that fills missing values.

    Parameters
    ----------
    values : array-like of shape (n_inputs,)
        What replaces NaN in each column.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> class Flag(ep.Stage):
    ...     needs, affine = "gaps", False
    ...     def learn(self, summary):
    ...         return ep.FillGaps([-1])
    >>> Flag().fit_transform([[2], [np.nan]]).ravel()
    array([ 2., -1.])
    """

    _kind = "impute"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {"fill": ("values", 1)}

    def __init__(self, values: ArrayLike) -> None:
        self.values = values


class SignedLog(Step):
    """The step `sign(x) * log(1 + |x|)`.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Logarithm(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.SignedLog()
    >>> Logarithm().fit_transform([[0], [-9]]).ravel().round(2)
    array([ 0. , -2.3])
    """

    _kind = "log1p"


class SignedExp(Step):
    """`sign(x) * (exp(|x|) - 1)`, the inverse of `SignedLog`."""

    _kind = "expm1"


class UnitLength(Step):
    """The step that scales each row to length 1. A row of zeros stays as it is.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Direction(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.UnitLength()
    >>> Direction().fit_transform([[3, 4], [0, 0]])
    array([[0.6, 0.8],
           [0. , 0. ]])
    """

    _kind = "normalize"


class UnitSum(Step):
    """The step that scales each row so that its magnitudes sum to 1. A row of zeros stays as it is.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Fractions(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.UnitSum()
    >>> Fractions().fit_transform([[1, 3], [0, 0]])
    array([[0.25, 0.75],
           [0.  , 0.  ]])
    """

    _kind = "normalize_l1"


class UnitMax(Step):
    """The step that scales each row to a largest magnitude of 1. A row of zeros stays as it is.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Peak(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.UnitMax()
    >>> Peak().fit_transform([[3, 4], [0, 0]])
    array([[0.75, 1.  ],
           [0.  , 0.  ]])
    """

    _kind = "normalize_max"


class RowZScores(Step):
    """The step that gives each row mean 0 and variance 1, with divisor p − 1, or zeros if constant.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Snv(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.RowZScores()
    >>> Snv().fit_transform([[1, 2, 3], [9, 9, 9]])
    array([[-1.,  0.,  1.],
           [ 0.,  0.,  0.]])
    """

    _kind = "standardize_rows"


class IsMissing(Step):
    """The step that gives 1 for NaN, and 0 for any other value.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> [type(step).__name__ for step in ep.MissingIndicator().fit([[1], [np.nan]]).steps_]
    ['IsMissing']
    """

    _kind = "is_missing"
    #: What the name of each output adds to that of its input.
    suffix: ClassVar[str] = "_missing"


class Bounds(Step):
    """The step that clips each column.

    Parameters
    ----------
    lower, upper : array-like of shape (n_inputs,)
        The bounds, which may be infinite.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> class Positive(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.Bounds([0], [np.inf])
    >>> Positive().fit_transform([[-1], [2]]).ravel()
    array([0., 2.])
    """

    _kind = "clip"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {
        "lower": ("lower", 1),
        "upper": ("upper", 1),
    }

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        # A model holds only finite numbers.
        self.lower = np.maximum(lower, np.finfo(float).min)
        self.upper = np.minimum(upper, np.finfo(float).max)


class YeoJohnson(Step):
    """The step `sign(x) * ((1 + |x|)**a - 1) / a`, where `a` is λ, or 2 − λ for a negative `x`.

    Parameters
    ----------
    lambdas : array-like of shape (n_inputs,)
        Each column's λ.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Root(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.YeoJohnson([0.5])
    >>> Root().fit_transform([[3], [8]]).ravel()
    array([2., 4.])
    """

    _kind = "yeo_johnson"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {"lambdas": ("lambdas", 1)}

    def __init__(self, lambdas: ArrayLike) -> None:
        self.lambdas = lambdas


class _YeoJohnsonInverse(YeoJohnson):
    _kind = "yeo_johnson_inverse"


def _by_column(name: str, values: Any) -> Array:
    """A row for each column, or one for all. Shorter ones repeat their last entry."""
    if isinstance(values, list | tuple) and values and all(np.ndim(row) == 1 for row in values):
        longest = max(map(len, values))
        values = [np.pad(row, (0, longest - len(row)), "edge") for row in values]
    return _floats(name, np.atleast_2d(values), 2)


class Piecewise(Step):
    """Any function of each column: linear between its knots, and flat beyond them.

    Parameters
    ----------
    knots, values : array-like of shape (n_features, n_knots) or (n_knots,)
        Each column's ascending inputs and its outputs there. A single row serves all the columns,
        and the rows of a list may differ in length. A knot that is repeated is a jump, and itself
        gives the middle of it, except that the first and last knots give the first and last
        values. The step has an inverse if each row of `values` only rises or only falls.
    attributes : dict, optional
        Arrays or numbers to keep with the model.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Fold(ep.Stage):
    ...     needs, affine = "nothing", False
    ...
    ...     def learn(self, summary):
    ...         return ep.Piecewise([-1, 0, 1], [1, 0, 1])
    >>> Fold().fit_transform([[-0.5], [3.0]]).ravel()
    array([0.5, 1. ])
    """

    _kind = "piecewise"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {
        "knots": ("knots", 2),
        "values": ("values", 2),
    }

    def __init__(
        self,
        knots: ArrayLike,
        values: ArrayLike,
        *,
        attributes: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.knots = _by_column("knots", knots)
        self.values = _by_column("values", values)
        self.attributes = attributes


class NormalScores(Piecewise):
    """The step that gives the standard normal quantile of a `Piecewise` of probabilities.

    Parameters
    ----------
    knots, values : array-like
        As for `Piecewise`. The values are kept within 1e-7 of 0 and 1.
    margin : float or array-like, default=0
        An input within its column's margin of the first or the last knot counts as that knot.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Probit(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.NormalScores([0, 1], [0, 1])
    >>> Probit().fit_transform([[0.5], [0.975]]).ravel().round(2)
    array([0.  , 1.96])
    """

    _kind = "normal_scores"
    _tensors: ClassVar[Mapping[str, tuple[str, int]]] = {
        **Piecewise._tensors,
        "margin": ("margin", 1),
    }

    def __init__(self, knots: ArrayLike, values: ArrayLike, margin: ArrayLike = 0.0) -> None:
        super().__init__(knots, values)
        self.margin = np.broadcast_to(margin, max(len(self.knots), len(self.values)))


class _NormalScoresInverse(Piecewise):
    _kind = "normal_scores_inverse"


class Codes(Step):
    """The step that gives bytes for vector search. It must be the last one.

    Parameters
    ----------
    code : {"int8", "binary"}
        "int8" gives `x / unit`, rounded and clipped to ±127. "binary" gives the packed bits of `x >
        0`.
    unit : array-like of shape (n_inputs,)
        What a code of 1 decodes to in each column.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Tenths(ep.Stage):
    ...     needs, affine = "nothing", False
    ...     def learn(self, summary):
    ...         return ep.Codes("int8", [0.1])
    >>> Tenths().fit_transform([[0.32], [-20]]).ravel()
    array([   3, -127], dtype=int8)
    """

    def __init__(self, code: Literal["int8", "binary"], unit: ArrayLike) -> None:
        self.code = code
        self.unit = unit

    def _compile(self) -> _core.Step:
        if self.code not in ("int8", "binary"):
            raise ValueError(f"the code must be 'int8' or 'binary', not {self.code!r}")
        return _core.Step(f'{{"kind":"{self.code}"}}', {"unit": _floats("unit", self.unit, 1)})
