"""Checks one fit against the exact answer, and times it against scikit-learn's best."""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import eigenpipe as ep

from ..harness import SETTLE_SECONDS, Row, duration
from .draws import Draw

#: How far a rival's eigenvalues may be off.
RIVAL_ERROR = 0.01


def _is_unsettled(times: list[float]) -> bool:
    return sum(times[:-1]) < SETTLE_SECONDS and 0.01 < min(times) < 0.3


def _timed(job: Callable[[], Any], seconds: float = 0.15) -> tuple[Any, float]:
    """The job's result and its best time, over as many as 5 calls within about `seconds`.

    Threads that another BLAS left spinning can make a short call take a tenth of a second, so
    calls go on until those have settled.
    """
    times: list[float] = []
    while (len(times) < 5 and sum(times) < seconds) or _is_unsettled(times):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return result, min(times)


def _centred(draw: Draw) -> Any:
    X = draw.X.toarray() if scipy.sparse.issparse(draw.X) else draw.X
    rows = X - X.mean(axis=0, dtype=float)
    if draw.standardize:
        deviations = np.sqrt(np.einsum("ij,ij->j", rows, rows) / (len(rows) - 1))
        rows /= np.where(deviations > 1e-12, deviations, 1)
    rows /= np.sqrt(len(rows) - 1)
    return rows


def _exact(rows: Any, count: int, epsilon: float) -> Any:
    """The leading eigenvalues, without the null ones."""
    squares, width = np.einsum("ij,ij->j", rows, rows), rows.shape[1]
    typical = np.median(squares[squares > 0])
    floor = max((16 * epsilon) ** 2 * (width + 100) * typical, 1e-24 * squares.sum())
    tall = rows if len(rows) >= width else rows.T
    values = np.linalg.eigvalsh(tall.T @ tall)[::-1][: min(count, len(rows) - 1)]
    if values[-1] < values[0] * (1e-10 if epsilon > 1e-10 else 1e-5):
        # With the largest columns first, Householder's reflections keep the small values.
        ordered = rows[:, np.argsort(-squares)]
        values = scipy.linalg.svdvals(ordered if tall is rows else ordered.T)[: len(values)] ** 2
    return values[values > floor]


def _faults(model: Any, rows: Any, exact: Any, is_double: bool) -> list[str]:
    """Where the fit breaks the accuracy promise."""
    values, axes, real = model.explained_variance_, model.components_, len(exact)
    scores = rows @ axes[:real].T / np.sqrt(exact)
    errors = {
        "eigenvalues": (abs(values[:real] / exact - 1).max(), 1e-8 if is_double else 1e-3),
        "whitening": (abs(scores.T @ scores - np.eye(real)).max(), 1e-6 if is_double else 5e-3),
        "orthogonality": (abs(axes @ axes.sum(axis=0) - 1).max(), 1e-9),
        "null values": (values[real:].max(initial=0) / exact[-1], 1),
    }
    return [
        f"{name} off by {error:.1e}" for name, (error, most) in errors.items() if not error <= most
    ]


def _rival(draw: Draw, solver: str) -> Any:
    X, is_sparse = draw.X, scipy.sparse.issparse(draw.X)
    if is_sparse and solver in ("full", "randomized"):
        X, is_sparse = X.toarray(), False
    if draw.standardize:
        X = StandardScaler(with_mean=not is_sparse).fit_transform(X)
    pca = PCA(draw.components, whiten=draw.whiten, svd_solver=solver, random_state=0).fit(X)
    # Its scaler divides by n, and ours by n − 1.
    return pca.explained_variance_ * (1 - draw.standardize / X.shape[0])


def _candidates(draw: Draw) -> list[tuple[float, str]]:
    """The solvers that apply, quickest first, with a rough count of their operations."""
    (rows, columns), count = draw.X.shape, draw.components
    values, short = rows * columns, min(rows, columns)
    stored = 10 * draw.X.nnz if scipy.sparse.issparse(draw.X) else values
    costs = {"full": 8 * values * short + 10 * short**3}
    if columns <= 8000:
        costs["covariance_eigh"] = stored * columns / 2 + 5 * columns**3
    if isinstance(count, int):
        costs["randomized"] = 30 * values * (count + 10)
        costs["arpack"] = 20 * (stored + short * count) * (3 * count + 20)
    return sorted((cost, solver) for solver, cost in costs.items())


def _fastest_right(draw: Draw, exact: Any) -> tuple[float, str]:
    """Solvers that are ten times the work of a right one are not run."""
    results, enough = [], np.inf
    for cost, solver in _candidates(draw):
        if cost > 10 * enough:
            break
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values, seconds = _timed(partial(_rival, draw, solver), 0.05)
        shared = min(len(values), len(exact))
        is_right = shared >= len(exact) - 1 and np.allclose(
            values[:shared], exact[:shared], RIVAL_ERROR, 0
        )
        enough = min(enough, cost) if is_right else enough
        # If none is right, the SVD is what a user would settle for.
        results.append((not is_right, not is_right and solver != "full", seconds, solver))
    is_wrong, _, seconds, solver = min(results)
    return seconds, f"{solver}, inexact" if is_wrong else solver


def race(draw: Draw, name: str = "") -> Row:
    """The note of the row says where we break the accuracy promise, and is otherwise empty."""
    time.sleep(SETTLE_SECONDS)
    pca = ep.PCA(draw.components, standardize=draw.standardize, whiten=draw.whiten)
    model, ours = _timed(lambda: pca.fit(draw.X))
    floats, rows = np.result_type(draw.X.dtype, np.float32), _centred(draw)
    exact = _exact(rows, model.n_components_, float(np.finfo(floats).eps))
    faults = _faults(model, rows, exact, floats == np.float64)
    del rows
    theirs, solver = _fastest_right(draw, exact)
    note = f"**wrong**: {', '.join(faults)}" if faults else ""
    return Row(
        f"{name}{draw}", duration(ours), f"{duration(theirs)} ({solver})", theirs / ours, 1, note
    )


def summarized(rows: Iterable[Row], shown_below: float = np.inf) -> Iterator[Row]:
    """The rows that are wrong or under this ratio, and then the figures for all of them."""
    seen = []
    for row in rows:
        seen.append(row)
        if row.ratio < shown_below or row.note:
            yield row
    ratios = [row.ratio for row in seen]
    note = (
        f"{sum(ratio < 1 for ratio in ratios)} slower, {sum(bool(row.note) for row in seen)} wrong"
    )
    yield Row(f"worst of {len(seen)}", "", "", min(ratios), 1, note)
    yield Row(f"geometric mean of {len(seen)}", "", "", geometric_mean(ratios), 5)
