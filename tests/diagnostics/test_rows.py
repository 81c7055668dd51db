import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import R_TABLES, correlated, on_linux, r_table, run_python, with_spectrum

import eigenpipe as ep
from eigenpipe import diagnostics

ROW_FUNCTIONS = [
    diagnostics.hotelling_t2,
    diagnostics.reconstruction_error,
    diagnostics.error_contributions,
]


def by_numpy(model, deviations):
    """T² and the squared residuals of rows that have been scaled and centred."""
    scores = deviations @ model.components_.T
    squares = (deviations - scores @ model.components_) ** 2
    return (scores**2 / model.explained_variance_).sum(axis=1), squares


def assert_measures(model, X, deviations, rtol):
    t2, squares = by_numpy(model, deviations)
    both = diagnostics.t2_and_q(model, X)
    assert_allclose(both.t2, t2, rtol=rtol, atol=rtol)
    assert_allclose(both.q, squares.sum(axis=1), rtol=rtol)
    assert_array_equal(diagnostics.hotelling_t2(model, X), both.t2)
    assert_array_equal(diagnostics.reconstruction_error(model, X), both.q)
    ours = diagnostics.error_contributions(model, X)
    assert_allclose(ours, squares, rtol=rtol, atol=rtol * squares.mean())


@given(st.integers(3, 300), st.integers(1, 40), st.integers(1, 300), st.booleans())
def test_any_shape_equals_numpy(columns, k, rows, single):
    pca = ep.PCA(min(k, columns - 2)).fit(correlated(60, columns))
    X = np.random.default_rng(rows).normal(size=(rows, columns)) + pca.mean_
    X = X.astype(np.float32 if single else np.float64)
    assert_measures(pca, X, X - pca.mean_, 2e-4 if single else 1e-10)


@pytest.mark.parametrize("after", [[], [ep.Whiten(0.5)], [ep.DropLeading(1)], [ep.Varimax()]])
def test_earlier_stages_count_and_later_ones_do_not(after):
    X = correlated()
    X[::7, 2] = np.nan
    before = [ep.Impute(), ep.Log1p(), ep.Standardize()]
    pipe = ep.from_bytes(ep.Pipeline([*before, ep.PCA(3), *after]).fit(X).to_bytes())
    whole = ~np.isnan(X[:, 2])
    assert_measures(pipe, X[whole], ep.Pipeline(before).fit_transform(X)[whole], 1e-10)


def test_the_last_pca_is_described():
    X = correlated()
    pipe = ep.Pipeline([ep.PCA(4), ep.PCA(2)]).fit(X)
    assert_measures(pipe, X, ep.PCA(4).fit_transform(X), 1e-10)


def test_an_uncentred_model_measures_from_zero():
    X = correlated()
    assert_measures(ep.PCA(2, center=False).fit(X), X, X, 1e-10)


@pytest.mark.parametrize("name", R_TABLES)
def test_t2_of_all_components_is_mahalanobis_distance(reference_data, name):
    X, answers = r_table(reference_data, name)
    t2, q = diagnostics.t2_and_q(ep.PCA().fit(X), X[:5])
    assert_allclose(t2, answers["mahalanobis_first5"], rtol=1e-8)
    assert not q.any()


@pytest.mark.parametrize(
    ("dtype", "noise", "mean", "rtol"),
    [
        (np.float64, 1e-16, 0, 1e-6),
        (np.float64, 1e-2, 1e9, 1e-5),
        (np.float32, 1e-2, 1e4, 1e-4),
        (np.float32, 1e-5, 0, 1e-4),
        (np.float32, 1e-11, 0, 1e-4),
    ],
)
def test_q_is_accurate_when_tiny_or_far_from_zero(dtype, noise, mean, rtol):
    X = (with_spectrum(300, [9, 4, 1, *[noise] * 17]) + mean).astype(dtype)
    pca = ep.PCA(3).fit(X)
    assert_measures(pca, X, X - pca.mean_, rtol)


@pytest.mark.parametrize("unit", [1e-30, 1e-20, 1e20, 1e36])
def test_any_finite_float32_works(unit):
    X = (correlated() * unit).astype(np.float32)
    pca = ep.PCA(2).fit(X)
    assert_measures(pca, X, X - pca.mean_, 1e-4)


