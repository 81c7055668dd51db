"""Bad input gets an error that names its cause, and loses nothing."""

import numpy as np
import pytest
from support import correlated

import eigenpipe as ep

X = correlated()


@pytest.mark.parametrize("shape", [(3000, 6), (30, 700), (1300, 1100)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("value", "name"), [(np.nan, "NaN.*Impute"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
def test_the_first_bad_value_is_located(shape, dtype, value, name):
    good = np.random.default_rng(0).normal(size=shape).astype(dtype)
    bad, row = good.copy(), shape[0] - 9
    bad[row, 4] = bad[row + 5, 1] = value
    for stage in (ep.PCA(2), ep.Standardize(), ep.Pipeline([ep.Log1p(), ep.Normalize()])):
        expected = stage.fit_transform(good)
        for call in (stage.fit, stage.transform):
            with pytest.raises(ValueError, match=name) as error:
                call(bad)
            assert f"row {row}, column 4" in str(error.value)
        np.testing.assert_array_equal(stage.transform(good), expected)


def test_a_bad_value_in_a_column_that_the_model_ignores():
    model = ep.Pipeline([ep.Scale([0, 1, 1, 1, 1, 1]), ep.PCA(2)]).fit(X)
    with pytest.raises(ValueError, match="row 0, column 0"):
        model.transform([np.inf, 1, 1, 1, 1, 1])


def test_a_masked_entry():
    masked = np.ma.array(X, mask=False)
    masked[17, 3] = np.ma.masked
    for call in (ep.PCA().fit, ep.PCA().fit(X).transform):
        with pytest.raises(ValueError, match=r"masked.*row 17, column 3"):
            call(masked)


def test_a_result_that_overflows():
    model = ep.Scale([1e10] * 6).fit(X)
    with pytest.raises(ValueError, match="too large"):
        model.transform(np.full(6, 1e35, np.float32))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (X[:1], "1 sample"),
        (X[:0], "0 samples"),
        (X[:, :0], "0 feature"),
        (X[0], "1-D"),
        (X[None], "2-D"),
        (3.0, "2-D"),
        (X + 1j, "Complex"),
        (X.astype(str), "text"),
        (np.array([[1.0, "2"], [3, 4]], object), "text"),
        (X.astype("datetime64[s]"), "not numeric"),
        ([[1, 2], [3]], "equal length"),
    ],
)
def test_data_that_cannot_be_fitted(given, cause):
    with pytest.raises(ValueError, match=cause):
        ep.PCA().fit(given)


def test_a_wrong_width():
    pca = ep.PCA(2).fit(X)
    with pytest.raises(ValueError, match="X has 5 features, but PCA is expecting 6"):
        pca.transform(X[:, :5])
    with pytest.raises(ValueError, match="needs all 2 columns that this PCA puts out, but X has 6"):
        pca.inverse_transform(X[0])


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        *(
            ([ep.PCA(bad)], "n_components")
            for bad in (0, -1, 7, 10**30, 1.5, 0.0, np.nan, True, "all", [2])
        ),
        *(([ep.PCA(), ep.CumulativeVariance(bad)], "threshold") for bad in (0, 1.1, "most")),
        ([ep.PCA(whiten="yes")], "whiten"),
        ([ep.PCA(), ep.TopK(0)], "TopK: k"),
        ([ep.PCA(), ep.TopK(2.5)], "TopK: k"),
        ([ep.PCA(), ep.DropLeading(-1)], "DropLeading: k"),
        ([ep.PCA(), ep.MinEigenvalue(np.nan)], "value"),
        ([ep.PCA(), ep.TopK(2), ep.DropLeading(3)], "No component"),
        ([ep.Whiten(-1)], "epsilon"),
        ([ep.Standardize(200)], "ddof"),
        ([ep.Scale([1, 2])], "2 weights"),
        ([ep.Scale([np.inf] * 6)], "finite"),
        ([ep.Scale({"age": 2})], "'age'"),
        ([ep.Kaiser()], "Kaiser.*follow a PCA"),
        ([ep.PCA(), ep.Standardize(), ep.TopK(2)], "TopK.*follow a PCA"),
        ([], "at least one"),
    ],
)
def test_bad_parameters(stages, cause):
    with pytest.raises(ValueError, match=cause):
        ep.Pipeline(stages).fit(X)


def test_a_pipeline_of_other_things_or_of_itself():
    with pytest.raises(TypeError, match="takes stages"):
        ep.Pipeline([ep.PCA]).fit(X)
    loop = ep.Pipeline([])
    loop.stages = [loop]
    with pytest.raises(ValueError, match="itself"):
        loop.fit(X)


def test_use_before_a_fit():
    pca = ep.PCA()
    for use in (
        lambda: pca.transform(X),
        lambda: pca.inverse_transform(X),
        pca.to_bytes,
        lambda: pca.components_,
    ):
        with pytest.raises(ep.NotFittedError, match="not fitted"):
            use()
