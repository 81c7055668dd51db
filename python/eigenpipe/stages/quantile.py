"""The stage that maps each column through its own distribution."""

from typing import Literal

import numpy as np

from .._checks import bad_parameter, check_count
from .._types import Array
from ..steps import NormalScores, Piecewise
from ..summary import Summary
from .scaling import Columnwise

#: scikit-learn gives its extreme normal scores to values this near the ends of a column's range.
MARGIN = 1e-7
#: The largest fraction of the range that we let that take, so that tiny units keep their order.
MOST_MARGIN = 1e-4
MOST_QUANTILES = 1_000_000


class QuantileTransform(Columnwise):
    """Maps each column to its rank among the training values, as a fraction or a normal score.

    The map is that of `QuantileTransformer` in scikit-learn 1.10, ties included, but its quantiles
    come from all the rows. `partial_fit` therefore refuses this stage. They are those of NumPy's
    method "averaged_inverted_cdf", so with fewer rows than quantiles the map rises in steps.

    A value that several quantiles share gets the middle of their levels. The ends of the training
    range, and anything beyond them, get 0 and 1. For normal scores a value within 1e-7 of an end
    counts as that end; unlike in scikit-learn, this margin is at most 1e-4 of the range. Rounding
    could move a value off a tie, so a model with this stage computes in float64.

    Parameters
    ----------
    output : {"uniform", "normal"}, default="uniform"
        The distribution of the result: uniform on [0, 1], or standard normal within ±5.2.
    n_quantiles : int, default=1000
        The number of knots between which the map is linear. It is from 2 to 1,000,000.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n_quantiles_, n_features)
        The knots of each column.
    references_ : ndarray of shape (n_quantiles_,)
        Their levels.
    n_quantiles_ : int
        Their number.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.QuantileTransform().fit_transform([[1.0], [1000.0], [10.0]]).ravel().round(2)
    array([0. , 1. , 0.5])
    """

    needs = "rows"
    affine = False

    def __init__(
        self, output: Literal["uniform", "normal"] = "uniform", n_quantiles: int = 1000
    ) -> None:
        self.output = output
        self.n_quantiles = n_quantiles

    @property
    def quantiles_(self) -> Array:
        """The knots of each column, with one row for each level."""
        return self._fit.steps[0].step.parts()["knots"].T

    @property
    def references_(self) -> Array:
        """The level of each quantile."""
        return self._fit.steps[0].step.parts()["values"][:1].ravel()

    @property
    def n_quantiles_(self) -> int:
        """The number of quantiles."""
        return len(self.references_)

    def validate(self) -> None:
        if not (isinstance(self.output, str) and self.output in ("uniform", "normal")):
            raise bad_parameter(self, "output", "'uniform' or 'normal'")
        check_count(self, "n_quantiles", 2)
        if self.n_quantiles > MOST_QUANTILES:
            raise bad_parameter(self, "n_quantiles", f"at most {MOST_QUANTILES:,}")

    def learn(self, summary: Summary) -> Piecewise | NormalScores:
        levels = np.linspace(0, 1, self.n_quantiles)
        # scikit-learn goes through percentages, whose rounding decides which knots tie.
        quantiles = summary.quantiles((levels * 100 / 100).tolist(), "averaged_inverted_cdf")
        knots = np.maximum.accumulate(quantiles.T, axis=1)
        if self.output == "uniform":
            return Piecewise(knots, levels)
        spread = knots[:, -1] - knots[:, 0]
        margin = np.where(spread > 0, np.minimum(MARGIN, MOST_MARGIN * spread), MARGIN)
        return NormalScores(knots, levels, margin)
