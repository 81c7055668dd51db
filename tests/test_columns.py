"""Groups of columns, alone and with every other feature."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import orthogonal_procrustes
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import correlated
from tables import columns, expanded, people, recipe

import eigenpipe as ep
from eigenpipe import diagnostics, plot

FRAME, X = people(), correlated(200, 6)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(FRAME))


def test_a_recipe_equals_scikit_learns():
    assert_allclose(columns().fit_transform(FRAME), expanded(FRAME), atol=1e-12)
    model, plain = recipe().fit(FRAME), ep.PCA(5, whiten=True).fit(expanded(FRAME))
    assert_allclose(model.transform(FRAME), plain.transform(expanded(FRAME)), atol=1e-10)
    complete = FRAME["income"].notna().to_numpy()
    expected = diagnostics.t2_and_q(plain, expanded(FRAME)[complete])
    assert_allclose(diagnostics.t2_and_q(model, FRAME[complete]), expected)
    assert list(model.feature_names_in_) == ["income", "city", "age", "plan", "member"]
    assert list(model[0].get_feature_names_out()[[0, 5, -1]]) == ["income", "city_Oslo", "plan_nan"]


def in_batches(model, frame, weights):
    # Sorted, so that levels and missing values first appear late.
    order = np.lexsort([frame["income"].isna(), frame["plan"].isna(), frame["city"]])
    for rows in np.split(order, [1, 3, 50, 400]):
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(frame.iloc[rows], sample_weight=weights[rows])
    return model


def merged(model, frame, weights):
    is_oslo = (frame["city"] == "Oslo").to_numpy()
    first, second = (
        clone(model).partial_fit(frame[rows], None, weights[rows]) for rows in (is_oslo, ~is_oslo)
    )
    return first.merge(second)


FITS = {
    "stream": in_batches,
    "merge": merged,
    "dask": lambda model, frame, w: model.fit(dd.from_pandas(frame, npartitions=4), None, w),
    "batches": lambda model, frame, w: model.fit(lambda: iter([frame[:9], frame[9:]]), None, w),
}
MODELS = {
    "plain": recipe,
    "rare": lambda: recipe(min_frequency=30),
    "alone": columns,
    "inner": lambda: ep.Pipeline(
        [
            ep.Columns(
                [
                    (["income"], [ep.Log1p(), ep.Impute(), ep.MinMaxScale()]),
                    (["income"], ep.MissingIndicator()),
                    ("categorical", [ep.OneHot(max_categories=3), ep.Standardize(), ep.PCA(3)]),
                    (["id", "joined"], "drop"),
                ]
            ),
            ep.PCA(4, standardize=True),
        ]
    ),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_rows_in_pieces_give_the_same_model(fit, make):
    whole, parts = make().fit(FRAME, sample_weight=WEIGHTS), fit(make(), FRAME, WEIGHTS)
    assert list(parts.get_feature_names_out()) == list(whole.get_feature_names_out())
    assert_allclose(parts.transform(FRAME), whole.transform(FRAME), atol=1e-8)


def test_weights_equal_those_on_the_indicators():
    model = recipe().fit(FRAME, sample_weight=WEIGHTS)
    plain = ep.PCA(5).fit(model[0].transform(FRAME), sample_weight=WEIGHTS)
    assert_allclose(model.explained_variance_, plain.explained_variance_, rtol=1e-12)
    assert_allclose(model.components_, plain.components_, atol=1e-10)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_saving_and_pickling(make):
    model = make().fit(FRAME)
    for copy in (ep.from_bytes(model.to_bytes()), pickle.loads(pickle.dumps(model))):
        assert (copy.transform(FRAME) == model.transform(FRAME)).all()
        assert list(copy.get_feature_names_out()) == list(model.get_feature_names_out())
        assert copy.to_bytes() == model.to_bytes()
    assert ep.from_config(model.to_config()).fit(FRAME).to_bytes() == model.to_bytes()


def test_the_inverse_gives_back_the_columns_that_it_can():
    model = ep.Pipeline([columns(), ep.PCA()]).fit(FRAME)
    restored = model.inverse_transform(model.transform(FRAME))
    assert list(restored) == ["income", "city", "age", "plan", "member"]
    assert list(restored["city"]) == list(FRAME["city"])
    assert list(restored["plan"].fillna("?")) == list(FRAME["plan"].fillna("?"))
    assert_allclose(restored["income"], FRAME["income"].fillna(FRAME["income"].mean()))
    model = ep.Columns([([2], ep.MissingIndicator()), ([4, 2], ep.PCA()), ([0], "drop")]).fit(X)
    assert_allclose(model.inverse_transform(model.transform(X)), X[:, 1:])


def test_arrays_go_by_position_and_groups_nest():
    inner = ep.Columns([([0], ep.Log1p()), ([-1], "drop")])
    model = ep.Columns([("a", [5, 1, 0], [inner, ep.Center()]), ("b", [1, 2], ep.PCA(1))]).fit(X)
    logs = np.sign(X[:, 5]) * np.log1p(abs(X[:, 5]))
    expected = np.c_[
        logs - logs.mean(), X[:, 1] - X[:, 1].mean(), ep.PCA(1).fit_transform(X[:, 1:3]), X[:, 3:5]
    ]
    assert_allclose(model.transform(X), expected, atol=1e-12)
    assert_allclose(model.transform(X.astype(np.float32)), expected, atol=1e-5)
    assert list(model.get_feature_names_out(list("uvwxyz"))) == ["z", "v", "pca0", "x", "y"]
    assert_allclose(model["b"].transform(X[:, 1:3]), expected[:, 2:3])
    assert not hasattr(model, "feature_names_in_")


def test_an_array_of_objects():
    rows = FRAME[["id", "age", "city"]].to_numpy()
    model = ep.Columns([([0], "drop"), ("categorical", ep.OneHot())]).fit(rows)
    for copy in (model, ep.from_bytes(model.to_bytes())):
        assert list(copy.transform(["anything", 30, "Rome"])) == [0, 0, 0, 1, 0, 30]
        assert copy.get_feature_names_out()[2] == "x2_Oslo"


def test_a_summary_of_numbers():
    model = ep.Pipeline([ep.Columns([([0, 3], ep.Standardize()), ([1], "drop")]), ep.PCA(3)])
    assert_allclose(
        clone(model).fit(ep.Summary.of(X)).transform(X), model.fit_transform(X), atol=1e-10
    )


def test_names_that_collide_take_their_groups():
    groups = [
        ("raw", ["age"], "passthrough"),
        (["age", "member"], ep.Center()),
        (["age"], ep.MissingIndicator()),
    ]
    frame = ep.Columns(groups, "drop").set_output(transform="pandas").fit_transform(FRAME[5:])
    assert list(frame) == ["raw__age", "group1__age", "member", "age_missing"]
    assert frame.index[0] == 5


def test_missing_values_pass_on_but_never_spread():
    frame = FRAME[["income", "age", "city"]]
    model = ep.Pipeline([ep.Columns([("categorical", ep.OneHot())]), ep.Impute(), ep.PCA(2)]).fit(
        frame
    )
    assert np.isfinite(model.transform(frame)).all()
    with pytest.raises(ValueError, match=r"'city'.*'Paris'"):
        model.transform({"income": None, "age": 3, "city": "Paris"})
    mixing = ep.Pipeline([ep.Columns([([0, 1], ep.PCA(1))]), ep.Impute()]).fit(X)
    assert np.isfinite(mixing.transform([0, 0, np.nan, 0, 0, 0])).all()
    with pytest.raises(ValueError, match=r"NaN.*column 1"):
        mixing.transform([0, np.nan, 0, 0, 0, 0])


def test_categories_pass_through_to_a_later_stage():
    frame = FRAME[["income", "age", "city"]]
    filled = frame.fillna({"income": frame["income"].mean()})
    model = ep.Pipeline([ep.Columns([("numeric", ep.Impute())]), ep.FAMD(2)]).fit(frame)
    assert_allclose(model.transform(frame), ep.FAMD(2).fit_transform(filled), atol=1e-10)


def test_parameters_reach_into_groups():
    model = recipe().set_params(
        columns__group1__impute__strategy="median", columns__group2__onehot__unknown="ignore"
    )
    assert model.get_params()["columns__group1__impute__strategy"] == "median"
    assert model.fit(FRAME)[0]["group1"]["impute"].statistics_[0] == FRAME["income"].median()
    grid = {
        "pipeline__columns__group1__standardize": ["passthrough", ep.Standardize()],
        "pipeline__columns__group2": ["drop"],
        "pipeline__pca__n_components": [2],
    }
    search = GridSearchCV(make_pipeline(model, Ridge()), grid, cv=2, error_score="raise")
    assert search.fit(FRAME, FRAME["member"]).best_estimator_[0][0].transform(FRAME).shape == (
        600,
        3,
    )


def test_results_are_labelled_by_level():
    model = ep.from_bytes(recipe().fit(FRAME).to_bytes())
    assert "city_Oslo" in ep.describe(model)
    assert "city_Oslo" in [label.get_text() for label in plot.loadings(model).get_yticklabels()]
    assert "city_<b>" not in model._repr_html_()
    assert_allclose(abs(model.truncate(2).transform(FRAME)), abs(model.transform(FRAME)[:, :2]))
    rows = pd.concat([FRAME, FRAME[:1].assign(city="Only once")])
    model = recipe().fit(rows)
    alarms = (
        diagnostics.reconstruction_error(model, rows) > diagnostics.control_limits(model, rows).q
    )
    assert alarms.mean() < 0.03


@pytest.mark.parametrize("rotate", [False, True])
def test_alignment_matches_levels_by_name(rotate):
    old = recipe().fit(FRAME[FRAME["city"] != ""])
    new = recipe().fit(FRAME[::-1][:500]).align_to(old, rotate=rotate)
    rows = FRAME[FRAME["city"] != ""]
    agreement = (new.transform(rows) * old.transform(rows)).mean(axis=0)
    assert agreement.min() > 0
    if rotate:
        scores, target = new.transform(rows), old.transform(rows)
        best = np.linalg.norm(scores @ orthogonal_procrustes(scores, target)[0] - target)
        assert np.linalg.norm(scores - target) < 1.1 * best


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (ep.Columns([(["agee"], "drop")]), "wants 'agee'"),
        (ep.Columns([([1], "drop")]), "wants 1"),
        (ep.Columns([("age", ep.Center())]), r"write \[label\]"),
        (ep.Columns([(["age", "age"], ep.Center())]), "'age' twice"),
        (ep.Columns([(["age"], "keep")]), "must be a stage"),
        (ep.Columns([("a", ["age"], "drop"), ("a", ["id"], "drop")]), "'a' is taken"),
        (ep.Columns([], "drop"), "no output"),
        (ep.Columns([("categorical", ep.OneHot())]), "'joined' is not numeric"),
        (ep.Columns([(["joined"], ep.OneHot())], "drop"), "'joined'"),
        (ep.Columns([(["city"], "passthrough")], "drop"), "'city' is not numeric.*output"),
        (ep.Columns([(["city"], ep.Impute())], "drop"), "'city' is not numeric.*Impute"),
        (ep.Columns([(["age", "income"], ep.Center())], "drop"), "NaN.*column 'income'"),
        (ep.Columns([(["age", "income"], ep.PCA())], "drop"), "NaN.*column 'income'"),
        (
            ep.Pipeline(
                [ep.Columns([(["city"], ep.OneHot()), (["income"], [])], "drop"), ep.PCA()]
            ),
            "NaN.*column 'income'",
        ),
    ],
)
def test_errors_name_the_cause(stage, message):
    with pytest.raises((TypeError, ValueError), match=message):
        stage.fit(FRAME)


def test_nesting_has_a_limit():
    stage = ep.Center()
    for _ in range(40):
        stage = ep.Columns([([0], stage)])
    with pytest.raises(ValueError, match="nest 16 deep"):
        stage.fit(X)


def test_a_stream_refuses_by_name_what_needs_the_rows():
    with pytest.raises(ValueError, match="RobustScale"):
        ep.Columns([([0], ep.RobustScale())]).partial_fit(X)
    with pytest.raises(ValueError, match="cannot continue"):
        recipe().fit(FRAME).partial_fit(FRAME)


def test_summaries_merge_levels_that_appear_late():
    frame = FRAME[["age", "city", "plan", "member"]].sort_values("city")
    first, second = ep.Summary.of(frame[:300]), ep.Summary.of(frame[300:].iloc[:, ::-1])
    both = ep.Summary.from_bytes((0.5 * first + second).to_bytes())
    weights = np.repeat([0.5, 1], 300)
    assert both.levels[1] == pytest.approx(
        pd.Series(weights).groupby(frame["city"].to_numpy()).sum().to_dict()
    )
    groups = [(["member"], "drop"), ("categorical", ep.OneHot(20))]
    for model in (ep.FAMD(3), ep.Pipeline([ep.Columns(groups), ep.PCA(3, standardize=True)])):
        expected = clone(model).fit_transform(frame, sample_weight=weights)
        assert_allclose(model.fit(both).transform(frame), expected, atol=1e-9)
    lazy = ep.Summary.of(dd.from_pandas(frame, npartitions=3))
    assert_allclose(lazy.covariance, (first + second).covariance, atol=1e-12)
    with pytest.raises(ValueError, match="'city' is not numeric"):
        ep.PCA().fit(both)


def test_a_column_of_vectors_is_chosen_whole():
    frame = FRAME[:200][["city"]].assign(v=list(X), tokens=[[1] * (at % 3) for at in range(200)])
    groups = [(["v"], ep.PCA(2)), (["tokens"], "drop"), ("categorical", ep.OneHot())]
    model = ep.Columns(groups).fit(frame)
    assert_allclose(model.transform(frame)[:, :2], ep.PCA(2).fit_transform(X), atol=1e-12)
    record = {"v": X[3], "city": frame["city"][3]}
    assert_allclose(model.transform(record), model.transform(frame)[3])


def test_affine_groups_are_one_matrix():
    model = ep.Pipeline(
        [ep.Columns([([3, 0], ep.PCA(1)), (range(2), ep.Standardize())]), ep.PCA(3)]
    )
    W, b = ep.from_bytes(model.fit(X).to_bytes()).to_affine()
    assert_allclose(X @ W + b, model.transform(X), atol=1e-12)
    with pytest.raises(ValueError, match="Impute is nonlinear"):
        recipe().fit(FRAME).to_affine()


def test_the_columns_may_be_an_index():
    model = ep.Columns([(FRAME.columns[[1, 3]], ep.Impute())], "drop").fit(FRAME)
    assert ep.from_bytes(model.to_bytes()).groups[0][0] == ["income", "age"]
