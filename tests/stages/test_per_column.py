"""Impute's strategies, indicators, clipping, power and quantile transforms, and row norms."""

import pickle

import dask.array as da
import format_reference
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PowerTransformer, QuantileTransformer, normalize

import eigenpipe as ep

pytestmark = pytest.mark.filterwarnings("ignore:n_quantiles")


def skewed(rows=500, missing=0.0, seed=0):
    """Columns with long tails on either side, ties, a spike at 0 and a large mean."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.lognormal(3, 1.5, rows),
            -rng.gamma(2, 5, rows) - 0.1,
            rng.normal(1, 2, rows),
            rng.poisson(2, rows),
            rng.exponential(size=rows) * (rng.random(rows) < 0.3),
            rng.standard_t(3, rows) * 10,
            rng.normal(50, 4, rows).round(1),
        ]
    )
    return np.where(rng.random(X.shape) < missing, np.nan, X)


def then_marked(stage):
    """Lets missing values through `stage`, and gives them as -99."""
    return ep.Pipeline([stage, ep.Impute("constant", -99)])


@pytest.mark.parametrize("rows", [7, 500, 20_001])
@pytest.mark.parametrize("options", [("median", None), ("constant", None), ("constant", -2.5)])
def test_impute_is_scikit_learns(rows, options):
    X = skewed(rows, 0.2)
    X[:, 2] = np.nan
    theirs = SimpleImputer(strategy=options[0], fill_value=options[1], keep_empty_features=True)
    ours = ep.Impute(*options).fit(X)
    np.testing.assert_allclose(ours.transform(X), theirs.fit_transform(X), rtol=1e-15)
    np.testing.assert_allclose(ours.statistics_, np.float64(theirs.statistics_), rtol=1e-15)


@pytest.mark.parametrize("rows", [50, 40_000])
@pytest.mark.parametrize("count", [2, 5, 1000])
def test_quantiles_are_numpys_bit_for_bit(rows, count):
    X = np.c_[skewed(rows, 0.1), np.arange(rows), np.full(rows, 3.0), 1e9 + skewed(rows)[:, 2]]
    X[rows // 2, 2] = 1e100
    ours = then_marked(ep.QuantileTransform(n_quantiles=count)).fit(X)[0]
    expected = np.nanpercentile(X, ours.references_ * 100, 0, method="averaged_inverted_cdf")
    assert ours.n_quantiles_ == count
    np.testing.assert_array_equal(ours.quantiles_, expected)
    for method in ("linear", "averaged_inverted_cdf"):
        np.testing.assert_array_equal(
            quantiles_of(X, ours.references_, method),
            np.nanquantile(X, ours.references_, 0, method=method),
        )


def quantiles_of(X, levels, method):
    found = []

    class Asks(ep.Stage):
        needs = "rows"

        def learn(self, summary):
            found.append(summary.quantiles(levels, method))
            return ep.steps.Affine()

    then_marked(Asks()).fit(X)
    return found[0]


@pytest.mark.parametrize("chunks", [None, 70])
@pytest.mark.parametrize("count", [3, 11, 1000])
def test_whole_weights_give_the_quantile_transform_of_repeated_rows(chunks, count):
    X, weights = skewed(294), np.resize([1, 49, 0, 3, 22, 5], 294)
    rows = X if chunks is None else da.from_array(X, (chunks, -1))
    for own in (weights, np.ones_like(weights)):
        np.testing.assert_array_equal(
            ep.QuantileTransform(n_quantiles=count).fit(rows, sample_weight=own).quantiles_,
            QuantileTransformer(n_quantiles=count, subsample=None).fit(X.repeat(own, 0)).quantiles_,
        )


@pytest.mark.parametrize("output", ["uniform", "normal"])
@pytest.mark.parametrize(("rows", "count"), [(300, 1000), (3000, 1000), (1000, 7), (40, 2)])
def test_quantile_transform_is_scikit_learns_with_ties_and_beyond_the_range(output, rows, count):
    X, new = (np.c_[own, np.ones(len(own))] for own in (skewed(rows), 2 * skewed(seed=1)))
    ours = ep.QuantileTransform(output, count).fit(X)
    theirs = QuantileTransformer(n_quantiles=count, output_distribution=output, subsample=None)
    theirs.fit(X)
    for data in (X, new):
        Z = theirs.transform(data)
        np.testing.assert_allclose(ours.transform(data), Z, atol=1e-9)
        np.testing.assert_allclose(
            ours.inverse_transform(Z), theirs.inverse_transform(Z), 1e-9, 1e-9
        )


def test_normal_scores_keep_the_order_of_tiny_units_and_float32_keeps_its_ties():
    X = skewed()
    expected = ep.QuantileTransform("normal").fit_transform(X[:, 2:4])
    np.testing.assert_allclose(
        ep.QuantileTransform("normal").fit_transform(X[:, 2:4] * 2.0**-40), expected, atol=1e-12
    )
    single = X.astype(np.float32)
    pipe = ep.Pipeline([ep.Standardize(), ep.QuantileTransform()]).fit(single)
    np.testing.assert_allclose(pipe.transform(single), pipe.transform(np.float64(single)), 1e-6)


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("unit", [1e-3, 1, 3])
def test_power_transform_is_scikit_learns(rows, unit):
    X = np.c_[skewed(rows, 0.1) * unit, np.full(rows, 2.0)]
    theirs, ours = PowerTransformer(standardize=False).fit(X), then_marked(ep.PowerTransform())
    np.testing.assert_allclose(ours.fit(X)[0].lambdas_, theirs.lambdas_, 1e-4, 1e-5)
    theirs.lambdas_ = ours[0].lambdas_
    np.testing.assert_allclose(
        ours.transform(X), np.nan_to_num(theirs.transform(X), nan=-99), 1e-12
    )


def test_a_column_far_from_zero_is_not_flattened():
    years = 2000 + np.random.default_rng(0).exponential(3, (500, 1))
    for X in (years, -years):
        pipe = ep.Pipeline([ep.PowerTransform(), ep.Standardize()]).fit(X)
        assert pipe.transform(X).std(ddof=1) == pytest.approx(1, rel=1e-5)
        np.testing.assert_allclose(pipe.inverse_transform(pipe.transform(X)), X, 1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("power", [-1.5, 0, 1e-20, 0.3, 1, 2, 3])
def test_yeo_johnson_is_accurate_and_inverts(dtype, power):
    X = np.r_[np.geomspace(1e-30, 50, 99), 0, -np.geomspace(1e-30, 50, 99)].astype(dtype)[:, None]
    stage, epsilon = Fixed(ep.YeoJohnson([power])).fit(X), np.finfo(dtype).eps
    expected = stats.yeojohnson(X.astype(float), power)
    np.testing.assert_allclose(stage.transform(X), expected, 30 * epsilon)
    np.testing.assert_allclose(stage.inverse_transform(expected), X, 1e-12)


def test_the_inverse_of_a_power_saturates_beyond_its_range():
    stage = Fixed(ep.YeoJohnson([-2.0])).fit([[0.0], [1.0]])
    np.testing.assert_allclose(stage.inverse_transform([[0.5], [7.0]]), 2.0**26 - 1)


def test_whole_weights_give_the_power_of_repeated_rows():
    X, weights = skewed(200), np.random.default_rng(0).integers(0, 4, 200)
    repeated = ep.PowerTransform().fit(np.repeat(X, weights, axis=0))
    weighted = ep.PowerTransform().fit(X, sample_weight=weights)
    np.testing.assert_allclose(weighted.lambdas_, repeated.lambdas_, atol=1e-8)


def test_clip_winsorize_and_scale_are_numpys():
    X = skewed()
    for bounds in [(-1, 5), (None, 0), (0, None), (np.arange(7), np.inf)]:
        np.testing.assert_array_equal(ep.Clip(*bounds).fit_transform(X), np.clip(X, *bounds))
    np.testing.assert_array_equal(ep.Clip(0).fit(X).upper_, np.inf)
    ours, bounds = ep.Winsorize(0.05, 0.9).fit(X), np.quantile(X, [0.05, 0.9], axis=0)
    np.testing.assert_array_equal([ours.lower_, ours.upper_], bounds)
    np.testing.assert_array_equal(ours.transform(X), np.clip(X, *bounds))
    np.testing.assert_array_equal(ours.inverse_transform(X), X)
    np.testing.assert_array_equal(ep.Scale(1e4).fit_transform(X), X * 1e4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("norm", ["l1", "max", "standard"])
def test_row_norms_at_any_size_of_row(dtype, norm):
    X = np.tile(np.clip(skewed(40), -90, 90), 5).astype(dtype)
    X[3], X[4] = 0, 0.1
    if norm == "standard":
        expected = np.zeros(X.shape)
        expected[5:], expected[:3] = (stats.zscore(np.float64(own), 1, 1) for own in (X[5:], X[:3]))
    else:
        expected = normalize(X.astype(float), norm)
    stage, limits = ep.Normalize(norm).fit(X), np.finfo(dtype)
    for power in (0, limits.maxexp - 9, limits.minexp + 30):
        np.testing.assert_allclose(
            stage.transform(np.ldexp(X, power)), expected, 0, 30 * limits.eps
        )


def test_missing_indicator_marks_names_and_streams():
    frame = pd.DataFrame(skewed(missing=0.2)).add_prefix("c")
    np.testing.assert_array_equal(ep.MissingIndicator().fit_transform(frame), frame.isna())
    pipe = ep.Pipeline([ep.MissingIndicator(), ep.PCA(3)])
    for first in range(0, 500, 100):
        pipe.partial_fit(frame[first : first + 100])
    expected = np.linalg.eigvalsh(frame.isna().cov())[::-1][:3]
    np.testing.assert_allclose(pipe.explained_variance_, expected)
    complete = ep.Pipeline([ep.MissingIndicator(), ep.PCA(1)]).fit(ep.Summary.of(skewed()))
    assert complete.explained_variance_ == 0


def test_an_indicator_does_not_hide_a_value_that_was_mixed():
    X = skewed()
    pipe = ep.Pipeline([ep.PCA(2), ep.MissingIndicator()]).fit(X)
    assert not pipe.transform(X).any()
    X[3, 4] = np.nan
    with pytest.raises(ValueError, match="row 3, column 4"):
        pipe.transform(X)


class Fixed(ep.Stage):
    needs, affine = "nothing", False

    def __init__(self, step):
        self.step = step

    def learn(self, summary):
        return self.step


def test_piecewise_is_numpys_interp_with_ragged_knots():
    knots, values = [[0, 1, 4], [-2, 2], [1]], [[0, 3, 4], [5, -5], [7]]
    X = np.random.default_rng(0).uniform(-3, 5, (700, 3))
    stage = Fixed(ep.Piecewise(knots, values)).fit(X)
    expected = np.transpose([np.interp(*own) for own in zip(X.T, knots, values, strict=True)])
    np.testing.assert_allclose(stage.transform(X), expected, atol=1e-14)
    np.testing.assert_allclose(stage.inverse_transform(expected), X.clip([0, -2, 1], [4, 2, 1]))
    fold = Fixed(ep.Piecewise([-9, 0, 9], [9, 0, 9])).fit(X)
    np.testing.assert_allclose(fold.transform(X), abs(X), atol=1e-14)
    with pytest.raises(ValueError, match="rise and fall"):
        fold.inverse_transform(X)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (Fixed(ep.Piecewise([1, 0], [0, 1])), "does not ascend"),
        (Fixed(ep.Piecewise([0, 1], [0, 1, 2])), "2 knots but 3 values"),
        (Fixed(ep.Piecewise(np.zeros((2, 7)), np.zeros((2, 7)))), "a row for each of 7 columns"),
        (Fixed(ep.Piecewise([0, np.inf], [0, 1])), "NaN or infinity"),
        (Fixed(ep.Piecewise([], [])), "cannot be used"),
        (ep.Impute("mode"), "strategy must be"),
        (ep.Impute("constant", np.nan), "fill_value must be"),
        (ep.Clip(2, 1), "upper must be at least"),
        (ep.Clip(np.nan), "lower must be"),
        (ep.Clip("a"), "lower must be"),
        (ep.Clip([0, 1]), "2 bounds, but sees 7"),
        (ep.Winsorize(0.9, 0.1), "upper must be"),
        (ep.Winsorize(5, 95), "lower must be"),
        (ep.QuantileTransform("gauss"), "output must be"),
        (ep.QuantileTransform(n_quantiles=0), "n_quantiles must be"),
        (ep.QuantileTransform(n_quantiles=10**9), "n_quantiles must be at most"),
        (ep.Normalize("l3"), "norm must be"),
        (ep.Scale(np.inf), "weights must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_parameters_and_steps_are_named(stage, message):
    with pytest.raises(ValueError, match=message):
        stage.fit(skewed())


PER_COLUMN = [
    ep.Clip(-1, 20),
    ep.Winsorize(0.1, 0.9),
    ep.PowerTransform(),
    ep.QuantileTransform(n_quantiles=50),
    ep.QuantileTransform("normal"),
]
STAGES = [*PER_COLUMN, *map(ep.Normalize, ("l1", "max", "standard"))]


@pytest.mark.parametrize("rows", [200, 17_000])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize("stage", STAGES, ids=repr)
def test_a_bad_value_is_refused_where_it_is(stage, bad, rows):
    frame = pd.DataFrame(skewed(rows), columns=list("abcdefg"))
    models = [ep.Pipeline([stage, *rest]).fit(frame) for rest in ([], [ep.PCA(2)])]
    frame.iloc[150, 4] = bad
    for call in [method for model in models for method in (model.transform, model.fit)]:
        with pytest.raises(ValueError, match=r"(NaN|infinity).* at row 150, column 'e'"):
            call(frame)


@pytest.mark.parametrize("stage", [*STAGES, ep.MissingIndicator()], ids=repr)
def test_files_pickles_onnx_and_single_rows_agree(stage, tmp_path):
    is_mixing = isinstance(stage, ep.Normalize)
    X, new = (skewed(missing=0 if is_mixing else 0.1, seed=seed) for seed in (0, 1))
    pipe, rows = then_marked(stage).fit(X), np.r_[X, new * 2]
    Z, data = pipe.transform(rows), pipe.to_bytes()
    for twin in (ep.from_bytes(data), pickle.loads(pickle.dumps(pipe))):
        np.testing.assert_array_equal(twin.transform(rows), Z)
        assert type(twin.steps_[0]) is type(pipe.steps_[0])
    np.testing.assert_array_equal([pipe.transform(row) for row in rows[:20]], Z[:20])
    np.testing.assert_allclose(format_reference.transform(data, rows), Z, 1e-11, 1e-11)
    whole = Z[(Z != -99).all(axis=1)]
    restored = format_reference.inverse_transform(data, whole)
    np.testing.assert_allclose(pipe.inverse_transform(whole), restored, 1e-9, 1e-9)
    for dtype, tolerance in [("float64", 1e-11), ("float32", 1e-4)]:
        pipe = then_marked(stage).fit(X.astype(dtype))
        pipe.to_onnx(tmp_path / "model.onnx", dtype=dtype)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        found = session.run(None, {"X": rows.astype(dtype)})[0]
        np.testing.assert_allclose(found, pipe.transform(rows.astype(dtype)), tolerance, tolerance)


@pytest.mark.parametrize("stage", [ep.Impute("median"), *PER_COLUMN[1:]], ids=repr)
def test_partial_fit_refuses_by_name_what_needs_the_rows(stage):
    with pytest.raises(ValueError, match=f"{type(stage).__name__} needs the rows again"):
        ep.Pipeline([stage, ep.PCA(2)]).partial_fit(skewed())
    assert not hasattr(stage, "partial_fit")


def test_a_step_without_an_inverse_still_exports(tmp_path):
    class Fold(ep.Stage):
        needs, affine = "nothing", False

        def learn(self, summary):
            return ep.Piecewise([-99, 0, 99], [9, 0, 9])

    X = skewed()
    pipe = ep.Pipeline([Fold(), ep.PCA(2)]).fit(X)
    pipe.to_onnx(tmp_path / "model.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": np.float32(X)})
    np.testing.assert_allclose(found[0], pipe.transform(X), atol=1e-5)
