"""Rows as points, coloured by group, in numbers that a picture can hold."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from .._model.description import short_labels
from .._types import AnyArray, Array
from ._canvas import GREY, LITERAL, legend
from ._groups import column_of, declared_order, factorize

_COLORS = colormaps["tab10"](np.arange(10))
_MARKERS = "o^sX"
#: Each group has a colour and a marker of its own.
MAX_GROUPS = len(_COLORS) * len(_MARKERS)
#: However small a group, this many of its rows are drawn.
LEAST_PER_GROUP = 50
#: Above this many points, the rare ones are drawn larger and on top.
CROWD = 5000
#: Thinning leaves a point in each occupied cell of a grid this many cells across.
GRID = 100


def _is_quantity(numbers: list[Any]) -> bool:
    """Whether these distinct numbers are measurements, and not the names of groups."""
    if len(numbers) > MAX_GROUPS:
        return True
    whole = all(value is None or float(value).is_integer() for value in numbers)
    return len(numbers) > len(_COLORS) and not whole


def _cells(points: Array, across: int) -> AnyArray:
    """Each point's cell in a square grid over them all."""
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    x, y = ((points - low) / np.where(span > 0, span, 1) * (across - 1)).astype(np.uint16).T
    return np.asarray(x * across + y)


def _is_rare(points: Array, codes: AnyArray) -> AnyArray:
    """Marks the points that lie alone or belong to a tiny group, which a crowd would hide."""
    cells = _cells(points, 12)
    alone = np.bincount(cells)[cells] <= 2
    return np.asarray(alone | (np.bincount(codes)[codes] <= 2 * LEAST_PER_GROUP))


def _thinned(points: Array, codes: AnyArray, count: int) -> AnyArray:
    """About `count` rows at random, with outliers and small groups added, in a random order."""
    # The order is random so that no group lies on top of another.
    order = np.random.default_rng(0).permutation(len(points))
    drawn = np.arange(len(points)) < count
    drawn[np.unique(_cells(points, GRID)[order], return_index=True)[1]] = True
    shuffled = codes[order]
    for code in range(codes.max() + 1):
        drawn[np.flatnonzero(shuffled == code)[:LEAST_PER_GROUP]] = True
    return order[drawn]


class Points:
    """Checks and sorts the groups first, so that a refusal leaves no figure behind."""

    def __init__(self, points: Array, X: Any, groups: Any) -> None:
        groups, title = column_of(X, groups)
        self.points, self.title = points, None if title is None else short_labels([title])[0]
        self.codes: AnyArray = np.zeros(len(points), int)
        self.names: list[str] = []
        self.quantity: AnyArray | None = None
        #: The code of the small groups that share one style.
        self.rest: int | None = None
        if not len(points):
            raise ValueError("X has no rows to plot.")
        if groups is None:
            return
        groups, declared = np.asarray(groups), declared_order(groups)
        if groups.shape not in ((len(points),), (len(points), 1)):
            raise ValueError(
                f"groups must have one value for each of the {len(points)} rows, "
                f"but has shape {groups.shape}."
            )
        values, codes = factorize(groups.ravel(), declared)
        if groups.dtype.kind in "fiu" and not declared and _is_quantity(values):
            self.quantity = groups.ravel()
            return
        named = np.arange(len(values))
        if len(values) > MAX_GROUPS:
            named = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: len(_COLORS) - 1])
            self.rest = len(named)
        lookup = np.full(len(values), len(named))
        lookup[named] = np.arange(len(named))
        self.codes = lookup[codes]
        self.names = short_labels("missing" if values[at] is None else values[at] for at in named)
        if self.rest is not None:
            self.names.append(f"{len(values) - len(named):,} other groups")

    def draw(self, ax: Axes, max_points: int) -> None:
        rows = np.flatnonzero(np.isfinite(self.points).all(axis=1))
        if len(rows) > max_points:
            rows = rows[_thinned(self.points[rows], self.codes[rows], max_points)]
        if len(rows) < (total := len(self.points)):
            ax.set_title(f"{len(rows):,} of {total:,} rows", loc="right", fontsize="x-small")
        crowded = len(rows) > CROWD
        rare = _is_rare(self.points[rows], self.codes[rows]) & crowded
        rows, rare = np.concatenate([rows[~rare], rows[rare]]), np.sort(rare)
        points, codes = self.points[rows], self.codes[rows]
        sizes = np.where(rare, 18, np.clip(700 / math.sqrt(len(rows)), 4, 26))
        style: dict[str, Any] = {"alpha": 0.75, "linewidths": 0, "rasterized": crowded}
        if self.quantity is not None:
            shades = colormaps["viridis"].with_extremes(bad=GREY)
            dots = ax.scatter(
                points[:, 0],
                points[:, 1],
                sizes,
                c=self.quantity[rows],
                cmap=shades,
                plotnonfinite=True,
                **style,
            )
            ax.figure.colorbar(dots, ax=ax).set_label(self.title or "", **LITERAL)
            return
        count = max(1, len(self.names))
        colors = _COLORS[np.arange(count) % len(_COLORS)]
        markers = [_MARKERS[code // len(_COLORS)] for code in range(count)]
        layers = codes // len(_COLORS)
        if self.rest is not None:
            # The palette's own grey makes way for the rest, which lie underneath.
            colors = np.vstack([np.delete(_COLORS, 7, axis=0), to_rgba_array("0.8")])
            layers = -(codes == self.rest).astype(int)
        for layer in np.unique(layers):
            chosen = layers == layer
            marker = _MARKERS[max(0, layer)]
            x, y = points[chosen].T
            ax.scatter(x, y, sizes[chosen], colors[codes[chosen]], marker=marker, **style)
        if self.names:
            handles = [
                Line2D([], [], linestyle="", marker=marker, color=color, markersize=5)
                for marker, color in zip(markers, colors, strict=True)
            ]
            beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
            place = {"loc": "best"} if count <= 5 else beside
            spacing = {"handletextpad": 0.1, "columnspacing": 0.6, "labelspacing": 0.3}
            legend(
                ax, handles, self.names, self.title, ncols=math.ceil(count / 20), **spacing, **place
            )

    @property
    def legend_inches(self) -> float:
        """About how much width a legend beside the axes takes."""
        if len(self.names) <= 5:
            return 0
        return math.ceil(len(self.names) / 20) * (0.4 + 0.065 * max(map(len, self.names)))
