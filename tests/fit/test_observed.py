"""Per-column stages on missing values, sparse rows, batches and streams."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from support import correlated, exact_pca, on_linux, run_python

import eigenpipe as ep


def incomplete(rows=400):
    X = correlated(rows, 5)
    X[50:][np.random.default_rng(0).random((rows - 50, 5)) < 0.2] = np.nan
    return X


def counts(rows=300, columns=40):
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.uniform(0.02, 1.5, columns), (rows, columns)).astype(float)
    X[5], X[:, 3] = 0, 0
    return X


@pytest.mark.parametrize("strategy", ["mean", "median", "constant"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ep.Standardize(ddof=0), StandardScaler()),
        (ep.Center(), StandardScaler(with_std=False)),
        (ep.MinMaxScale(), MinMaxScaler()),
        (ep.RobustScale(), RobustScaler()),
    ],
    ids=repr,
)
def test_scalers_before_impute_are_scikit_learns(ours, theirs, strategy):
    X = incomplete() + np.array([0, 0, 1e6, 0, 0])
    X[:, 0] = np.where(np.isnan(X[:, 0]), np.nan, 0.1)
    expected = make_pipeline(theirs, SimpleImputer(strategy=strategy)).fit_transform(X)
    pipe = ep.Pipeline([ours, ep.Impute(strategy), ep.PCA(3)]).fit(pd.DataFrame(X))
    np.testing.assert_allclose(pipe[:2].transform(X), expected, atol=1e-8)
    np.testing.assert_allclose(pipe.explained_variance_, exact_pca(expected)[0][:3], 1e-8)


def test_each_column_has_its_own_count_and_weights():
    X, weights = incomplete(3000), np.random.default_rng(1).integers(0, 5, 3000) * 1e-3
    X[:, 1], X[1:, 2], weights[0] = np.nan, np.nan, 1e-3
    stage = ep.Pipeline([ep.Standardize(), ep.Impute()]).fit(X, sample_weight=weights)[0]
    for column in (0, 3, 4):
        kept = ~np.isnan(X[:, column]) & (weights > 0)
        values, own, count = X[kept, column], weights[kept], kept.sum()
        variance = np.cov(values, aweights=own, ddof=0) * count / (count - 1)
        assert stage.center_[column] == pytest.approx(np.average(values, weights=own), rel=1e-12)
        assert stage.scale_[column] == pytest.approx(np.sqrt(variance), rel=1e-12)
    np.testing.assert_array_equal(stage.center_[1:3], [0, X[0, 2]])
    np.testing.assert_array_equal(stage.scale_[1:3], 1)


def test_a_plugin_that_reads_moments_passes_missing_values_on():
    class Pareto(ep.Stage):
        def learn(self, summary):
            return ep.Affine(summary.mean, summary.variance**-0.25)

    X = incomplete()
    expected = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0, ddof=1) ** 0.5
    found = ep.Pipeline([Pareto(), ep.Impute()]).fit_transform(X)
    np.testing.assert_allclose(found, np.nan_to_num(expected), atol=1e-12)


@pytest.mark.parametrize("wrap", [np.asarray, lambda X: da.from_array(X, (400, 5))])
@pytest.mark.parametrize(
    "rest", [[], [ep.PCA(2), ep.Impute()], [ep.Normalize(), ep.Impute()], [ep.ICA(2), ep.Impute()]]
)
def test_a_value_that_would_be_mixed_or_put_out_is_refused(rest, wrap):
    X = correlated()
    X[150, 4] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 150.*column 4"):
        ep.Pipeline([ep.Standardize(), ep.Winsorize(), *rest]).fit(wrap(X))


RECIPES = [
    [ep.Standardize(ddof=0), ep.Impute("median")],
    [ep.MinMaxScale(), ep.Winsorize(0.1, 0.8), ep.PowerTransform(), ep.Standardize(), ep.Impute()],
    [ep.QuantileTransform("normal", 30), ep.RobustScale(), ep.Impute("constant", 1)],
    [ep.Standardize(), ep.Clip(-0.1, 2), ep.Log1p(), ep.Center(), ep.Impute()],
]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("stages", RECIPES, ids=range(len(RECIPES)))
def test_dask_and_sparse_rows_give_the_fit_of_an_array(stages, is_weighted):
    X = np.c_[incomplete(), counts(400, 4)[:, :3] * correlated(400, 3), np.full(400, np.nan)]
    weights = np.random.default_rng(2).integers(0, 4, 400) * 0.5 if is_weighted else None
    models = [
        ep.Pipeline([*stages, ep.PCA(3)]).fit(data, sample_weight=weights)
        for data in (X, da.from_array(X, (150, -1)), sparse.csr_array(X))
    ]
    for model in models[1:]:
        assert model.n_samples_ == models[0].n_samples_
        for data in (X, sparse.csr_array(X)):
            np.testing.assert_allclose(model.transform(data), models[0].transform(X), atol=1e-7)


@pytest.mark.parametrize(
    "stages",
    [
        [ep.Standardize(), ep.Impute()],
        [ep.Log1p(), ep.MinMaxScale(), ep.Impute("constant", -3), ep.MinMaxScale()],
        [ep.Scale(2), ep.Clip(-3, 4), ep.Center(), ep.Impute(), ep.Standardize()],
        [ep.Impute("constant", 7), ep.Normalize("l1"), ep.Scale(10), ep.Log1p(), ep.Standardize()],
    ],
    ids=range(4),
)
def test_streams_resume_merge_and_equal_one_fit(stages):
    frame = pd.DataFrame(incomplete(), columns=list("abcde"))
    weights = np.random.default_rng(3).uniform(0.5, 2, 400)
    whole = ep.Pipeline([*stages, ep.PCA(3)]).fit(frame, sample_weight=weights)

    def fed(*cuts, columns=frame.columns):
        pipe = ep.Pipeline([*stages, ep.PCA(3)])
        for rows in map(slice, cuts, cuts[1:], strict=False):
            pipe.partial_fit(frame[columns][rows], sample_weight=weights[rows])
            pipe = pickle.loads(pickle.dumps(pipe))
        return pipe

    backwards = fed(200, 400, columns=frame.columns[::-1])
    for pipe in (fed(0, 3, 50, 51, 400), fed(0, 50).merge(fed(50, 200)).merge(backwards)):
        np.testing.assert_allclose(pipe.transform(frame), whole.transform(frame), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(300, 40), (60, 900), (1500, 1200)])
def test_the_single_cell_recipe_is_its_arithmetic(shape, dtype):
    X = counts(*shape)
    logs = np.log1p(X / np.maximum(X.sum(axis=1, keepdims=True), 1) * 1e4)
    deviations = logs.std(axis=0, ddof=1)
    seen = np.clip((logs - logs.mean(axis=0)) / np.where(deviations, deviations, 1), -1, 3)
    stages = [ep.Normalize("l1"), ep.Scale(1e4), ep.Log1p(), ep.Standardize(), ep.Clip(-1, 3)]
    stored = sparse.csr_array(X.astype(dtype))
    pipe, tolerance = ep.Pipeline([*stages, ep.PCA(5)]).fit(stored), 1e3 * np.finfo(dtype).eps
    values = np.linalg.eigvalsh(np.cov(seen.T))[::-1][:5]
    np.testing.assert_allclose(pipe.explained_variance_, values, max(1e-8, tolerance))
    expected = (seen - seen.mean(axis=0)) @ pipe.components_.T
    for data in (stored, X):
        np.testing.assert_allclose(pipe.transform(data), expected, atol=100 * tolerance)


def test_a_sparse_fit_whose_zeros_have_moved_can_be_continued():
    X = counts()
    pipe = ep.Pipeline([ep.Clip(0.5, 2), ep.PCA()]).fit(sparse.csr_array(X[:200]))
    pipe.partial_fit(X[200:])
    np.testing.assert_allclose(pipe.transform(X).mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(pipe.explained_variance_, exact_pca(X.clip(0.5, 2))[0], atol=1e-12)


@on_linux
def test_sparse_rows_whose_dense_form_could_not_be_read_in_time():
    """Dense, these would be 4e10 values for each of many passes."""
    code = """
        import numpy as np, eigenpipe as ep
        from scipy import sparse
        rng, size = np.random.default_rng(0), 200_000
        rows, columns = rng.integers(0, size, 10**6), (size * rng.random(10**6) ** 8).astype(int)
        X = sparse.csr_array((rng.integers(1, 9, 10**6) * 1.0, (rows, columns)), (size, size))
        stages = [ep.Normalize("l1"), ep.Scale(1e4), ep.Log1p(), ep.Center()]
        pipe = ep.Pipeline([*stages, ep.Winsorize(0, 0.9999), ep.Clip(-10, 10), ep.PCA(2)])
        print(np.allclose(pipe.fit_transform(X).var(axis=0, ddof=1), pipe.explained_variance_))
    """
    assert run_python(code) == "True"
