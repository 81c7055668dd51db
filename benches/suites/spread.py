"""How evenly a fit spreads over 16 threads: all their CPU time over the busiest one's.

That bounds the gain on 16 cores. It reads /proc, so it needs Linux. A thread that waits for work
spins unless the threads outnumber the cores, so the measure runs in a process kept to two.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import eigenpipe as ep

from ..harness import Row, banded, duration

THREADS = 16
#: Rows, columns, the type or the density of sparse rows, and components.
CASES: list[tuple[int, int, Any, int | None]] = [
    (1_000_000, 128, np.float32, 32),
    (100_000, 768, np.float32, 64),
    (20_000, 1536, np.float32, 256),
    (20_000, 5000, np.float32, 50),
    (100_000, 20_000, 0.002, 50),
    (6000, 2500, np.float64, None),
]


def _cpu_seconds() -> dict[str, float]:
    """Of the main thread and of the pool's."""
    return {
        task.name: int((task / "schedstat").read_text().split()[0]) / 1e9
        for task in Path("/proc/self/task").iterdir()
        if task.name == str(os.getpid()) or (task / "comm").read_text().startswith("eigenpipe")
    }


def _measure(rows: int, columns: int, kind: Any, components: int | None) -> Row:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    ep.set_num_threads(THREADS)
    if isinstance(kind, float):
        X = scipy.sparse.random_array((rows, columns), density=kind, rng=0, format="csr")
        X.data *= (X.indices + 1.0) ** -0.5
    else:
        X = banded(rows, columns, kind)
    ep.PCA(components).fit(X)
    before = _cpu_seconds()
    ep.PCA(components).fit(X)
    spent = [seconds - before.get(task, 0) for task, seconds in _cpu_seconds().items()]
    form = "sparse" if isinstance(kind, float) else X.dtype
    return Row(
        f"{rows:,} × {columns:,} {form} → {components or 'all'}",
        f"{duration(max(spent))} (busiest thread)",
        f"{duration(sum(spent))} (all threads)",
        sum(spent) / max(spent),
        8 if components else 4,
    )


def run() -> Iterator[Row]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        yield from process.map(_measure, *zip(*CASES, strict=True))
