"""Every solver passes the same tests."""

import functools

import numpy as np
import pytest
import scipy.sparse
from promise import assert_keeps_promise
from support import centred, with_spectrum

import eigenpipe as ep

K = 6
#: Shapes for which the cost model picks each solver when K components are wanted.
SHAPES = {
    "covariance": (900, 60),
    "gram": (60, 900),
    "lanczos": (1900, 1800),
}
RANK = 48
SPECTRA = {
    "power law": 1 / np.arange(1, RANK + 1),
    "nearly flat": np.linspace(1, 0.9, RANK),
    "steep": np.maximum(0.03 ** np.arange(RANK), 1e-9),
    "repeated": np.r_[9, np.full(30, 4.0), np.linspace(1, 0.5, RANK - 31)],
    "low rank": np.array([3.0, 2, 1]),
}


@functools.lru_cache(1)
def table(solver, spectrum):
    rows, columns = SHAPES[solver]
    return with_spectrum(rows, SPECTRA[spectrum], columns)


def leading(X, count):
    rows = centred(X) / np.sqrt(len(X) - 1)
    # The tables have rank RANK but for rounding, so a wider random sketch holds all of them.
    sketch = np.linalg.qr(
        rows @ (rows.T @ np.random.default_rng(0).normal(size=(len(rows), min(*X.shape, 2 * RANK))))
    )[0]
    return np.linalg.svd(sketch.T @ rows, compute_uv=False)[:count] ** 2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("solver", SHAPES)
def test_keeps_the_promise(solver, spectrum, dtype):
    X = table(solver, spectrum)
    X = (X + X.std() * (10 if dtype == np.float32 else 1e5)).astype(dtype)
    count = 24 if spectrum == "repeated" else K
    assert_keeps_promise(X, count, len(SPECTRA[spectrum]), exact=leading(X, count))


@pytest.mark.parametrize("spectrum", ["power law", "nearly flat", "repeated", "low rank"])
def test_iteration_on_a_formed_covariance(spectrum):
    X = with_spectrum(1200, SPECTRA[spectrum], 900) + 3
    count, rank = 24 if spectrum == "repeated" else K, len(SPECTRA[spectrum])
    assert_keeps_promise(X, count, rank, ep.Stage.partial_fit, SPECTRA[spectrum])


@pytest.mark.parametrize("solver", SHAPES)
def test_each_shape_gets_its_solver(solver, caplog):
    with caplog.at_level("DEBUG", "eigenpipe"):
        ep.PCA(K).fit(table(solver, "power law"))
    assert f"solver={solver}" in caplog.text.lower()


@pytest.mark.parametrize("solver", SHAPES)
def test_selectors_count_alike(solver):
    X, spectrum = table(solver, "power law"), SPECTRA["power law"]
    ratios = spectrum.cumsum() / spectrum.sum()
    for rule, count in [
        (ep.CumulativeVariance(0.5), (ratios < 0.5).sum() + 1),
        (ep.CumulativeVariance(0.9), (ratios < 0.9).sum() + 1),
        (ep.Kaiser(), (spectrum > spectrum.sum() / X.shape[1]).sum()),
        (ep.MinEigenvalue(0.15), 6),
    ]:
        model = ep.Pipeline([ep.PCA(), rule]).fit(X)
        np.testing.assert_allclose(model.explained_variance_, spectrum[:count], rtol=1e-8)
        np.testing.assert_allclose(
            model.explained_variance_ratio_.sum(), ratios[count - 1], rtol=1e-8
        )


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("solver", SHAPES)
def test_scaling_weights_and_constant_columns(solver, center, form):
    rng = np.random.default_rng(1)
    X = table(solver, "power law")
    X = X * (abs(X) > 1.8 * X.std()) if form is not np.asarray else X + X.std()
    X[:, 3], X[:, 7] = 0.1, X[:, 7] + 50
    weights, scale = rng.integers(0, 4, len(X)), rng.uniform(1, 2, X.shape[1])
    model = ep.Pipeline([ep.Scale(scale), ep.PCA(K, center=center)]).fit(
        form(X), sample_weight=weights
    )

    rows = X * scale - center * np.average(X * scale, axis=0, weights=weights)
    count = np.count_nonzero(weights)
    rows *= np.sqrt(weights / weights.sum() * count / (count - 1))[:, None]
    axes, values = model.components_.T, model.explained_variance_
    exact = (
        scipy.sparse.linalg.svds(rows, K, return_singular_vectors=False, random_state=0)[::-1] ** 2
    )
    np.testing.assert_allclose(values, exact, rtol=1e-8)
    assert (np.linalg.norm(rows.T @ (rows @ axes) - axes * values, axis=0) <= 1e-6 * values).all()


def test_the_logger_counts_the_passes(caplog):
    X, calls = np.random.default_rng(0).normal(size=(300, 20)), []

    def batches():
        calls.append(None)
        return np.split(X, 3)

    with caplog.at_level("DEBUG", "eigenpipe"):
        ep.PCA(3, standardize=True, whiten=True).fit(X)
        ep.PCA(3).fit(X.T)
        ep.Pipeline([ep.Impute("median"), ep.PCA(3)]).fit(batches)
    assert caplog.messages == [
        "PCA on 300 × 20: passes=1 solver=covariance",
        "PCA on 20 × 300: passes=3 solver=Gram",
        # The first call only finds the columns.
        f"PCA on 300 × 20: passes={len(calls) - 1} solver=covariance",
    ]
