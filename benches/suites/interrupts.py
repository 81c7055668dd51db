"""The longest wait for Ctrl-C during a large fit, for each solver.

A timer signal arrives every 10 ms, and its handler runs whenever the fit would answer Ctrl-C.
"""

import signal
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

import eigenpipe as ep

from ..harness import Row, banded, duration


def _row(name: str, stage: Any, X: Any) -> Row:
    answered = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: answered.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    stage.fit(X)
    signal.setitimer(signal.ITIMER_REAL, 0)
    waits = np.diff([*answered, time.perf_counter()])
    note = f"in a fit of {duration(waits.sum())}"
    name = f"{name}, {X.shape[0]:,} × {X.shape[1]:,}"
    return Row(name, duration(waits.max()), "1 s (the promise)", 1 / waits.max(), 1, note)


def run() -> Iterator[Row]:
    yield _row("covariance", ep.PCA(), banded(6000, 4000))
    yield _row("Gram", ep.PCA(), banded(1500, 40_000, np.float32))
    yield _row("Lanczos", ep.PCA(100), banded(20_000, 8000, np.float32))
    words = scipy.sparse.random_array((200_000, 50_000), density=0.001, rng=0, format="csr")
    words.data *= (words.indices + 1.0) ** -0.5
    yield _row("sparse Lanczos", ep.PCA(100), words)
    steep = banded(1000, 30_000) * np.logspace(0, -8, 1000)[:, None]
    yield _row("Jacobi SVD", ep.PCA(), steep)
    yield _row("kernel PCA", ep.KernelPCA(10), banded(12_000, 50))
    yield _row("ICA", ep.ICA(), np.random.default_rng(0).laplace(size=(300_000, 100)))
