import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from support import assert_equal_up_to_sign, correlated, with_spectrum

import eigenpipe as ep

X, NEW = correlated(), correlated(20, seed=1)
ESTIMATORS = [
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    StandardScaler(with_mean=False, with_std=False),
    MinMaxScaler(),
    MinMaxScaler((-2, 5)),
    PCA(),
    PCA(3, whiten=True),
    PCA(0.8),
    PCA("mle"),
    PCA(np.int64(2), svd_solver="randomized", random_state=np.random.RandomState(0)),
    IncrementalPCA(whiten=True, batch_size=50),
    make_pipeline(StandardScaler(), PCA(3, whiten=True)),
    make_pipeline(
        MinMaxScaler((-1, 1)), "passthrough", make_pipeline(PCA(4), MinMaxScaler()), None
    ),
    make_pipeline(StandardScaler(with_mean=False), PCA(4), StandardScaler(with_std=False), PCA(2)),
]


def assert_close(ours, theirs, tolerance=1e-12):
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
class TestEveryEstimator:
    def test_it_keeps_its_outputs_through_a_file_and_a_pickle(self, estimator):
        theirs = clone(estimator).fit(X)
        ours, Z = ep.from_sklearn(theirs), theirs.transform(NEW)
        for copy in (ours, ep.from_bytes(ours.to_bytes()), pickle.loads(pickle.dumps(ours))):
            assert type(copy) is type(ours)
            assert_close(copy.transform(NEW), Z)
            assert_close(copy.inverse_transform(Z), theirs.inverse_transform(Z))
            assert list(copy.get_feature_names_out()) == list(theirs.get_feature_names_out())
            assert (copy.n_samples_, copy.n_features_in_) == X.shape

    def test_a_float32_fit_keeps_its_outputs(self, estimator):
        theirs, rows = clone(estimator).fit(X.astype(np.float32)), NEW.astype(np.float32)
        assert_close(ep.from_sklearn(theirs).transform(rows), theirs.transform(rows), 1e-5)

    def test_a_refit_does_what_scikit_learn_would(self, estimator):
        other = correlated(seed=2)
        ours = ep.from_sklearn(clone(estimator).fit(X)).fit(other)
        assert_equal_up_to_sign(
            ours.transform(NEW), clone(estimator).fit(other).transform(NEW), 1e-9
        )


@pytest.mark.parametrize("pca", [PCA(3, whiten=True), IncrementalPCA(3, batch_size=40)])
@pytest.mark.parametrize("scaler", ["passthrough", StandardScaler(), MinMaxScaler((1, 3))])
def test_the_attributes_carry_over(scaler, pca):
    pipe = clone(make_pipeline(scaler, pca)).fit(X)
    ours = ep.from_sklearn(pipe)
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "noise_variance_",
        "n_components_",
    ):
        assert_close(getattr(ours, name), getattr(pipe[-1], name))
    assert_close(ours.mean_, X.mean(axis=0))
    if "column_variance" in ours.attributes_:
        seen = X if scaler == "passthrough" else pipe[0].transform(X)
        assert_close(ours.attributes_["column_variance"], seen.var(axis=0, ddof=1))


def test_what_scikit_learn_did_not_keep_is_not_made_up():
    assert not hasattr(ep.from_sklearn(MinMaxScaler().fit(X)), "mean_")
    assert "column_variance" not in ep.from_sklearn(PCA(2).fit(X)).attributes_


def test_columns_are_matched_by_label():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    theirs = make_pipeline(StandardScaler(), PCA(2)).fit(frame)
    ours = ep.from_sklearn(theirs)
    assert list(ours.feature_names_in_) == list("abcdef")
    assert_close(ours.transform(frame[list("fedcba")]), theirs.transform(frame))


def test_data_frames_still_come_out():
    theirs = make_pipeline(StandardScaler(), PCA(2)).set_output(transform="pandas").fit(X)
    pd.testing.assert_frame_equal(ep.from_sklearn(theirs).transform(X), theirs.transform(X))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_scaler_that_never_saw_a_column_is_refused():
    with pytest.raises(ValueError, match="StandardScaler: its mean_ holds NaN"):
        ep.from_sklearn(StandardScaler().fit(X * [np.nan, 1, 1, 1, 1, 1]))


def test_later_changes_to_the_estimator_do_not_reach_the_stage():
    theirs = IncrementalPCA(2).fit(X)
    ours = ep.from_sklearn(theirs)
    before = ours.to_bytes()
    theirs.partial_fit(NEW)
    theirs.mean_[:] = theirs.explained_variance_[:] = theirs.components_[:] = 0
    assert ours.to_bytes() == before


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("estimator", [StandardScaler(), MinMaxScaler(), PCA(2, whiten=True)])
def test_constant_data(estimator):
    theirs = clone(estimator).fit(np.ones((9, 6)))
    loaded = ep.from_bytes(ep.from_sklearn(theirs).to_bytes())
    assert_close(loaded.transform(NEW), theirs.transform(NEW))


def test_a_scaler_fitted_with_gaps_and_weights():
    gaps = np.where(np.eye(*X.shape), np.nan, X)
    theirs = StandardScaler().fit(gaps, sample_weight=np.linspace(0.1, 1, len(X)))
    assert_close(ep.from_sklearn(theirs).transform(NEW), theirs.transform(NEW))


def test_a_faint_whitened_component_survives_float32_rows():
    rows = with_spectrum(300, [1, 0.5, 1e-10]).astype(np.float32)
    theirs = PCA(whiten=True, svd_solver="full").fit(rows.astype(float))
    assert_close(
        ep.from_sklearn(theirs).transform(rows), theirs.transform(rows.astype(float)), 1e-6
    )


class Doubled(StandardScaler):
    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MaxAbsScaler(), "MaxAbsScaler"),
        (Doubled(), "Doubled"),
        (make_pipeline(PCA(), Ridge()), r"step 'ridge' \(Ridge\)"),
        (Pipeline([("a", Pipeline([("b", PCA(0))]))]), "'a__b'.*no component"),
        (make_pipeline("passthrough"), "passthrough"),
        (PCA(0), "PCA.*no component"),
    ],
)
def test_anything_else_is_an_error_that_names_the_step(estimator, message):
    with pytest.raises(ValueError, match=message):
        ep.from_sklearn(estimator.fit(X, X[:, 0]))


def test_an_unfitted_step_is_named():
    with pytest.raises(ep.NotFittedError, match=r"'pca' \(PCA\).*not fitted"):
        ep.from_sklearn(make_pipeline(StandardScaler().fit(X), PCA()))
