"""All components, against NumPy's covariance and eigh, and against scikit-learn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

import eigenpipe as ep

from ..harness import Row, banded, compare


def _ours(X: Any) -> Any:
    return ep.PCA().fit(X).components_


def _numpy(X: Any) -> Any:
    centred = X - X.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1]


def against_numpy(rows: int, columns: int, dtype: Any) -> Row:
    X = banded(rows, columns, dtype)
    name, target = f"PCA(), {rows:,} × {columns:,} {X.dtype}", 1.5 if rows > columns else 1
    return compare(name, partial(_ours, X), {"NumPy": partial(_numpy, X)}, target)


def run() -> Iterator[Row]:
    for columns in (50, 100, 200, 400, 800):
        for dtype in (np.float32, np.float64):
            X = banded(10 * columns, columns, dtype)
            peers = {"scikit-learn": partial(PCA(svd_solver="covariance_eigh").fit, X)}
            name = f"PCA(), {len(X):,} × {columns} {X.dtype}"
            yield compare(name, partial(ep.PCA().fit, X), peers, 1)
    yield against_numpy(10_000, 2000, np.float64)
    yield against_numpy(2000, 2000, np.float64)
