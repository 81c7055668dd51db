import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import R_TABLES, assert_equal_up_to_sign, correlated, r_table

import eigenpipe as ep


def rotated(X, k=None, standardize=True):
    return ep.Pipeline([ep.PCA(k, standardize=standardize), ep.Varimax()]).fit(X)


def normalised(loadings):
    return loadings / np.linalg.norm(loadings, axis=1, keepdims=True)


def criterion(loadings):
    return (normalised(loadings) ** 2).var(axis=0).sum()


@pytest.mark.parametrize("name", R_TABLES)
def test_equals_r(reference_data, name):
    X, answers = r_table(reference_data, name)
    theirs = np.array(answers["varimax"]["loadings"])
    theirs = theirs[:, np.argsort(-(theirs**2).sum(axis=0))]
    assert_equal_up_to_sign(rotated(X, answers["varimax"]["k"]).loadings_, theirs, 1e-6)


@pytest.mark.parametrize(("columns", "k"), [(2, 2), (3, 2), (12, 5), (9, 9), (150, 25)])
def test_converges_where_there_is_no_simple_structure(columns, k):
    X = np.random.default_rng(columns).normal(size=(300, columns))
    loadings = normalised(rotated(X, k).loadings_)
    slope = loadings.T @ (loadings**3 - loadings * (loadings**2).mean(axis=0))
    assert_allclose(slope, slope.T, atol=1e-11)
    for angle in np.linspace(0.01, np.pi / 2 - 0.01, 20):
        turn = np.eye(k)
        turn[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        assert criterion(loadings @ turn) < criterion(loadings)


def test_recovers_simple_structure():
    rng = np.random.default_rng(0)
    pattern = np.repeat(np.eye(3), [5, 4, 3], axis=0)
    X = rng.normal(size=(5000, 3)) @ pattern.T + 0.1 * rng.normal(size=(5000, 12))
    assert_allclose(rotated(X, 3).loadings_, pattern, atol=0.03)


@pytest.mark.parametrize("between", [[], [ep.Whiten()], [ep.Whiten(0.3), ep.DropLeading(1)]])
def test_scores_are_white_and_loadings_restore_the_data(between):
    X = correlated()
    plain = ep.Pipeline([ep.PCA(4), *between]).fit(X)
    pipe = ep.from_bytes(ep.Pipeline([plain, ep.Varimax()]).fit(X).to_bytes())
    scores, restored = pipe.transform(X), plain.inverse_transform(plain.transform(X))
    assert_allclose(np.cov(scores.T), np.eye(pipe.n_components_), atol=1e-12)
    assert_allclose(scores @ pipe.loadings_.T + pipe.mean_, restored, atol=1e-11)
    assert_allclose(pipe.inverse_transform(scores), restored, atol=1e-11)
    assert_allclose(pipe.components_, plain.components_)


def test_an_uncentred_pca_stays_uncentred():
    X = correlated()
    pipe = ep.Pipeline([ep.PCA(center=False), ep.Varimax()]).fit(X)
    assert_allclose(pipe.transform(X) @ pipe.loadings_.T, X, atol=1e-10)


@pytest.mark.parametrize("columns", [2, 7])
def test_order_and_signs_do_not_depend_on_the_rows(columns):
    X = correlated(columns=columns)
    loadings = rotated(X, min(columns, 3)).loadings_
    assert (np.diff((loadings**2).sum(axis=0)) < 1e-9).all()
    assert_allclose(loadings.max(axis=0), abs(loadings).max(axis=0))
    for seed in range(8):
        shuffled = np.random.default_rng(seed).permutation(X)
        assert_allclose(rotated(shuffled, min(columns, 3)).loadings_, loadings, atol=1e-9)


def test_constant_columns_and_null_components_have_no_say():
    X = correlated(columns=4)
    padded = np.column_stack([X, np.ones(len(X))])
    pipe = rotated(padded)
    assert_allclose(pipe.loadings_, np.pad(rotated(X).loadings_, (0, 1)), atol=1e-9)
    assert not pipe.transform(padded + 1)[:, 4].any()
    assert not rotated(np.ones((5, 3))).transform(np.zeros(3)).any()


def test_one_component_is_only_whitened():
    X = correlated()
    expected = ep.PCA(1, whiten=True, standardize=True).fit_transform(X)
    assert_allclose(rotated(X, 1).transform(X), expected)


def test_streams():
    X, pipe = correlated(), ep.Pipeline([ep.PCA(3, standardize=True), ep.Varimax()])
    for batch in np.array_split(X, 7):
        pipe.partial_fit(batch)
    assert_allclose(pipe.transform(X), rotated(X, 3).transform(X), atol=1e-9)


@pytest.mark.parametrize("before", [[], [ep.Standardize()], [ep.PCA(2), ep.Log1p()]])
def test_must_follow_a_pca(before):
    with pytest.raises(ValueError, match=r"Varimax .* must follow a PCA"):
        ep.Pipeline([*before, ep.Varimax()]).fit(correlated())
