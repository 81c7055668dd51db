"""Control charts of T² and Q."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._checks import is_number
from .._model.fitted import fit_of
from .._types import AnyArray, Array
from ..diagnostics import hotelling_t2, reconstruction_error
from ..stage import Stage

#: A long series is cut into about this many runs: more than a plot has pixels across.
RUNS = 2000
_STATISTICS = {
    "t2": ("T²", hotelling_t2, "C0"),
    "q": ("Q", reconstruction_error, "C2"),
}


def _envelope(values: Array) -> AnyArray:
    """The rows with the lowest and the highest value of each run, so that no spike is lost."""
    length = math.ceil(len(values) / RUNS)
    runs = np.pad(values, (0, -len(values) % length), mode="edge").reshape(-1, length)
    starts = np.arange(0, len(values), length)
    lowest, highest = np.fmin(runs, np.inf).argmin(axis=1), np.fmax(runs, -np.inf).argmax(axis=1)
    return np.union1d(starts + lowest, starts + highest)


def check_limits(limits: Any) -> None:
    if limits is not None and not (np.shape(limits) == (2,) and all(map(is_number, limits))):
        raise ValueError(
            f"limits must be the pair (t2, q) that control_limits gives, not {limits!r:.80}."
        )


def linear_part(values: Array, limit: float | None) -> float | None:
    """Where an axis should turn logarithmic, if a large fault would flatten the ordinary rows."""
    values = values[~np.isnan(values)]
    usual = limit if limit is not None else float(np.median(values)) if len(values) else 0.0
    if usual > 0 and values.max(initial=0) > 20 * usual:
        return float(10 ** math.floor(math.log10(usual)))
    return None


def _draw(ax: Axes, name: str, values: Array, limit: float | None, color: str) -> None:
    rows = _envelope(values)
    marker = "." if len(rows) < 50 else ""
    ax.plot(rows, values[rows], color=color, linewidth=0.7, marker=marker, label=name)
    if limit is not None:
        alarms = rows[values[rows] > limit]
        ax.plot(alarms, values[alarms], "o", color="C3", markersize=2.5, markeredgewidth=0)
        count = np.count_nonzero(values > limit)
        label = f"limit {limit:.4g}: {count:,} of {len(values):,} over"
        ax.axhline(limit, color=color, linestyle="--", linewidth=1.2, label=label, zorder=3)
    if (linear := linear_part(values, limit)) is not None:
        ax.set_yscale("symlog", linthresh=linear)


def control_chart(
    model: Stage,
    X: Any,
    limits: Sequence[float] | None = None,
    *,
    statistic: Literal["both", "t2", "q"] = "both",
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """Draws Hotelling's T² and Q of each row in order, and marks the rows over a limit.

    Of over 2,000 rows it draws the lowest and highest of each of 2,000 runs, so no spike is lost. A
    chart with a very large value is logarithmic in its upper part.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array-like, data frame or record
        Anything that `transform` takes.
    limits : ControlLimits, optional
        Take them from ordinary rows, not from those that are being watched.
    statistic : {"both", "t2", "q"}, default="both"
        What to draw.
    ax : matplotlib Axes or a pair of them, optional
        Where to draw, by default a new figure. A single one gets both statistics.

    Returns
    -------
    Axes or a pair of them
        One for each statistic, unless a single one was given.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> model = ep.PCA(3, standardize=True).fit(X[:59])
    >>> limits = ep.diagnostics.control_limits(model, X[:59])
    >>> t2_axes, q_axes = ep.plot.control_chart(model, X, limits)
    """
    fit_of(model)
    if statistic not in ("both", *_STATISTICS):
        raise ValueError(f"statistic must be 'both', 't2' or 'q', not {statistic!r}.")
    check_limits(limits)
    series = [
        (name, np.asarray(measure(model, X), float).reshape(-1), limit, color)
        for (key, (name, measure, color)), limit in zip(
            _STATISTICS.items(), (None, None) if limits is None else limits, strict=True
        )
        if statistic in ("both", key)
    ]
    if not len(series[0][1]):
        raise ValueError("X has no rows to plot.")
    if ax is None:
        size = (8, 0.6 + 2.2 * len(series))
        ax = pyplot.subplots(len(series), sharex=True, figsize=size, layout="constrained")[1]
    panels = [ax] * len(series) if isinstance(ax, Axes) else list(ax)
    if len(panels) != len(series):
        raise ValueError(f"ax must be one axes or {len(series)}, not {len(panels)}.")

    for panel, drawn in zip(panels, series, strict=True):
        _draw(panel, *drawn)
    for panel in dict.fromkeys(panels):
        names = [drawn[0] for on, drawn in zip(panels, series, strict=True) if on is panel]
        panel.set_ylabel(" and ".join(names))
        panel.set_ylim(bottom=0)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        panel.xaxis.set_major_formatter("{x:,.0f}")
        above: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        panel.legend(ncols=2, fontsize="small", frameon=False, **above)
    panels[-1].set_xlabel("row")
    return ax
