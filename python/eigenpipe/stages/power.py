"""The Yeo–Johnson transform, with each column's power by maximum likelihood."""

import math
import operator
from functools import partial

import numpy as np

from .. import _core
from .._types import Array
from ..steps import YeoJohnson
from ..summary import Summary
from .scaling import Columnwise

#: Bisection alone would settle any bracket within this many passes.
MAX_PASSES = 100
#: Newton's error is about the square of its last step, measured in the column's own scale.
LAST_STEP = 1e-5
#: Transformed values that differ by this much of their size keep about six digits of that.
LEAST_SPREAD = 1e-10
_FLOAT = np.finfo(float)
#: The logarithms of the least and the greatest transformed values whose squares are safe.
_LOG_LEAST = (math.log(_FLOAT.tiny) - math.log(_FLOAT.eps)) / 2
_LOG_MOST = (math.log(_FLOAT.max) + math.log(_FLOAT.eps)) / 2


def _bracket(minimum: Array, maximum: Array) -> tuple[Array, Array]:
    """The powers that neither overflow nor vanish on 20 times the range, as in SciPy."""
    log = np.logaddexp(0, np.log(np.maximum(-minimum, maximum)) + math.log(20))
    low, high = _LOG_LEAST / log, _LOG_MOST / log
    return (
        np.select([minimum >= 0, maximum < 0], [low, 2 - high], np.maximum(low, 2 - high)),
        np.select([minimum >= 0, maximum < 0], [high, 2 - low], np.minimum(high, 2 - low)),
    )


def _least_power(minimum: Array, maximum: Array, span: Array) -> Array:
    """A negative power maps values far from 0 to nearly one number. This keeps them apart."""
    nearest = np.log1p(np.maximum(np.maximum(minimum, -maximum), 0))
    room = np.minimum(np.log(LEAST_SPREAD / np.minimum(span, 1)), 0)
    return np.where(nearest > 0, room / nearest, -np.inf)


def _sums(lambdas: Array, origins: Array, rows: _core.Rows) -> Array:
    return _core.yeo_johnson_sums(rows, lambdas, origins)


def _derivatives(summary: Summary, lambdas: Array, origins: Array) -> tuple[Array, Array]:
    """The slope and curvature in λ of each column's negative log-likelihood for one value."""
    sums = summary.reduce(partial(_sums, lambdas, origins), operator.add).reshape(-1, 8).T
    logs, y, y1, y2, squares, with_y1, second = sums[1:] / sums[0]
    variance = squares - y * y
    half = (with_y1 - y * y1) / variance
    return half - logs, (second - y1 * y1 - y * y2) / variance - 2 * half * half


def _maximum_likelihood(summary: Summary) -> Array:
    """Newton's method within a bracket, for all columns at once. The likelihood is concave."""
    minimum, maximum, mean = summary.minimum, summary.maximum, summary.mean
    is_open = summary.variance > 0
    origins = np.copysign(np.log1p(abs(mean)), mean) * ((minimum >= 0) | (maximum < 0))
    ends = np.array([minimum, maximum])
    span = np.ptp(np.copysign(np.log1p(abs(ends)), ends), axis=0)
    low, high = _bracket(minimum, maximum)
    least = _least_power(minimum, maximum, span)
    low = np.where(minimum > 0, np.maximum(low, least), low)
    high = np.where(maximum < 0, np.minimum(high, 2 - least), high)
    # A long tail dominates the sums at λ = 1, where the likelihood then shows no curvature.
    skew = (maximum + minimum - 2 * mean) / (maximum - minimum)
    start = 1 - np.sign(skew) * (abs(skew) > 0.8) * (span > 3)
    lambdas, reach = np.where(is_open, np.clip(start, low, high), 1.0), 4 / span
    for _ in range(MAX_PASSES):
        if not is_open.any():
            break
        slope, curvature = _derivatives(summary, np.where(is_open, lambdas, np.nan), origins)
        # Sums that overflow lie too far from λ = 1.
        rises = np.where(np.isfinite(slope), slope > 0, lambdas > 1)
        low, high = np.where(rises, low, lambdas), np.where(rises, lambdas, high)
        newton = np.where(curvature > 0, abs(slope / curvature), np.inf)
        length = np.fmin(newton, reach)
        reach = np.where(length == reach, 4 * reach, reach)
        room = np.where(rises, lambdas - low, high - lambdas)
        length = np.where(length < room, length, room / 2)
        lambdas = np.where(is_open, lambdas + np.where(rises, -length, length), lambdas)
        is_open &= length * span > np.where(length == newton, LAST_STEP, LAST_STEP**1.5)
    return lambdas


class PowerTransform(Columnwise):
    """Makes each column more nearly normal by the Yeo–Johnson transform, without scaling it.

    A value `x ≥ 0` becomes `((1 + x)**λ - 1) / λ`, and a negative one the mirror image with 2 − λ.
    Each λ maximises the normal likelihood of the column's observed values. That needs the rows, so
    `partial_fit` refuses this stage. Follow it with `Standardize(ddof=0)` for the result of
    scikit-learn's `PowerTransformer`.

    For a column far from 0, such as years, λ stops short of a power that would round all its values
    to one number. Centre or standardize such a column first. A negative λ maps large values towards
    −1/λ, and the inverse gives a score beyond that limit the largest value that it can tell apart.

    Attributes
    ----------
    lambdas_ : ndarray of shape (n_features,)
        Each column's λ. That of a constant column is 1, which changes nothing.

    Examples
    --------
    >>> import numpy as np, eigenpipe as ep
    >>> X = np.expm1(np.linspace(1, 9, 200))[:, None]
    >>> ep.PowerTransform().fit(X).lambdas_.round(3) + 0.0
    array([0.])
    """

    needs = "rows"
    affine = False

    @property
    def lambdas_(self) -> Array:
        """Each column's λ."""
        return self._fit.steps[0].step.parts()["lambdas"]

    def learn(self, summary: Summary) -> YeoJohnson:
        # Columns that are constant or settled are carried along as NaN.
        with np.errstate(all="ignore"):
            return YeoJohnson(_maximum_likelihood(summary))
