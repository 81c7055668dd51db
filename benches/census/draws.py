"""Draws shapes, kinds of data and options from a seed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.random import Generator

LEAST_VALUES, MOST_VALUES = 1e4, 5e7
#: n · p · min(n, p), which the rival's SVD and the exact answer take time in proportion to.
MOST_WORK = 1.5e10


def noise(rng: Generator, rows: int, columns: int) -> Any:
    return rng.standard_normal((rows, columns), np.float32).astype(float)


def correlated(rng: Generator, rows: int, columns: int) -> Any:
    """Factors whose variances follow a power law, over noise, with means that are not 0."""
    rank = min(rows, columns, 200)
    sizes = np.arange(1, rank + 1) ** -rng.uniform(0.3, 0.8)
    X = (noise(rng, rows, rank) * sizes) @ noise(rng, rank, columns)
    X += 0.3 * noise(rng, rows, columns)
    return X + rng.uniform(-3, 3, columns)


def low_rank(rng: Generator, rows: int, columns: int) -> Any:
    rank = min(int(rng.integers(2, 20)), rows // 2, columns // 2)
    X = noise(rng, rows, rank) @ noise(rng, rank, columns)
    return X + rng.choice([0, 0.01, 0.1]) * noise(rng, rows, columns)


def one_hot(rng: Generator, rows: int, columns: int) -> Any:
    X, first = np.zeros((rows, columns)), 0
    while first < columns:
        levels = min(int(rng.integers(2, 30)), columns - first)
        X[np.arange(rows), first + rng.integers(0, levels, rows)] = 1
        first += levels
    return X


def collinear(rng: Generator, rows: int, columns: int) -> Any:
    X, sums = correlated(rng, rows, columns), max(1, columns // 10)
    X[:, -sums:] = X[:, :sums] + X[:, sums : 2 * sums]
    return X


def layer_normed(rng: Generator, rows: int, columns: int) -> Any:
    X = correlated(rng, rows, columns)
    X -= X.mean(axis=1, keepdims=True)
    return X / X.std(axis=1, keepdims=True)


def mixed_units(rng: Generator, rows: int, columns: int) -> Any:
    return correlated(rng, rows, columns) * 10 ** rng.uniform(0, rng.uniform(1, 5), columns)


def dominant_column(rng: Generator, rows: int, columns: int) -> Any:
    X = (correlated, noise, one_hot)[rng.integers(3)](rng, rows, columns)
    X[:, rng.integers(columns)] = rng.lognormal(rng.uniform(6, 13), 0.5, rows)
    return X


def small_integers(rng: Generator, rows: int, columns: int) -> Any:
    return np.clip(np.rint(correlated(rng, rows, columns) + 4), 0, 9)


def sparse(rng: Generator, rows: int, columns: int) -> Any:
    """Counts of words whose frequencies follow Zipf's law."""
    count = int(rows * max(2, columns * rng.uniform(0.005, 0.05)))
    words = (columns ** rng.random(count)).astype(int) - 1
    return scipy.sparse.csr_array(
        (np.ones(count), (rng.integers(0, rows, count), words)), (rows, columns)
    )


KINDS: list[Callable[[Generator, int, int], Any]] = [
    correlated,
    low_rank,
    noise,
    one_hot,
    collinear,
    layer_normed,
    mixed_units,
    dominant_column,
    small_integers,
    sparse,
]


@dataclass
class Draw:
    kind: str
    X: Any
    components: float | None
    standardize: bool = False
    whiten: bool = False

    def __str__(self) -> str:
        flags = "".join(f", {name}" for name in ("standardize", "whiten") if getattr(self, name))
        rows, columns = self.X.shape
        return f"{self.kind}, {rows:,} × {columns:,} {self.X.dtype}, PCA({self.components}{flags})"


def _shape(rng: Generator, most_values: float) -> tuple[int, int]:
    values = np.exp(rng.uniform(np.log(LEAST_VALUES), np.log(most_values)))
    form = rng.choice(["tall", "square", "wide"], p=[0.5, 0.25, 0.25])
    if form == "square":
        ratio = rng.uniform(1, 2)
        short = int(min(np.sqrt(values / ratio), (MOST_WORK / ratio) ** (1 / 3)))
        long = int(short * ratio)
    else:
        widest = min(np.sqrt(values / 4), MOST_WORK / values)
        short = int(np.exp(rng.uniform(np.log(10), np.log(widest))))
        long = int(values / short)
    return (short, long) if form == "wide" else (long, short)


def draw(seed: int, index: int, most_values: float = MOST_VALUES) -> Draw:
    """Draw `index` of this seed, which does not depend on the earlier ones."""
    rng = np.random.default_rng([seed, index])
    rows, columns = _shape(rng, most_values)
    kind, length = KINDS[rng.integers(len(KINDS))], min(rows, columns)
    dtypes = ["float32", "float64", *(["int8", "uint8"] if kind is small_integers else [])]
    X = kind(rng, rows, columns).astype(rng.choice(dtypes))
    few = int(min(rng.integers(2, 21), length - 1))
    options = [None, few, max(1, length // 6), float(rng.choice([0.8, 0.9, 0.95]))]
    components = options[rng.integers(len(options))]
    standardize, whiten = (bool(flag) for flag in rng.random(2) < 0.3)
    return Draw(kind.__name__.replace("_", " "), X, components, standardize, whiten)
