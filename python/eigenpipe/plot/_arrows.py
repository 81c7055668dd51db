"""Variables as arrows from the origin, with labels that keep clear of one another."""

import itertools
from collections.abc import Sequence

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from .._model.description import largest
from .._types import Array
from ._canvas import GREY, LITERAL, note, size_in_points

#: Where a label may go: points away from its arrow's tip, and radians off the arrow's direction.
_DISTANCES = (2, 8, 16, 26, 38, 52, 70, 90)
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 120, -120, 150, -150, 180])


class _LabelPlacer(Artist):
    """Moves each label to the nearest free place, or hides it if there is none.

    It does so whenever the axes are drawn, since only then is their size known.
    """

    zorder = -1

    def __init__(self, ax: Axes, labels: Sequence[Annotation]) -> None:
        super().__init__()
        self._ax, self._labels = ax, labels
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        ax, point = self._ax, self._ax.figure.dpi / 72
        frame, origin = ax.get_window_extent(), ax.transData.transform((0, 0))
        tips = [ax.transData.transform(label.xy) for label in self._labels]
        taken = [Bbox([tip - point, tip + point]) for tip in tips]
        others = [ax.get_legend(), *(text for text in ax.texts if text not in self._labels)]
        taken += [other.get_window_extent(renderer) for other in others if other is not None]
        for label, tip in zip(self._labels, tips, strict=True):
            label.set_visible(True)
            half = (np.array(Text.get_window_extent(label, renderer).size) + 2 * point) / 2
            angles = np.arctan2(*(tip - origin)[::-1]) + _TURNS
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
            # From the middle of a label's box to its edge or corner that faces the tip.
            reach = half * directions / np.abs(directions).max(axis=1, keepdims=True)
            for distance, turn in itertools.product(_DISTANCES, range(len(_TURNS))):
                offset = reach[turn] + directions[turn] * distance * point
                box = Bbox([tip + offset - half, tip + offset + half])
                inside = frame.contains(*box.min) and frame.contains(*box.max)
                if inside and not box.count_overlaps(taken):
                    taken.append(box)
                    label.xyann = tuple(offset / point)
                    assert label.arrow_patch is not None
                    label.arrow_patch.set_visible(distance > _DISTANCES[0])
                    break
            else:
                label.set_visible(False)


def _to_label(tips: Array, count: int) -> list[int]:
    """Long arrows that point different ways, since the very longest tend to be a bundle."""
    if len(tips) <= count:
        return list(largest(np.hypot(*tips.T), count))
    lengths = np.hypot(*tips.T)
    gaps, chosen = lengths, list[int]()
    while len(chosen) < count:
        merit = lengths**2 * gaps
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
        gaps = np.minimum(gaps, np.hypot(*(tips - tips[chosen[-1]]).T))
    return chosen


def draw_arrows(ax: Axes, tips: Array, labels: Sequence[str], max_labels: int, color: str) -> None:
    """An arrow to each row of `tips`. Up to `max_labels` are named, and the rest are faint."""
    named = _to_label(tips, max_labels)
    faint = np.setdiff1d(np.arange(len(tips)), named)
    for rows, shade, alpha in ((faint, GREY, 0.45), (np.array(named, int), color, 1)):
        if len(rows):
            ax.quiver(
                *np.zeros((2, len(rows))),
                *tips[rows].T,
                angles="xy",
                scale_units="xy",
                scale=1,
                units="inches",
                width=0.012,
                headwidth=5,
                headlength=7,
                headaxislength=6,
                color=shade,
                alpha=alpha,
                zorder=2,
            )
    if len(faint) and named:
        note(ax, f"{len(named)} of {len(tips):,} variables named")
    draw_labels(ax, tips[named], [labels[at] for at in named])


def draw_labels(ax: Axes, points: Array, labels: Sequence[str]) -> None:
    """Names `points`, with the first labels given the nearest places."""
    texts = [
        ax.annotate(
            label,
            tuple(point),
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=np.clip(min(size_in_points(ax)) / 36, 6, 9),
            in_layout=False,
            arrowprops={
                "arrowstyle": "-",
                "linestyle": ":",
                "linewidth": 0.7,
                "color": rcParams["text.color"],
                "shrinkA": 0,
                "shrinkB": 0,
            },
            bbox={"boxstyle": "square,pad=0", "fc": ax.get_facecolor(), "lw": 0, "alpha": 0.7},
            **LITERAL,
        )
        for point, label in zip(points, labels, strict=True)
    ]
    ax.add_artist(_LabelPlacer(ax, texts))
