import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA as TheirPCA
from support import correlated

import eigenpipe as ep


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(("rows", "columns", "k"), [(200, 6, 2), (200, 6, 6), (15, 40, 3)])
def test_equals_scikit_learn_without_whitening(rows, columns, k, whiten):
    X, new = correlated(rows, columns), correlated(30, columns, seed=1)
    ours, theirs = ep.PCA(k, whiten=whiten).fit(X), TheirPCA(k, svd_solver="full").fit(X)
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-11)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-9)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new), rtol=1e-10)
    assert ours.score(new) == pytest.approx(theirs.score(new), rel=1e-10)


def test_standardizing_keeps_the_units_of_the_input():
    X = correlated() * [1, 10, 100, 0.1, 1, 5]
    deviations = X.std(axis=0, ddof=1)
    expected = TheirPCA(2).fit(X / deviations).get_covariance() * np.outer(deviations, deviations)
    pca = ep.PCA(2, standardize=True, whiten=True).fit(X)
    assert_allclose(pca.get_covariance(), expected, rtol=1e-10)
    assert_allclose(pca.get_precision() @ expected, np.eye(6), atol=1e-9)
    assert_allclose(pca.score_samples(X), multivariate_normal(X.mean(axis=0), expected).logpdf(X))


def test_an_uncentred_model_is_centred_on_zero():
    X = correlated()
    expected = multivariate_normal(cov=X.T @ X / (len(X) - 1)).logpdf(X)
    assert_allclose(ep.PCA(center=False).fit(X).score_samples(X), expected)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("k", [3, None])
def test_a_singular_covariance_has_a_density_on_its_support(k, standardize):
    free = correlated(columns=3)
    X = np.column_stack([free, free[:, 0] + free[:, 1], np.full(len(free), 7.0)])
    pca, covariance = ep.PCA(k, standardize=standardize).fit(X), np.cov(X.T)
    expected = multivariate_normal(X.mean(axis=0), covariance, allow_singular=True).logpdf(X)
    assert_allclose(pca.get_covariance(), covariance, atol=1e-12)
    assert_allclose(pca.get_precision(), np.linalg.pinv(covariance, 1e-10), atol=1e-10)
    assert_allclose(pca.score_samples(X), expected)
    assert_allclose(pca.score_samples(X.astype(np.float32)), expected, rtol=1e-4)
    assert (pca.score_samples(X + np.eye(5)[3] / 100) == -np.inf).all()


def test_data_without_variance_are_one_point():
    pca = ep.PCA().fit(np.ones((5, 3)))
    assert not pca.get_covariance().any()
    assert not pca.get_precision().any()
    assert pca.score_samples([[1, 1, 1], [1, 2, 1]]).tolist() == [0, -np.inf]


def test_scoring_forms_no_square_matrix():
    X = np.random.default_rng(0).normal(size=(8, 300_000))
    pca = ep.PCA(2).fit(X)
    scores, noise = pca.transform(X), pca.noise_variance_
    q = ((X - pca.inverse_transform(scores)) ** 2).sum(axis=1)
    distances = (scores**2 / pca.explained_variance_).sum(axis=1) + q / noise
    assert_allclose(np.diff(pca.score_samples(X)), np.diff(distances) / -2, atol=1e-7)


def test_columns_are_matched_by_label():
    frame = pd.DataFrame(correlated(), columns=list("abcdef"))
    pca = ep.from_bytes(ep.PCA(2).fit(frame).to_bytes())
    assert_allclose(pca.score_samples(frame[list("fedcba")]), pca.score_samples(frame.to_numpy()))
    frame.loc[3, "e"] = np.nan
    with pytest.raises(ValueError, match="row 3, column 'e'"):
        pca.score(frame)
