"""The rows in the plane of two components."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from .._checks import check_limit
from .._model.apply import apply
from .._model.description import Description, short_labels
from .._model.fitted import FittedStep, fit_of
from .._types import Array
from ..stage import Stage
from ..steps import Affine
from ._arrows import draw_arrows
from ._canvas import axes_or_new, basis_of, loadings_of, pair_of, plane
from ._points import Points


def _two_outputs(model: Stage, X: Any, pair: list[int], steps: int) -> Array:
    """Two of the outputs of the model's first `steps`. The others are never stored."""
    first = model._fit.steps[:steps]
    width = model._fit.with_steps(first).model.n_outputs
    picking = Affine(matrix=np.equal.outer(np.arange(width), pair), orthonormal=True)._compile()
    picked = model._fit.with_steps([*first, FittedStep(picking, "score", None, None, {})])
    return np.asarray(apply(picked, type(model).__name__, X), float).reshape(-1, 2)


def scores(
    model: Stage,
    X: Any,
    groups: Any = None,
    *,
    components: Sequence[int] = (0, 1),
    max_points: int = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Draws two columns of `model.transform(X)` as points, before any `Quantize`.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array-like, data frame or record
        Anything that `transform` takes.
    groups : array-like or label, optional
        What colours the points: one value for each row, or the name of a column of `X`. Categories
        keep their declared order, and text goes in natural order, with "week 2" before "week 10".
        Up to 40 groups get a legend, which stands beside the axes if there are over five. Beyond
        that, numbers get a colour bar, and of other values the nine commonest are told apart. More
        than ten numbers that are not all whole also get a colour bar.
    components : pair of int, default=(0, 1)
        Which of the kept components to draw, counted from 0.
    max_points : int, default=20000
        Of more rows than this, a seeded sample is drawn, with the outliers and 50 rows of each
        group.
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
    >>> ep.plot.scores(ep.PCA(2, standardize=True).fit(X), X, "proline").get_xlabel()
    'PC1 (36.2%)'
    """
    fit = fit_of(model).without_codes()
    description = Description(fit)
    check_limit("max_points", max_points)
    pair = pair_of(components, fit.model.n_outputs)
    if description.is_output and description.names:
        titles = [description.title(at) for at in pair]
    else:
        titles = short_labels(fit.output_names[at] for at in pair)
    points = Points(_two_outputs(model, X, pair, len(fit.steps)), X, groups)

    ax = axes_or_new(ax, (6.4 + points.legend_inches, 4.8))
    points.draw(ax, max_points)
    plane(ax, titles)
    return ax


def biplot(
    model: Stage,
    X: Any,
    groups: Any = None,
    *,
    components: Sequence[int] = (0, 1),
    labels: Iterable[object] | None = None,
    max_labels: int = 15,
    max_points: int = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Draws the rows' scores, scaled to unit variance, and the variables' loadings as arrows.

    The arrows share one scale, chosen to fill the plot. The inner product of a point and an arrow
    is proportional to the row's centred value of that variable, as far as these two components tell
    it.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array, frame or records
        The rows to draw.
    groups : label or sequence, optional
        What colours the points, as for `scores`.
    components : pair of int, default=(0, 1)
        Which components to draw, counted from 0.
    labels : sequence, optional
        Names for the columns of a model that was fitted on an array.
    max_labels : int, default=15
        The most arrows to label.
    max_points : int, default=20000
        The most points to draw, as for `scores`.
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
    >>> axes = ep.plot.biplot(ep.PCA(2, standardize=True).fit(X), X)
    >>> axes.get_xlabel()
    'PC1 (36.2%)'
    """
    description = Description(fit_of(model), labels)
    basis = basis_of(description)
    check_limit("max_points", max_points)
    check_limit("max_labels", max_labels, 0)
    pair, names = pair_of(components, len(description.names)), description.variables()
    deviations = basis.deviations[pair]
    coordinates = _two_outputs(model, X, pair, basis.last + 1) / np.where(deviations, deviations, 1)
    points = Points(coordinates, X, groups)
    tips = loadings_of(description)[:, pair]
    tips *= 0.75 * (np.abs(coordinates).max() or 1) / (np.hypot(*tips.T).max() or 1)

    ax = axes_or_new(ax, (6.4 + points.legend_inches, 6))
    points.draw(ax, max_points)
    plane(ax, [description.title(at) for at in pair])
    draw_arrows(ax, tips, names, max_labels, rcParams["text.color"])
    ax.update_datalim(1.25 * tips)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    return ax
