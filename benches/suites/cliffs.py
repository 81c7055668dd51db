"""Ordinary data that are hard to fit exactly, against scikit-learn's fastest right solver."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

import eigenpipe as ep

from ..census.draws import Draw, correlated, layer_normed, noise, one_hot, sparse
from ..census.race import race
from ..harness import Row, compare


def with_income(rng: Generator, rows: int, columns: int) -> Any:
    X = one_hot(rng, rows, columns)
    X[:, -1] = rng.lognormal(10.5, 0.6, rows)
    return X.astype(np.float32)


def with_timestamp(rng: Generator, rows: int, columns: int) -> Any:
    X = noise(rng, rows, columns)
    X[:, 0] = 1.7e9 + np.sort(rng.uniform(0, 3e7, rows))
    return X


def smooth_curves(rng: Generator, rows: int, columns: int) -> Any:
    waves = np.cos(np.outer(np.arange(40), np.linspace(0, np.pi, columns)))
    return (noise(rng, rows, 40) * 0.6 ** np.arange(40)) @ waves


def draws(rng: Generator) -> Iterator[Draw]:
    yield Draw("indicators and an income", with_income(rng, 2300, 380), None, whiten=True)
    yield Draw("indicators and an income", with_income(rng, 8000, 2000), 10)
    yield Draw("noise and a timestamp", with_timestamp(rng, 4000, 2000), 10)
    X = (noise(rng, 840, 6) * 0.05 ** np.arange(6)) @ noise(rng, 6, 27_000)
    yield Draw("rank 6", X.astype(np.float32), 2)
    for dtype in (np.float32, np.float64):
        yield Draw("smooth curves", smooth_curves(rng, 800, 10_000).astype(dtype), 20)
    for kind in (layer_normed, correlated):
        X = kind(rng, 50_000, 768).astype(np.float32)
        yield Draw(kind.__name__.replace("_", " "), X, None, whiten=True)


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield from map(race, draws(rng))
    X = sparse(rng, 20_000, 2000)
    yield compare(
        "sparse, 20,000 × 2,000, PCA(0.9)",
        lambda: ep.PCA(0.9).fit(X),
        {"our PCA()": lambda: ep.PCA().fit(X)},
        1,
    )
