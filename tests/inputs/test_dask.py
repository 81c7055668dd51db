"""Dask arrays and frames, on Dask's own threads and on a cluster of worker processes."""

import os
import signal
import threading

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from support import correlated, on_posix
from workflow_support import (
    assert_is_pca_of,
    assert_same_fit,
    some_weights,
    standardized,
    with_gaps,
)

import eigenpipe as ep

X = correlated()
NAMES = list("abcdef")
CHUNKS = ((1, 0, 3, 60, 36, 100), (4, 2))


def as_frame(rows):
    return pd.DataFrame(rows, columns=NAMES, index=np.arange(len(rows)) * 10)


HOLDERS = {
    "array": lambda rows: da.from_array(rows, CHUNKS),
    "unknown lengths": lambda rows: da.from_array(rows, 64)[da.ones(len(rows), chunks=64) > 0],
    "frame": lambda rows: dd.from_pandas(as_frame(rows), npartitions=5),
}
every_holder = pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)


def counting_reads(rows):
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    return da.from_array(rows, (50, -1)).map_blocks(read, meta=rows[:0]), reads


@every_holder
@pytest.mark.parametrize("weights", [None, some_weights(200)], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "stages",
    [
        [ep.Standardize(), ep.PCA(), ep.Kaiser(), ep.Whiten()],
        [ep.Impute(), ep.Normalize(), ep.PCA(3, center=False)],
        [ep.Log1p(), ep.Impute(), ep.MinMaxScale()],
        [ep.Impute(), ep.RobustScale(), ep.PCA(3)],
        [ep.PCA(3), ep.MinMaxScale(), ep.Log1p(), ep.RobustScale()],
        [ep.Impute()],
        [ep.Log1p()],
    ],
    ids=lambda stages: "-".join(type(stage).__name__ for stage in stages),
)
def test_a_dask_fit_equals_one_in_memory(hold, stages, weights):
    rows = with_gaps(X) if any(isinstance(stage, ep.Impute) for stage in stages) else X
    pipe = ep.Pipeline(stages).fit(hold(rows), sample_weight=weights)
    assert_same_fit(pipe, ep.Pipeline(stages).fit(rows, sample_weight=weights), rows)
    np.testing.assert_array_equal(pipe.transform(hold(rows)).compute(), pipe.transform(rows))


@pytest.mark.parametrize("shape", [(200, 6), (40, 300)])
def test_tall_and_wide_arrays_with_a_huge_mean(shape):
    rows = correlated(*shape) + 1.7e9
    assert_is_pca_of(ep.PCA(4).fit(da.from_array(rows, (9, 100))), rows)


@every_holder
@pytest.mark.parametrize(
    "hold_weights",
    [
        pd.Series,
        lambda weights: da.from_array(weights, 33),
        lambda weights: dd.from_pandas(pd.Series(weights), npartitions=3),
    ],
)
def test_weights_cut_in_other_places(hold, hold_weights):
    weights = some_weights(200)
    assert_is_pca_of(ep.PCA(3).fit(hold(X), sample_weight=hold_weights(weights)), X, weights)
    with pytest.raises(ValueError, match="sample_weight"):
        ep.PCA(3).fit(hold(X), sample_weight=hold_weights(weights[1:]))


def test_weights_from_a_column_of_the_same_filtered_frame():
    weights = some_weights(200)
    frame = dd.from_pandas(as_frame(X).assign(w=weights), npartitions=4)
    frame, kept = frame[frame.a > X[:, 0].mean()], X[:, 0] > X[:, 0].mean()
    assert_is_pca_of(ep.PCA(3).fit(frame[NAMES], sample_weight=frame.w), X[kept], weights[kept])


SHUFFLES = {
    "merge": lambda frame: frame.merge(dd.from_dict({"key": range(9)}, npartitions=8), on="key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "sort": lambda frame: frame.sort_values("key"),
}


def check_weights_after(shuffle):
    weights = some_weights(200)
    table = as_frame(X).assign(w=weights, key=np.arange(200) % 9)
    frame = SHUFFLES[shuffle](dd.from_pandas(table, npartitions=8))
    assert_is_pca_of(ep.PCA(3).fit(frame[NAMES], sample_weight=frame.w), X, weights)
    with pytest.raises(ValueError, match="shuffle"):
        ep.PCA(3).fit(frame[NAMES].values, sample_weight=frame.w.values)
    frame = frame.persist()
    assert_is_pca_of(ep.PCA(3).fit(frame[NAMES].values, sample_weight=frame.w), X, weights)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_weights_stay_with_their_rows_through_a_shuffle(shuffle):
    check_weights_after(shuffle)


def test_a_series_of_weights_with_as_many_partitions_cut_elsewhere():
    weights = some_weights(200)
    series = dd.from_pandas(pd.Series(weights), npartitions=len(CHUNKS[0]))
    assert_is_pca_of(ep.PCA(3).fit(da.from_array(X, CHUNKS), sample_weight=series), X, weights)


def test_a_wrapper_that_only_might_hold_dask_data_is_an_array():
    class Wrapper:
        def __dask_graph__(self):
            return None

        def __array__(self, dtype=None, copy=None):
            return X

    assert_is_pca_of(ep.PCA(3).fit(Wrapper()), X)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 400), st.booleans())
