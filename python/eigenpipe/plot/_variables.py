"""How the variables relate to the components."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from .._checks import check_limit
from .._model.description import Description
from .._model.fitted import fit_of
from .._types import AnyArray, Array
from ..diagnostics import correlations
from ..diagnostics._frames import columns_before
from ..stage import Stage
from ._arrows import draw_arrows
from ._canvas import (
    GREY,
    LITERAL,
    axes_or_new,
    basis_of,
    legend,
    loadings_of,
    pair_of,
    plane,
    size_in_points,
)


def correlation_circle(
    model: Stage,
    components: Sequence[int] = (0, 1),
    *,
    labels: Iterable[object] | None = None,
    max_labels: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """Draws each variable as an arrow to its correlations with two components.

    An arrow that reaches the unit circle is a variable that those two explain in full.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    components : pair of int, default=(0, 1)
        Which of the kept components to draw, counted from 0.
    labels : sequence, optional
        Names for the columns of a model that was fitted on an array.
    max_labels : int, default=15
        How many arrows to name. They are long ones that point in different directions.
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
    >>> ep.plot.correlation_circle(ep.PCA(3, standardize=True).fit(X), (0, 2)).get_ylabel()
    'PC3 (11.1%)'
    """
    description = Description(fit_of(model), labels)
    basis_of(description)
    check_limit("max_labels", max_labels, 0)
    pair, names = pair_of(components, len(description.names)), description.variables()
    tips = np.asarray(correlations(model))[:, pair]

    ax = axes_or_new(ax, (6, 6))
    ax.add_patch(Circle((0, 0), 1, fill=False, color=GREY))
    plane(ax, [description.title(at) for at in pair])
    draw_arrows(ax, tips, names, max_labels, "C0")
    ticks = [-1, -0.5, 0, 0.5, 1]
    ax.set(xlim=(-1.25, 1.25), ylim=(-1.25, 1.25), xticks=ticks, yticks=ticks, aspect="equal")
    return ax


def _strongest_rows(values: Array, count: int) -> AnyArray:
    """Each component's strongest variable, then each one's second, and so on; in their order."""
    sizes = np.abs(values)
    places = np.argsort(np.argsort(-sizes, axis=0, kind="stable"), axis=0)
    # A null component has no strongest variable.
    best = np.where(sizes > 0, places, len(values)).min(axis=1)
    return np.sort(np.lexsort((-sizes.max(axis=1), best))[:count])


def _positions(labels: Sequence[object]) -> Array | None:
    """The labels as numbers, such as wavelengths, if they are numbers that run one way."""
    try:
        positions = np.array([float(str(label)) for label in labels])
    except ValueError:
        return None
    steps = np.diff(positions)
    is_axis = np.isfinite(positions).all() and ((steps > 0).all() or (steps < 0).all())
    return positions if is_axis else None


def _draw_lines(
    description: Description, labels: Sequence[object] | None, count: int, ax: Axes | None
) -> Axes:
    values, names = loadings_of(description)[:, :count], description.variables()
    own = columns_before(description.fit, basis_of(description).first)
    positions = _positions(own if labels is None else labels)

    ax = axes_or_new(ax, (8, 4.2))
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0.5)
    x = np.arange(len(values)) if positions is None else positions
    lines = ax.plot(x, values, linewidth=1.2, marker="." if len(values) <= 30 else "")
    for at, line in enumerate(lines):
        line.set(label=description.names[at], linestyle=("-", "--", ":", "-.")[at // 10 % 4])
    if positions is None and (labels is not None or description.fit.labels is not None):
        ticks = np.array(MaxNLocator(20, integer=True).tick_values(0, len(x) - 1), int)
        ticks = np.unique(ticks[(ticks >= 0) & (ticks < len(x))])
        ax.set_xticks(ticks, [names[at] for at in ticks], rotation=45, ha="right", **LITERAL)
    elif x[0] > x[-1]:
        ax.xaxis.set_inverted(True)
    ax.margins(x=0.01)
    ax.set(xlabel="variable", ylabel="weight" if description.variance is None else "loading")
    titles = [description.title(at) for at in range(len(lines))]
    legend(ax, lines, titles, loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0)
    return ax


def loadings(
    model: Stage,
    *,
    kind: Literal["heatmap", "lines"] = "heatmap",
    labels: Iterable[object] | None = None,
    max_variables: int = 40,
    max_components: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draws `loadings_` as a heat map, or as a line for each component.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    kind : {"heatmap", "lines"}, default="heatmap"
        Lines suit spectra. Labels that are numbers in order, such as wavelengths, are then the
        horizontal axis.
    labels : sequence, optional
        Names for the columns of a model that was fitted on an array.
    max_variables : int, default=40
        Of more than this, a heat map shows each component's strongest variable, then each one's
        second, and so on.
    max_components : int, default=12
        How many components to draw.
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
    >>> ep.plot.loadings(ep.PCA(3, standardize=True).fit(X)).figure.savefig("loadings.png")
    """
    labels = None if labels is None else list(labels)
    description = Description(fit_of(model), labels)
    check_limit("max_variables", max_variables)
    check_limit("max_components", max_components)
    if kind not in ("heatmap", "lines", "line"):
        raise ValueError(f"kind must be 'heatmap' or 'lines', not {kind!r}.")
    if kind != "heatmap":
        return _draw_lines(description, labels, max_components, ax)
    whole, names = loadings_of(description), description.variables()
    rows = _strongest_rows(whole[:, :max_components], max_variables)
    values = whole[rows, :max_components]
    height, width = values.shape

    ax = axes_or_new(ax, (min(3.8 + 0.5 * width, 16), min(max(1.2 + 0.22 * height, 2.5), 40)))
    limit = float(np.abs(values).max()) or 1.0
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="weight" if description.variance is None else "loading")
    cell_width, cell_height = np.divide(size_in_points(ax), (width, height))
    ax.set_yticks(
        range(height), [names[at] for at in rows], fontsize=min(9, 0.85 * cell_height), **LITERAL
    )
    ax.set_xticks(
        range(width),
        description.names[:width],
        fontsize=min(9, 0.6 * cell_width),
        rotation=0 if cell_width > 30 else 90,
        **LITERAL,
    )
    if height < len(whole):
        ax.set_ylabel(f"the {height} strongest of {len(whole):,} variables")
    if width < whole.shape[1]:
        ax.set_xlabel(f"the first {width} of {whole.shape[1]:,} components")
    if cell_width > 30 and cell_height > 10 and 0.1 <= limit < 1000:
        digits = 2 if limit < 10 else 1 if limit < 100 else 0
        for row, column in np.ndindex(height, width):
            value = values[row, column]
            color = "white" if abs(value) > 0.6 * limit else "black"
            text = f"{value:z.{digits}f}"
            ax.text(column, row, text, ha="center", va="center", fontsize=7, color=color)
    return ax
