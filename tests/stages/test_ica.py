"""Independent component analysis."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.decomposition import FastICA

import eigenpipe as ep

pytestmark = pytest.mark.filterwarnings("error::eigenpipe.ConvergenceWarning")


def mixture(rows=5000, count=6, columns=None, seed=0):
    """Laplace and uniform sources of unit variance, and a random mix of them."""
    rng = np.random.default_rng(seed)
    sources = rng.uniform(-(3**0.5), 3**0.5, (rows, count))
    sources[:, ::2] = rng.laplace(0, 0.5**0.5, sources[:, ::2].shape)
    return sources, sources @ rng.normal(size=(count, columns or count)) + 3


def worst_match(sources, found):
    count = sources.shape[1]
    return np.abs(np.corrcoef(sources.T, found.T)[:count, count:]).max(axis=1).min()


@pytest.mark.parametrize("count", [2, 3, 6, 9, 17])
@pytest.mark.parametrize("seed", range(8))
def test_recovers_heavy_and_light_tailed_sources(count, seed):
    sources, X = mixture(1200 * count, count, seed=seed)
    assert worst_match(sources, ep.ICA().fit_transform(X)) > 0.99


def test_float32_with_large_means_and_mixed_units():
    sources, X = mixture()
    X = ((X + 1e3) * np.logspace(-4, 4, 6)).astype(np.float32)
    found = ep.ICA().fit_transform(X)
    assert found.dtype == np.float32
    assert worst_match(sources, found) > 0.99
    np.testing.assert_allclose(np.cov(found.T), np.eye(6), atol=5e-3)


def test_reaches_the_fixed_point_of_fastica():
    _, X = mixture()
    theirs = FastICA(tol=1e-13, random_state=0).fit_transform(X)
    assert worst_match(theirs, ep.ICA().fit_transform(X)) > 1 - 1e-7


def test_attributes_describe_the_map():
    _, X = mixture(count=4, columns=7)
    ica = ep.ICA(4).fit(X)
    found = ica.transform(X)
    np.testing.assert_allclose(found, (X - ica.mean_) @ ica.components_.T, atol=1e-10)
    np.testing.assert_allclose(found @ ica.mixing_.T + ica.mean_, X, atol=1e-10)
    np.testing.assert_allclose(ica.inverse_transform(found), X, atol=1e-10)
    np.testing.assert_allclose(np.cov(found.T), np.eye(4), atol=1e-10)
    assert ica.explained_variance_ratio_.sum() == pytest.approx(1)
    assert (np.diff(ica.explained_variance_) < 0).all()
    assert (ica.components_.max(axis=1) == np.abs(ica.components_).max(axis=1)).all()


@pytest.mark.parametrize("before", [[], [ep.Whiten()]])
def test_order_and_sign_do_not_depend_on_the_start_or_the_order_of_rows(before):
    _, X = mixture()
    first = ep.Pipeline([*before, ep.ICA()]).fit(X).transform(X)
    second = ep.Pipeline([*before, ep.ICA(random_state=5)]).fit(X[::-1]).transform(X)
    np.testing.assert_allclose(first, second, atol=5e-3)


def test_weights_act_like_repeated_rows():
    _, X = mixture()
    weights = 1 + 2 * (X[:, 0] > 3)
    weighted = ep.ICA(tol=1e-5).fit(X, sample_weight=weights)
    repeated = ep.ICA(tol=1e-5).fit(X.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.mixing_, repeated.mixing_, atol=3e-4)


def test_null_directions_give_sources_of_zero():
    sources, X = mixture(count=3, columns=5)
    found = ep.ICA().fit_transform(X)
    assert worst_match(sources, found[:, :3]) > 0.99
    assert not found[:, 3:].any()


def test_converges_on_real_data():
    X = load_digits().data
    ica = ep.ICA(20).fit(X)
    found = ica.transform(X)
    bent = np.tanh(found)
    products = bent.T @ found / len(X)
    signed = products * np.sign(1 - (bent**2).mean(axis=0) - products.diagonal())[:, np.newaxis]
    np.testing.assert_allclose(signed, signed.T, atol=1e-4)
    assert 20 < ica.n_iter_ < 300


def test_says_when_it_has_not_converged():
    _, X = mixture()
    with pytest.warns(ep.ConvergenceWarning, match="did not converge") as caught:
        ica = ep.ICA(max_iter=2).fit(X)
    assert caught[0].filename == __file__
    assert ica.n_iter_ == 2
    assert not ica.attributes_["converged"]
