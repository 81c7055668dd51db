"""Frames, weights and sparse matrices.

A frame or weights are raced against our own fit of the plain array, so a ratio of 1 / 1.3 means
1.3 times its time.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse
from sklearn.decomposition import PCA

import eigenpipe as ep

from ..harness import OURS, Row, against_fastest, compare, extra_memory, power_law, race

SHAPES = [(1_000_000, 20, np.float64), (200_000, 100, np.float64), (100_000, 384, np.float32)]
SPARSE_SHAPE, DENSITY, SPARSE_COMPONENTS = (100_000, 20_000), 0.005, 50


def _fit(X: Any, weights: Any = None) -> ep.PCA:
    return ep.PCA(10).fit(X, sample_weight=weights)


def _frames(X: Any, shape: str) -> Iterator[Row]:
    columns = {f"c{index}": column.copy() for index, column in enumerate(X.T)}
    frames = {
        "pandas, one block": pd.DataFrame(columns),
        "pandas, a block for each column": pd.DataFrame(columns, copy=False),
        "polars": pl.DataFrame(columns),
        "Arrow": pa.table(columns),
    }
    pca = _fit(X)
    for frame in frames.values():
        np.testing.assert_allclose(_fit(frame).explained_variance_, pca.explained_variance_, 1e-5)
        np.testing.assert_array_equal(pca.transform(frame), pca.transform(X))
    for call, job in {"fit": _fit, "transform": pca.transform}.items():
        for name, frame in frames.items():
            peers = {"our array": partial(job, X)}
            yield compare(f"{call} {shape}, {name}", partial(job, frame), peers, 1 / 1.3)


def _weights(X: Any, shape: str) -> Row:
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    expected = np.linalg.eigvalsh(np.cov(X.T, aweights=weights, ddof=0))[::-1]
    ratios = _fit(X, weights).explained_variance_ratio_
    np.testing.assert_allclose(ratios, expected[:10] / expected.sum(), rtol=1e-5)
    peers = {"our unweighted": partial(_fit, X)}
    return compare(f"fit {shape}, weights", partial(_fit, X, weights), peers, 1 / 1.2)


def _sparse(name: str, X: Any) -> Iterator[Row]:
    ours, theirs = ep.PCA(SPARSE_COMPONENTS), PCA(SPARSE_COMPONENTS, svd_solver="arpack")
    stored = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    memory = stored + extra_memory(partial(ours.fit, X))
    times = race({OURS: partial(ours.fit, X), "scikit-learn arpack": partial(theirs.fit, X)})
    np.testing.assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=1e-8)
    case = f"sparse {X.shape[0]} × {X.shape[1]}, {name}, k={SPARSE_COMPONENTS}"
    yield against_fastest(case, times, 2)
    dense = X.shape[0] * X.shape[1] * X.dtype.itemsize
    peer = f"{dense / 1e6:,.0f} MB (the dense matrix)"
    # The target is the ratio at which the fit takes 1 GB.
    ratio, target = dense / memory, dense / 1e9
    yield Row(f"{case}: memory", f"{memory / 1e6:.0f} MB", peer, ratio, target, "with the matrix")


def run() -> Iterator[Row]:
    for rows, columns, dtype in SHAPES:
        X, shape = power_law(rows, columns, dtype), f"{rows} × {columns} {np.dtype(dtype)}"
        yield from _frames(X, shape)
        yield _weights(X, shape)
    noise = sparse.random_array(SPARSE_SHAPE, density=DENSITY, format="csr", rng=0)
    yield from _sparse("flat spectrum", noise)
    noise.data *= (1.0 + noise.indices) ** -0.5
    yield from _sparse("falling spectrum", noise)
    yield from _sparse("falling spectrum", noise[:5000])
