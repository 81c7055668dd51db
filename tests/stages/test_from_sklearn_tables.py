"""from_sklearn for imputers, transforms, encoders, groups of columns and our own stages."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from support import correlated

import eigenpipe as ep

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(seed, cities=("Oslo", "Rome", "Lima", "Baku", np.nan), rows=300):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"id{at}" for at in range(rows)],
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(3, 1, rows)),
            "city": rng.choice(np.array(cities, object), rows, p=[0.5, 0.3, 0.04, 0.04, 0.12]),
            "age": rng.integers(18, 80, rows),
            "size": rng.choice(["S", "L"], rows),
            "rooms": rng.integers(1, 5, rows),
            "empty": np.nan,
        }
    )


def assert_converts(estimator, X, new):
    theirs = clone(estimator).fit(X)
    ours, expected = ep.from_sklearn(theirs), theirs.transform(new)
    expected = expected.toarray() if sparse.issparse(expected) else np.asarray(expected, float)
    for twin in (ours, ep.from_bytes(ours.to_bytes()), pickle.loads(pickle.dumps(ours))):
        np.testing.assert_allclose(twin.transform(new), expected, 1e-10, 1e-10)
        assert len(twin.get_feature_names_out()) == expected.shape[1]
    assert np.isfinite(clone(ours).fit_transform(X)).all()
    return ours, theirs


@pytest.mark.parametrize(
    "estimator",
    [
        RobustScaler(),
        RobustScaler(with_centering=False, quantile_range=(10, 80), unit_variance=True),
        RobustScaler(with_scaling=False),
        *(Normalizer(norm) for norm in ("l1", "l2", "max")),
        PowerTransformer(),
        PowerTransformer(standardize=False),
        QuantileTransformer(),
        QuantileTransformer(n_quantiles=20, output_distribution="normal", subsample=50),
        MinMaxScaler(clip=True),
        TruncatedSVD(3),
        make_pipeline(ep.Winsorize(), StandardScaler(), ep.PCA(3, whiten=True), Normalizer()),
        make_pipeline(ep.Pipeline([ep.Log1p(), ep.Whiten()]), PowerTransformer(), PCA(2)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_transforms_keep_their_outputs(estimator):
    X, new = correlated().round(1), 2 * correlated(seed=1).round(1)
    ours, theirs = assert_converts(estimator, X, np.r_[X, new])
    if hasattr(theirs, "inverse_transform"):
        Z = theirs.transform(X)
        np.testing.assert_allclose(ours.inverse_transform(Z), theirs.inverse_transform(Z), 0, 1e-8)


def test_truncated_svd_keeps_its_attributes_and_takes_sparse_rows():
    X = sparse.random_array((80, 30), density=0.2, rng=0).tocsr()
    ours, theirs = assert_converts(TruncatedSVD(4), X, X)
    for name in ("components", "explained_variance", "explained_variance_ratio", "singular_values"):
        np.testing.assert_allclose(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"))
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    "estimator",
    [
        SimpleImputer(),
        SimpleImputer(strategy="median", keep_empty_features=True),
        SimpleImputer(strategy="most_frequent", add_indicator=True),
        SimpleImputer(strategy="constant", fill_value=-1, keep_empty_features=True),
        MissingIndicator(),
        MissingIndicator(features="all"),
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), PCA(2)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_imputers_keep_their_outputs(estimator, wrap):
    assert_converts(estimator, *(wrap(table(seed).select_dtypes("number")) for seed in (0, 1)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"drop": "first"},
        {"drop": "if_binary", "handle_unknown": "ignore"},
        {"handle_unknown": "ignore", "min_frequency": 25},
        {"handle_unknown": "infrequent_if_exist", "max_categories": 3},
        {"handle_unknown": "infrequent_if_exist", "min_frequency": 0.1, "drop": "first"},
        {"categories": [["Rome", "Oslo", "Kiev"], ["S", "L"], [2, 3]], "handle_unknown": "ignore"},
    ],
    ids=str,
)
def test_one_hot_encoders_keep_their_outputs(options):
    unseen = table(2, ("Oslo", "Bern", "Lima", "Baku", np.nan)).assign(
        rooms=lambda own: own.rooms + 1
    )
    X, known, unseen = (own[["city", "size", "rooms"]] for own in (table(0), table(1), unseen))
    encoder = OneHotEncoder(**options)
    ours, _ = assert_converts(encoder, X, unseen if "handle_unknown" in options else known)
    assert_converts(encoder, X.to_numpy(), known.to_numpy())
    if "handle_unknown" not in options:
        with pytest.raises(ValueError, match=r"city|rooms"):
            ours.transform(unseen)


NUMBERS = make_pipeline(PowerTransformer(), SimpleImputer(strategy="median", add_indicator=True))
TEXT = make_pipeline(
    SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
)
RECIPE = ColumnTransformer([("num", NUMBERS, ["income", "age"]), ("cat", TEXT, ["city", "size"])])


@pytest.mark.parametrize(
    "estimator",
    [
        RECIPE,
        make_pipeline(clone(RECIPE).set_params(sparse_threshold=0), PCA(3, whiten=True)),
        make_pipeline(RECIPE, ep.PCA(3)),
        ColumnTransformer(
            [
                ("gone", "drop", ["id", "empty", "size"]),
                ("none", StandardScaler(), []),
                ("mark", MissingIndicator(), make_column_selector("income")),
                ("ours", ep.OneHot(min_frequency=20), ["city"]),
                ("kept", "passthrough", slice(3, 4)),
            ],
            remainder="passthrough",
            transformer_weights={"ours": 0.5},
        ),
        make_column_transformer((RECIPE, [0, 1, 2, 3, 4]), (RobustScaler(), [-2])),
        make_pipeline(ep.Columns([(["city"], ep.OneHot())], "drop"), StandardScaler()),
        make_column_transformer((ep.Columns([(["city"], ep.OneHot())], "drop"), ["id", "city"])),
    ],
    ids=range(7),
)
def test_recipes_keep_their_outputs_for_frames_and_records(estimator):
    new = table(1)
    ours, _ = assert_converts(estimator, table(0), new)
    record = {name: new[name][7] for name in ours.feature_names_in_}
    np.testing.assert_array_equal(ours.transform(record), ours.transform(new)[7])


def test_a_converted_recipe_has_fitted_groups_and_no_dropped_input():
    ours, theirs = assert_converts(make_pipeline(RECIPE, TruncatedSVD(2)), table(0), table(1))
    assert list(ours.feature_names_in_) == ["income", "city", "age", "size"]
    np.testing.assert_array_equal(ours[0]["num"][0][0].lambdas_, theirs[0]["num"][0].lambdas_)


@pytest.mark.parametrize(
    ("estimator", "column", "message"),
    [
        (FunctionTransformer(np.sqrt), "age", r"'own' \(FunctionTransformer\)"),
        (PowerTransformer("box-cox"), "age", "'own'.*box-cox"),
        (SimpleImputer(missing_values=18), "age", "missing_values=18"),
        (SimpleImputer(strategy="most_frequent"), "city", "right before a OneHotEncoder"),
    ],
)
def test_what_has_no_counterpart_is_refused_by_its_path(estimator, column, message):
    with pytest.raises(ValueError, match=message):
        ep.from_sklearn(ColumnTransformer([("own", estimator, [column])]).fit(table(0)))


@pytest.mark.parametrize(
    "options", [{"drop": "first"}, {"drop": "first", "handle_unknown": "ignore"}, {}]
)
def test_a_dropped_or_imputed_level_comes_back_from_the_inverse(options):
    frame = pd.DataFrame({"c": list("abca")})
    imputer = SimpleImputer(strategy="most_frequent")
    model = ep.from_sklearn(make_pipeline(imputer, OneHotEncoder(**options)).fit(frame))
    assert list(model.inverse_transform(model.transform(frame))["c"]) == list("abca")
