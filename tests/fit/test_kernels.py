"""The paths that only a size or a dtype selects, against NumPy."""

import os
import platform

import numpy as np
import pytest
from support import centred, correlated

import eigenpipe as ep


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = ep.get_num_threads()
    yield
    ep.set_num_threads(count)


def spectrum(X, center=True):
    X = centred(X) if center else X.astype(float)
    return np.linalg.svd(X, compute_uv=False) ** 2 / (len(X) - 1)


def extreme_bytes(shape, dtype):
    """The whole range, with a constant column and one whose mean is at the far end from a value."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2 if dtype is bool else 256, shape).astype(dtype)
    X[:, 3], X[:, 5] = X[0, 3], X.min()
    X[1, 5] = X.max()
    return X


@pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64") or os.environ.get("EIGENPIPE_SIMD") == "scalar",
    reason="integer products need AVX2",
)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, bool])
@pytest.mark.parametrize("shape", [(1031, 77), (515, 300)])
def test_the_covariance_of_bytes_is_exact(shape, dtype):
    X = extreme_bytes(shape, dtype)
    np.testing.assert_allclose(ep.PCA(60).fit(X).explained_variance_, spectrum(X)[:60], rtol=1e-12)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, bool])
@pytest.mark.parametrize("options", [{}, {"center": False}, {"standardize": True}])
def test_wide_bytes_fit_as_their_floats_do(dtype, options):
    X = extreme_bytes((90, 2003), dtype)
    ours, exact = (ep.PCA(40, **options).fit(given) for given in (X, X.astype(float)))
    np.testing.assert_allclose(ours.explained_variance_, exact.explained_variance_, rtol=1e-5)
    np.testing.assert_allclose(ours.components_, exact.components_, atol=1e-3)


def test_wide_bytes_that_barely_vary_about_a_large_mean():
    X = 255 - (np.random.default_rng(0).uniform(size=(100, 3000)) < 0.01).astype(np.uint8)
    np.testing.assert_allclose(ep.PCA(40).fit(X).explained_variance_, spectrum(X)[:40], rtol=1e-5)


@pytest.mark.parametrize("shape", [(1300, 1100), (400, 900)])
def test_all_components_solve_the_covariance_with_the_same_bits_on_any_threads(shape):
    X, results = np.random.default_rng(0).normal(size=shape), set()
    for count in (1, 2, 20):
        ep.set_num_threads(count)
        pca = ep.PCA().fit(X)
        results.add(pca.to_bytes())
    assert len(results) == 1
    axes, values = pca.components_, pca.explained_variance_
    np.testing.assert_allclose(axes @ axes.T, np.eye(len(axes)), atol=1e-12)
    np.testing.assert_allclose(axes @ np.cov(X.T), values[:, None] * axes, atol=1e-12)


def test_a_long_shared_pass_has_the_same_bits_on_any_threads():
    X, results = correlated(20_000, 270, np.float32), set()
    for count in (1, 9, 40):
        ep.set_num_threads(count)
        results.add(ep.PCA(100).fit(X).to_bytes())
    assert len(results) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [25, 32, 301])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_few_outputs_of_many_columns(k, columns, dtype):
    X = correlated(401, columns, dtype)
    pca = ep.PCA(k).fit(X)
    scores, expected = pca.transform(X), centred(X) @ pca.components_.T
    atol = 100 * np.finfo(dtype).eps * abs(expected).max()
    np.testing.assert_allclose(scores, expected, atol=atol)
    for row in (0, 1, 400):
        assert pca.transform(X[row]).tobytes() == scores[row].tobytes()
    X[7, -1] = np.nan
    with pytest.raises(ValueError, match=f"row 7, column {columns - 1}"):
        pca.transform(X)


def test_small_batches_of_many_columns_equal_one_fit():
    X, streamed = correlated(1900, 1100), ep.PCA(5)
    for batch in np.array_split(X, 270):
        streamed.partial_fit(batch)
    exact = np.linalg.eigvalsh(np.cov(X.T))[::-1][:5]
    np.testing.assert_allclose(streamed.explained_variance_, exact, rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_rows_are_summarised_by_bands_of_columns(dtype):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(70, 9001)) * rng.uniform(1, 9, 9001) + 50).astype(dtype)
    weights = rng.integers(0, 4, 70)
    summary = ep.Summary.of(X, weights, needs="moments")
    kept, count = X[weights > 0].astype(float), np.count_nonzero(weights)
    mean = np.average(X.astype(float), axis=0, weights=weights)
    variance = np.average((X - mean) ** 2, axis=0, weights=weights) * count / (count - 1)
    np.testing.assert_allclose(summary.mean, mean, rtol=1e-13)
    np.testing.assert_allclose(summary.variance, variance, rtol=1e-12)
    np.testing.assert_array_equal([summary.minimum, summary.maximum], [kept.min(0), kept.max(0)])

    X[60, 10], X[7, 8000] = np.nan, np.nan
    with pytest.raises(ValueError, match="row 7, column 8000"):
        ep.PCA(2).fit(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [9, 17, 21, 50])
def test_outputs_past_the_last_whole_vector(count, dtype):
    X = correlated(203, 301, dtype)
    pca = ep.PCA(count).fit(X)
    scores, expected = pca.transform(X), (X - pca.mean_) @ pca.components_.T
    np.testing.assert_allclose(scores, expected, rtol=0, atol=100 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(scores, [pca.transform(row) for row in X])