def test_q_flags_a_row_with_an_ordinary_score():
    X = with_spectrum(500, [9, 4, *[0.01] * 6])
    pca = ep.PCA(2).fit(X)
    limits = diagnostics.control_limits(pca, X)
    direction = np.eye(8)[5] - pca.components_.T @ pca.components_[:, 5]
    t2, q = diagnostics.t2_and_q(pca, 2 * direction)
    assert t2 < limits.t2
    assert q > 10 * limits.q
    assert diagnostics.error_contributions(pca, 2 * direction).argmax() == 5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(dtype):
    pca = ep.PCA(5).fit(correlated(100, 70))
    rng = np.random.default_rng(0)
    # Residuals of every size send neighbouring rows down different paths.
    noise = rng.normal(size=(20_000, 70)) * 10 ** rng.uniform(-6, 0, (20_000, 1))
    X = (pca.inverse_transform(rng.normal(size=(20_000, 5))) + noise).astype(dtype)
    together, threads = np.array(diagnostics.t2_and_q(pca, X)), ep.get_num_threads()
    assert_array_equal(together[:, :50].T, [diagnostics.t2_and_q(pca, row) for row in X[:50]])
    try:
        ep.set_num_threads(threads + 1)
        assert_array_equal(together, diagnostics.t2_and_q(pca, np.asfortranarray(X)))
    finally:
        ep.set_num_threads(threads)


@pytest.mark.parametrize("function", ROW_FUNCTIONS)
def test_takes_whatever_transform_takes(function):
    import dask.array
    import polars

    frame = pd.DataFrame(correlated().round(), columns=list("abcdef"))
    pca, X = ep.PCA(2, standardize=True).fit(frame), frame.to_numpy()
    pca.set_output(transform="pandas")
    expected, shuffled = function(pca, X), frame[list("fbdcea")].assign(note="text")
    for same in (
        shuffled,
        polars.from_pandas(shuffled),
        shuffled.to_dict("records"),
        X.tolist(),
        X.astype(np.int16),
        sparse.csc_array(X),
        dask.array.from_array(X, (64, 3)),
    ):
        assert_allclose(np.asarray(function(pca, same)), expected, rtol=1e-4, atol=1e-6)
    for row in (X[4], shuffled.iloc[4], shuffled.iloc[4].to_dict()):
        assert np.shape(function(pca, row)) == expected[4].shape
        assert_allclose(function(pca, row), expected[4])
    assert function(pca, X[:0]).shape == expected[:0].shape


@pytest.mark.parametrize("before", [[], [ep.Standardize()], [ep.Log1p(), ep.Normalize()]])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_sparse_rows_give_the_dense_answer(before, offset):
    X = sparse.random_array((300, 80), density=0.05, rng=0).toarray()
    X[:, 3] += offset
    pipe = ep.Pipeline([*before, ep.PCA(7)]).fit(X)
    ours = diagnostics.t2_and_q(pipe, sparse.csr_array(X))
    assert_allclose(ours, diagnostics.t2_and_q(pipe, X), rtol=1e-7)


@pytest.mark.parametrize("function", ROW_FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [2, 6])
def test_bad_input_is_named(function, dtype, k):
    frame = pd.DataFrame(correlated(9000, dtype=dtype), columns=list("abcdef"))
    pca = ep.PCA(k).fit(frame)
    frame.loc[8000, "c"] = np.nan
    with pytest.raises(ValueError, match="row 8000, column 'c'"):
        function(pca, frame)
    with pytest.raises(ValueError, match="row 8000, column 'c'"):
        function(pca, sparse.csr_array(frame.to_numpy()))
    with pytest.raises(ValueError, match="has 5 features"):
        function(pca, np.zeros((2, 5)))


@pytest.mark.parametrize("function", ROW_FUNCTIONS)
def test_a_square_past_float64_is_an_error(function):
    X = correlated()
    pca = ep.PCA(2).fit(X)
    X[9] *= 1e200
    with pytest.raises(ValueError, match="row 9"):
        function(pca, X)


def test_null_components_add_nothing():
    free = correlated(columns=3)
    X = np.column_stack([free, free.sum(axis=1), np.ones(len(free))])
    expected = diagnostics.hotelling_t2(ep.PCA().fit(free), free)
    assert_allclose(diagnostics.hotelling_t2(ep.PCA().fit(X), X), expected)
    flat = ep.PCA(1).fit(np.ones((9, 3)))
    assert diagnostics.t2_and_q(flat, np.ones(3)) == (0, 0)
    assert diagnostics.control_limits(flat, np.ones((9, 3))) == (0, 0)


@on_linux
def test_no_array_the_size_of_the_input_is_made():
    code = """
        import resource, numpy as np, eigenpipe as ep
        peak = lambda: 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        X = np.random.default_rng(0).integers(0, 255, (500_000, 400), np.uint8)
        pca = ep.PCA(5).fit(X[:500])
        before = peak()
        ep.diagnostics.t2_and_q(pca, X)
        print((peak() - before) / X.nbytes)
    """
    assert float(run_python(code, EIGENPIPE_NUM_THREADS="2")) < 1 / 8
