"""The scree plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._checks import check_limit
from .._model.fitted import fit_of
from ..stage import Stage
from ._canvas import GREY, axes_or_new


def scree(
    model: Stage, *, max_components: int | None = None, log: bool = False, ax: Axes | None = None
) -> Axes:
    """Draws the eigenvalues by rank, with a dashed line where the kept ones end or begin.

    A dotted line is the threshold that the selection rule held them to. Only the eigenvalues that
    the fit computed are drawn, which on a large table may end at the cut.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    max_components : int, optional
        How many to draw: by default 30, or twice as far as the last kept one.
    log : bool, default=False
        Whether the axis of the eigenvalues is logarithmic.
    ax : matplotlib Axes, optional
        Where to draw, by default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.plot.scree(ep.PCA("kaiser", standardize=True).fit(X)).figure.savefig("scree.png")
    """
    fit = fit_of(model)
    attributes = fit.attributes
    if fit.components is None or not {"spectrum", "ranks"} <= attributes.keys():
        raise ValueError("This plot needs a model that holds a PCA.")
    spectrum, total = attributes["spectrum"], float(attributes["total_variance"])
    ranks = attributes["ranks"].astype(int)
    if max_components is None:
        max_components = max(30, 2 * (int(ranks[-1]) + 1))
    check_limit("max_components", max_components)
    ratio = spectrum[ranks].sum() / (total or 1)
    length = min(model.n_samples_, fit.components.shape[1])
    is_kept = np.isin(np.arange(length), ranks)
    values = spectrum[:max_components]
    x, kept = np.arange(1, len(values) + 1), is_kept[: len(values)]

    ax = axes_or_new(ax)
    ax.plot(x, values, color=GREY, linewidth=1)
    dots: dict[str, Any] = {"markersize": 5 if len(values) <= 60 else 2, "zorder": 3}
    label = f"{len(ranks):,} kept: {ratio:.1%} of the variance"
    ax.plot(x[kept], values[kept], "o", color="C0", label=label, **dots)
    if len(ranks) < length:
        label = f"{length - len(ranks):,} dropped: {max(0, 1 - ratio) if total else 0:.1%}"
        ax.plot(x[~kept], values[~kept], "o", color=GREY, label=label, **dots)
    if len(cutoff := attributes.get("cutoff", values[:0])[: len(values)]):
        style: dict[str, Any] = {"color": "C1", "linestyle": ":", "linewidth": 1.6}
        if cutoff.min() == cutoff.max():
            ax.axhline(cutoff[0], label=f"threshold: {cutoff[0]:.3g}", **style)
        else:
            ax.plot(x[: len(cutoff)], cutoff, label="threshold", **style)
    # A rule that keeps every other component would fill the plot with lines.
    cuts = np.flatnonzero(np.diff(is_kept[: len(values) + 1])) + 1.5
    for cut in sorted({*cuts[:1], *cuts[-1:]}):
        ax.axvline(cut, color="C3", linestyle="--", linewidth=1)

    if log and total:
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.update_datalim([(1, 0)])
        ax.autoscale_view()
    if total:
        ratios = ax.secondary_yaxis(
            "right", functions=(lambda y: np.asarray(y) / total, lambda y: np.asarray(y) * total)
        )
        ratios.set_ylabel("explained variance ratio")
        ratios.yaxis.set_major_formatter(
            (lambda y, _: f"{100 * y:g}%") if log else PercentFormatter(1)
        )
    margin = 0.02 * len(values)
    ax.set(xlabel="component", ylabel="eigenvalue", xlim=(0.5 - margin, len(values) + 0.9 + margin))
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    ax.legend(loc="upper right", fontsize="small")
    return ax
