"""The step that fills missing values from the rest of their row."""

from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from .._types import Array
from ._base import Step, _optional


class RegressionFill(Step):
    """Replaces NaN by its expectation under a normal distribution, given the rest of its row.

    Parameters
    ----------
    mean, deviation : array-like of shape (p,)
        They define `z = (x - mean) / deviation`. A column whose deviation is 0 predicts nothing.
    precision : array-like of shape (p, p), optional
        The inverse of the covariance of `z`.
    loadings, noise : array-like of shape (p, r) and (p,), optional
        In place of `precision`: that covariance is `loadings @ loadings.T + diag(noise)`.
    lost_covariance : array-like of shape (p, p), optional
        What the covariance of the filled training rows lacks, with divisor n. Later stages see the
        sum of the two.
    information : float, default=1
        With `lost_covariance`, the fraction of the rows that later stages count as effective.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class Twins(ep.Stage):
    ...     needs, affine, fills_missing = "nothing", False, True
    ...     def learn(self, summary):
    ...         return ep.RegressionFill([0, 0], [1, 1], [[4, -3], [-3, 4]])
    >>> Twins().fit([[0, 1], [1, 0]]).transform([2, float("nan")])
    array([2. , 1.5])
    """

    _kind = "regression_fill"

    def __init__(
        self,
        mean: ArrayLike,
        deviation: ArrayLike,
        precision: ArrayLike | None = None,
        *,
        loadings: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        lost_covariance: ArrayLike | None = None,
        information: float = 1.0,
    ) -> None:
        self.mean = mean
        self.deviation = deviation
        self.precision = precision
        self.loadings = loadings
        self.noise = noise
        self.lost_covariance = lost_covariance
        self.information = information

    def _compile(self) -> _core.Step:
        shapes = {"mean": 1, "deviation": 1, "precision": 2, "loadings": 2, "noise": 1}
        parts = {name: _optional(name, getattr(self, name), own) for name, own in shapes.items()}
        given = {name: values for name, values in parts.items() if values is not None}
        return _core.Step(f'{{"kind":"{self._kind}"}}', given)

    @classmethod
    def _decompile(cls, record: dict[str, Any], parts: dict[str, Any]) -> RegressionFill:
        return RegressionFill(**parts)

    def _lost(self) -> tuple[Array, float] | None:
        if not 0 < self.information <= 1:
            raise ValueError(f"information must be above 0 and at most 1, not {self.information}")
        lost = _optional("lost_covariance", self.lost_covariance, 2)
        return None if lost is None else (lost, float(self.information))
