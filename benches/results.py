"""Keeps the last run of each suite, for `benches.publish`."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from .harness import Row

FOLDER = Path(__file__).parents[1] / "build" / "bench"
MACHINE = FOLDER / "machine.txt"


class Table(NamedTuple):
    title: str
    rows: list[Row]


def save(name: str, title: str, rows: Iterable[Row]) -> None:
    content = {"title": title, "rows": [asdict(row) for row in rows]}
    (FOLDER / f"{name}.json").write_text(json.dumps(content, default=float), "utf-8")


def load() -> dict[str, Table]:
    saved = {path.stem: json.loads(path.read_bytes()) for path in sorted(FOLDER.glob("*.json"))}
    return {
        name: Table(content["title"], [Row(**row) for row in content["rows"]])
        for name, content in saved.items()
    }
