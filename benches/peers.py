"""The other ways to fit a PCA. Each takes `(X, k, standardize)` and returns a transform."""

import platform
from collections.abc import Callable
from functools import partial
from typing import Any

import faiss
import numpy as np
import scipy.linalg
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

Transform = Callable[[Any], Any]
Fit = Callable[[Any, int, bool], Transform]


def _estimator(pca: type, X: Any, k: int, standardize: bool, **options: Any) -> Transform:
    model = make_pipeline(StandardScaler(), pca(k, **options)) if standardize else pca(k, **options)
    return model.fit(X).transform


def _faiss(X: Any, k: int, standardize: bool) -> Transform:
    rows = np.ascontiguousarray(X, np.float32)
    pca = faiss.PCAMatrix(X.shape[1], k)
    pca.max_points_per_d = len(X)
    if not standardize:
        pca.train(rows)
        return lambda X: pca.apply(np.ascontiguousarray(X, np.float32))
    # faiss centres but does not scale.
    scale = 1 / X.std(axis=0).astype(np.float32)
    pca.train(rows * scale)
    return lambda X: pca.apply(np.ascontiguousarray(X, np.float32) * scale)


def _onedal(X: Any, k: int, standardize: bool) -> Transform:
    """scikit-learn-intelex's engine, without the wrapper that ties it to one scikit-learn."""
    from onedal.decomposition import PCA as IntelPCA

    floats = np.result_type(X.dtype, np.float32)
    prepare = (
        StandardScaler().fit(X).transform if standardize else partial(np.asarray, dtype=floats)
    )
    pca = IntelPCA(k).fit(prepare(X))
    return lambda X: pca.predict(prepare(X))


def expert_numpy(X: Any, k: int, standardize: bool) -> Transform:
    """The fewest operations that NumPy and SciPy allow, with no centred copy and no checks."""
    floats = np.result_type(X.dtype, np.float32)
    X = X.astype(floats, copy=False)
    n, p = X.shape
    mean = np.ones(n, floats) @ X / n
    scale = np.ones(p, floats)
    if n >= p:
        moments = X.T @ X - n * np.outer(mean, mean)
        if standardize:
            scale = np.sqrt((n - 1) / moments.diagonal())
            moments *= np.outer(scale, scale)
        axes = scipy.linalg.eigh(moments, subset_by_index=(p - k, p - 1))[1]
    else:
        centred = X - mean
        values, vectors = scipy.linalg.eigh(centred @ centred.T, subset_by_index=(n - k, n - 1))
        axes = centred.T @ (vectors / np.sqrt(values))
    weights = np.ascontiguousarray(axes[:, ::-1] * scale[:, None])
    offset = -mean @ weights

    def transform(X: Any) -> Any:
        scores = X.astype(floats, copy=False) @ weights
        scores += offset
        return scores

    return transform


def libraries(rows: int, columns: int) -> dict[str, Fit]:
    """The libraries to race, less those that would take minutes on this shape."""
    fits: dict[str, Fit] = {
        "scikit-learn": partial(_estimator, PCA),
        "scikit-learn arpack": partial(_estimator, PCA, svd_solver="arpack"),
    }
    if min(rows, columns) <= 2500:
        fits["faiss"] = _faiss
    if columns <= 2500:
        fits["scikit-learn covariance_eigh"] = partial(
            _estimator, PCA, svd_solver="covariance_eigh"
        )
        if platform.machine() == "x86_64":
            fits["oneDAL"] = _onedal
    return fits
