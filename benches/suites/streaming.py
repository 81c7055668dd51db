"""Streams and Dask."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.decomposition import IncrementalPCA
from sklearn.preprocessing import StandardScaler

import eigenpipe as ep

from ..harness import Row, compare, extra_memory, power_law

ROWS, COLUMNS, BATCH, COMPONENTS = 1_000_000, 100, 10_000, 10
DASK_CHUNKS = 20


def _stream(batches: list[Any]) -> Any:
    pipe = ep.Pipeline([ep.Standardize(ddof=0), ep.PCA(COMPONENTS)])
    for batch in batches:
        pipe.partial_fit(batch)
    return pipe.explained_variance_


def _incremental(batches: list[Any]) -> Any:
    scaler, pca = StandardScaler(), IncrementalPCA(COMPONENTS)
    for batch in batches:
        scaler.partial_fit(batch)
    for batch in batches:
        pca.partial_fit(scaler.transform(batch))
    return pca.explained_variance_


def _streams(X: Any) -> Iterator[Row]:
    batches = np.split(X, range(BATCH, len(X), BATCH))
    exact = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1][:COMPONENTS] * len(X) / (len(X) - 1)
    ours, theirs = (abs(fit(batches) / exact - 1).max() for fit in (_stream, _incremental))
    assert ours < 1e-10
    name = f"stream {ROWS} × {COLUMNS} in batches of {BATCH}"
    peers = {"StandardScaler + IncrementalPCA": partial(_incremental, batches)}
    note = f"eigenvalue error {ours:.0e} against {theirs:.0e}"
    yield compare(name, partial(_stream, batches), peers, 5, note)

    short, long = (extra_memory(partial(_stream, part)) for part in (batches[:10], batches))
    note = f"{short / 1e6:.1f} MB for the first 10 batches"
    size = batches[0].nbytes
    peer = f"{size / 1e6:.1f} MB (one batch)"
    yield Row(f"{name}: extra memory", f"{long / 1e6:.1f} MB", peer, size / long, 1, note)


def _dask_ml(array: Any) -> Any:
    from dask_ml.decomposition import PCA

    return PCA(COMPONENTS, svd_solver="full").fit(array).explained_variance_


def _dask_svd(array: Any) -> Any:
    _, singular, axes = da.linalg.svd(array - array.mean(axis=0))
    return dask.compute(singular, axes)[0][:COMPONENTS] ** 2 / (len(array) - 1)


def _dask(place: str, array: Any) -> Row:
    peers = {"dask.array.linalg.svd": partial(_dask_svd, array)}
    if find_spec("dask_ml"):
        peers["dask-ml"] = partial(_dask_ml, array)
    ours = partial(ep.PCA(COMPONENTS).fit, array)
    for peer in peers.values():
        np.testing.assert_allclose(ours().explained_variance_, peer(), rtol=1e-9)
    return compare(f"Dask {ROWS} × {COLUMNS}, {place}", ours, peers, 2)


def run() -> Iterator[Row]:
    X = power_law(ROWS, COLUMNS)
    yield from _streams(X)
    chunks = (ROWS // DASK_CHUNKS, COLUMNS)
    yield _dask("threads", da.from_array(X, chunks, name=False).persist())
    del X
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        noise = da.random.default_rng(0).normal(size=(ROWS, COLUMNS), chunks=chunks)
        array = noise.map_blocks(np.matmul, power_law(COLUMNS, COLUMNS), dtype=float).persist()
        wait(array)
        yield _dask("2 worker processes", array)
