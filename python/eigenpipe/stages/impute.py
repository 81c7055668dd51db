"""Stages that take missing values in, and put none out."""

from typing import Literal

import numpy as np

from .._checks import bad_parameter, is_number
from .._types import Array
from ..steps import FillGaps, RegressionFill, Step
from ..summary import Summary
from . import iterative
from .scaling import Columnwise

#: What each strategy reads of its summary.
_NEEDS = {"mean": "gaps", "median": "rows", "constant": "nothing", "em": "rows"}


class Impute(Columnwise):
    """Fills each missing value: NaN, null or a masked entry.

    Stages before it that map each column by itself learn from the observed values, and pass the
    missing ones on. Its inverse passes values through.

    Parameters
    ----------
    strategy : {"mean", "median", "constant", "em"}, default="mean"
        What fills a column. The mean and the median are those of its observed values, or 0 if it
        has none. The median needs the rows, so `partial_fit` refuses it.

        One value for a whole column shrinks the eigenvalues, so choose "em" if more than a few
        percent are missing. It estimates the mean and covariance of normal rows by maximum
        likelihood, hands those to the next stage, and fills each row by regression on its observed
        values. Wide data get a factor model. `partial_fit` and `to_onnx` refuse it.
    fill_value : float, optional
        The fill of the strategy "constant", by default 0. Other strategies ignore it.
    max_iter : int, default=1000
        The most passes that "em" makes before it gives a `ConvergenceWarning`.
    tol : float, default=1e-8
        "em" stops when no mean or covariance moves by more than this, on the correlation scale.

    Attributes
    ----------
    statistics_ : ndarray of shape (n_features,)
        What fills each column. For "em" that is its estimated mean, which fills an empty row.
    n_iter_ : int
        The number of iterations that "em" took, or 1 for another strategy.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Impute("median").fit_transform([[1.0], [2.0], [9.0], [float("nan")]]).ravel()
    array([1., 2., 9., 2.])
    """

    affine = False
    fills_missing = True

    def __init__(
        self,
        strategy: Literal["mean", "median", "constant", "em"] = "mean",
        fill_value: float | None = None,
        *,
        max_iter: int = 1000,
        tol: float = 1e-8,
    ) -> None:
        self.strategy = strategy
        self.fill_value = fill_value
        self.max_iter = max_iter
        self.tol = tol

    @property
    def needs(self) -> str:  # type: ignore[override]
        return _NEEDS.get(str(self.strategy), "gaps")

    @property
    def statistics_(self) -> Array:
        """What fills each column."""
        step = self.steps_[0]
        if isinstance(step, RegressionFill):
            return np.asarray(step.mean)
        assert isinstance(step, FillGaps)
        return np.asarray(step.values)

    @property
    def n_iter_(self) -> int:
        """The number of iterations that "em" took, or 1 for another strategy."""
        return int(self._fit.attributes.get("n_iter", 1))

    def validate(self) -> None:
        if not (isinstance(self.strategy, str) and self.strategy in _NEEDS):
            raise bad_parameter(self, "strategy", f"one of {tuple(_NEEDS)}")
        if not (self.fill_value is None or is_number(self.fill_value)):
            raise bad_parameter(self, "fill_value", "a finite number or None")
        iterative.limits(self)

    def learn(self, summary: Summary) -> Step:
        if self.strategy == "em":
            from .em import learn_by_em

            return learn_by_em(self, summary)
        if self.strategy == "constant":
            return FillGaps(np.full(summary.n_features, float(self.fill_value or 0)))
        if self.strategy == "median":
            return FillGaps(summary.quantiles([0.5])[0])
        return FillGaps(np.nan_to_num(summary.observed_mean))
