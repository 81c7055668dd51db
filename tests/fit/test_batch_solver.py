"""The accuracy of fits whose rows come in batches: Lanczos in passes, and the second pass."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from promise import assert_keeps_promise
from workflow_support import Sliced, assert_is_pca_of, assert_same_fit, some_weights, with_gaps

import eigenpipe as ep

pytestmark = pytest.mark.usefixtures("small_batches")


def with_spectrum(values, length, width, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(length, len(values)))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(np.multiply(values, length))
    return scores @ np.linalg.qr(rng.normal(size=(width, len(values))))[0].T


def from_slices(stage, X):
    return stage.fit(Sliced(X))


@pytest.fixture
def lanczos_only(monkeypatch):
    """Any table counts as too wide for its covariance."""
    monkeypatch.setattr("eigenpipe._fit.batch_solver.DIRECT_VALUES", 0)
    monkeypatch.setattr("eigenpipe._fit.batch_solver.MOST_DIRECT_VALUES", 0)

    def refuse(*_):
        raise AssertionError("the covariance was formed")

    monkeypatch.setattr("eigenpipe._inputs.batches.Batches.check_size", refuse)


RNG = np.random.default_rng(0)
DECAYING = with_spectrum(1 / np.arange(1, 300) ** 2, 300, 400)
#: The rows, the count of components, and the rank if it is below that.
HARD = {
    "decaying": (DECAYING, 10, None),
    "float32": (DECAYING.astype("f4"), 10, None),
    "noise": (RNG.normal(size=(300, 400)), 5, None),
    "huge mean": (DECAYING + 1e7, 5, None),
    "float32 mean": ((DECAYING * 20 + 1e4).astype("f4"), 5, None),
    "span 1e16": (with_spectrum(np.logspace(0, -16, 12), 300, 400), 12, None),
    "float32 span 1e8": (with_spectrum(np.logspace(0, -8, 12), 300, 400).astype("f4"), 12, None),
    "units": (DECAYING * np.where(np.arange(400) < 2, 1e8, 1), 8, None),
    "outlier": (DECAYING * np.where(np.arange(300) == 77, 1e6, 1)[:, None], 8, None),
    "repeated": (with_spectrum([2] * 9 + [1] * 60, 300, 400), 12, None),
    "low rank": (with_spectrum([3, 2, 1], 300, 400), 6, 3),
    "float32 low rank": (with_spectrum([3, 2, 1], 300, 400).astype("f4"), 6, 3),
    "few live columns": (np.pad(DECAYING[:, :4], [(0, 0), (0, 396)]), 6, 4),
    "tiny": (DECAYING * 1e-120, 4, None),
}


@pytest.mark.usefixtures("lanczos_only")
@pytest.mark.parametrize("case", HARD)
def test_lanczos_in_passes_keeps_the_promise(case):
    assert_keeps_promise(*HARD[case], fit=from_slices)


@pytest.mark.parametrize("shape", [(600, 12), (100, 150)])
@pytest.mark.parametrize(("dtype", "span"), [("f8", 16), ("f4", 8)])
def test_an_array_like_keeps_the_promise(shape, dtype, span):
    rows = with_spectrum(np.logspace(0, -span, 12), *shape).astype(dtype)
    assert_keeps_promise(rows, 12, fit=from_slices)
    assert_keeps_promise(np.c_[rows[:, :3], rows[:, :2], np.ones_like(rows)], 6, 3, from_slices)


@pytest.mark.usefixtures("lanczos_only")
def test_a_decaying_spectrum_takes_few_passes():
    source = Sliced(DECAYING.astype("f4"))
    ep.Pipeline([ep.PCA(10), ep.Whiten()]).fit(source)
    assert source.reads.count((0, 32)) <= 6


@pytest.mark.usefixtures("lanczos_only")
@pytest.mark.parametrize(
    "stages",
    [
        [ep.Impute(), ep.Standardize(), ep.PCA(4), ep.Whiten()],
        [ep.Log1p(), ep.Normalize(), ep.PCA(4, center=False), ep.Standardize()],
        [ep.PCA(12), ep.CumulativeVariance(0.9), ep.Varimax()],
    ],
)
def test_lanczos_with_weights_and_other_stages(stages):
    rows = with_gaps(DECAYING, 0.02) if isinstance(stages[0], ep.Impute) else DECAYING + 0.1
    weights = some_weights(300) * (np.arange(300) >= 40)
    exact = ep.Pipeline(stages).fit(rows, sample_weight=weights)
    for source in (Sliced(rows), da.from_array(rows, (70, -1))):
        pipe = ep.Pipeline(stages).fit(source, sample_weight=weights)
        assert_same_fit(pipe, exact, rows, atol=1e-5)
        assert pipe.noise_variance_ == pytest.approx(exact.noise_variance_, rel=1e-7)


@pytest.mark.usefixtures("lanczos_only")
@pytest.mark.parametrize("has_dense_batch", [False, True])
def test_sparse_batches_in_a_new_order_each_time(has_dense_batch):
    rng = np.random.default_rng(0)
    rows = rng.poisson(3 / np.arange(1, 401), (600, 400)).astype(float)
    rows[:, 5] += 1e6

    def batches():
        first, *rest = np.split(rng.permutation(rows), 4)
        return [first if has_dense_batch else sp.csr_array(first), *map(sp.csr_array, rest)]

    assert_is_pca_of(ep.PCA(6).fit(batches), rows)


@pytest.mark.usefixtures("lanczos_only")
def test_a_source_that_changes_in_mid_iteration():
    passes = iter([[DECAYING]] * 3)
    with pytest.raises(ValueError, match=r"changed.*pass 4"):
        ep.PCA(10).fit(lambda: next(passes, [DECAYING * 1.01]))


def test_a_flat_spectrum_falls_back_on_the_covariance(monkeypatch):
    monkeypatch.setattr("eigenpipe._fit.batch_solver.DIRECT_VALUES", 0)
    rows = with_spectrum(np.linspace(1, 0.9, 700), 800, 700)
    assert_is_pca_of(ep.PCA(3).fit(Sliced(rows)), rows)
