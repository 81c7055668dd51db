"""T² and Q, against scikit-learn's transform and inverse_transform with NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eigenpipe as ep
from eigenpipe import diagnostics

from ..harness import OURS, Row, against_fastest, power_law, race

TARGET = 3
#: Rows, columns, components, dtype, the decay of the spectrum, and whether to standardize.
CASES = [
    (2_000_000, 10, 3, np.float64, 1, False),
    (500_000, 52, 11, np.float64, 1, True),
    (200_000, 100, 10, np.float32, 1, False),
    (200_000, 100, 10, np.float64, 1, False),
    # Under 1% of the variance is left, so Q must come from the residuals themselves.
    (200_000, 100, 10, np.float32, 3, False),
    (50_000, 768, 64, np.float32, 1, False),
    (2000, 10_304, 40, np.float64, 1, False),
    (1, 52, 11, np.float64, 1, True),
]


def _by_numpy(scaler: Any, pca: PCA, X: Any) -> tuple[Any, Any]:
    seen = X if scaler is None else scaler.transform(X)
    scores = pca.transform(seen)
    residuals = pca.inverse_transform(scores)
    residuals -= seen
    return scores**2 @ (1 / pca.explained_variance_), np.einsum("ij,ij->i", residuals, residuals)


def _case(rows: int, columns: int, k: int, dtype: Any, decay: float, scaled: bool) -> Row:
    table = power_law(max(rows, 1000), columns, dtype, decay)
    X, training = table[:rows], table[: 2_000_000 // columns]
    ours = ep.Pipeline([ep.Standardize(ddof=0)] * scaled + [ep.PCA(k)]).fit(training)
    theirs = make_pipeline(*[StandardScaler()] * scaled, PCA(k, svd_solver="full")).fit(training)
    scaler = theirs[0] if scaled else None
    np.testing.assert_allclose(
        diagnostics.t2_and_q(ours, X), _by_numpy(scaler, theirs[-1], X), rtol=2e-3, atol=1e-4
    )
    times = race(
        {
            OURS: lambda: diagnostics.t2_and_q(ours, X),
            "apart": lambda: (
                diagnostics.hotelling_t2(ours, X),
                diagnostics.reconstruction_error(ours, X),
            ),
            "scikit-learn": lambda: _by_numpy(scaler, theirs[-1], X),
        }
    )
    apart = times["scikit-learn"] / times.pop("apart")
    name = f"T² and Q, {rows:,} × {columns:,} {np.dtype(dtype)}, k = {k}"
    name += ", standardized" * scaled + ", small residuals" * (decay > 1)
    return against_fastest(name, times, TARGET, f"{apart:.1f}× as two calls")


def run() -> Iterator[Row]:
    for case in CASES:
        yield _case(*case)
