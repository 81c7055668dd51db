"""Components as images."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from .._checks import check_limit, is_count
from .._model.description import Description
from .._model.fitted import fit_of
from ..stage import Stage
from ._canvas import LITERAL, axes_or_new, loadings_of, size_in_points


def _image_shape(shape: Sequence[int] | None, pixels: int) -> tuple[int, ...]:
    sides = (math.isqrt(pixels),) * 2 if shape is None else tuple(np.atleast_1d(shape).tolist())
    is_image = len(sides) >= 2 and sides[2:] in ((), (1,), (3,))
    if not (is_image and all(is_count(side, 1) for side in sides) and math.prod(sides) == pixels):
        raise ValueError(
            f"shape must be (height, width) or (height, width, 3) with {pixels} values in all, "
            f"not {shape!r}."
        )
    return sides


def component_images(
    model: Stage,
    shape: Sequence[int] | None = None,
    *,
    max_components: int = 12,
    columns: int = 6,
    cmap: str = "gray",
    ax: Axes | None = None,
) -> Axes:
    """Draws components as images. Each has its own contrast, with 0 in the middle of the colours.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    shape : tuple of int, optional
        (height, width), or (height, width, 3) for colour. Square images need none.
    max_components : int, default=12
        How many components to draw.
    columns : int, default=6
        How many of them stand in a row.
    cmap : str, default="gray"
        The name of a matplotlib colour map.
    ax : matplotlib Axes, optional
        Where to draw, by default a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_digits
    >>> ep.plot.component_images(ep.PCA(12).fit(load_digits().data)).figure.savefig("digits.png")
    """
    description = Description(fit_of(model))
    check_limit("max_components", max_components)
    check_limit("columns", columns)
    vectors = loadings_of(description).T[:max_components]
    sides = _image_shape(shape, vectors.shape[1])
    columns = min(columns, len(vectors))
    rows = math.ceil(len(vectors) / columns)
    # Each image is 1 wide, with a gap at its right and room for a title above it.
    height = sides[0] / sides[1]
    across, down = 1.06, height + 0.24

    inches = min(1.25, 16 / (columns * across), 16 / (rows * down))
    ax = axes_or_new(ax, (max(2, inches * columns * across), max(1, inches * rows * down)))
    points = min(np.divide(size_in_points(ax), (columns * across, rows * down)))
    for at, vector in enumerate(vectors):
        left, top = at % columns * across, (at // columns + 1) * down - height
        levels = 0.5 + 0.5 * vector / (np.abs(vector).max() or 1)
        extent = (left, left + 1, top + height, top)
        ax.imshow(levels.reshape(sides), cmap=cmap, vmin=0, vmax=1, extent=extent, origin="upper")
        ax.text(
            left + 0.5,
            top - 0.03,
            description.title(at),
            ha="center",
            va="bottom",
            fontsize=min(9, points / 7),
            **LITERAL,
        )
    ax.set(xlim=(0, (columns - 1) * across + 1), ylim=(rows * down, 0))
    ax.set_axis_off()
    return ax
