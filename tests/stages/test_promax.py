import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine
from support import correlated

import eigenpipe as ep
from eigenpipe import diagnostics

CASES = json.loads((Path(__file__).parent / "r" / "promax.json").read_text("utf-8"))["cases"]


def rows_with(correlations, rows=300):
    noise = np.random.default_rng(0).normal(size=(rows, len(correlations)))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(rows - 1)
    return white @ np.linalg.cholesky(correlations).T


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(np.shape(case["pattern"])))
def test_equals_r(case):
    pattern, phi = np.array(case["pattern"]), np.array(case["factor_correlations"])
    model = ep.Pipeline([ep.PCA(len(phi), standardize=True), ep.Promax(case["power"])])
    model.fit(rows_with(case["correlations"]))
    matches = model.loadings_.T @ pattern
    order = abs(matches).argmax(axis=1)
    signs = np.sign(matches[np.arange(len(phi)), order])
    np.testing.assert_allclose(model.loadings_, pattern[:, order] * signs, atol=1e-5)
    expected = phi[np.ix_(order, order)] * np.outer(signs, signs)
    np.testing.assert_allclose(model.factor_correlations_, expected, atol=1e-5)


@pytest.mark.parametrize("between", [[], [ep.Whiten()], [ep.Scale([-1, 2, 3])]], ids=repr)
def test_the_factors_rebuild_the_rows_through_the_pattern(between):
    X, weights = rows_with(CASES[1]["correlations"]) * np.arange(1, 13), np.arange(300) % 3 + 1
    pca = ep.PCA(3).fit(X, sample_weight=weights)
    model = ep.Pipeline([ep.PCA(3), *between, ep.Promax()]).fit(X, sample_weight=weights)
    factors, rebuilt = model.transform(X), pca.inverse_transform(pca.transform(X))
    np.testing.assert_allclose(factors @ model.loadings_.T + model.mean_, rebuilt, atol=1e-9)
    np.testing.assert_allclose(model.inverse_transform(factors), rebuilt, atol=1e-9)
    both = np.cov(np.c_[X, factors].T, aweights=weights, bias=True) * 300 / 299
    np.testing.assert_allclose(both[12:, 12:], model.factor_correlations_, atol=1e-9)
    structure = both[:12, 12:] / np.sqrt(both.diagonal()[:12, None])
    np.testing.assert_allclose(diagnostics.correlations(model), structure, atol=1e-9)
    assert f"{pca.explained_variance_ratio_.sum():.1%} of the variance" in ep.describe(model)
    for copy in (ep.from_bytes(model.to_bytes()), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.loadings_, model.loadings_)
        np.testing.assert_array_equal(copy[-1].factor_correlations_, model.factor_correlations_)


def test_a_power_of_one_is_varimax_and_a_stream_agrees():
    X = correlated()
    varimax = ep.Pipeline([ep.PCA(3), ep.Varimax()]).fit(X)
    model = ep.Pipeline([ep.PCA(3), ep.Promax(1)]).partial_fit(X[:90]).partial_fit(X[90:])
    np.testing.assert_allclose(model.loadings_, varimax.loadings_, atol=1e-8)
    np.testing.assert_allclose(model.factor_correlations_, np.eye(3), atol=1e-10)


def test_null_and_single_components():
    X = correlated(columns=3)
    model = ep.Pipeline([ep.PCA(), ep.Promax()]).fit(np.c_[X, X[:, 0], np.ones(200)])
    assert not model.loadings_[:, 3:].any()
    assert model.loadings_[:, :3].any(axis=0).all()
    single = ep.Pipeline([ep.PCA(1), ep.Promax()]).fit(X)
    np.testing.assert_allclose(single.loadings_, ep.PCA(1).fit(X).loadings_)


@pytest.mark.parametrize("power", [0.5, np.inf, "4", None])
def test_a_bad_power_is_named(power):
    with pytest.raises(ValueError, match="power"):
        ep.Pipeline([ep.PCA(2), ep.Promax(power)]).fit(correlated())


def test_it_must_follow_a_pca():
    with pytest.raises(ValueError, match="Promax rotates loadings"):
        ep.Promax().fit(correlated())


def test_factors_that_collapse_are_refused():
    with pytest.raises(ValueError, match="put Standardize first"):
        ep.Pipeline([ep.PCA(3), ep.Promax()]).fit(load_wine().data)
