"""Races fit and transform on one shape against every library, and against expert NumPy."""

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

import eigenpipe as ep

from .harness import OURS, Row, against_fastest, power_law, race
from .limits import share_of_limit
from .peers import Transform, expert_numpy, libraries

NUMPY = "expert NumPy"


class Workload(NamedTuple):
    name: str
    rows: int
    columns: int
    dtype: Any
    k: int
    standardize: bool
    fit_target: float
    transform_target: float


def _ours(X: Any, k: int, standardize: bool) -> Transform:
    stage = ep.Pipeline([ep.Standardize(), ep.PCA(k)]) if standardize else ep.PCA(k)
    return stage.fit(X).transform


def _check_agreement(transforms: dict[str, Transform], sample: Any) -> None:
    """The leading scores must match ours. Later ones differ, since some peers only approximate."""
    ours = transforms[OURS](sample)[:, :3]
    for name, transform in transforms.items():
        theirs = transform(sample)[:, :3]
        error = np.linalg.norm(abs(theirs) - abs(ours)) / np.linalg.norm(ours)
        assert error < 0.01, f"{name} disagrees by {error:.2g}"


def _row(name: str, times: dict[str, float], target: float, share: str) -> Row:
    note = f"{times.pop(NUMPY) / times[OURS]:.2f}× {NUMPY}; {share}"
    return against_fastest(name, times, target, note)


def _measure(work: Workload) -> tuple[Row, Row]:
    n, p, k = work.rows, work.columns, work.k
    X = power_law(n, p, work.dtype)
    floats = np.result_type(X.dtype, np.float32)
    name = f"{work.name}, {n:,} × {p:,} {X.dtype} → {k}"
    fits = {OURS: _ours, NUMPY: expert_numpy, **libraries(n, p)}
    transforms: dict[str, Transform] = {}

    def fit(rival: str) -> None:
        transforms[rival] = fits[rival](X, k, work.standardize)

    times = race({rival: partial(fit, rival) for rival in fits})
    _check_agreement(transforms, X[:1000])
    # The products of a covariance or Gram matrix, or else those of a typical Lanczos iteration.
    flops = n * p * min(n, p, 4 * (3 * k + 150))
    fitted = _row(
        f"fit: {name}", times, work.fit_target, share_of_limit(times[OURS], flops, floats, X.nbytes)
    )

    times = race(
        {
            rival: partial(transform, X)
            for rival, transform in transforms.items()
            if "-learn " not in rival
        }
    )
    share = share_of_limit(times[OURS], 2 * n * p * k, floats, X.nbytes + n * k * floats.itemsize)
    return fitted, _row(f"transform: {name}", times, work.transform_target, share)


def measure_all(
    workloads: Sequence[Workload], targets: tuple[float, float] = (3, 2)
) -> Iterator[Row]:
    """Each workload's rows, and then the geometric means for fit and transform."""
    pairs = []
    for work in workloads:
        pairs.append(_measure(work))
        yield from pairs[-1]
    for name, rows, target in zip(
        ("fit", "transform"), zip(*pairs, strict=True), targets, strict=True
    ):
        yield Row(
            f"{name}: geometric mean", "", "", geometric_mean(row.ratio for row in rows), target
        )
