"""Writes the results of `make bench` into the manual: `python -m benches.publish`."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import chart, results
from .harness import Row

DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = """\
# Benchmarks

`python -m benches.publish` generates this page from the last run of each suite. The
[performance](performance.md) page gives the machine and the method. A ratio is the other figure
over ours, or ours over the other for recall, so higher is better. Where the comparison is with our
own time, or with reading the data, the ratio shows what a feature costs.

Expert NumPy is `X.T @ X`, `scipy.linalg.eigh` on a subset and `X @ W`, with no centred copy and no
checks, so it loses accuracy on large means. The multiply limit is the rate of a large product in
NumPy's BLAS, and the memory limit is that of a matrix-vector product. 8-bit input is multiplied as
integers, so it can pass 100%. Recall is measured on [MiniLM sentence
embeddings](architecture.md#reference-data), and every other suite generates its data.
"""


def _table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(heads)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heads, rule, *lines))


def _ratio(row: Row) -> str:
    return f"{row.ratio:,.{2 if row.ratio < 2 else 1 if row.ratio < 100 else 0}f}×"


def _in_full(rows: list[Row]) -> str:
    lines = ((row.name, row.ours, row.peer, _ratio(row), row.note) for row in rows)
    return _table(("case", "eigenpipe", "against", "ratio", "note"), lines)


def _headline(rows: list[Row]) -> str:
    """The rows come in pairs of a fit and a transform, and the last pair are the means."""
    fits, transforms = rows[::2], rows[1::2]
    shapes = [row.name.removeprefix("fit: ") for row in fits]
    ratios = {"fit": fits, "transform": transforms}
    figures = {call: [row.ratio for row in own[:-1]] for call, own in ratios.items()}
    chart.draw(shapes[:-1], figures, DOCS / "images" / "speed.svg")
    lines = (
        (shape, fit.ours, _ratio(fit), transform.ours, _ratio(transform))
        for shape, fit, transform in zip(shapes, fits, transforms, strict=True)
    )
    return _table(("data", "fit", "ratio", "transform", "ratio"), lines)


def _latency(rows: list[Row]) -> str:
    named = {row.name: row for row in rows}
    lines = (
        (name, row.ours, _ratio(row), named[f"{name}, from C"].ours)
        for name, row in named.items()
        if name.startswith("one row") and not name.endswith("from C")
    )
    return _table(("float32", "from Python", "ratio", "from C"), lines)


def _census(rows: list[Row]) -> str:
    *draws, worst, mean = rows
    slowest = min(draws, key=lambda row: row.ratio)
    lines = [
        (mean.name, _ratio(mean), worst.note),
        (worst.name, _ratio(worst), slowest.name.partition(": ")[2]),
    ]
    return _table(("fits", "ratio", ""), lines)


def main() -> None:
    tables = results.load()
    sections = (
        f"## {title}\n\nFrom `make bench ONLY={name}`.\n\n{_in_full(rows)}\n"
        for name, (title, rows) in tables.items()
    )
    (DOCS / "benchmarks.md").write_text("\n".join((INTRODUCTION, *sections)), "utf-8")
    blocks = {
        "headline": _headline(tables["headline"].rows),
        "latency": _latency(tables["latency"].rows),
        "census": _census(tables["census"].rows),
        "machine": textwrap.fill(results.MACHINE.read_text("utf-8"), 100),
    }
    page = DOCS / "performance.md"
    text = re.sub(
        r"(?s)<!-- (\w+) -->.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n\n{blocks[found[1]]}\n\n<!-- end -->",
        page.read_text("utf-8"),
    )
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
