"""Ordinary data that are hard to fit exactly keep the promise without the solver of last resort."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from promise import assert_keeps_promise, exact_eigenvalues
from support import centred, correlated, with_spectrum

import eigenpipe as ep

FLOATS = [np.float32, np.float64]
ROWS, COLUMNS = 1300, 300


@pytest.fixture
def solver(caplog):
    """Gives the name of the solver that answered last."""
    with caplog.at_level("DEBUG", "eigenpipe"):
        names = lambda: (text.split("solver=")[1] for text in caplog.messages)  # noqa: E731
        yield lambda: [name for name in names() if name != "None"][-1]


def indicators_and_income(rng):
    X = np.hstack([np.eye(10)[rng.integers(0, 10, ROWS)] for _ in range(COLUMNS // 10)])
    return np.column_stack([X, rng.lognormal(10.5, 0.6, ROWS)]), COLUMNS * 9 // 10 + 1


def two_levels(rng):
    X = correlated(ROWS, COLUMNS)
    X[:, [5, 90, 200]] *= [1e7, 3e3, 8e3]
    return X, COLUMNS


def mixed_units(rng):
    return correlated(ROWS, COLUMNS) * 10 ** rng.uniform(0, 6, COLUMNS), COLUMNS


def layer_normed(rng):
    X = correlated(ROWS, COLUMNS)
    return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True), COLUMNS - 1


def low_rank(rng):
    return with_spectrum(ROWS, 0.5 ** np.arange(12), COLUMNS), 12


def small_tail(rng):
    """Small real directions, and then null ones."""
    spectrum = np.r_[np.linspace(1, 0.1, COLUMNS - 60), np.logspace(-4, -7, 30)]
    return with_spectrum(ROWS, spectrum, COLUMNS), COLUMNS - 30


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "kind", [indicators_and_income, two_levels, mixed_units, layer_normed, low_rank, small_tail]
)
def test_the_covariance_is_enough(kind, dtype, solver):
    X, rank = kind(np.random.default_rng(0))
    X = X.astype(dtype)
    exact = exact_eigenvalues(X)
    for count in (None, 20):
        pca = assert_keeps_promise(X, count, rank, exact=exact)
    assert solver() == "covariance"
    dropped = exact[20:rank].sum() / (X.shape[1] - 20)
    assert pca.noise_variance_ == pytest.approx(
        dropped, rel=1e-3 if dtype == np.float32 else 1e-8, abs=0
    )


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("kind", [two_levels, small_tail])
def test_refinement_respects_weights_and_centring(kind, center):
    rng = np.random.default_rng(1)
    X, rank = kind(rng)
    weights = rng.integers(0, 4, ROWS)
    pca = ep.PCA(center=center).fit(X, sample_weight=weights)
    count = np.count_nonzero(weights)
    rows = X - center * np.average(X, axis=0, weights=weights)
    rows *= np.sqrt(weights / weights.sum() * count / (count - 1))[:, None]
    scores = rows @ pca.components_[:rank].T / np.sqrt(pca.explained_variance_[:rank])
    assert_allclose(scores.T @ scores, np.eye(rank), atol=1e-6)
    assert_allclose((scores**2).sum(axis=0), 1, rtol=1e-8)
    assert not pca.explained_variance_[rank:].any()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [6, 14])
def test_lanczos_locks_a_dominant_column_of_dense_rows(dtype, count, solver):
    X = with_spectrum(1900, 0.5 ** np.arange(10), 1800)
    X[:, 17] = np.random.default_rng(2).uniform(0, 3e5, len(X))
    X = X.astype(dtype)
    rows = centred(X)
    rows[:, [0, 17]] = rows[:, [17, 0]]
    # The first few columns span all the others.
    exact = exact_eigenvalues(
        np.linalg.qr(rows[:, :40])[0] @ np.linalg.qr(rows.T @ np.linalg.qr(rows[:, :40])[0])[1].T
    )
    assert_keeps_promise(X, count, 11, exact=exact)
    assert count > 11 or solver() == "Lanczos"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(150, 3000), (2500, 200)])
@pytest.mark.parametrize("rank", [2, 6])
def test_the_noise_variance_of_nearly_low_rank_data(dtype, shape, rank):
    spectrum = np.r_[1, 0.3, 10.0 ** -np.arange(7, 11)][:rank]
    X = with_spectrum(shape[0], spectrum, shape[1]).astype(dtype)
    weights = np.random.default_rng(3).integers(1, 3, len(X))
    expected = spectrum[2:].sum() / (min(shape) - 2)
    tolerance = 1e-3 if dtype == np.float32 else 1e-8
    assert ep.PCA(2).fit(X).noise_variance_ == pytest.approx(expected, rel=tolerance, abs=0)
    weighted, repeated = (
        ep.PCA(2).fit(X, sample_weight=weights),
        ep.PCA(2).fit(X.repeat(weights, 0)),
    )
    shares = [
        fit.noise_variance_ * (min(fit.n_samples_, shape[1]) - 2) / fit.explained_variance_[0]
        for fit in (weighted, repeated)
    ]
    assert shares[0] == pytest.approx(shares[1], rel=tolerance, abs=0)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("count", "name"), [(None, "Gram"), (8, "Lanczos")])
def test_wide_rows_with_a_steep_spectrum(dtype, count, name, solver):
    spectrum = (0.2 if count else 0.7) ** np.arange(10)
    X = with_spectrum(700, spectrum, 3000).astype(dtype)
    assert_keeps_promise(X, count, 10, exact=spectrum)
    assert solver() == name


def test_a_flat_spectrum_leaves_lanczos_early(solver):
    X = np.random.default_rng(4).standard_normal((3000, 600), np.float32)
    pca = ep.PCA(4).fit(X)
    assert solver() == "covariance"
    assert_allclose(np.cov(pca.transform(X).T), np.diag(pca.explained_variance_), atol=1e-4)


@pytest.mark.parametrize("shape", [(6000, 5000), (2000, 15_000)])
def test_sparse_products_through_a_transposed_copy(shape):
    rng = np.random.default_rng(5)
    X = scipy.sparse.random_array(shape, density=0.015, rng=rng, format="csr", dtype=np.float32)
    X = (X * (rng.permutation(shape[1]) + 1.0) ** -0.4).astype(np.float32).tocsr()
    weights, before, fits = rng.uniform(1, 2, shape[0]), ep.get_num_threads(), []
    try:
        for threads in (1, 5):
            ep.set_num_threads(threads)
            fits.append(ep.PCA(5).fit(X, sample_weight=weights))
    finally:
        ep.set_num_threads(before)
    assert fits[0].to_bytes() == fits[1].to_bytes()
    axes, values = fits[0].components_.T, fits[0].explained_variance_
    scores = X @ axes - np.average(X @ axes, axis=0, weights=weights)
    images = X.T @ (scores * (weights / weights.sum())[:, None]) * shape[0] / (shape[0] - 1)
    assert (np.linalg.norm(images - axes * values, axis=0) <= 1e-4 * values).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(300, 200), (30, 5000)])
def test_a_count_past_the_rank_keeps_its_solver_in_any_units(shape, dtype, caplog):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    X[:, :5] *= 1e-4
    with caplog.at_level("DEBUG", "eigenpipe"):
        assert_keeps_promise(X.astype(dtype), 10, rank=3)
    assert "Jacobi" not in caplog.text

    X[:, 0] = 1e-3 * rng.normal(size=shape[0])
    assert_keeps_promise(X.astype(dtype), 10, rank=4)


@pytest.mark.parametrize("rows", [520, 2400])
def test_faint_noise_beside_strong_factors(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, 500))
    assert_keeps_promise(X + 0.003 * rng.normal(size=X.shape))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("count", [None, 60])
@pytest.mark.parametrize("shape", [(400, 240), (160, 480)])
def test_many_components_past_a_rank_that_a_sample_shows_or_misses(shape, count, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 5)) @ rng.normal(size=(5, shape[1]))
    assert_keeps_promise(X.astype(dtype), count, rank=5)

    # The sample takes every eighth row or column, so it has neither of these.
    X[:, 3] += 0.01 * rng.normal(size=shape[0])
    X[3] += 0.01 * rng.normal(size=shape[1])
    assert_keeps_promise(X.astype(dtype), count, rank=7)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_many_short_sparse_rows(is_weighted):
    X = scipy.sparse.random_array((30_000, 90), density=0.02, rng=0, format="csr")
    weights = np.random.default_rng(0).integers(0, 3, X.shape[0]) if is_weighted else None
    found, dense = (ep.PCA().fit(rows, sample_weight=weights) for rows in (X, X.toarray()))
    assert_allclose(found.explained_variance_, dense.explained_variance_, rtol=1e-12)
