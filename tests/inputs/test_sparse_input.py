"""SciPy's sparse matrices give the dense answer."""

import numpy as np
import pytest
from promise import assert_keeps_promise
from scipy import sparse
from support import on_linux, run_python
from workflow_support import assert_is_pca_of, assert_same_fit, some_weights

import eigenpipe as ep

shapes = pytest.mark.parametrize("shape", [(400, 30), (40, 300), (900, 800)])


def scattered(shape, density=0.1, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 9, shape) * (rng.random(shape) < density)
    return values * (1 + 20 // np.arange(1, shape[1] + 1)).astype(float)


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, bool])
def test_every_format_and_dtype(kind, layout, dtype):
    X = scattered((120, 12)).astype(dtype)
    matrix = getattr(sparse, f"{layout}_{kind}")(X)
    pca, result = ep.PCA(3).fit(matrix), np.result_type(dtype, np.float32)
    assert_is_pca_of(pca, X, rtol=1e-8 if result == np.float64 else 1e-4)
    Z = pca.transform(matrix)
    assert (type(Z), Z.dtype) == (np.ndarray, result)
    np.testing.assert_allclose(
        Z, (X - pca.mean_) @ pca.components_.T, atol=1e3 * np.finfo(result).eps
    )


@shapes
@pytest.mark.parametrize(
    "stages",
    [
        [ep.PCA(5, standardize=True, whiten=True)],
        [ep.PCA(5, center=False)],
        [ep.PCA(0.3)],
        [ep.Log1p(), ep.Normalize(), ep.PCA(5)],
        [ep.Impute(), ep.MinMaxScale(), ep.PCA(5)],
        [ep.RobustScale(), ep.PCA(5)],
        [ep.Standardize(), ep.Normalize(), ep.PCA(2), ep.MinMaxScale()],
    ],
    ids=lambda stages: "-".join(type(stage).__name__ for stage in stages),
)
def test_pipelines_give_the_dense_answer(shape, stages):
    X = scattered(shape)
    X[:, 4], X[:, 5], X[7] = 0, 3, 0
    X[:, :4] += X[:, 6:10]
    if isinstance(stages[0], ep.Impute):
        X[::9, 2] = np.nan
    matrix, weights = sparse.csr_array(X), some_weights(len(X))
    ours = ep.Pipeline(stages).fit(matrix, sample_weight=weights)
    dense = ep.Pipeline(stages).fit(X, sample_weight=weights)
    np.testing.assert_allclose(ours.explained_variance_, dense.explained_variance_, rtol=1e-8)
    expected = dense.transform(X)
    np.testing.assert_allclose(ours.transform(matrix), expected, atol=1e-3 * expected.std())
    np.testing.assert_allclose(dense.transform(matrix), expected, atol=1e-10)


@shapes
@pytest.mark.parametrize(("dtype", "mean", "rtol"), [("f8", 1.7e9, 1e-8), ("f4", 1e4, 1e-3)])
def test_a_column_with_a_huge_mean(shape, dtype, mean, rtol):
    X = scattered(shape)
    X[:, 1] += mean
    X = X.astype(dtype)
    pca = ep.PCA(5).fit(sparse.csc_array(X))
    assert_is_pca_of(pca, X, rtol=rtol)
    expected = (X - pca.mean_) @ pca.components_.T
    np.testing.assert_allclose(
        pca.transform(sparse.csr_array(X)), expected, atol=rtol * expected.std()
    )


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_duplicate_and_unsorted_entries_add_up_and_stay_untouched(layout):
    rng = np.random.default_rng(0)
    values, minor, starts = rng.normal(size=600), rng.integers(0, 20, 600), np.arange(0, 601, 30)
    matrix = sparse.csr_array((values, minor, starts), shape=(20, 20))
    matrix = {"csr": matrix, "csc": matrix.T, "coo": matrix.tocoo()}[layout]
    before = matrix.data.copy()
    assert_is_pca_of(ep.PCA(4).fit(matrix), matrix.toarray())
    np.testing.assert_array_equal(matrix.data, before)


def test_streams_summaries_and_single_rows():
    X = scattered((200, 30))
    matrix, stages = sparse.csr_array(X), [ep.Log1p(), ep.Standardize(), ep.PCA(4)]
    stream = ep.Pipeline(stages)
    for start, stop in ((0, 1), (1, 9), (9, 200)):
        stream.partial_fit(matrix[start:stop])
    assert_same_fit(stream, ep.Pipeline(stages).fit(X), X)
    assert_is_pca_of(ep.PCA(4).fit(ep.Summary.of(matrix[:90]) + ep.Summary.of(X[90:])), X)
    np.testing.assert_array_equal(stream.transform(matrix[3]), stream.transform(matrix)[3])


def test_bad_entries_are_located_and_an_empty_matrix_fits_to_zeros():
    X = scattered((50, 8))
    pca = ep.PCA(2).fit(X)
    X[31, 5] = np.nan
    for call in (ep.PCA(2).fit, pca.transform):
        with pytest.raises(ValueError, match=r"NaN.*row 31, column 5"):
            call(sparse.csc_array(X))
    with pytest.raises(ValueError, match="Complex"):
        ep.PCA().fit(sparse.eye_array(3, dtype=complex))
    assert not ep.PCA(2, whiten=True).fit_transform(sparse.csr_array((9, 4))).any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("weights", [None, np.arange(24.0) % 4])
