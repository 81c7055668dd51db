"""The influence plot: how far each row lies within the model, and from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._checks import check_limit
from .._model.description import short_labels
from .._types import AnyArray, Array
from ..diagnostics import control_limits, t2_and_q
from ..stage import Stage
from ._arrows import draw_labels
from ._canvas import axes_or_new
from ._control import check_limits, linear_part
from ._points import Points


def _screening_limits(model: Stage, X: Any) -> Sequence[float] | None:
    """Those of the training rows, if that is what `X` holds."""
    try:
        return control_limits(model, X, method="screening")
    except ValueError:
        return None


def _farthest(points: Array, limits: Sequence[float], count: int) -> AnyArray:
    """The rows that are farthest over a limit."""
    excess = (points / np.where(np.greater(limits, 0), limits, np.inf)).max(axis=1)
    over = np.flatnonzero(excess > 1)
    farthest: AnyArray = over[np.argsort(-excess[over], kind="stable")[:count]]
    return farthest


def influence(
    model: Stage,
    X: Any,
    limits: Sequence[float] | None = None,
    groups: Any = None,
    *,
    max_labels: int = 10,
    max_points: int = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Each row of `X` as a point, with Hotelling's T² across and Q up.

    A row at the right is extreme but fits the model, and one at the top does not fit it. A training
    row that is both has pulled the components towards itself.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model that holds a `PCA`.
    X : array-like
        The rows. Those with too few observed values to be measured are left out.
    limits : (float, float), optional
        The pair from `diagnostics.control_limits`, drawn as dashed lines. By default the training
        rows get their screening limits at 99%, and other rows get none.
    groups : array-like or str, optional
        What colours the points, as in `scores`.
    max_labels : int, default=10
        How many of the rows that are farthest over a limit are named, by index or by position.
    max_points : int, default=20000
        Of more rows than this, a sample is drawn together with the outliers.
    ax : Axes, optional
        Where to draw. By default that is a new figure.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> ep.plot.influence(ep.PCA(2).fit(X), X).get_ylabel()
    'Q'
    """
    check_limits(limits)
    check_limit("max_labels", max_labels, 0)
    check_limit("max_points", max_points)
    both = np.column_stack([np.asarray(values, float) for values in t2_and_q(model, X)])
    points = Points(both, X, groups)
    if np.isnan(both).all():
        raise ValueError("No row of X has more observed values than the model has components.")
    limits = _screening_limits(model, X) if limits is None else limits

    ax = axes_or_new(ax, (6.4 + points.legend_inches, 4.8))
    for at, set_scale in enumerate((ax.set_xscale, ax.set_yscale)):
        if linear := linear_part(both[:, at], None if limits is None else limits[at]):
            set_scale("symlog", linthresh=linear)
    points.draw(ax, max_points)
    if limits is not None:
        t2, q = limits
        for line, limit in ((ax.axvline, t2), (ax.axhline, q)):
            line(limit, color="C3", linestyle="--", linewidth=1)
        over = [np.count_nonzero(count) for count in (both > (t2, q)).T]
        title = (
            f"{over[0]:,} over the T² limit of {t2:.4g}, {over[1]:,} over the Q limit of {q:.4g}"
        )
        ax.set_title(title, loc="left", fontsize="small")
        rows, index = _farthest(both, limits, max_labels), getattr(X, "index", None)
        names = index[rows] if hasattr(index, "is_unique") and np.ndim(X) == 2 else rows  # type: ignore[index]
        draw_labels(ax, both[rows], short_labels(names))
    ax.update_datalim([(0, 0), (0, 0) if limits is None else (limits[0], limits[1])])
    ax.margins(0.06)
    ax.autoscale_view()
    ax.set(xlabel="T²", ylabel="Q", xlim=(0, None), ylim=(0, None))
    return ax
