"""`Impute("em")` against the closed form, an EM in NumPy and the complete data."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import correlated

import eigenpipe as ep

pytestmark = pytest.mark.filterwarnings("error::eigenpipe.ConvergenceWarning")


def holed(X, fraction, seed=1):
    return np.where(np.random.default_rng(seed).random(X.shape) < fraction, np.nan, X)


def factors(rows, columns, count=3, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(rows, count)) @ rng.normal(size=(count, columns))
    return signal + noise * rng.normal(size=signal.shape) + rng.uniform(-5, 5, columns)


def em_by_numpy(X, weights):
    """The mean, the covariance with divisor n, and the filled rows."""
    missing, weights = np.isnan(X), weights / weights.sum()
    patterns, kinds = np.unique(missing, axis=0, return_inverse=True)
    mean, covariance, filled = np.nanmean(X, axis=0), np.diag(np.nanvar(X, axis=0)), X.copy()
    for _ in range(5000):
        lost = np.zeros_like(covariance)
        for kind, out in enumerate(patterns):
            rows, seen = np.flatnonzero(kinds == kind), ~out
            slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, out])
            filled[np.ix_(rows, out)] = mean[out] + (X[rows][:, seen] - mean[seen]) @ slopes
            left = covariance[out][:, out] - covariance[out][:, seen] @ slopes
            lost[np.ix_(out, out)] += weights[rows].sum() * left
        mean, before = weights @ filled, covariance
        covariance = np.cov(filled.T, aweights=weights, bias=True) + lost
        if abs(covariance - before).max() < 1e-12:
            return mean, covariance, filled
    raise AssertionError("the reference did not converge")


def moments_seen(X, before=(), **options):
    """The mean and the covariance, with divisor n, that the stage after the fill sees."""
    pca = ep.Pipeline([*before, ep.Impute("em"), ep.PCA()]).fit(X, **options)[-1]
    return pca.mean_, pca.loadings_ @ pca.loadings_.T * (1 - 1 / pca.n_samples_)


def fill_error(stage, whole, X):
    """The root mean square error of the filled values, in deviations of their columns."""
    return np.sqrt(np.mean(((stage.transform(X) - whole) / whole.std(axis=0))[np.isnan(X)] ** 2))


def test_a_monotone_pattern_has_the_closed_form():
    X = correlated(300, 4)
    # Dropout that depends on what was seen, which biases the observed means.
    for column, kept in ((1, 260), (2, 200), (3, 120)):
        X[np.argsort(X[:, 0])[kept:], column] = np.nan
    mean, covariance = np.zeros(4), np.zeros((4, 4))
    for last in range(4):
        rows = X[~np.isnan(X[:, last])]
        design = np.c_[rows[:, :last], np.ones(len(rows))]
        (*slopes, intercept), squares, *_ = np.linalg.lstsq(design, rows[:, last])
        mean[last] = intercept + mean[:last] @ slopes
        covariance[last, :last] = covariance[:last, last] = covariance[:last, :last] @ slopes
        covariance[last, last] = squares[0] / len(rows) + covariance[last, :last] @ slopes
    ours = moments_seen(X)
    assert_allclose(ours[0], mean, atol=1e-6)
    assert_allclose(ours[1], covariance, atol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "fraction"), [(300, 5, 0.3), (25, 3, 0.2), (40, 1, 0.5)]
)
def test_equals_an_em_in_numpy(rows, columns, fraction, weighted):
    X = holed(correlated(rows, columns), fraction)
    weights = np.random.default_rng(2).uniform(0.5, 2, rows) if weighted else None
    mean, covariance, filled = em_by_numpy(X, np.ones(rows) if weights is None else weights)
    ours = moments_seen(X, sample_weight=weights)
    assert_allclose(ours[0], mean, atol=1e-6)
    assert_allclose(ours[1], covariance, atol=1e-6)
    stage = ep.Impute("em").fit(X, sample_weight=weights)
    assert_allclose(stage.transform(X), filled, atol=1e-6)
    assert_allclose(stage.statistics_, mean, atol=1e-6)
    assert_array_equal(stage.transform(X)[~np.isnan(X)], X[~np.isnan(X)])


@pytest.mark.parametrize("scaling", [[], [ep.Standardize()]], ids=repr)
@pytest.mark.parametrize("mechanism", ["chance", "another column"])
def test_thirty_percent_missing_leave_the_spectrum(mechanism, scaling):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(3000, 4)) * [1.6, 1.3, 1, 0.8]
    whole = np.tile(traits, 4) + 0.3 * traits[:, :1] + 0.8 * rng.normal(size=(3000, 16))
    chance = (
        0.3 if mechanism == "chance" else np.where(whole[:, :1] > whole[:, 0].mean(), 0.5, 0.14)
    )
    X = holed(whole, chance)
    X[:, 0] = whole[:, 0]
    expected = ep.Pipeline([*scaling, ep.PCA(4)]).fit(whole).explained_variance_
    model = ep.Pipeline([ep.Impute("em"), *scaling, ep.PCA(4)]).fit(X)
    assert_allclose(model.explained_variance_, expected, rtol=0.03)
    rule = ep.Pipeline([ep.Impute("em"), ep.Standardize(), ep.PCA(), ep.ParallelAnalysis()])
    assert rule.fit(X).n_components_ == rule.fit(whole).n_components_ == 4


def test_parallel_analysis_finds_nothing_in_noise():
    X = holed(np.random.default_rng(0).normal(size=(1000, 12)), 0.3)
    rule = ep.Pipeline([ep.Impute("em"), ep.Standardize(), ep.PCA(), ep.ParallelAnalysis()])
    assert rule.fit(X).n_components_ == 1


def test_complete_rows_fit_as_they_would_without_it():
    X = correlated()
    model = ep.Pipeline([ep.Impute("em"), ep.PCA(3)]).fit(X)
    assert_allclose(model.transform(X), ep.PCA(3).fit_transform(X), atol=1e-10)
    row = np.r_[np.nan, X[0, 1:]]
    slopes = np.linalg.lstsq(np.c_[X[:, 1:], np.ones(200)], X[:, 0])[0]
    assert model[0].transform(row)[0] == pytest.approx(np.r_[X[0, 1:], 1] @ slopes)


@pytest.mark.parametrize(("rows", "columns", "count"), [(40, 400, 3), (120, 60, 9), (30, 30, 2)])
def test_wide_rows_are_filled_nearly_to_their_noise(rows, columns, count):
    both = factors(2 * rows, columns, count)
    whole, new = np.split(both, 2)
    X = holed(whole, 0.2)
    model = ep.Pipeline([ep.Impute("em"), ep.PCA(count)]).fit(X)
    noise = np.sqrt(np.mean(0.25 / whole.var(axis=0)))
    assert fill_error(model[0], whole, X) < 1.35 * noise
    assert fill_error(model[0], new, holed(new, 0.2, 2)) < 1.45 * noise
    assert_allclose(
        model.explained_variance_, ep.PCA(count).fit(whole).explained_variance_, rtol=0.1
    )


@pytest.mark.parametrize("shape", [(500, 12), (40, 100)])
def test_rows_of_low_rank_are_filled_exactly(shape):
    whole = factors(*shape, noise=0)
    X = holed(whole, 0.1)
    assert fill_error(ep.Impute("em").fit(X), whole, X) < 1e-3


def test_collinear_constant_and_empty_columns():
    X = correlated(400, 4)
    whole = np.c_[X, X[:, 0] + X[:, 1], X[:, 2], np.full(400, 7.0), np.full(400, np.nan)]
    X = holed(whole, 0.15)
    model = ep.Pipeline([ep.Impute("em"), ep.PCA(whiten=True)]).fit(X)
    filled = model[0].transform(X)
    assert_allclose(filled[:, 0] + filled[:, 1], filled[:, 4], atol=1e-5)
    assert_allclose(filled[:, 2], filled[:, 5], atol=1e-5)
    assert (filled[:, 6:] == [7, 0]).all()
    assert_array_equal(model.explained_variance_ > 0, np.arange(8) < 4)


def test_a_column_with_a_handful_of_values_is_not_overfitted():
    whole = factors(1000, 20, noise=1)
    X = holed(whole, 0.05)
    X[15:, 0] = np.nan
    errors = ep.Impute("em").fit_transform(X)[:, 0] - whole[:, 0]
    assert np.sqrt(np.mean(errors**2)) < 1.1 * whole[:, 0].std()


@pytest.mark.parametrize("shape", [(600, 6), (40, 50)])
def test_the_form_of_the_rows_does_not_matter(shape):
    X, weights = holed(factors(*shape), 0.2), np.arange(shape[0]) % 4

    def fitted(rows, weights=weights):
        return ep.Pipeline([ep.Impute("em"), ep.Standardize(), ep.PCA(3)]).fit(
            rows, sample_weight=weights
        )

    model = fitted(X)
    for other in (
        fitted(da.from_array(X, (shape[0] // 3, -1))),
        fitted(sparse.csr_array(X)),
        fitted(X[weights > 0], 1e200 * weights[weights > 0]),
        fitted(X[:, ::-1]),
        fitted(X * 1e-30 + 1e-24),
    ):
        assert_allclose(other.explained_variance_, model.explained_variance_, rtol=1e-6)
    assert_allclose(fitted(X.astype("f4")).transform(X.astype("f4")), model.transform(X), atol=1e-3)
    for copy in (ep.from_bytes(model.to_bytes()), pickle.loads(pickle.dumps(model))):
        assert_array_equal([copy.transform(row) for row in X[:9]], model.transform(X)[:9])


@pytest.mark.parametrize("shape", [(5000, 12), (200, 300)])
def test_threads_change_no_bit(shape):
    X, before, files = holed(factors(*shape), 0.2), ep.get_num_threads(), set()
    try:
        for threads in (1, 3):
            ep.set_num_threads(threads)
            files.add(ep.Pipeline([ep.Impute("em"), ep.PCA(2)]).fit(X).to_bytes())
    finally:
        ep.set_num_threads(before)
    assert len(files) == 1


@pytest.mark.parametrize("dask", [False, True])
def test_later_stages_that_need_the_rows_get_the_filled_ones(dask):
    X = holed(correlated(300, 4), 0.2)
    filled = ep.Impute("em").fit_transform(X)
    for later in ([ep.MinMaxScale()], [ep.Center(), ep.RobustScale()], [ep.Log1p(), ep.PCA(2)]):
        model = ep.Pipeline([ep.Impute("em"), *later]).fit(da.from_array(X, 100) if dask else X)
        assert_allclose(model.transform(X), ep.Pipeline(later).fit_transform(filled), atol=1e-6)


def test_codes_take_their_scale_from_the_filled_rows():
    X = holed(correlated(300, 4), 0.2)
    codes = ep.Pipeline([ep.Impute("em"), ep.PCA(2), ep.Quantize("int8")]).fit_transform(X)
    assert abs(codes).max() == 127


def test_earlier_per_column_stages_pass_missing_values_on():
    X = holed(correlated(300, 4), 0.2)
    expected = moments_seen(np.sign(X) * np.log1p(abs(X)))
    assert_allclose(moments_seen(X, [ep.Log1p()])[1], expected[1], atol=1e-7)


def test_it_warns_when_it_has_not_converged():
    X = holed(correlated(), 0.3)
    with pytest.warns(ep.ConvergenceWarning, match="Impute did not converge"):
        stage = ep.Impute("em", max_iter=2).fit(X)
    assert stage.n_iter_ == 2
    assert np.isfinite(stage.transform(X)).all()


def test_what_it_cannot_do_is_refused_by_name(tmp_path):
    frame = pd.DataFrame(holed(correlated(columns=3), 0.2), columns=list("abc"))
    model = ep.Pipeline([ep.Impute("em"), ep.PCA(2)])
    with pytest.raises(ValueError, match=r"partial_fit.*Impute\(.*em"):
        model.partial_fit(frame)
    with pytest.raises(ValueError, match=r'Impute\("em"\)'):
        model.fit(frame).to_onnx(tmp_path / "model.onnx")
    with pytest.raises(ValueError, match=r'Impute\("em"\)'):
        ep.PCA(2).fit(frame)
    for call in (model.transform, model.fit):
        with pytest.raises(ValueError, match=r"row 0, column 'b'"):
            call(frame.assign(a=np.nan, b=np.inf))


@pytest.mark.parametrize("strategy", ["mean", "median", "constant", "em"])
def test_describe_says_how_much_was_filled(strategy):
    X, weights = correlated(200, 4), np.repeat([3, 1], 100)
    model = ep.Pipeline([ep.Impute(strategy), ep.PCA(2)])
    assert "filled" not in ep.describe(model.fit(X))
    X[:40, 0] = X[-20:, 1] = np.nan
    line = "Missing values filled: {} of the values, and at most {} in any column."
    assert ep.describe(ep.from_bytes(model.fit(X).to_bytes())).endswith(
        line.format("7.5%", "20.0%")
    )
    for stage in (model, ep.Impute(strategy)):
        stage.fit(da.from_array(X, (199, 4)), sample_weight=2 * weights)
        assert ep.describe(stage).endswith("30.0% in any column.")
    if strategy == "mean":
        stream = ep.Pipeline([ep.Impute(), ep.PCA(2)]).partial_fit(X[:90]).partial_fit(X[90:])
        assert ep.describe(stream).endswith(line.format("7.5%", "20.0%"))
