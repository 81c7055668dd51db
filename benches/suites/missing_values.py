"""`Impute("em")`, against scikit-learn's `IterativeImputer`."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.impute import IterativeImputer

import eigenpipe as ep

from ..harness import OURS, Row, against_fastest, race

TARGET, ROW_SECONDS = 30, 3e-6


def _case(name: str, whole: Any) -> Iterator[Row]:
    missing = np.random.default_rng(0).random(whole.shape) < 0.15
    X = np.where(missing, np.nan, whole)
    ours, start = ep.Impute("em"), time.perf_counter()
    # It takes too long to be run in rounds.
    with warnings.catch_warnings(action="ignore"):
        theirs = IterativeImputer().fit(X)
    times = {"IterativeImputer": time.perf_counter() - start} | race({OURS: lambda: ours.fit(X)})
    yield against_fastest(f"fit, {name}", times, TARGET, f"{ours.n_iter_} passes")
    errors = [np.sqrt(np.mean((own.transform(X) - whole)[missing] ** 2)) for own in (ours, theirs)]
    shown = f"{errors[0]:.5f}", f"{errors[1]:.5f} (IterativeImputer)"
    yield Row(f"error of the filled values, {name}", *shown, errors[1] / errors[0], 1)
    row = X[np.flatnonzero(missing.sum(axis=1) == 3)[0]]
    times = race(
        {OURS: lambda: ours.transform(row), "IterativeImputer": lambda: theirs.transform(row[None])}
    )
    target = times["IterativeImputer"] / ROW_SECONDS
    yield against_fastest(f"one row with 3 missing, {name}", times, target)


def run() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    signal = rng.normal(size=(50_000, 4)) @ rng.normal(size=(4, 20))
    yield from _case("50,000 × 20, four factors", signal + 0.5 * rng.normal(size=signal.shape))
