"""A row with missing values is measured by its observed ones."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import correlated, with_spectrum

import eigenpipe as ep
from eigenpipe import diagnostics

X = correlated(300, 8)
HOLED = np.where(np.random.default_rng(1).random(X.shape) < 0.15, np.nan, X)


@pytest.mark.parametrize("fill", [ep.Impute("median"), ep.Impute("constant", 1e3)], ids=repr)
def test_the_fill_and_the_form_of_the_rows_do_not_matter(fill):
    expected = diagnostics.t2_and_q(ep.Pipeline([ep.Impute(), ep.PCA(3)]).fit(X), HOLED)
    model = ep.from_bytes(ep.Pipeline([fill, ep.PCA(3)]).fit(X).to_bytes())
    for rows in (
        HOLED,
        np.asfortranarray(HOLED),
        sparse.csr_array(HOLED),
        da.from_array(HOLED, 70),
    ):
        assert_allclose([*map(np.asarray, diagnostics.t2_and_q(model, rows))], expected, rtol=1e-9)
    assert_allclose(diagnostics.t2_and_q(model, HOLED.astype("f4")), expected, rtol=1e-3)
    one_by_one = [diagnostics.t2_and_q(model, row) for row in HOLED[:20]]
    assert_array_equal(np.transpose(one_by_one), diagnostics.t2_and_q(model, HOLED[:20]))


def test_residuals_are_those_of_least_squares_on_the_observed_values():
    model = ep.Pipeline([ep.Impute(), ep.PCA(3)]).fit(X)
    squares = diagnostics.error_contributions(model, HOLED[:40])
    assert_allclose(squares.sum(axis=1), diagnostics.reconstruction_error(model, HOLED[:40]))
    for row, ours in zip(HOLED - model.mean_, squares, strict=False):
        seen, axes = ~np.isnan(row), model.components_.T
        left = np.nan_to_num(row - axes @ np.linalg.lstsq(axes[seen], row[seen])[0]) ** 2
        assert_allclose(ours / ours.sum(), left / left.sum(), atol=1e-10)
        assert ours.sum() >= left.sum() * (1 - 1e-12)


def test_t2_is_the_mahalanobis_distance_of_the_fitted_scores():
    # Equal dropped eigenvalues leave every column the same noise.
    rows = with_spectrum(300, [9, 4, *[0.5] * 10])
    model = ep.Pipeline([ep.Impute(), ep.PCA(2)]).fit(rows)
    axes = model.components_.T[3:]
    scores = np.linalg.lstsq(axes, rows[:, 3:].T)[0]
    covariance = np.diag([9, 4]) + 0.5 * (np.linalg.inv(axes.T @ axes) - np.eye(2))
    rows[:, :3] = np.nan
    expected = (scores * np.linalg.solve(covariance, scores)).sum(axis=0)
    assert_allclose(diagnostics.hotelling_t2(model, rows), expected)


@pytest.mark.parametrize(("k", "fewest"), [(3, 4), (8, 1)])
def test_too_few_values_give_nan_and_are_left_out_of_the_limits(k, fewest):
    model = ep.Pipeline([ep.Impute(), ep.PCA(k)]).fit(X)
    rows = np.where(np.tri(9, 8, -1), X[:9], np.nan)
    for values in (
        *diagnostics.t2_and_q(model, rows),
        diagnostics.error_contributions(model, rows)[:, 0],
    ):
        assert_array_equal(np.isnan(values), np.arange(9) < fewest)
    for approximation in (None, "percentile", "jackson_mudholkar"):
        both = [
            diagnostics.control_limits(model, own, method="held_out", approximation=approximation)
            for own in (X, np.r_[rows[:fewest], X])
        ]
        assert_allclose(*both)


def test_a_missing_column_that_is_a_component_by_itself():
    rows = np.c_[X, 100 * np.random.default_rng(0).normal(size=300)]
    rows[:, 8] -= (design := np.c_[X, np.ones(300)]) @ np.linalg.lstsq(design, rows[:, 8])[0]
    model = ep.Pipeline([ep.Impute(), ep.PCA(3)]).fit(rows)
    rows[:, 8] = np.nan
    t2, q = diagnostics.t2_and_q(model, rows)
    assert t2.mean() == pytest.approx(3, rel=0.1)
    assert q.mean() == pytest.approx(
        diagnostics.reconstruction_error(ep.PCA(2).fit(X), X).mean(), rel=0.1
    )
