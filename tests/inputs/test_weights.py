"""Relative row weights, on every route."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from support import R_TABLES, assert_equal_up_to_sign, correlated, r_table
from workflow_support import assert_is_pca_of, assert_same_fit, some_weights

import eigenpipe as ep


def streamed(stage, X, weights):
    for start in range(0, len(X), 7):
        stage.partial_fit(X[start : start + 7], sample_weight=weights[start : start + 7])
    return stage


WAYS = {
    "array": lambda stage, X, weights: stage.fit(X, sample_weight=weights),
    "frame": lambda stage, X, weights: stage.fit(pd.DataFrame(X), sample_weight=weights),
    "sparse": lambda stage, X, weights: stage.fit(sparse.csr_array(X), sample_weight=weights),
    "summary": lambda stage, X, weights: stage.fit(ep.Summary.of(X, weights)),
    "stream": streamed,
}
every_way = pytest.mark.parametrize("fit", WAYS.values(), ids=WAYS)
tall_and_wide = pytest.mark.parametrize("shape", [(300, 8), (30, 90)], ids=["covariance", "Gram"])


@every_way
@tall_and_wide
def test_rows_of_weight_zero_are_dropped_whatever_they_hold(fit, shape):
    X, weights = correlated(*shape), some_weights(shape[0])
    weights[:9] = 0
    X[weights == 0, ::2], X[weights == 0, 1] = np.nan, np.inf
    pca = fit(ep.PCA(4), X, weights)
    assert_is_pca_of(pca, X, weights)
    assert pca.n_samples_ == np.count_nonzero(weights)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_weights_on_a_large_matrix_with_few_components(hold):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4)) * [9, 7, 5, 3] @ rng.normal(size=(4, 1400))
    X = (X + rng.normal(size=X.shape)) * (rng.random(X.shape) < 0.2)
    weights = some_weights(len(X))
    covariance = np.cov(X.T, aweights=weights, ddof=0)
    covariance *= np.count_nonzero(weights) / (np.count_nonzero(weights) - 1)
    X[weights == 0, 3] = np.nan
    pca = ep.PCA(3).fit(hold(X), sample_weight=weights)
    axes, values = pca.components_.T, pca.explained_variance_
    np.testing.assert_allclose(values, np.linalg.eigvalsh(covariance)[:-4:-1], rtol=1e-8)
    np.testing.assert_allclose(covariance @ axes / values, axes, atol=1e-6)


@every_way
@tall_and_wide
def test_axes_and_ratios_are_those_of_repeated_rows(fit, shape):
    X, counts = correlated(*shape), np.arange(shape[0]) % 4
    weighted = fit(ep.PCA(4, standardize=True), X, counts)
    repeated = ep.PCA(4, standardize=True).fit(np.repeat(X, counts, axis=0))
    np.testing.assert_allclose(weighted.components_, repeated.components_, atol=1e-9)
    np.testing.assert_allclose(
        weighted.explained_variance_ratio_, repeated.explained_variance_ratio_
    )


@every_way
@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_the_scale_of_the_weights_changes_nothing(fit, factor):
    X, weights = correlated(), some_weights(200)
    assert_is_pca_of(fit(ep.PCA(3), X, weights * factor), X, weights)


@pytest.mark.parametrize(
    "stage",
    [ep.MinMaxScale(), ep.RobustScale(), ep.Impute(), ep.Normalize(), ep.Whiten()],
    ids=repr,
)
def test_weights_of_zero_and_one_select_rows(stage):
    X, kept = correlated(), some_weights(200) > 0
    X[~kept] = 1e6
    X[~kept, 0] = np.nan
    expected = ep.Pipeline([stage]).fit(X[kept])
    assert_same_fit(ep.Pipeline([stage]).fit(X, sample_weight=kept), expected, X[kept])


@every_way
@pytest.mark.parametrize("name", R_TABLES)
def test_weights_match_factominer(reference_data, name, fit):
    X, answers = r_table(reference_data, name)
    expected = answers["factominer_weighted"]
    pca = fit(ep.PCA(standardize=True), X, np.arange(len(X)) % 3 + 1)
    np.testing.assert_allclose(pca.explained_variance_, expected["eigenvalues"], rtol=1e-8)
    assert_equal_up_to_sign(pca.loadings_, expected["var_coord"], 1e-8)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        lambda weights: pd.Series(weights, index=np.arange(200)[::-1]),
        lambda weights: pd.Series(weights, dtype="Int64"),
        pl.Series,
        lambda weights: np.repeat(weights, 2).astype(">f4")[::2],
    ],
)
def test_weights_go_by_position_in_any_container(hold):
    X, weights = correlated(), np.arange(200) % 7
    assert_is_pca_of(ep.PCA(3).fit(pd.DataFrame(X), sample_weight=hold(weights)), X, weights)


def test_one_number_weighs_a_whole_batch():
    X = correlated()
    pca = ep.PCA(3).partial_fit(X[:50], sample_weight=3).partial_fit(X[50:])
    assert_is_pca_of(pca, X, np.r_[np.full(50, 3), np.ones(150)])


@every_way
@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_weights_are_refused(fit, bad):
    with pytest.raises(ValueError, match=r"sample_weight.*row 3"):
        fit(ep.PCA(), correlated(), np.where(np.arange(200) == 3, bad, 1))


@every_way
def test_weights_that_are_all_zero_are_refused(fit):
    with pytest.raises(ValueError, match="weight above zero"):
        fit(ep.PCA(), correlated(), np.zeros(200)).transform(correlated())


@pytest.mark.parametrize("bad", [np.ones(199), np.ones((200, 2)), ["1"] * 200, "equal"])
def test_weights_of_the_wrong_shape_or_kind_are_refused(bad):
    with pytest.raises(ValueError, match="sample_weight"):
        ep.PCA().fit(correlated(), sample_weight=bad)
