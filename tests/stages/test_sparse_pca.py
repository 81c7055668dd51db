"""Sparse principal components."""

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer, load_wine
from support import assert_equal_up_to_sign, correlated, exact_pca

import eigenpipe as ep

pytestmark = pytest.mark.filterwarnings("error::eigenpipe.ConvergenceWarning")


def planted(strengths, rows=400, columns=60, size=8, correlation=0.0, seed=0):
    """Unit noise, plus one factor on each of some scattered groups of columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    groups = rng.permutation(columns)[: len(strengths) * size].reshape(-1, size)
    common = correlation**0.5 * rng.normal(size=(rows, 1))
    for group, strength in zip(groups, strengths, strict=True):
        factor = common + (1 - correlation) ** 0.5 * rng.normal(size=(rows, 1))
        X[:, group] += strength * factor * rng.uniform(0.8, 1.2, size) * rng.choice([-1, 1], size)
    return X, {frozenset(group) for group in groups}


def supports(stage):
    return {frozenset(np.flatnonzero(component)) for component in stage.components_}


def adjusted_variance(X, components):
    scores = (X - X.mean(axis=0)) @ components.T
    return np.linalg.qr(scores, mode="r").diagonal() ** 2 / (len(X) - 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("strengths", "options"),
    [
        ([3, 2, 1], {}),
        ([2] * 6, {}),
        ([30, 5, 1], {}),
        ([0.8, 0.8], {}),
        ([2, 2, 2], {"correlation": 0.3}),
        ([3, 2], {"rows": 80, "columns": 300}),
    ],
)
def test_the_default_recovers_planted_groups(strengths, options, seed):
    X, groups = planted(strengths, seed=seed, **options)
    assert supports(ep.SparsePCA(len(strengths)).fit(X)) == groups


def test_no_penalty_is_pca():
    X = correlated()
    values, axes = exact_pca(X)
    sparse = ep.SparsePCA(3, alpha=0).fit(X)
    assert_equal_up_to_sign(sparse.components_.T, axes[:3].T, 1e-10)
    np.testing.assert_allclose(sparse.explained_variance_, values[:3])
    nearly = ep.SparsePCA(3, alpha=1e-9).fit(X).components_
    np.testing.assert_allclose(nearly @ axes[3:].T, 0, atol=1e-6)


@pytest.mark.parametrize("unit", [1e-100, 1e-3, 1e100])
def test_alpha_is_free_of_units_and_of_the_number_of_rows(unit):
    X = correlated(columns=12)
    expected = ep.SparsePCA(4).fit(X).components_
    found = ep.SparsePCA(4).fit(np.tile(X, (5, 1)) * unit).components_
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_larger_alpha_is_sparser_down_to_one_column_each():
    X = correlated(columns=20)
    fits = [ep.SparsePCA(4, alpha).fit(X) for alpha in (0, 0.05, 0.3, 1, 50)]
    counts = [np.count_nonzero(fit.components_) for fit in fits]
    assert counts[0] == 80 > counts[1] > counts[2] > counts[3] == counts[4] == 4
    assert len(supports(fits[-1])) == 4


def test_explained_variance_is_adjusted_for_correlated_scores():
    X, _ = planted([2, 2, 2], correlation=0.3)
    sparse = ep.SparsePCA(3).fit(X)
    scores = sparse.transform(X)
    np.testing.assert_allclose(scores, (X - sparse.mean_) @ sparse.components_.T, atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(sparse.components_, axis=1), 1)
    np.testing.assert_allclose(sparse.explained_variance_, adjusted_variance(X, sparse.components_))
    assert (np.diff(sparse.explained_variance_) < 0).all()
    assert sparse.explained_variance_.sum() < 0.98 * scores.var(axis=0, ddof=1).sum()
    np.testing.assert_allclose(sparse.transform(sparse.inverse_transform(scores)), scores)


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.parametrize("penalty", [1, 3])
def test_explains_as_much_as_scikit_learn_at_equal_sparsity(load, penalty):
    X = ep.Standardize().fit_transform(load().data)
    peer = decomposition.SparsePCA(4, alpha=penalty, method="cd", tol=1e-5, random_state=0)
    theirs = peer.fit(X).components_
    fits = (ep.SparsePCA(4, alpha).fit(X) for alpha in np.arange(0.01, 1, 0.005))
    ours = next(f for f in fits if np.count_nonzero(f.components_) <= np.count_nonzero(theirs))
    assert ours.explained_variance_.sum() >= adjusted_variance(X, theirs).sum()


def test_streams_and_fits_a_summary():
    X, _ = planted([3, 2, 1])
    expected = ep.SparsePCA(3).fit(X).components_
    streamed = ep.SparsePCA(3)
    for batch in np.split(X, [1, 30, 250]):
        streamed.partial_fit(batch)
    np.testing.assert_allclose(streamed.components_, expected, atol=1e-10)
    merged = ep.Summary.of(X[:100]) + ep.Summary.of(X[100:])
    np.testing.assert_allclose(ep.SparsePCA(3).fit(merged).components_, expected, atol=1e-10)


def test_weights_act_like_repeated_rows():
    X = correlated(columns=12)
    weights = np.arange(len(X)) % 3
    np.testing.assert_allclose(
        ep.SparsePCA(3).fit(X, sample_weight=weights).components_,
        ep.SparsePCA(3).fit(X.repeat(weights, axis=0)).components_,
        atol=1e-10,
    )


def test_says_when_it_has_not_converged():
    with pytest.warns(ep.ConvergenceWarning, match="did not converge"):
        ep.SparsePCA(4, max_iter=1).fit(correlated(columns=12))


def test_wide_rows_give_what_their_covariance_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 3)).repeat(30, axis=1) * np.repeat([3, 2, 1.5], 30)
    X += rng.normal(size=X.shape)
    # Three copies of the rows are not wide, and have the same covariance but for its divisor.
    wide, tall = ep.SparsePCA(3).fit(X), ep.SparsePCA(3).fit(np.tile(X, (3, 1)))
    np.testing.assert_allclose(wide.components_, tall.components_, atol=1e-8)
    np.testing.assert_allclose(
        wide.explained_variance_,
        wide.explained_variance_[0] / tall.explained_variance_[0] * tall.explained_variance_,
    )
    both = np.corrcoef(np.c_[X, wide.transform(X)].T)
    np.testing.assert_allclose(ep.diagnostics.correlations(wide), both[:90, 90:], atol=1e-10)


def test_images_with_no_room_for_their_covariance():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24, 120_000)).astype(np.float32)
    X[:, :5000] += 8 * rng.normal(size=(24, 1))
    used = ep.SparsePCA(1, alpha=0.6).fit(X).components_[0] != 0
    np.testing.assert_array_equal(np.flatnonzero(used), np.arange(5000))