def test_quantiles_are_exact(seed, length, weighted):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=length)
    rows = np.c_[noise, noise.round(), noise * 10.0 ** rng.integers(-99, 99, length), noise + 1e12]
    weights = rng.integers(1, 5, length) if weighted else None
    levels, found = [0, 0.01, 0.25, 0.5, 0.9, 1], []

    class Probe(ep.Stage):
        needs = "rows"

        def learn(self, summary):
            found.append(summary.quantiles(levels))
            return ep.Affine()

    with dask.config.set(scheduler="sync"):
        Probe().fit(da.from_array(rows, (length // 3 + 1, 4)), sample_weight=weights)
    Probe().fit(rows, sample_weight=weights)
    np.testing.assert_allclose(
        found[0], found[1] if weighted else np.quantile(rows, levels, 0), 1e-11
    )


@pytest.mark.parametrize(
    ("stages", "passes"),
    [
        ([ep.Scale({0: 2}), ep.MinMaxScale(), ep.PCA(3, whiten=True), ep.Standardize()], 1),
        ([ep.Impute(), ep.PCA(3, center=False)], 2),
        ([ep.PCA(3), ep.MinMaxScale()], 2),
    ],
)
def test_the_chunks_are_read_no_more_often_than_needed(stages, passes):
    array, reads = counting_reads(X)
    pipe = ep.Pipeline(stages).fit(array)
    scores = pipe.transform(array)
    assert sum(reads) == passes * len(X)
    assert (scores.shape, scores.dtype) == ((200, 3), np.float64)


def test_a_plugin_reads_weighted_batches():
    class MeanAbsolute(ep.Stage):
        needs = "rows"

        def learn(self, summary):
            batches = list(summary.batches())
            assert max(weights.max() for _, weights in batches) == 1
            return ep.Affine(center=sum(weights @ abs(rows) for rows, weights in batches))

    stages, weights = [ep.PCA(2), MeanAbsolute()], some_weights(200)
    pipe = ep.Pipeline(stages).fit(da.from_array(X, CHUNKS), sample_weight=weights)
    assert_same_fit(pipe, ep.Pipeline(stages).fit(X, sample_weight=weights), X)


def test_lazy_results_have_labels_dtypes_and_a_way_back():
    frame = dd.from_pandas(as_frame(X), npartitions=3)
    pca = ep.PCA().fit(frame)
    assert list(pca.feature_names_in_) == NAMES
    array = da.from_array(X, CHUNKS)
    assert pca.transform(array.astype("f4")).dtype == np.float32
    np.testing.assert_allclose(pca.inverse_transform(pca.transform(array)).compute(), X)
    other = ep.PCA().fit(X[:50])
    both = dask.compute(pca.transform(array), other.transform(array))
    np.testing.assert_array_equal(both, [pca.transform(X), other.transform(X)])

    pca.set_output(transform="pandas")
    scores = pca.transform(frame[NAMES[::-1]].assign(note="text"))
    pd.testing.assert_frame_equal(scores.compute(), pca.transform(as_frame(X)))
    pd.testing.assert_series_equal(scores.pca1.compute(), pca.transform(as_frame(X)).pca1)
    pd.testing.assert_frame_equal(pca.transform(array).compute(), pca.transform(X))
    with pytest.raises(ValueError, match=r"missing.*'f'"):
        pca.transform(frame[NAMES[:-1]])


def test_summaries_and_streams_take_dask():
    first, second = da.from_array(X[:90], 40), da.from_array(X[90:], 40)
    assert_is_pca_of(ep.PCA(3).fit(ep.Summary.of(first) + ep.Summary.of(second)), X)
    assert_is_pca_of(ep.PCA(3, standardize=True).fit(first).partial_fit(second), standardized(X))


def test_bad_input_is_located():
    rows = X.copy()
    rows[70, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*row 30 of chunk 1, column 'c'"):
        ep.PCA().fit(HOLDERS["frame"](rows))
    for lazy, place in (
        ("frame", "30 of chunk 1, column 'c'"),
        ("array", "6 of chunk 4, column 2"),
    ):
        with pytest.raises(ValueError, match=f"NaN.*row {place}"):
            ep.PCA().fit(X).transform(HOLDERS[lazy](rows)).compute()
    with pytest.raises(ValueError, match="2-D"):
        ep.PCA().fit(da.ones(5))
    with pytest.raises(ValueError, match="at least 2 rows"):
        ep.Impute().fit(da.ones((1, 5)))


def test_wide_data_are_refused_before_a_chunk_is_read():
    with pytest.raises(MemoryError, match="covariance of 100000 columns"):
        ep.PCA().fit(da.zeros((10**6, 10**5), chunks=(1000, -1)))
    assert ep.Standardize().fit(da.ones((8, 10**5), chunks=(4, -1))).n_features_in_ == 10**5


def check_progress():
    calls = []
    ep.PCA(2).fit(
        da.from_array(X, (20, -1)),
        progress=lambda done: calls.append((done, threading.get_ident())),
    )
    fractions, threads = zip(*calls, strict=True)
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert list(fractions) == sorted(fractions)
    assert len(set(fractions)) > 5
    assert set(threads) == {threading.get_ident()}


def test_progress_on_threads():
    check_progress()


class TestOnACluster:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def client():
        options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
        with (
            LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
            Client(cluster) as client,
        ):
            yield client

    @pytest.mark.parametrize("holder", ["array", "frame"])
    def test_fit_and_transform(self, holder):
        rows, weights = with_gaps(X), some_weights(200)
        stages, lazy = [ep.Impute(), ep.RobustScale(), ep.PCA(3)], HOLDERS[holder](rows)
        pipe = ep.Pipeline(stages).fit(lazy, sample_weight=weights)
        assert_same_fit(pipe, ep.Pipeline(stages).fit(rows, sample_weight=weights), rows)
        np.testing.assert_array_equal(pipe.transform(lazy).compute(), pipe.transform(rows))
        with pytest.raises(ValueError, match=r"NaN.*of chunk"):
            ep.PCA().fit(lazy)

    def test_progress(self):
        check_progress()

    def test_weights_stay_with_their_rows_through_a_merge(self):
        check_weights_after("merge")

    def test_only_summaries_travel(self, client):
        def received():
            sizes = client.run(
                lambda dask_worker: sum(log["total"] for log in dask_worker.transfer_incoming_log)
            )
            return sum(sizes.values())

        array = da.random.default_rng(0).normal(size=(400_000, 10), chunks=(50_000, 10))
        before = received()
        pca = ep.PCA(2).fit(array)
        assert received() - before < array.nbytes / 100
        assert pca.n_samples_ == 400_000

    @on_posix
    def test_a_worker_killed_during_a_wide_fit(self, tmp_path):
        def die_in_the_third_pass(block, block_id):
            if block_id[0] == 2:
                (tmp_path / str(passes := len(list(tmp_path.iterdir())))).touch()
                if passes == 2:
                    os.kill(os.getpid(), signal.SIGKILL)
            return block

        rng = da.random.default_rng(0)
        scores = rng.normal(size=(1600, 3), chunks=(400, -1))
        array = rng.normal(size=(1600, 12_000), chunks=(400, -1))
        array = (array + scores @ np.random.default_rng(0).normal(size=(3, 12_000))).astype("f4")
        meta = np.empty((0, 0), "f4")
        survivor = ep.PCA(3).fit(array.map_blocks(die_in_the_third_pass, meta=meta))
        assert (tmp_path / "3").exists()
        assert survivor.to_bytes() == ep.PCA(3).fit(array).to_bytes()
        exact = ep.PCA(3).fit(array.compute()).explained_variance_
        np.testing.assert_allclose(survivor.explained_variance_, exact, rtol=1e-5)

    @on_posix
    def test_a_worker_killed_during_the_fit(self, tmp_path):
        marker = tmp_path / "killed"

        def die_once(block, block_id):
            if block_id[0] == 6 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return block

        array = da.from_array(X, (20, -1))
        survivor = ep.PCA(3).fit(array.map_blocks(die_once, meta=X[:0]))
        assert marker.exists()
        assert_is_pca_of(survivor, X)
        assert survivor.to_bytes() == ep.PCA(3).fit(array).to_bytes()
