"""Kernel principal components."""

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import load_digits, make_circles
from sklearn.metrics.pairwise import rbf_kernel
from support import assert_equal_up_to_sign, correlated, on_linux, run_python

import eigenpipe as ep

KERNELS = [
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 1e-4},
    {"kernel": "poly"},
    {"kernel": "poly", "degree": 6, "gamma": 0.01, "coef0": 0.5},
    {"kernel": "cosine"},
    {"kernel": "linear"},
]


def peer(count, **options):
    return decomposition.KernelPCA(count, eigen_solver="dense", **options)


@pytest.mark.parametrize("options", KERNELS, ids=str)
@pytest.mark.parametrize("rows", [60, 1001])
def test_matches_scikit_learn_on_new_rows(options, rows):
    X, new = np.split(correlated(rows + 50), [rows])
    ours, theirs = ep.KernelPCA(5, **options).fit(X), peer(5, **options).fit(X)
    expected = theirs.transform(new)
    assert_equal_up_to_sign(ours.transform(new), expected, 1e-8 * np.abs(expected).max())
    np.testing.assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-9)
    np.testing.assert_allclose(ours.transform(X).var(axis=0, ddof=1), ours.explained_variance_)


@pytest.mark.parametrize("options", KERNELS, ids=str)
def test_all_components_explain_all_the_variance(options):
    fitted = ep.KernelPCA(**options).fit(correlated(40, 3))
    assert fitted.explained_variance_ratio_.sum() == pytest.approx(1)
    assert fitted.eigenvalues_.all()


@pytest.mark.parametrize("rows", [50, 1200])
@pytest.mark.parametrize(
    ("options", "rank"),
    [
        ({"kernel": "polynomial", "degree": 2}, 5),
        ({"kernel": "polynomial", "degree": 2, "landmarks": 30}, 5),
        ({"kernel": "cosine"}, 2),
        ({"kernel": "linear"}, 2),
    ],
    ids=str,
)
def test_components_beyond_the_rank_are_zero(rows, options, rank):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    scores = ep.KernelPCA(8, **options).fit(X).transform(X + 1)
    assert list(scores.any(axis=0)) == [True] * rank + [False] * (8 - rank)


def test_rows_that_are_all_unlike_have_equal_eigenvalues():
    X = np.arange(1200.0)[:, np.newaxis]
    np.testing.assert_allclose(ep.KernelPCA(3, gamma=50).fit(X).eigenvalues_, 1, rtol=1e-6)


@pytest.mark.parametrize("options", KERNELS, ids=str)
@pytest.mark.parametrize("rows", [90, 1400])
def test_weights_act_like_repeated_rows(options, rows):
    X = correlated(rows)
    weights = np.arange(rows) % 3
    found = ep.KernelPCA(3, **options).fit(X, sample_weight=weights).transform(X)
    expected = ep.KernelPCA(3, **options).fit(X.repeat(weights, axis=0)).transform(X)
    assert_equal_up_to_sign(found, expected, 1e-8 * np.abs(expected).max())


@pytest.mark.parametrize("options", [*KERNELS, {"gamma": 0.01, "landmarks": 100}], ids=str)
def test_float32_with_large_means_gives_the_float64_answer(options):
    X = (correlated() + 300).astype(np.float32)
    found = ep.KernelPCA(3, **options).fit_transform(X)
    expected = ep.KernelPCA(3, **options).fit_transform(X.astype(np.float64))
    assert found.dtype == np.float32
    assert_equal_up_to_sign(found / expected.std(axis=0), expected / expected.std(axis=0), 1e-4)


def test_nystrom_is_pca_of_the_landmarks_features():
    X = correlated(600)
    weights = 1.0 + np.arange(600) % 2
    fitted = ep.KernelPCA(4, gamma=0.1, landmarks=40).fit(X, sample_weight=weights)
    landmarks = fitted.steps_[0].landmarks
    values, vectors = np.linalg.eigh(rbf_kernel(landmarks, gamma=0.1))
    features = rbf_kernel(X, landmarks, gamma=0.1) @ (vectors / np.sqrt(values))
    expected = ep.PCA(4).fit_transform(features, sample_weight=weights)
    assert_equal_up_to_sign(fitted.transform(X), expected, 1e-9)


@pytest.mark.parametrize("options", [{"gamma": 3}, {"kernel": "poly"}], ids=str)
def test_nystrom_approaches_the_exact_answer(options):
    X = make_circles(1000, noise=0.05, factor=0.3, random_state=0)[0] * [1, 1.3]
    X = X[np.argsort(X[:, 0])]
    exact = ep.KernelPCA(3, **options).fit(X)
    nystrom = ep.KernelPCA(3, landmarks=250, **options).fit(X)
    assert_equal_up_to_sign(nystrom.transform(X), exact.transform(X), 1e-4)
    np.testing.assert_allclose(
        nystrom.explained_variance_ratio_, exact.explained_variance_ratio_, 1e-4
    )
    every_row = ep.KernelPCA(3, landmarks=5000, **options).fit(X)
    np.testing.assert_array_equal(every_row.transform(X), exact.transform(X))


@on_linux
def test_nystrom_memory_does_not_grow_with_the_rows():
    code = """
        import numpy as np, eigenpipe as ep
        X = np.random.default_rng(0).normal(size=(1_000_000, 2))
        for rows in (50_000, len(X)):
            ep.KernelPCA(2, landmarks=24).fit(X[:rows])
            print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    few, many = map(int, run_python(code).split())
    assert many < 1.04 * few


def test_a_kernel_matrix_that_cannot_fit_names_landmarks():
    with pytest.raises(MemoryError, match="landmarks="):
        ep.KernelPCA(2).fit(np.random.default_rng(0).normal(size=(2_000_000, 1)))


@pytest.mark.parametrize("landmarks", [None, 20])
def test_an_overflowing_kernel_is_explained(landmarks):
    with pytest.raises(ValueError, match="too large for float64"):
        ep.KernelPCA(2, "poly", degree=60, landmarks=landmarks).fit(correlated() * 1e5)


@pytest.mark.parametrize("landmarks", [None, 200])
def test_the_inverse_denoises_a_curve_better_than_pca(landmarks):
    rng = np.random.default_rng(0)
    clean = np.cos(rng.uniform(0, 6.3, (1000, 1)) * rng.integers(1, 4, 20) + rng.uniform(0, 6, 20))
    noisy = clean + 0.3 * rng.normal(size=clean.shape)

    def error(stage):
        scores = stage.fit(noisy[:800]).transform(noisy[800:])
        return np.mean((stage.inverse_transform(scores) - clean[800:]) ** 2)

    best_linear = min(error(ep.PCA(count)) for count in range(1, 21))
    assert error(ep.KernelPCA(8, gamma=0.1, landmarks=landmarks)) < 0.6 * best_linear


@pytest.mark.parametrize("kernel", ["rbf", "poly", "cosine", "linear"])
def test_the_inverse_denoises_digits(kernel):
    clean = load_digits().data / 16
    noisy = clean + 0.25 * np.random.default_rng(0).normal(size=clean.shape)
    fitted = ep.KernelPCA(20, kernel).fit(noisy[:1000])
    restored = fitted.inverse_transform(fitted.transform(noisy[1000:]))
    assert np.mean((restored - clean[1000:]) ** 2) < 0.6 * 0.25**2


def test_the_inverse_can_be_left_out():
    fitted = ep.KernelPCA(2, fit_inverse_transform=False).fit(correlated())
    with pytest.raises(ValueError, match="without an inverse"):
        fitted.inverse_transform(np.zeros((1, 2)))
