"""Stages inside scikit-learn, and PCA in the place of scikit-learn's."""

import inspect
import pickle
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn import decomposition, exceptions
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.validation import check_is_fitted
from support import assert_equal_up_to_sign, correlated, run_python, with_spectrum
from workflow_support import assert_is_pca_of, some_weights

import eigenpipe as ep

RELATIVE = "weights are relative: the n of n - 1 counts rows, not their weights"
DIFFERENT_ON_PURPOSE = {
    "check_fit2d_predict1d": "transform takes a 1-D array as one row",
    "check_sample_weight_equivalence_on_dense_data": RELATIVE,
    "check_sample_weight_equivalence_on_sparse_data": RELATIVE,
}
DEPENDS_ON_N = {
    "GavishDonoho",
    "MinkaMLE",
    "ParallelAnalysis",
    "ICA",
    "KernelPCA",
    "PCA",
    "RobustScale",
    "SparsePCA",
    "Standardize",
    "Promax",
    "Rotate",
    "FAMD",
    "Varimax",
    "Whiten",
    "Winsorize",
}
#: A value for each parameter that some stage requires.
REQUIRED = {
    "alpha": 0.1,
    "groups": [([0], ep.Center())],
    "k": 1,
    "n_components": 1,
    "stages": [ep.Impute(), ep.Standardize(), ep.PCA(), ep.Kaiser(), ep.Whiten()],
    "threshold": 0.9,
    "value": 0.1,
    "weights": {0: 2.0},
}


def every_stage():
    """One of each stage that the package exports, after a PCA if it cannot stand alone."""
    for cls in vars(ep).values():
        if (
            inspect.isclass(cls)
            and issubclass(cls, ep.Stage)
            and cls not in (ep.Stage, ep.Selector)
        ):
            parameters = inspect.signature(cls).parameters.values()
            stage = cls(**{p.name: REQUIRED[p.name] for p in parameters if p.default is p.empty})
            stage.set_params(**{"unknown": "ignore"} if cls is ep.OneHot else {})
            follows_pca = issubclass(cls, ep.Selector) or cls.role == "rotation"
            yield ep.Pipeline([ep.PCA(), stage]) if follows_pca else stage


def different_on_purpose(stage):
    """Whole weights equal repeated rows wherever n − 1 does not show in the output."""
    name = type(stage.stages[1] if isinstance(stage, ep.Pipeline) else stage).__name__
    closed = {"check_fit_score_takes_y": "partial_fit cannot go on from a fit of a table"}
    return {
        check: reason
        for check, reason in DIFFERENT_ON_PURPOSE.items()
        if reason != RELATIVE or name in DEPENDS_ON_N
    } | (closed if name in ("Columns", "FAMD", "OneHot") else {})


with warnings.catch_warnings():
    # Inheriting from BaseEstimator would mean importing scikit-learn.
    warnings.filterwarnings("ignore", ".* does not inherit from")
    common_checks = estimator_checks.parametrize_with_checks(
        list(every_stage()), expected_failed_checks=different_on_purpose
    )
    common_checks = pytest.mark.parametrize(
        common_checks.args[0], list(common_checks.args[1]), **common_checks.kwargs
    )


