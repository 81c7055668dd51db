"""Power and quantile transforms, the median, and the single-cell recipe on sparse rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PowerTransformer, QuantileTransformer

import eigenpipe as ep

from ..harness import Row, compare, extra_memory

ROWS, COLUMNS = 500_000, 20
CELLS, GENES, STORED = 20_000, 10_000, 4_000_000


def _skewed() -> Any:
    """Long tails, ties and plain normal columns, in equal numbers."""
    rng, shape = np.random.default_rng(0), (ROWS, COLUMNS // 4)
    kinds = [rng.lognormal(3, 1, shape), rng.gamma(2, 9, shape).round(), rng.normal(0, 3, shape)]
    return np.hstack([*kinds, rng.standard_t(4, shape)])


def _fit(name: str, X: Any, ours: ep.Stage, theirs: Any, target: float, note: str = "") -> Row:
    peers = {"scikit-learn": partial(theirs.fit, X)}
    name = f"{name} {X.shape[0]} × {X.shape[1]}, fit"
    row = compare(name, partial(ours.fit, X), peers, target, note)
    np.testing.assert_allclose(ours.transform(X[:999]), theirs.transform(X[:999]), 1e-5, 1e-6)
    return row


def _single_cell() -> Row:
    rng = np.random.default_rng(0)
    cells = rng.integers(0, CELLS, STORED)
    # Each of 60 cell types prefers its own genes.
    genes = ((GENES * rng.random(STORED) ** 3).astype(int) + 97 * (cells % 60)) % GENES
    X = sparse.csr_array((np.ones(STORED, np.float32), (cells, genes)), (CELLS, GENES))
    first = [ep.Normalize("l1"), ep.Scale(1e4), ep.Log1p(), ep.Standardize()]
    ours, plain = (ep.Pipeline([*first, *clip, ep.PCA(50)]) for clip in ([ep.Clip(-10, 10)], []))
    held = extra_memory(partial(ours.fit_transform, X)) / (4 * CELLS * GENES)
    return compare(
        f"single-cell recipe {CELLS} × {GENES}, sparse, fit_transform",
        partial(ours.fit_transform, X),
        {"ours without Clip": partial(plain.fit_transform, X)},
        note=f"extra memory is {held:.0%} of the dense float32 matrix",
    )


def run() -> Iterator[Row]:
    X = _skewed()
    incomplete = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)
    yield _fit("median", incomplete, ep.Impute("median"), SimpleImputer(strategy="median"), 8)
    for output in ("uniform", "normal"):
        ours = ep.QuantileTransform(output)
        theirs = QuantileTransformer(output_distribution=output, subsample=None)
        name = f"QuantileTransform, {output},"
        if output == "uniform":
            yield _fit(name, X, ours, theirs, 10, "both from all the rows")
        ours.fit(X), theirs.fit(X)
        peers = {"scikit-learn": partial(theirs.transform, X)}
        yield compare(f"{name} transform", partial(ours.transform, X), peers, 10)
    yield _fit("PowerTransform", X, ep.PowerTransform(), PowerTransformer(standardize=False), 15)
    yield _single_cell()
