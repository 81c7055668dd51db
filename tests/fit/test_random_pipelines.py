"""Random pipelines on every kind of input, against their stages done in turn in long double."""

import dask.array as da
import numpy as np
import pandas as pd
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import eigenpipe as ep

STAGES = {
    "center": ep.Center,
    "standardize": ep.Standardize,
    "minmax": ep.MinMaxScale,
    "log1p": ep.Log1p,
    "normalize": ep.Normalize,
    "impute": ep.Impute,
    "pca": ep.PCA,
    "pca3": lambda: ep.PCA(3),
    "uncentred": lambda: ep.PCA(center=False),
    "whiten": ep.Whiten,
}
#: Below this, a deviation in the reference is round-off. The real ones here are far above it.
NULL = 1e-7


def inverse(spread, elsewhere):
    return np.where(spread > NULL, 1 / np.maximum(spread, NULL), elsewhere)


def learn(name, X, weights):
    """The stage as a function of rows."""
    weights = weights / weights.sum()
    mean = np.nansum(X * weights[:, None], axis=0) / (~np.isnan(X) * weights[:, None]).sum(axis=0)
    match name:
        case "impute":
            return lambda Y: np.where(np.isnan(Y), mean, Y)
        case "log1p":
            return lambda Y: np.sign(Y) * np.log1p(abs(Y))
        case "normalize":
            assume(np.linalg.norm(X, axis=1).min() > 1e-3)
            return lambda Y: Y / np.linalg.norm(Y, axis=1, keepdims=True)
        case "center":
            return lambda Y: Y - mean
        case "minmax":
            return lambda Y: (Y - X.min(axis=0)) * inverse(np.ptp(X, axis=0), 1)
    mean *= name != "uncentred"
    rows = (X - mean) * np.sqrt(weights * len(X) / (len(X) - 1))[:, None]
    if name == "standardize":
        return lambda Y: (Y - mean) * inverse(np.linalg.norm(rows, axis=0), 1)
    _, deviations, axes = np.linalg.svd(rows.astype(float), full_matrices=False)
    real = deviations[deviations > 1e-12]
    assume(len(real) and real.min() > 1e-4 * max(1, real.max()))
    if name == "whiten":
        return lambda Y: (Y - mean) @ (axes.T * inverse(deviations, 0)) @ axes
    # Repeated eigenvalues, as after whitening, leave the axes open.
    assume((-np.diff(real) > 1e-4 * real[0]).all())
    leading = (abs(axes) >= (1 - 1e-4) * abs(axes).max(axis=1, keepdims=True)).argmax(axis=1)
    axes *= (np.sign(axes[np.arange(len(axes)), leading]) * (deviations > 1e-12))[:, None]
    return lambda Y: (Y - mean) @ axes[: 3 if name == "pca3" else None].T


def decayed_summary(X, weights):
    """With the older half's weights reached by decay."""
    half = len(X) // 2
    return 0.5 * ep.Summary.of(X[:half], 2 * weights[:half]) + ep.Summary.of(
        X[half:], weights[half:]
    )


def fit(model, form, X, weights):
    match form:
        case "stream" if hasattr(model, "partial_fit"):
            for rows in np.split(np.arange(len(X)), [1, 3, 20]):
                model.partial_fit(X[rows], sample_weight=weights[rows])
            return model
        case "summary" if all(stage.affine for stage in model.stages):
            assume(hasattr(model, "partial_fit"))
            return model.fit(decayed_summary(X, weights))
        case "frame":
            X = pd.DataFrame(X).add_prefix("x")
        case "sparse":
            X = sparse.csr_array(X)
        case "dask":
            X = da.from_array(X, (17, -1))
    return model.fit(X, sample_weight=weights)


@example(["uncentred", "uncentred", "minmax"], "array", "equal", False, True, 0)
@example(["uncentred"] * 3 + ["standardize"], "array", "uneven", True, True, 1)
@settings(max_examples=8 * settings.default.max_examples)
@given(
    st.lists(st.sampled_from(sorted(STAGES)), min_size=1, max_size=4),
    st.sampled_from(["array", "frame", "sparse", "stream", "summary", "dask"]),
    st.sampled_from(["equal", "uneven", "some zero", "decay"]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 99),
)
def test_a_pipeline_equals_its_stages_in_turn(names, form, weighting, stuck, collinear, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 6)) * [1, 2, 3, 5, 0.5, 1] + rng.uniform(-4, 4, 6)
    X[rng.random(X.shape) < 0.2] = 0
    X[:, 4] = 0.1 if stuck else X[:, 4]
    X[:, 5] = X[:, 0] - 2 * X[:, 1] if collinear else X[:, 5]
    X[::7, 2] = np.nan if names[0] == "impute" else X[::7, 2]
    weights = {
        "equal": np.ones(60),
        "uneven": rng.lognormal(size=60),
        "some zero": np.arange(60.0) % 3,
        "decay": 0.9 ** np.arange(60.0)[::-1],
    }[weighting]
    used = weights > 0
    expected = X[used].astype(np.longdouble)
    for name in names:
        expected = learn(name, expected, weights[used])(expected)
    model = ep.Pipeline([STAGES[name]() for name in names])
    try:
        fit(model, form, X, weights)
    except ValueError as error:
        assume("partial_fit" not in str(error))
        raise
    found = ep.from_bytes(model.to_bytes()).transform(X[used])
    np.testing.assert_allclose(
        found, expected.astype(float), atol=1e-7 * max(1, abs(expected).max())
    )