@common_checks
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("stage", [ep.PCA(2), ep.Standardize(), ep.Log1p()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_checks_of_names_and_containers(stage, check):
    getattr(estimator_checks, check)(type(stage).__name__, stage)


@pytest.mark.parametrize("n_components", [None, 3, 0.9, "mle"])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca_gives_scikit_learns_numbers(n_components, whiten):
    X = with_spectrum(300, [9, 5, 3, 0.11, 0.105, 0.1, 0.095]) + 4
    ours = ep.PCA(n_components, whiten=whiten).fit(X)
    theirs = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(X)
    for name in [name for name in vars(theirs) if name.endswith("_") and name[0] != "_"]:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    Z = theirs.transform(X)
    np.testing.assert_allclose(ours.transform(X), Z, atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), atol=1e-9)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("seed", range(12))
def test_minka_chooses_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    rows, columns, rank = rng.integers(30, 200), rng.integers(3, 25), rng.integers(1, 8)
    X = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    X += rng.normal(size=X.shape) * rng.uniform(0.1, 2)
    expected = decomposition.PCA("mle").fit(X).n_components_
    assert ep.PCA("mle").fit(X).n_components_ == expected
    assert ep.Pipeline([ep.PCA(), ep.MinkaMLE()]).fit(X * 1e-20).n_components_ == expected


def test_minka_keeps_the_rank_of_noiseless_data_and_refuses_wide_data():
    assert ep.PCA("mle").fit(with_spectrum(50, [4, 2, 1], columns=7)).n_components_ == 3
    with pytest.raises(ValueError, match="n_samples >= n_features"):
        ep.PCA("mle").fit(correlated(5, 9))


def test_solver_parameters_change_nothing():
    X = correlated()
    tuned = ep.PCA(
        2,
        copy=False,
        svd_solver="randomized",
        tol=0.5,
        iterated_power=0,
        n_oversamples=1,
        power_iteration_normalizer="LU",
        random_state=np.random.RandomState(3),
    )
    np.testing.assert_array_equal(clone(tuned).fit_transform(X), ep.PCA(2).fit_transform(X))
    np.testing.assert_array_equal(X, correlated())


def test_in_a_pipeline_and_a_column_transformer():
    frame = pd.DataFrame(correlated(), columns=list("abcdef"), index=range(500, 700))
    ours = make_pipeline(ep.Standardize(ddof=0), ep.PCA(3)).fit_transform(frame)
    theirs = make_pipeline(StandardScaler(), decomposition.PCA(3)).fit_transform(frame)
    assert_equal_up_to_sign(ours, theirs, 1e-10)

    parts = [("axes", ep.PCA(2), ["c", "a", "b"]), ("scaled", ep.Standardize(), ["f"])]
    result = ColumnTransformer(parts).set_output(transform="pandas").fit_transform(frame)
    assert list(result.columns) == ["axes__pca0", "axes__pca1", "scaled__f"]
    assert result.index.equals(frame.index)
    np.testing.assert_allclose(result["scaled__f"], (frame.f - frame.f.mean()) / frame.f.std())


def test_grid_search_over_a_nested_stage_in_two_processes():
    X = with_spectrum(120, [9, 4, 1, 0.2, 0.1])
    y = X @ np.linalg.svd(X)[2][2]
    model = make_pipeline(ep.Pipeline([ep.Center(), ep.PCA()]), Ridge(1e-6))
    search = GridSearchCV(model, {"pipeline__pca__n_components": [1, 2, 4]}, cv=2, n_jobs=2)
    assert search.fit(X, y).best_params_ == {"pipeline__pca__n_components": 4}
    assert search.best_score_ > 0.95


def test_grid_search_by_likelihood():
    X = with_spectrum(300, [9, 5, 3] + [0.1] * 9)
    search = GridSearchCV(ep.PCA(), {"n_components": [1, 3, 8]}, cv=3).fit(X)
    theirs = GridSearchCV(decomposition.PCA(), search.param_grid, cv=3).fit(X)
    scores = [fit.cv_results_["mean_test_score"] for fit in (search, theirs)]
    np.testing.assert_allclose(*scores)
    assert search.best_params_ == {"n_components": 3}


def test_nested_parameters():
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(), ep.Pipeline([ep.PCA(2)])])
    pipe.set_params(pca__n_components=4, standardize=ep.Center(), pipeline__pca__whiten=True)
    params = clone(pipe).get_params()
    assert (params["pca__n_components"], params["pipeline__pca__whiten"]) == (4, True)
    assert isinstance(params["center"], ep.Center)
    assert pipe.set_params(pca__n_components=1, stages=[ep.PCA()]).stages[0].n_components == 1
    with pytest.raises(ValueError, match="pca__n_components"):
        pipe.set_params(whiten__epsilon=1)


@dataclass(frozen=True)
class Shrink(ep.Stage):
    factor: float = 0.5

    def learn(self, summary):
        return ep.Affine(center=summary.mean, scale=np.full(summary.n_features, self.factor))


@pytest.mark.parametrize("stage", [ep.PCA(2), ep.Pipeline([ep.PCA(2)]), Shrink()], ids=repr)
@pytest.mark.parametrize(
    ("container", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)]
)
def test_set_output_survives_clone_and_pickle(stage, container, kind):
    X = correlated()
    original = clone(stage).set_output(transform=container).fit(X)
    twin = clone(original)
    with pytest.raises(exceptions.NotFittedError):
        check_is_fitted(twin)
    assert isinstance(twin.fit_transform(X), kind)
    assert isinstance(pickle.loads(pickle.dumps(twin)).transform(X), kind)
    assert isinstance(twin.set_output(transform="default").transform(X), np.ndarray)
    assert isinstance(original.transform(X), kind)


def test_fitted_checks_and_tags():
    for error in (ep.NotFittedError, exceptions.NotFittedError):
        with pytest.raises(error):
            ep.PCA().transform(correlated())
    check_is_fitted(ep.PCA().partial_fit(correlated()))
    check_is_fitted(ep.from_bytes(ep.PCA().fit(correlated()).to_bytes()))
    assert get_tags(ep.Pipeline([ep.Impute(), ep.PCA()])).input_tags.allow_nan
    assert not get_tags(ep.PCA()).input_tags.allow_nan
    assert get_tags(ep.PCA()).input_tags.sparse


def test_weights_are_routed():
    X, weights = correlated(), some_weights(200)
    model = make_pipeline(ep.PCA(2), Ridge()).fit(X, X[:, 0], pca__sample_weight=weights)
    assert_is_pca_of(model[0], X, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=False)
        for request, expected in ((True, weights), (False, None)):
            model = clone(make_pipeline(ep.PCA(2).set_fit_request(sample_weight=request), ridge))
            model[1].set_fit_request(sample_weight=True)
            assert_is_pca_of(model.fit(X, X[:, 0], sample_weight=weights)[0], X, expected)
        with pytest.raises(exceptions.UnsetMetadataPassedError):
            make_pipeline(ep.PCA(2), ridge).fit(X, X[:, 0], sample_weight=weights)


def test_weights_are_routed_to_partial_fit():
    with sklearn.config_context(enable_metadata_routing=True):
        pca = ep.PCA(2).set_partial_fit_request(sample_weight=True)
        assert pca.get_metadata_routing().partial_fit.requests == {"sample_weight": True}


def test_scikit_learn_is_not_imported_until_it_calls():
    code = """
        import sys, numpy as np, eigenpipe as ep
        pca = ep.PCA(1).set_params(whiten=True).set_output(transform="default")
        pca.fit_transform(np.eye(3)), pca.get_feature_names_out(), pca.partial_fit(np.eye(3))
        print(*{"sklearn", "scipy", "narwhals", "pandas", "dask", "tqdm"} & set(sys.modules))
    """
    assert run_python(code) == ""
