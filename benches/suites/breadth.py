"""Other calls, layouts and stages, against scikit-learn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import eigenpipe as ep

from ..harness import Row, compare, power_law

SHAPES = [
    (100, 12, np.float64),
    (20_000, 300, np.float32),
    (2_000_000, 21, np.float64),
    (300, 4000, np.float64),
]


def _kaiser(X: Any) -> Any:
    model = make_pipeline(StandardScaler(), PCA()).fit(X)
    return model[-1].components_[model[-1].explained_variance_ > 1]


def _zca(X: Any) -> Any:
    pca = PCA(whiten=True).fit(X)
    return pca.transform(X) @ pca.components_


def _cases(X: Any) -> dict[str, tuple[Any, Any]]:
    k = max(3, min(X.shape) // 10)
    ours, theirs = ep.PCA(k).fit(X), PCA(k, svd_solver="arpack").fit(X)
    scores = ours.transform(X)
    np.testing.assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=1e-3)
    forms = {
        "": X,
        ", Fortran order": np.asfortranarray(X),
        ", every other column": np.repeat(X, 2, axis=1)[:, ::2],
        ", int32": (X * 1000).astype(np.int32),
    }
    cases = {
        f"fit_transform{name}": (
            lambda X=form: ep.PCA(k).fit_transform(X),
            lambda X=form: PCA(k).fit_transform(X),
        )
        for name, form in forms.items()
    }
    cases |= {
        "inverse_transform": (
            lambda: ours.inverse_transform(scores),
            lambda: theirs.inverse_transform(scores),
        ),
        "fit, all components": (lambda: ep.PCA().fit(X), lambda: PCA().fit(X)),
        "fit, standardized Kaiser": (
            lambda: ep.PCA("kaiser", standardize=True).fit(X),
            lambda: _kaiser(X),
        ),
        "fit, 90% of the variance": (lambda: ep.PCA(0.9).fit(X), lambda: PCA(0.9).fit(X)),
        "Standardize": (
            lambda: ep.Standardize().fit_transform(X),
            lambda: StandardScaler().fit_transform(X),
        ),
        "MinMaxScale": (
            lambda: ep.MinMaxScale().fit_transform(X),
            lambda: MinMaxScaler().fit_transform(X),
        ),
    }
    if len(X) > X.shape[1]:
        cases["Whiten"] = (lambda: ep.Whiten().fit_transform(X), lambda: _zca(X))
    return cases


def run() -> Iterator[Row]:
    for rows, columns, dtype in SHAPES:
        X = power_law(rows, columns, dtype)
        for name, (ours, theirs) in _cases(X).items():
            yield compare(
                f"{rows:,} × {columns:,} {X.dtype}: {name}", ours, {"scikit-learn": theirs}, 2
            )
