"""Wide 8-bit rows, against a float32 Gram matrix in NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

import eigenpipe as ep

from ..harness import Row, compare

ROWS, COLUMNS, POPULATIONS, COMPONENTS = 2500, 100_000, 5, 20


def _genotypes() -> Any:
    """Counts of an allele whose frequency differs a little between populations."""
    rng = np.random.default_rng(0)
    common = rng.uniform(0.1, 0.5, COLUMNS)
    groups = []
    for _ in range(POPULATIONS):
        threshold = (256 * (common + rng.uniform(-0.05, 0.05, COLUMNS))).astype(np.uint8)
        draws = rng.integers(0, 256, (2, ROWS // POPULATIONS, COLUMNS), np.uint8)
        groups.append((draws < threshold).sum(axis=0, dtype=np.int8))
    return np.concatenate(groups)


def _numpy(X: Any, standardize: bool) -> Any:
    centred = X.astype(np.float32)
    centred -= centred.mean(axis=0)
    if standardize:
        centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred) / (ROWS - 1))
    wanted = (ROWS - COMPONENTS, ROWS - 1)
    values, vectors = scipy.linalg.eigh(centred @ centred.T, subset_by_index=wanted)
    return vectors.T @ centred / np.sqrt(values)[:, None]


def run() -> Iterator[Row]:
    X = _genotypes()
    for standardize, target in ((False, 2), (True, 1.2)):
        yield compare(
            f"{ROWS:,} × {COLUMNS:,} int8 → {COMPONENTS}" + ", standardized" * standardize,
            partial(ep.PCA(COMPONENTS, standardize=standardize).fit, X),
            {"NumPy": partial(_numpy, X, standardize)},
            target,
        )