def test_rows_wide_enough_for_bands_of_columns(dtype, weights):
    X = scattered((24, 20_011), 0.02).astype(dtype)
    X[:, [0, 5002, 5003, -1]] += 1000
    X[5, 5003], X[:, 9000:16000] = 0, 0
    stages = [ep.MinMaxScale(), ep.PCA(3)]
    ours = ep.Pipeline(stages).fit(sparse.csr_array(X), sample_weight=weights)
    kept = X.astype(float) if weights is None else X[weights > 0].astype(float)
    np.testing.assert_allclose(ours.mean_, np.average(X.astype(float), 0, weights), rtol=1e-12)
    scaled = (X - kept.min(axis=0)) / np.maximum(np.ptp(kept, axis=0), 1)
    assert_is_pca_of(ours, scaled, weights)
    assert_is_pca_of(ep.PCA(3).fit(sparse.csr_array(X), sample_weight=weights), X, weights)
    X[3, 17_000] = X[9, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 3, column 17,?000"):
        ep.PCA(3).fit(sparse.csr_array(X), sample_weight=weights)


@on_linux
def test_a_matrix_far_too_large_to_be_dense():
    code = """
        import numpy as np, eigenpipe as ep
        from scipy import sparse
        rng, n, p = np.random.default_rng(0), 60_000, 30_000
        rows = np.repeat(np.arange(n), 8)
        topic = rng.integers(0, 12, (n, 4)) + 12 * (np.arange(n) % 3)[:, None]
        columns = np.c_[topic, rng.integers(0, p, (n, 4))].ravel()
        X = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, p))
        Z = ep.PCA(2, standardize=True, whiten=True).fit_transform(X)
        assert np.allclose(np.cov(Z.T), np.eye(2), atol=1e-6)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    assert int(run_python(code)) < 1_000_000


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(
    ("shape", "density", "count"),
    [((1200, 9000), 0.002, 8), ((150, 9000), 0.002, 149), ((300, 400), 0.6, 20)],
    ids=["iterated", "formed", "nearly dense"],
)
def test_wide_matrices_keep_the_promise(shape, density, count, center):
    X, weights = scattered(shape, density), some_weights(shape[0])
    X[:, 2] += 1e4 * center
    X[:, 4], X[7] = 3, X[8]
    count = min(count, np.count_nonzero(weights) - 2)
    pca = ep.PCA(count, center=center).fit(sparse.csr_array(X), sample_weight=weights)

    rows, kept = X - center * np.average(X, axis=0, weights=weights), np.count_nonzero(weights)
    rows *= np.sqrt(weights / weights.sum() * kept / (kept - 1))[:, None]
    axes, values = pca.components_.T, pca.explained_variance_
    np.testing.assert_allclose(values, np.linalg.eigvalsh(rows @ rows.T)[::-1][:count], rtol=1e-8)
    np.testing.assert_allclose(axes.T @ axes, np.eye(count), atol=1e-12)
    assert (np.linalg.norm(rows.T @ (rows @ axes) - axes * values, axis=0) <= 1e-6 * values).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("varying", [1, 2])
def test_a_wide_matrix_that_is_almost_empty(varying, form):
    X = np.zeros((20, 500))
    X[3, 7], X[5, 90] = 4, varying - 1
    exact = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:3] ** 2 / 19
    np.testing.assert_allclose(ep.PCA(3).fit(form(X)).explained_variance_, exact, atol=1e-14)


def with_giants(X, kind):
    rng = np.random.default_rng(1)
    if kind == "outlier":
        X[5] *= 1e6
    else:
        X[:, 2] = rng.lognormal(10, 1, len(X))
    if kind == "price and time":
        X[:, 9] = 1.7e9 + 3e8 * rng.random(len(X))
    return X


@pytest.mark.parametrize("kind", ["price", "price and time", "outlier"])
@pytest.mark.parametrize("shape", [(300, 1500), (2500, 600)])
def test_a_few_giant_directions_do_not_blur_the_rest(shape, kind):
    X = with_giants(scattered(shape, 0.02), kind)
    assert_keeps_promise(X, 7, fit=lambda stage, X: stage.fit(sparse.csr_array(X)))


@pytest.mark.parametrize("shape", [(900, 200_000), (100_000, 60_000)])
def test_a_price_beside_word_counts_stays_sparse(shape):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(shape[0]), 10)
    columns = (shape[1] * rng.random(len(rows)) ** 6).astype(int)
    words = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
    price = rng.lognormal(10, 1, (shape[0], 1))
    X = sparse.hstack([words, sparse.csr_array(price)]).tocsr()
    scores = (pca := ep.PCA(5, whiten=True).fit(X)).transform(X)
    np.testing.assert_allclose(np.cov(scores.T), np.eye(5), atol=1e-6)
    expected = [price.var(ddof=1), *ep.PCA(4).fit(words).explained_variance_]
    np.testing.assert_allclose(pca.explained_variance_, expected, rtol=0.02)
