"""What counts as constant, null or round-off, through every step, stream and Dask pass."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import centred, exact_pca, with_spectrum

import eigenpipe as ep


def in_batches(stage, X):
    for batch in np.array_split(X, 7):
        stage.partial_fit(batch)
    return stage


FITS = {
    "array": lambda stage, X: stage.fit(X),
    "stream": in_batches,
    "dask": lambda stage, X: stage.fit(da.from_array(X, (len(X) // 3 + 1, -1))),
}
every_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@every_fit
@pytest.mark.parametrize(
    ("dtype", "level", "blip"), [(np.float32, 1013.25, 1013.3), (np.uint16, 65000, 65001)]
)
def test_a_stuck_column_costs_the_others_nothing(fit, rng, dtype, level, blip):
    X = (100 * rng.normal(size=(10**6, 5)) + 1000).astype(dtype)
    X[:, 4], X[0, 4] = level, blip
    values = fit(ep.PCA(standardize=True), X).explained_variance_
    assert_allclose(values[:4], 1, atol=0.01)


@every_fit
def test_a_coarse_column_costs_the_others_nothing(fit, rng):
    X = np.column_stack([rng.normal(size=(2000, 4)), 1.7e9 + np.arange(2000)]).astype(np.float32)
    assert_allclose(fit(ep.PCA(), X).explained_variance_, exact_pca(X)[0], rtol=1e-3)


def test_a_column_that_goes_quiet_becomes_constant(rng):
    X = rng.normal(size=(7000, 4))
    X[50:, 3] = 2.5
    summary = ep.Summary.of(X[:5])
    for batch in np.split(X[5:], 1399):
        summary = 0.9 * summary + ep.Summary.of(batch)
        assert np.isfinite(ep.PCA(standardize=True).fit(summary).explained_variance_).all()
    weighted = ep.Standardize().fit(X, sample_weight=0.9 ** np.arange(7000)[::-1])
    for model in (ep.Standardize().fit(summary), weighted):
        assert model.transform([0, 0, 0, 3.5])[3] == pytest.approx(1)


@pytest.mark.parametrize("fit", ["array", "dask"])
@pytest.mark.parametrize(
    "later",
    [
        [ep.Normalize(), ep.Standardize()],
        [ep.Log1p(), ep.Standardize()],
        [ep.Impute(), ep.Standardize()],
        [ep.MinMaxScale()],
        [ep.RobustScale()],
        [ep.Log1p(), ep.Whiten()],
    ],
    ids=repr,
)
def test_a_null_component_stays_zero(fit, rng, later):
    X = np.eye(5)[rng.integers(0, 5, 500)]
    model = FITS[fit](ep.Pipeline([ep.PCA(), *later]), X)
    assert_allclose(model.transform(X.astype(np.float32))[:, 4], 0, atol=1e-5)


def test_one_float32_batch_does_not_erase_a_column(rng):
    X = rng.normal(size=(5000, 2)) + np.array([1e7, 0])
    model = ep.PCA().partial_fit(X[:10].astype(np.float32)).partial_fit(X[10:])
    assert_allclose(model.explained_variance_, 1, atol=0.1)


@every_fit
def test_rows_centred_in_float32_have_a_null_direction(fit, rng):
    X = (rng.normal(size=(5000, 384)) + 1).astype(np.float32)
    X -= X.mean(axis=1, keepdims=True)
    model = fit(ep.PCA(whiten=True), X)
    assert_array_equal(np.flatnonzero(model.explained_variance_ == 0), [383])
    assert abs(model.transform(X.astype(np.float16))).max() < 7


def test_sparse_rows_with_one_huge_weight(rng):
    X = sparse.random_array((3000, 400), density=0.02, rng=rng, format="csr")
    weights = np.r_[1e15, np.ones(2999)]
    dense = X.toarray().astype(np.longdouble)
    rows = (dense - np.average(dense, 0, weights)) * np.sqrt(weights / weights.sum())[:, None]
    exact = np.linalg.svd(rows.astype(float), compute_uv=False) ** 2 * 3000 / 2999
    for k in (3, None):
        model = ep.PCA(k).fit(X, sample_weight=weights)
        assert_allclose(model.explained_variance_, exact[:k], rtol=1e-8)


def test_lanczos_resolves_a_tight_cluster():
    spectrum = np.r_[1 + 2e-7 * np.linspace(1, 0, 100), 0.01 / np.arange(1, 50)]
    X = with_spectrum(1900, spectrum, 1800)
    assert_allclose(ep.PCA(3).fit(X).explained_variance_, spectrum[:3], rtol=1e-8)


def test_the_training_range_stays_within_its_ends(rng):
    X = rng.normal(size=(300, 200)).astype(np.float32)
    scaled = ep.MinMaxScale().fit_transform(X)
    assert scaled.min() == 0
    assert 1 - 1e-6 < scaled.max() <= 1


@every_fit
def test_nothing_is_centred_when_centring_is_off(fit, rng):
    X = rng.normal(size=(200, 4)) * [1, 2, 3, 4] + 5
    scaled = X / centred(X).std(axis=0, ddof=1)
    model = fit(ep.PCA(center=False, standardize=True), X)
    assert_allclose(model.explained_variance_, np.linalg.svd(scaled)[1] ** 2 / 199)
    assert_allclose(model.transform(np.zeros(4)), 0, atol=1e-12)
    white = fit(ep.PCA(center=False, whiten=True), X).transform(X)
    assert_allclose(white.T @ white / 199, np.eye(4), atol=1e-9)
    assert abs(white[:, 0].mean()) > 0.9
