"""Inputs that trip up other PCA libraries."""

import numpy as np
import pytest
from support import assert_equal_up_to_sign, correlated, exact_pca, with_spectrum

import eigenpipe as ep


@pytest.mark.parametrize(("dtype", "mean"), [(np.float32, 1e4), (np.float64, 1.7e9)])
def test_a_large_mean(dtype, mean):
    X = (with_spectrum(50_000, [4, 1, 0.25]) + mean).astype(dtype)
    np.testing.assert_allclose(ep.PCA().fit(X).explained_variance_, [4, 1, 0.25], rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("kind", ["sum", "one-hot"])
def test_whitening_collinear_columns(dtype, kind):
    rng = np.random.default_rng(0)
    if kind == "sum":
        parts = rng.uniform(0, 100, (8000, 3)).astype(dtype)
        X = np.column_stack([parts, parts[:, 0] + parts[:, 1]])
    else:
        X = np.eye(4, dtype=dtype)[rng.integers(0, 4, 8000)]
    for stage in (ep.PCA(whiten=True), ep.PCA(whiten=True, standardize=True)):
        new = stage.fit(X[:4000]).transform(X[4000:])
        np.testing.assert_array_equal(new[:, 3], 0)
        np.testing.assert_allclose(new[:, :3].var(axis=0), 1, rtol=0.1)
    assert ep.PCA(1.0).fit(X).n_components_ == 3


def test_pure_noise_has_exact_axes_and_one_answer():
    X = np.random.default_rng(0).normal(size=(1000, 600))
    pca = ep.PCA(5)
    scores = pca.fit_transform(X)
    assert_equal_up_to_sign(pca.components_.T, exact_pca(X)[1][:5].T, atol=1e-8)
    np.testing.assert_array_equal(scores, ep.PCA(5, random_state=1).fit(X).transform(X))


def test_a_slowly_falling_spectrum():
    spectrum = np.arange(1, 1501) ** -0.2
    X = with_spectrum(1600, spectrum).astype(np.float32)
    np.testing.assert_allclose(ep.PCA(200).fit(X).explained_variance_, spectrum[:200], rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_column_beside_a_tiny_one(dtype):
    X = np.column_stack([np.full(999, 0.1), 1e-30 * np.random.default_rng(0).normal(size=999)])
    scaled = ep.Standardize().fit_transform(X.astype(dtype))
    np.testing.assert_array_equal(scaled[:, 0], 0)
    assert scaled[:, 1].std(ddof=1) == pytest.approx(1, rel=1e-6)


def test_a_correlation_eigenvalue_just_under_one_is_dropped():
    a, b, c = with_spectrum(10, [1, 1, 1]).T
    X = np.column_stack([a, 0.03 * a + np.sqrt(1 - 0.03**2) * b, c])
    spectrum = ep.PCA(standardize=True).fit(X).explained_variance_
    np.testing.assert_allclose(spectrum, [1.03, 1, 0.97])
    assert ep.PCA("kaiser", standardize=True).fit(X).n_components_ == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shares_exactly_at_the_threshold(dtype):
    X = with_spectrum(500, [0.5, 0.3, 0.2], columns=5).astype(dtype)
    for seed in range(10):
        shuffled = np.random.default_rng(seed).permutation(X)
        assert [ep.PCA(share).fit(shuffled).n_components_ for share in (0.5, 0.8, 1.0)] == [1, 2, 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_signs_survive_shuffling_two_standardized_columns(dtype):
    X = correlated(300, 2, dtype)
    shuffles = (np.random.default_rng(seed).permutation(X) for seed in range(30))
    signs = {np.sign(ep.PCA(standardize=True).fit(rows).components_).tobytes() for rows in shuffles}
    assert len(signs) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("columns", "k"), [(3, 1), (30, 5), (128, 32), (300, 70), (777, 100)])
def test_a_row_has_the_same_bits_alone_as_in_any_batch(dtype, columns, k):
    X = correlated(211, columns, dtype)
    model = ep.Pipeline([ep.Log1p(), ep.Normalize(), ep.Standardize(), ep.PCA(k)]).fit(X)
    whole = model.transform(X)
    np.testing.assert_array_equal([model.transform(row) for row in X], whole)
    for size in (2, 3, 7, 50):
        batches = [model.transform(X[start : start + size]) for start in range(0, len(X), size)]
        np.testing.assert_array_equal(np.concatenate(batches), whole)
