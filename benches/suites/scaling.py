"""Memory, and growth with rows and threads."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import eigenpipe as ep

from ..harness import OURS, Row, duration, extra_memory, power_law, race

MEGABYTE = 1e6


def _fit(X: Any, k: int) -> ep.Stage:
    return ep.Pipeline([ep.Standardize(), ep.PCA(k)]).fit(X)


def _with_rows() -> Iterator[Row]:
    X = power_law(5_000_000, 50)
    tenth = X[: len(X) // 10]
    _fit(X[:100], 10)
    for name, given in (
        ("1,000,000 × 50 float64", X[:1_000_000]),
        ("5,000,000 × 50 float64", X),
        ("1,000,000 × 50 uint8, Fortran order", np.asfortranarray(X[:1_000_000] > 0, np.uint8)),
    ):
        extra = extra_memory(partial(_fit, given, 10))
        yield Row(
            f"extra memory in fit, {name}",
            f"{extra / MEGABYTE:.2f} MB",
            f"{given.nbytes / MEGABYTE:.0f} MB (the input)",
            given.nbytes / extra,
            10,
        )
    times = race({OURS: partial(_fit, X, 10), "tenth": partial(_fit, tenth, 10)})
    yield Row(
        "fit, 5,000,000 × 50",
        duration(times[OURS]),
        f"{duration(10 * times['tenth'])} (10 × a tenth of the rows)",
        10 * times["tenth"] / times[OURS],
        1,
    )


def _with_threads() -> Iterator[Row]:
    threads = ep.get_num_threads()

    def on(count: int, job: Any) -> None:
        ep.set_num_threads(count)
        job()

    for rows, columns, k in ((500_000, 128, 32), (100_000, 768, 64), (10_000, 5000, 50)):
        X = power_law(rows, columns, np.float32)
        for name, job in (
            ("fit", partial(_fit, X, k)),
            ("transform", partial(_fit(X, k).transform, X)),
        ):
            times = race({"one": partial(on, 1, job), OURS: partial(on, threads, job)})
            yield Row(
                f"{name} on {threads} threads, {rows:,} × {columns:,} float32",
                duration(times[OURS]),
                f"{duration(times['one'])} (1 thread)",
                times["one"] / times[OURS],
                0.9 * threads,
            )


def run() -> Iterator[Row]:
    yield from _with_rows()
    yield from _with_threads()
