"""Impute, Log1p, Normalize and RobustScale."""

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import RobustScaler, normalize
from support import correlated
from workflow_support import (
    assert_is_pca_of,
    filled,
    signed_log,
    some_weights,
    standardized,
    unit_rows,
    with_gaps,
)

import eigenpipe as ep

dtypes = pytest.mark.parametrize("dtype", [np.float64, np.float32])
widths = pytest.mark.parametrize("width", [1, 7, 35])


def assert_close(ours, theirs, dtype):
    assert ours.dtype == dtype
    np.testing.assert_allclose(ours, theirs, rtol=8 * np.finfo(dtype).eps)


@dtypes
@widths
def test_impute_is_scikit_learns(dtype, width):
    X = with_gaps(correlated(300, width, dtype))
    impute = ep.Impute().fit(X)
    assert_close(impute.transform(X), SimpleImputer().fit_transform(X.astype(float)), dtype)
    np.testing.assert_allclose(impute.mean_, np.nanmean(X.astype(float), axis=0))
    np.testing.assert_array_equal(impute.inverse_transform(X[:1] * 0 == 0), X[:1] * 0 == 0)


def test_impute_with_weights_masks_an_empty_column_and_infinity():
    X, weights = with_gaps(correlated()), some_weights(200)
    X[:, 2] = np.nan
    masked = np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X))
    for data in (X, masked):
        result = ep.Impute().fit_transform(data, sample_weight=weights)
        np.testing.assert_allclose(result, filled(X, weights))
        assert not result[:, 2].any()
    impute = ep.Impute().fit(X)
    X[5, 3] = -np.inf
    for call in (ep.Impute().fit, impute.transform):
        with pytest.raises(ValueError, match="infinity at row 5, column 3"):
            call(X)


@dtypes
def test_log1p_is_accurate_over_the_whole_range_and_inverts(dtype):
    sizes = np.geomspace(np.finfo(dtype).tiny, float(np.finfo(dtype).max) / 2, 3000)
    X = np.r_[sizes, -sizes, np.linspace(-3, 3, 601)].astype(dtype).reshape(-1, 7)
    log = ep.Log1p().fit(np.eye(7))
    assert_close(log.transform(X), signed_log(X.astype(float)), dtype)
    np.testing.assert_allclose(
        log.inverse_transform(log.transform(X)), X, 2e3 * np.finfo(dtype).eps
    )


@dtypes
@widths
def test_normalize_is_scikit_learns_at_any_size_of_row(dtype, width):
    X = correlated(50, width, dtype)
    X[3] = 0
    stage = ep.Normalize().fit(X)
    for power in (0, np.finfo(dtype).maxexp - 8, np.finfo(dtype).minexp + 20):
        assert_close(stage.transform(np.ldexp(X, power)), normalize(X.astype(float)), dtype)
    np.testing.assert_array_equal(stage.inverse_transform(X), X)


@pytest.mark.parametrize("rows", [2, 3, 10, 1001, 40_000])
@pytest.mark.parametrize("order", "CF")
def test_robust_scale_is_scikit_learns(rows, order):
    rng = np.random.default_rng(rows)
    X = rng.standard_cauchy((rows, 11)).copy(order)
    X[:, 0], X[:, 1], X[:, 2] = 4, rng.random(rows) < 0.1, X[:, 2].round()
    X[:, 3].sort()
    robust = ep.RobustScale().fit(X)
    np.testing.assert_allclose(robust.transform(X), RobustScaler().fit_transform(X), 1e-11, 1e-12)
    np.testing.assert_allclose(robust.inverse_transform(robust.transform(X)), X, 1e-11, 1e-12)


def test_robust_scale_follows_the_weights():
    X = np.arange(1000.0)[:, None]
    robust = ep.RobustScale().fit(X, sample_weight=np.where(X[:, 0] < 500, 3, 1))
    median, upper = robust.inverse_transform([[0], [1]])[:, 0]
    assert (median, upper - median) == pytest.approx((333.3, 333.3), abs=1)


def test_a_chain_is_its_stages_in_turn_and_survives_the_file():
    X = with_gaps(correlated(3000, 9))
    stages = [
        ep.Impute(),
        ep.Log1p(),
        ep.RobustScale(),
        ep.Normalize(),
        ep.Standardize(),
        ep.PCA(4),
    ]
    pipe = ep.Pipeline(stages).fit(X)
    seen = standardized(unit_rows(RobustScaler().fit_transform(signed_log(filled(X)))))
    assert_is_pca_of(pipe, seen)
    np.testing.assert_allclose(pipe.transform(X), seen @ pipe.components_.T, atol=1e-10)
    np.testing.assert_array_equal(ep.from_bytes(pipe.to_bytes()).transform(X), pipe.transform(X))
    np.testing.assert_array_equal(pipe.transform(X[1234]), pipe.transform(X)[1234])


@pytest.mark.parametrize("stage", [ep.Log1p(), ep.Normalize(), ep.RobustScale()], ids=repr)
def test_gaps_are_refused_where_they_are(stage):
    X = correlated()
    pipe = ep.Pipeline([stage, ep.PCA(2)]).fit(X)
    X[150, 4] = np.nan
    for call in (pipe.transform, pipe.fit, stage.fit):
        with pytest.raises(ValueError, match=r"NaN.*row 150, column 4.*Impute"):
            call(X)
