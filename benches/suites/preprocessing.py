"""Preprocessing that is not affine, against scikit-learn and NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, RobustScaler

import eigenpipe as ep

from ..harness import Row, compare, power_law

SHAPES = [(200_000, 50, np.float64), (50_000, 384, np.float32), (2000, 30, np.float64)]


def _impute(training: Any) -> Any:
    means = np.nanmean(training, axis=0)
    return lambda X: np.where(np.isnan(X), means, X)


def _log1p(X: Any) -> Any:
    return np.sign(X) * np.log1p(np.abs(X))


def _normalize(X: Any) -> Any:
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _robust(training: Any) -> Any:
    low, median, high = np.quantile(training, [0.25, 0.5, 0.75], axis=0).astype(training.dtype)
    return lambda X: (X - median) / (high - low)


def _chain(training: Any) -> Any:
    impute = _impute(training)
    return lambda X: _normalize(_log1p(impute(X)))


def _rows(name: str, X: Any, ours: ep.Stage, theirs: Any, learn: Any) -> Iterator[Row]:
    """`learn` is NumPy's fit: it takes the training rows and returns a function of rows."""
    wide = X.astype(np.float64)
    expected = learn(wide)(wide)
    np.testing.assert_allclose(ours.fit_transform(X), expected, atol=1e4 * np.finfo(X.dtype).eps)
    name = f"{name} {X.shape[0]} × {X.shape[1]} {X.dtype}"
    peers = {"scikit-learn": partial(theirs.fit_transform, X), "NumPy": lambda: learn(X)(X)}
    yield compare(f"{name}, fit_transform", partial(ours.fit_transform, X), peers, 2)
    peers = {"scikit-learn": partial(theirs.transform, X), "NumPy": partial(learn(X), X)}
    yield compare(f"{name}, transform", partial(ours.transform, X), peers, 2)


def run() -> Iterator[Row]:
    for rows, columns, dtype in SHAPES:
        X = power_law(rows, columns, dtype)
        gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
        yield from _rows("Impute", gappy, ep.Impute(), SimpleImputer(), _impute)
        yield from _rows("Log1p", X, ep.Log1p(), FunctionTransformer(_log1p), lambda _: _log1p)
        yield from _rows("Normalize", X, ep.Normalize(), Normalizer(), lambda _: _normalize)
        yield from _rows("RobustScale", X, ep.RobustScale(), RobustScaler(), _robust)
        yield from _rows(
            "Impute, Log1p, Normalize",
            gappy,
            ep.Pipeline([ep.Impute(), ep.Log1p(), ep.Normalize()]),
            make_pipeline(SimpleImputer(), FunctionTransformer(_log1p), Normalizer()),
            _chain,
        )
