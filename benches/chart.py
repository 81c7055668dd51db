"""Draws the README's chart from the first table of docs/performance.md."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| (fit|transform): (.+→.+?) \|.*?\|.*?\| ([\d.]+)× \|", re.MULTILINE)


def main() -> None:
    table = (DOCS / "performance.md").read_text().split("\n### ")[1]
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, call in zip(figure.subplots(1, 2, sharey=True), ("fit", "transform"), strict=True):
        ratios = {name: float(ratio) for kind, name, ratio in ROW.findall(table) if kind == call}
        axes.bar_label(axes.barh(list(ratios), list(ratios.values())), fmt="%.1f×", padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(f"{call}, against the fastest library", fontsize=10)
        axes.margins(x=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    with rc_context({"svg.hashsalt": "speed"}):
        figure.savefig(DOCS / "images" / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
