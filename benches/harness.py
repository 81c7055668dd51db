"""Times rivals in turn and prints their ratios as a Markdown table."""

import ctypes
import platform
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

import eigenpipe as ep

Job = Callable[[], object]
OURS = "eigenpipe"
ROUNDS = 4
#: Calls are repeated until one sample lasts this long, in seconds.
SAMPLE_SECONDS = 0.05
#: Idle BLAS and OpenMP threads spin for about this long, and would steal from the next rival.
SETTLE_SECONDS = 0.12


@dataclass
class Row:
    """One line of a table. `ratio` is how many times better we are, and should reach `target`."""

    name: str
    ours: str
    peer: str
    ratio: float
    target: float | None = None
    note: str = ""


def duration(seconds: float) -> str:
    unit, scale = next(
        (pair for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * pair[1] >= 1),
        ("ns", 1e9),
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def _sample(job: Job, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        job()
    return (time.perf_counter() - start) / calls


def race(jobs: Mapping[str, Job]) -> dict[str, float]:
    """The best seconds a call of each job, over rounds in which they take turns."""
    best = {name: _sample(job, 1) for name, job in jobs.items()}
    for finished in range(ROUNDS):
        fastest_peer = min((best[name] for name in jobs if name != OURS), default=0)
        for name, job in jobs.items():
            # A first call can be slow by chance, so only a hopeless one is judged on that alone.
            margin = 2 if finished else 10
            is_outpaced = name != OURS and best[name] > max(0.3, margin * fastest_peer)
            if is_outpaced or (finished >= 1 and best[name] > 1.5):
                continue
            time.sleep(SETTLE_SECONDS if max(best.values()) > 1e-4 else 0)
            calls = max(1, int(SAMPLE_SECONDS / best[name]))
            best[name] = min(
                best[name], *(_sample(job, calls) for _ in range(1 + (best[name] < 0.2)))
            )
    return best


def against_fastest(
    name: str, times: Mapping[str, float], target: float | None, note: str = ""
) -> Row:
    peer = min((rival for rival in times if rival != OURS), key=times.__getitem__)
    return Row(
        name,
        duration(times[OURS]),
        f"{duration(times[peer])} ({peer})",
        times[peer] / times[OURS],
        target,
        note,
    )


def compare(
    name: str, ours: Job, peers: Mapping[str, Job], target: float | None = None, note: str = ""
) -> Row:
    """Races `ours` against `peers`, and reports the fastest of them."""
    return against_fastest(name, race({OURS: ours, **peers}), target, note)


def extra_memory(job: Job) -> int:
    """The bytes by which this process's resident memory rises during `job`. Linux only."""

    def read(field: str) -> int:
        return 1024 * int(
            re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]
        )

    # The job could otherwise reuse freed pages that are still resident, and seem to need none.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = read("VmRSS")
    job()
    return read("VmHWM") - before


def power_law(rows: int, columns: int, dtype: Any = np.float64, decay: float = 1.0) -> Any:
    """Correlated columns with non-zero means, whose i-th eigenvalue goes as i ** -decay."""
    rng = np.random.default_rng(rows + columns)
    rank = min(rows, columns)
    axes = np.linalg.qr(rng.standard_normal((columns, rank), np.float32))[0]
    mixing = (axes * np.arange(1, rank + 1, dtype=np.float32) ** (-decay / 2)).T
    mixing /= np.sqrt((mixing**2).sum() / columns)
    floats = np.result_type(dtype, np.float32)
    X = rng.standard_normal((rows, rank), floats) @ mixing.astype(floats)
    X += rng.uniform(-3, 3, columns).astype(floats)
    return X if floats == dtype else np.clip(X * 20 + 128, 0, 255).astype(dtype)


def banded(rows: int, columns: int, dtype: Any = np.float64) -> Any:
    """Like `power_law`, but each column is correlated with two others only, which is quick."""
    rng = np.random.default_rng(rows + columns)
    X = rng.standard_normal((rows, columns), dtype)
    X += 0.7 * np.roll(X, 1, axis=1)
    X *= (rng.permutation(columns) + 1.0) ** -0.5
    X += rng.uniform(-1, 1, columns)
    return X


def _blas_kernels() -> str:
    """An OpenBLAS that does not know the processor runs slow kernels, which would flatter us."""
    for name in ("faiss", "scipy.linalg"):
        import_module(name)
    kernels = sorted(
        f"{pool['version']} {pool['architecture']}"
        for pool in threadpool_info()
        if pool["internal_api"] == "openblas"
    )
    return f"The peers' OpenBLAS kernels: {', '.join(kernels)}."


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    processor = next(iter(re.findall(r"model name\s*: (.*)", text)), platform.machine())
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "faiss-cpu")
    )
    software = f"Python {platform.python_version()}, {packages}"
    return f"{processor}, {vectors}, {ep.get_num_threads()} threads; {software}. {_blas_kernels()}"


def print_table(rows: Iterable[Row]) -> None:
    print("| case | eigenpipe | against | ratio | target | note |\n|---|---|---|---|---|---|")
    for row in rows:
        target = (
            ""
            if row.target is None
            else f"{row.target:.3g}×" + (" **missed**" if row.ratio < row.target else "")
        )
        print(
            f"| {row.name} | {row.ours} | {row.peer} | {row.ratio:.2f}× | {target} | {row.note} |",
            flush=True,
        )
