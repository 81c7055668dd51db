"""Wide and sparse fits from disk, under a cap on memory. Linux only.

It writes 8 GB and then 2.4 GB to a temporary folder, and deletes them. `EIGENPIPE_BENCH_SIZE` is a
factor on the number of rows. Each fit runs in a process whose data are capped at 1.5 GB, and is
compared with reading the batches as often as it did.
"""

import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

import eigenpipe as ep

from ..harness import Row, duration, extra_memory

SIZE = float(os.environ.get("EIGENPIPE_BENCH_SIZE", 1))
CAP = 1_500_000_000
DENSE_SHAPE, DENSE_RANK, DENSE_BATCH = (int(50 * SIZE + 0.5) * 1000, 40_000), 100, 250
SPARSE_SHAPE, ROW_ENTRIES, SPARSE_BATCH = (int(50 * SIZE + 0.5) * 20_000, 20_000), 300, 20_000


def _write_dense(folder: Path) -> None:
    """A falling spectrum of 100 directions, over noise in all of them."""
    rng, width = np.random.default_rng(0), DENSE_SHAPE[1]
    axes = rng.standard_normal((DENSE_RANK, width), np.float32)
    axes *= np.arange(1, DENSE_RANK + 1, dtype=np.float32)[:, np.newaxis] ** -0.5 / 4
    with h5py.File(folder / "x.h5", "w") as file:
        rows = file.create_dataset("x", DENSE_SHAPE, np.float32)
        for start in range(0, len(rows), DENSE_BATCH):
            batch = rng.standard_normal((DENSE_BATCH, DENSE_RANK), np.float32) @ axes
            rows[start : start + DENSE_BATCH] = batch + rng.random(batch.shape, np.float32)


def _write_sparse(folder: Path) -> None:
    """Each row has one entry in each of 300 bands of columns, and the columns' scales fall."""
    rng, (length, width) = np.random.default_rng(0), SPARSE_SHAPE
    edges = np.linspace(0, width, ROW_ENTRIES + 1).astype(np.int32)
    for start in range(0, length, SPARSE_BATCH):
        columns = rng.integers(edges[:-1], edges[1:], (SPARSE_BATCH, ROW_ENTRIES), np.int32).ravel()
        values = rng.random(len(columns), np.float32) / np.sqrt(1 + columns, dtype=np.float32)
        starts = np.arange(SPARSE_BATCH + 1, dtype=np.int32) * ROW_ENTRIES
        batch = sparse.csr_array((values, columns, starts), (SPARSE_BATCH, width))
        sparse.save_npz(folder / f"{start:09}.npz", batch, compressed=False)


class _Counted:
    """An array-like that counts the rows that are read."""

    def __init__(self, rows: Any) -> None:
        self.rows, self.shape, self.dtype, self.count = rows, rows.shape, rows.dtype, 0

    def __getitem__(self, rows: slice) -> Any:
        self.count += rows.stop - rows.start
        return self.rows[rows]


def _dense_batches(folder: Path) -> Iterator[Any]:
    with h5py.File(folder / "x.h5") as file:
        for start in range(0, DENSE_SHAPE[0], DENSE_BATCH):
            yield file["x"][start : start + DENSE_BATCH]


def _sparse_batches(folder: Path) -> Iterator[Any]:
    return map(sparse.load_npz, sorted(folder.iterdir()))


def _fit_dense(pca: ep.PCA, folder: Path) -> int:
    with h5py.File(folder / "x.h5") as file:
        pca.fit(source := _Counted(file["x"]))
    return source.count // DENSE_SHAPE[0]


def _fit_sparse(pca: ep.PCA, folder: Path) -> int:
    passes: list[None] = []
    pca.fit(lambda: passes.append(None) or _sparse_batches(folder))
    return len(passes)


def _capped(fit: Callable[[ep.PCA], int], count: int) -> tuple[ep.PCA, int, float, int]:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    pca, passes, start = ep.PCA(count), [], time.perf_counter()
    memory = extra_memory(lambda: passes.append(fit(pca)))
    return pca, passes[0], time.perf_counter() - start, memory


def _residual(pca: ep.PCA, batches: Iterator[Any]) -> float:
    """The largest ‖Cv − λv‖ / λ in float64, which bounds the relative error of each eigenvalue."""
    axes, values = pca.components_.T, pca.explained_variance_
    images, sums = np.zeros_like(axes), np.zeros(axes.shape[1])
    for batch in batches:
        batch = batch.astype(np.float64)
        scores = batch @ axes - pca.mean_ @ axes
        images += batch.T @ scores
        sums += scores.sum(axis=0)
    images = (images - np.outer(pca.mean_, sums)) / (pca.n_samples_ - 1)
    return float((np.linalg.norm(images - axes * values, axis=0) / values).max())


def run() -> Iterator[Row]:
    for kind, shape, count, write, batches, fit in [
        ("HDF5", DENSE_SHAPE, 20, _write_dense, _dense_batches, _fit_dense),
        ("sparse batches", SPARSE_SHAPE, 50, _write_sparse, _sparse_batches, _fit_sparse),
    ]:
        with tempfile.TemporaryDirectory() as name:
            write(folder := Path(name))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(_capped, partial(fit, folder=folder), count)
                pca, passes, seconds, memory = job.result()
            start = time.perf_counter()
            for _ in batches(folder):
                pass
            reading = passes * (time.perf_counter() - start)
            residual = _residual(pca, batches(folder))
        assert residual < 1e-3
        yield Row(
            f"{count} components of {shape[0]} × {shape[1]} float32, {kind}",
            duration(seconds),
            f"{duration(reading)} (reading {passes} times)",
            reading / seconds,
            note=f"{passes} passes, {memory / 1e6:.0f} MB, residual {residual:.0e}",
        )
