"""The accuracy promise on hard data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from promise import assert_keeps_promise, exact_eigenvalues
from support import correlated, exact_pca, with_spectrum

import eigenpipe as ep

FLOATS = [np.float32, np.float64]
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda X: X[::-1, ::-1],
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
]


@st.composite
def hard_tables(draw):
    """A table, and its rank. Each difficulty is drawn up to what the others leave resolvable."""
    dtype, rng = draw(st.sampled_from(FLOATS)), np.random.default_rng(draw(st.integers(0, 9999)))
    rows, columns = draw(st.integers(4, 700)), draw(st.integers(2, 60))
    if draw(st.booleans()):
        rows, columns = columns + 2, rows // 3 + 2
    rank = min(rows - 1, columns)
    if draw(st.booleans()):
        rank = draw(st.integers(1, rank))
    most_span, most_mean = (8, 4) if dtype == np.float32 else (14, 9)
    span = draw(st.floats(0, most_span))
    X = with_spectrum(rows, np.logspace(0, -span, rank), columns, rng.integers(9999))
    # The mean's rounding must stay below the smallest direction, or the data no longer hold it.
    room = (5 if dtype == np.float32 else 13) - span / 2
    X += (
        X.std(axis=0) * rng.uniform(-1, 1, columns) * 10 ** draw(st.floats(0, min(most_mean, room)))
    )
    X *= 10 ** (rng.uniform(-0.5, 0.5, columns) * draw(st.sampled_from([0, 0, 2, 8])))
    return draw(st.sampled_from(LAYOUTS))(X.astype(dtype)), rank


@given(hard_tables(), st.data())
def test_drawn_tables(table, data):
    X, rank = table
    if rank < min(len(X) - 1, X.shape[1]) and np.ptp(np.log10(X.std(axis=0))) > 2:
        # Rounding in the large columns then outweighs real directions of the small ones, so the
        # SVD of the input is no longer the right answer. The rank and the whitening still hold.
        whitened = ep.PCA(whiten=True).fit_transform(X).astype(float)
        expected = np.diag(np.arange(min(X.shape)) < rank)
        np.testing.assert_allclose(
            np.cov(whitened.T), expected, atol=5e-3 if X.itemsize == 4 else 1e-6
        )
    else:
        assert_keeps_promise(X, data.draw(st.none() | st.integers(1, min(X.shape))), rank)


@pytest.mark.parametrize(("dtype", "span"), [(np.float32, 8), (np.float64, 16)])
@pytest.mark.parametrize("shape", [(2000, 12), (13, 300)])
def test_the_widest_spectrum(dtype, span, shape):
    assert_keeps_promise(with_spectrum(shape[0], np.logspace(0, -span, 12), shape[1]).astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("fault", ["sorted", "drift", "step", "outlier", "units", "mean"])
def test_hard_rows(dtype, fault):
    X = correlated(20_000, 9)
    if fault == "sorted":
        X = X[X[:, 0].argsort()]
    elif fault == "drift":
        X += np.linspace(0, 3000, len(X))[:, None]
    elif fault == "step":
        X[7001:] += 1000
    elif fault == "outlier":
        X[12_345] *= 1e5 if dtype == np.float32 else 1e8
    elif fault == "units":
        X *= np.logspace(-4, 4, 9)
    else:
        X += 1e4 if dtype == np.float32 else 1e9
    assert_keeps_promise(X.astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("seed", range(5))
def test_collinear_columns_beside_a_tiny_one(dtype, seed):
    a, b, tiny = np.random.default_rng(seed).normal(size=(3, 2000))
    X = np.column_stack([a, b, a + b, 1e-8 * tiny]).astype(dtype)
    for pca in (ep.PCA(whiten=True).fit(X), ep.PCA(whiten=True).partial_fit(X)):
        assert pca.explained_variance_[2] == pytest.approx(1e-16 * tiny.var(), rel=0.02)
        np.testing.assert_allclose(np.cov(pca.transform(X).T), np.diag([1, 1, 1, 0]), atol=5e-3)


@pytest.mark.parametrize("scale", [1e-42, 1e-30, 1e-20, 1e18, 1e37])
@pytest.mark.parametrize("shape", [(600, 5), (6, 40)])
def test_any_finite_float32(scale, shape):
    X = (correlated(*shape) * scale).astype(np.float32)
    assert_keeps_promise(X, 4)
    np.testing.assert_allclose(ep.Standardize().fit_transform(X).std(axis=0, ddof=1), 1, rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-140, 1e140])
@pytest.mark.parametrize("shape", [(600, 5), (600, 40), (6, 40)])
def test_extreme_float64(scale, shape):
    assert_keeps_promise(correlated(*shape) * scale, 4)


@pytest.mark.parametrize("scale", [1e-200, 1e200, 1e307])
def test_a_variance_out_of_range_says_to_rescale(scale):
    X = correlated()
    X[:, 2] *= scale
    with pytest.raises(ValueError, match=r"column 2.*rescale"):
        ep.PCA().fit(X)


@pytest.mark.parametrize("shape", [(50, 4), (4, 50), (2, 1)])
@pytest.mark.parametrize("dtype", FLOATS)
def test_no_variance_fits_to_zeros(shape, dtype):
    X = np.full(shape, 0.1, dtype)
    for stage in (
        ep.PCA(whiten=True),
        ep.PCA("kaiser", standardize=True),
        ep.PCA(0.9),
        ep.Whiten(),
        ep.MinMaxScale(),
    ):
        np.testing.assert_array_equal(stage.fit_transform(X), 0)
    pca = ep.PCA().fit(X)
    np.testing.assert_array_equal([pca.explained_variance_, pca.explained_variance_ratio_], 0)
    np.testing.assert_array_equal(pca.components_ @ pca.components_.T, np.eye(min(shape)))


def test_a_column_that_only_rounds_is_constant():
    X = correlated()
    X[:, 1] = 1e6 + np.spacing(1e6) * (np.arange(len(X)) % 3)
    assert abs(ep.Standardize().fit_transform(X)[:, 1]).max() < 1e-9
    assert ep.PCA(1.0, standardize=True).fit(X).n_components_ == 5


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(400, 6), (6, 400)])
@pytest.mark.parametrize("mean", [0, 3, 1e4])
def test_uncentred_axes_are_those_of_the_plain_svd(dtype, shape, mean):
    X = (correlated(*shape) + mean).astype(dtype)
    X[:, 2] = 7
    singular = np.linalg.svd(X.astype(float), compute_uv=False)
    pca = ep.PCA(center=False).fit(X)
    np.testing.assert_allclose(
        pca.singular_values_, singular, rtol=5e-4 if dtype == np.float32 else 5e-9
    )
    scores = pca.transform(X).astype(float)
    np.testing.assert_allclose(
        scores @ scores.T, X.astype(float) @ X.T, atol=1e-5 * singular[0] ** 2 / len(X)
    )


@pytest.mark.parametrize(
    "before", [ep.Scale([1, 2, 3, 4, 5, 6]), ep.MinMaxScale(), ep.Log1p(), ep.Whiten(1.0)]
)
def test_float32_rows_with_a_large_mean_transform_accurately(before):
    X = (correlated(1000) + 2e4).astype(np.float32)
    model = ep.Pipeline([before, ep.PCA(whiten=True)]).fit(X)
    np.testing.assert_allclose(model.transform(X), model.transform(X.astype(float)), atol=1e-4)
    np.testing.assert_allclose(np.cov(model.transform(X).T), np.eye(6), atol=5e-3)


def test_one_shot_data_are_right_on_the_correlation_scale():
    X = with_spectrum(3000, np.logspace(0, -10, 8)) + 1e3
    np.testing.assert_allclose(
        ep.PCA().partial_fit(X).explained_variance_, exact_eigenvalues(X), rtol=0, atol=1e-14
    )
    X = correlated(3000, 8) * np.logspace(-4, 4, 8)
    assert_keeps_promise(X, fit=ep.Stage.partial_fit)


@pytest.mark.parametrize("k", [25, None])
@pytest.mark.parametrize("span", [2, 4, 6, 8])
@pytest.mark.parametrize("shape", [(1200, 300), (280, 900)])
def test_matrices_large_enough_to_be_reduced_in_float32(shape, span, k):
    spectrum = np.logspace(0, -span, min(shape[0] - 1, shape[1]))
    X = (with_spectrum(shape[0], spectrum, shape[1]) + 0.3).astype(np.float32)
    assert_keeps_promise(X, k, exact=exact_pca(X)[0])
