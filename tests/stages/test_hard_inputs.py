"""Stages on outliers, uneven weights, ties and rounded data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist

import eigenpipe as ep


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_an_outlier_leaves_the_rbf_kernel_exact(rng):
    X = rng.normal(size=(200, 4))
    X[0, 0] = 1e12
    centring = np.eye(200) - 1 / 200
    kernel = centring @ np.exp(-cdist(X, X, "sqeuclidean") / 4) @ centring
    model = ep.KernelPCA(2, kernel="rbf").fit(X)
    assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(kernel)[:-3:-1], rtol=1e-8)


def test_nystroem_with_a_kernel_whose_diagonal_is_zero(rng):
    X = np.eye(6)[rng.integers(0, 6, 400)]
    options = {"kernel": "poly", "gamma": 1, "coef0": -1}
    exact = ep.KernelPCA(3, **options).fit(X)
    approximate = ep.KernelPCA(3, landmarks=100, **options).fit(X)
    assert_allclose(approximate.eigenvalues_, exact.eigenvalues_, rtol=1e-7)


@pytest.mark.parametrize(
    "rule", [ep.ParallelAnalysis(), ep.MinkaMLE(), ep.GavishDonoho()], ids=repr
)
@pytest.mark.parametrize("seed", range(3))
def test_weighted_noise_holds_no_components(rule, seed):
    rng = np.random.default_rng(seed)
    X, model = rng.normal(size=(3000, 60)), ep.Pipeline([ep.PCA(), rule])
    for spread in (1, 1.5):
        assert model.fit(X, sample_weight=rng.lognormal(0, spread, 3000)).n_components_ <= 2
    summary = ep.Summary.of(X[:30])
    for batch in np.split(X[30:], 99):
        summary = 0.9 * summary + ep.Summary.of(batch)
    assert model.fit(summary).n_components_ <= 2


@pytest.mark.parametrize(
    "rule", [ep.ParallelAnalysis(), ep.MinkaMLE(), ep.GavishDonoho()], ids=repr
)
def test_weighted_signal_is_still_found(rng, rule):
    X = rng.normal(size=(3000, 60)) + rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 60))
    model = ep.Pipeline([ep.PCA(), rule]).fit(X, sample_weight=rng.lognormal(0, 1, 3000))
    assert 4 <= model.n_components_ <= 5


def test_minka_with_a_constant_column_or_tied_eigenvalues(rng):
    X = rng.normal(size=(500, 20)) + 3 * rng.normal(size=(500, 3)) @ rng.normal(size=(3, 20))
    assert ep.PCA("mle").fit(np.c_[X, np.ones(500)]).n_components_ == 3
    assert ep.PCA("mle").fit(hadamard(64)[:, 1:9] * [10, 10, 1, 1, 1, 1, 1, 1]).n_components_ == 2


def test_ica_makes_no_source_of_rounding(rng):
    sources = rng.laplace(size=(20_000, 7))
    channels = 30 * sources @ rng.normal(size=(7, 8))
    stored = (channels - channels.mean(axis=1, keepdims=True)).astype(np.float32)
    found = ep.ICA().fit_transform(stored.astype(float) * 1e-6)
    assert not found[:, 7].any()
    assert abs(np.corrcoef(sources.T, found[:, :7].T)[:7, 7:]).max(axis=1).min() > 0.98


@pytest.mark.parametrize(
    "stage", [ep.ICA(2), ep.KernelPCA(2), ep.SparsePCA(2, alpha=0.1)], ids=repr
)
@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_stage_with_a_random_generator_is_saved(rng, stage, generator):
    X = rng.laplace(size=(300, 4))
    model = pickle.loads(pickle.dumps(stage)).set_params(random_state=generator(0)).fit(X)
    assert_allclose(ep.from_bytes(model.to_bytes()).transform(X), model.transform(X))
