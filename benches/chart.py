"""Draws the README's chart."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure


def draw(shapes: Sequence[str], ratios: dict[str, list[float]], path: Path) -> None:
    """`ratios` holds one figure for each shape, under the name of each call."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, call in zip(figure.subplots(1, len(ratios), sharey=True), ratios, strict=True):
        axes.bar_label(axes.barh(shapes, ratios[call]), fmt="%.1f×", padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(f"{call}, against the fastest", fontsize=10)
        axes.margins(x=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    with rc_context({"svg.hashsalt": "speed"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
