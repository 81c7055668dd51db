"""Answers worked out with NumPy alone, for the tests of inputs, streams and Dask."""

import numpy as np


def weighted_pca(X, weights=None):
    """The eigenvalues and axes (as rows) of weighted rows, with n counting weights above 0."""
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    X, weights = np.asarray(X, np.longdouble)[weights > 0], weights[weights > 0]
    shares = weights / weights.sum()
    for _ in range(2):
        X = X - np.average(X, axis=0, weights=shares)
    scaled = X.astype(float) * np.sqrt(shares * len(X) / (len(X) - 1))[:, None]
    _, singular, axes = np.linalg.svd(scaled, full_matrices=False)
    return singular**2, axes


def assert_is_pca_of(fitted, X, weights=None, rtol=1e-8):
    values, axes = weighted_pca(X, weights)
    k = fitted.n_components_
    np.testing.assert_allclose(fitted.explained_variance_, values[:k], rtol=rtol)
    np.testing.assert_allclose(
        fitted.explained_variance_ratio_, values[:k] / values.sum(), rtol=rtol
    )
    np.testing.assert_allclose(abs((fitted.components_ * axes[:k]).sum(axis=1)), 1, atol=rtol)


def assert_same_fit(ours, theirs, X, atol=1e-9):
    assert ours.n_samples_ == theirs.n_samples_
    np.testing.assert_allclose(ours.mean_, theirs.mean_, rtol=1e-12, atol=atol)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), rtol=0, atol=atol)


def standardized(X):
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


def signed_log(X):
    return np.sign(X) * np.log1p(abs(X))


def unit_rows(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def filled(X, weights=None):
    means = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=weights).filled(0)
    return np.where(np.isnan(X), means, X)


def with_gaps(X, share=0.15, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def some_weights(count, seed=2):
    """Uneven weights, about a fifth of them 0."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.1, 3, count) * (rng.random(count) > 0.2)


class Sliced:
    """An array that gives nothing but slices of its rows, and notes which."""

    def __init__(self, rows, chunks=None):
        self._rows, self.shape, self.dtype, self.chunks = rows, rows.shape, rows.dtype, chunks
        self.reads = []

    def __getitem__(self, rows):
        self.reads.append((rows.start, rows.stop))
        return self._rows[rows].copy()
