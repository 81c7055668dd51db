"""What all the plots share: axes, colours, literal text and checks of arguments."""

from collections.abc import Sequence
from typing import Any

from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .._checks import is_count
from .._model.basis import Basis
from .._model.description import Description
from .._types import Array

GREY = "0.65"
#: Text properties under which dollar signs and backslashes are shown as they are.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    return pyplot.figure(figsize=size, layout="constrained").add_subplot() if ax is None else ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    box = ax.get_window_extent()
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def legend(
    ax: Axes,
    handles: Sequence[Artist],
    labels: Sequence[str],
    title: str | None = None,
    **options: Any,
) -> None:
    # The labels go in afterwards, since matplotlib may drop those that start with an underscore.
    box = ax.legend(handles, ["label"] * len(labels), fontsize="small", **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    if title is not None:
        box.set_title(title)
        box.get_title().set(fontsize="small", **LITERAL)


def note(ax: Axes, text: str) -> None:
    """Says in a corner what the picture leaves out."""
    ax.annotate(
        text,
        (1, 0),
        (-3, 3),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        va="bottom",
        fontsize="x-small",
        alpha=0.8,
    )


def plane(ax: Axes, titles: Sequence[str]) -> None:
    """Titles the axes and draws them through the origin."""
    ax.set_xlabel(titles[0], **LITERAL)
    ax.set_ylabel(titles[1], **LITERAL)
    for line in (ax.axhline, ax.axvline):
        line(0, color=GREY, linewidth=0.6, zorder=0.5)


def pair_of(components: Sequence[int], count: int) -> list[int]:
    if count < 2:
        raise ValueError(f"This plot needs 2 components, but the model has {count}.")
    pair = list(components) if hasattr(components, "__iter__") else []
    if len(pair) != 2 or not all(is_count(at, 0) and at < count for at in pair):
        raise ValueError(
            f"components must be two positions from 0 to {count - 1}, not {components!r}."
        )
    return pair


def basis_of(description: Description) -> Basis:
    if description.basis is None:
        raise ValueError("This plot needs a model with linear components, such as a PCA's.")
    return description.basis


def loadings_of(description: Description) -> Array:
    return basis_of(description).loadings
