"""Rows that come in pieces: array-likes, lazy tables, functions and iterators."""

import threading

import dask.array as da
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from support import correlated
from workflow_support import Sliced, assert_is_pca_of, assert_same_fit, some_weights, with_gaps

import eigenpipe as ep

pytestmark = pytest.mark.usefixtures("small_batches")
X = correlated()
NAMES = list("abcdef")


def as_table(rows):
    return pa.Table.from_pandas(pd.DataFrame(rows, columns=NAMES))


def in_hdf5(rows, folder):
    file = pytest.importorskip("h5py").File(folder / "x.h5", "w")
    return file.create_dataset("x", data=rows, chunks=(7, 2))


def in_zarr(rows, folder):
    return pytest.importorskip("zarr").create_array(folder / "x", data=rows, chunks=(45, 4))


def in_netcdf(rows, folder):
    file = pytest.importorskip("netCDF4").Dataset(folder / "x.nc", "w")
    sizes = zip("np", rows.shape, strict=True)
    dimensions = [file.createDimension(name, size) for name, size in sizes]
    variable = file.createVariable("x", "f8", dimensions, fill_value=-999)
    variable[:] = np.ma.masked_invalid(rows)
    return variable


def in_xarray(rows, folder):
    in_netcdf(rows, folder).group().close()
    return pytest.importorskip("xarray").open_dataarray(folder / "x.nc")


def in_parquet(rows, folder):
    for index, part in enumerate(np.split(rows, [70])):
        pq.write_table(as_table(part), folder / f"{index}.parquet", row_group_size=50)
    return folder


ARRAY_LIKES = {
    "slices": lambda rows, _: Sliced(rows),
    "hdf5": in_hdf5,
    "zarr": in_zarr,
    "netcdf": in_netcdf,
    "xarray": in_xarray,
}
SOURCES = ARRAY_LIKES | {
    "polars": lambda *where: pl.scan_parquet(in_parquet(*where)),
    "duckdb": lambda *where: duckdb.read_parquet(f"{in_parquet(*where)}/*"),
    "dataset": lambda *where: ds.dataset(in_parquet(*where)),
    "function": lambda rows, _: lambda: iter(np.split(rows, [0, 1, 1, 60])),
}


@pytest.mark.parametrize("hold", SOURCES.values(), ids=SOURCES)
@pytest.mark.parametrize("weights", [None, some_weights(200)], ids=["plain", "weighted"])
def test_a_fit_in_many_passes_equals_one_in_memory(hold, weights, tmp_path):
    rows = with_gaps(X)
    stages = [ep.Impute(), ep.RobustScale(), ep.PCA(3), ep.MinMaxScale()]
    source = hold(rows, tmp_path)
    pipe = ep.Pipeline(stages).fit(source, sample_weight=weights)
    assert_same_fit(pipe, ep.Pipeline(stages).fit(rows, sample_weight=weights), rows)
    parts = list(pipe.transform_batches(source))
    assert len(parts) > 1
    np.testing.assert_array_equal(np.concatenate(parts), pipe.transform(rows))


@pytest.mark.parametrize("hold", ARRAY_LIKES.values(), ids=ARRAY_LIKES)
def test_transform_of_an_array_like_is_an_array(hold, tmp_path):
    source, pca = hold(X, tmp_path), ep.PCA().fit(X)
    np.testing.assert_array_equal(pca.transform(source), pca.transform(X))
    np.testing.assert_array_equal(pca.inverse_transform(source), pca.inverse_transform(X))
    out = np.empty(X.shape)
    assert pca.transform(source, out=out) is out
    np.testing.assert_array_equal(out, pca.transform(X))


def test_an_array_like_is_read_once_in_whole_chunks():
    source = Sliced(X, chunks=(14, 3))
    assert_is_pca_of(ep.PCA(3).fit(source), X)
    assert source.reads == [(start, min(200, start + 28)) for start in range(0, 200, 28)]


def test_an_iterator_is_a_stream():
    stages, rows = [ep.Impute(), ep.Standardize(), ep.PCA(3)], with_gaps(X)
    pipe = ep.Pipeline(stages).fit(iter(np.split(rows[:150], 5))).partial_fit(rows[150:])
    assert_same_fit(pipe, ep.Pipeline(stages).fit(rows), rows)
    assert_is_pca_of(ep.PCA(2).fit(as_table(X).to_reader(30)), X)
    assert_is_pca_of(ep.PCA(2).fit(ep.Summary.of(iter(np.split(X, 5)))), X)
    batches = iter(np.split(X, 5))
    with pytest.raises(ValueError, match=r"RobustScale.*only once"):
        ep.RobustScale().fit(batches)
    with pytest.raises(ValueError, match="transform_batches"):
        ep.PCA().fit_transform(batches)
    assert len(list(batches)) == 5


def test_partial_fit_takes_a_source():
    stages, rows = [ep.Impute(), ep.PCA(3)], with_gaps(X)
    pipe = ep.Pipeline(stages).partial_fit(Sliced(rows[:120])).partial_fit(lambda: [rows[120:]])
    assert_same_fit(pipe, ep.Pipeline(stages).fit(rows), rows)


def test_later_passes_may_differ_in_order_batches_and_column_order():
    rng, frame = np.random.default_rng(0), pd.DataFrame(X + 1e6, columns=NAMES)

    def batches():
        shuffled, cut = frame.iloc[rng.permutation(200)], rng.integers(1, 199)
        return [shuffled[:cut], shuffled[cut:][NAMES[::-1]]]

    stages = [ep.RobustScale(), ep.PCA(3), ep.MinMaxScale()]
    pipe = ep.Pipeline(stages).fit(batches)
    assert_same_fit(pipe, ep.Pipeline(stages).fit(frame), frame, atol=1e-8)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ([X[1:]], "200 rows at first, and 199"),
        ([], "and 0 in"),
        ([X + np.eye(6)[4] / 1e6], "column 4"),
    ],
)
@pytest.mark.parametrize("stages", [[ep.Impute(), ep.PCA(2)], [ep.RobustScale()]])
def test_a_source_that_changes_is_an_error(later, message, stages):
    passes = iter([[X]])
    with pytest.raises(ValueError, match=f"changed.*{message}"):
        ep.Pipeline(stages).fit(lambda: next(passes, later))


def test_a_source_may_refill_one_buffer_and_belong_to_one_thread():
    def batches():
        buffer = np.empty((10, 6))
        for part in np.split(X, 20):
            assert threading.current_thread() is threading.main_thread()
            buffer[:] = part
            yield buffer

    assert_is_pca_of(ep.PCA(3).fit(batches), X)
    assert_is_pca_of(ep.PCA(3).fit(batches()), X)


def test_the_next_batch_is_read_during_the_work_on_this_one():
    from eigenpipe._inputs.local_batches import map_batches

    second_is_read = threading.Event()

    def batches():
        yield X
        second_is_read.set()
        yield X

    assert list(map_batches(batches, lambda *_: second_is_read.wait(20))) == [True, True]


def test_sparse_batches_and_stages_that_need_all_rows():
    rows = np.where(abs(X - X.mean(axis=0)) > 1, X, 0)
    assert_is_pca_of(ep.PCA(3).fit(lambda: map(sp.csr_array, np.split(rows, 4))), rows)
    rows = np.random.default_rng(0).laplace(size=(200, 3)) @ X[:3]
    assert_same_fit(ep.ICA(3).fit(Sliced(rows)), ep.ICA(3).fit(rows), rows, atol=1e-6)


def test_transform_batches_of_other_inputs():
    pca = ep.PCA(2).fit(X)
    for source in (X, da.from_array(X, 64), iter([X[:5], X[5:]])):
        parts = list(pca.transform_batches(source))
        np.testing.assert_array_equal(np.concatenate(parts), pca.transform(X))
    batches = iter([X, X])
    assert isinstance(
        next(pca.set_output(transform="pandas").transform_batches(batches)), pd.DataFrame
    )
    assert len(list(batches)) == 1


def test_score_takes_a_source():
    pca = ep.PCA(2).fit(X)
    for source in (Sliced(X), da.from_array(X, 64), lambda: np.split(X, 4)):
        assert pca.score(source) == pytest.approx(pca.score(X), rel=1e-12)


def test_progress_rises_on_the_calling_thread():
    for source in (Sliced(X), lambda: np.split(X, 10), iter(np.split(X, 10))):
        fractions = []
        ep.PCA(2).fit(source, progress=fractions.append)
        assert fractions == sorted(fractions)
        assert len(set(fractions)) > 5


def test_errors_say_where():
    rows = X.copy()
    rows[70, 2] = np.nan
    for call, message in [
        (lambda: ep.PCA().fit(Sliced(rows)), "NaN.*row 70, column 2"),
        (lambda: ep.PCA().fit(X).transform(Sliced(rows)), "NaN.*row 70, column 2"),
        (lambda: ep.PCA().fit(lambda: np.split(rows, 4)), "row 20 of batch 1, column 2"),
        (lambda: ep.PCA().fit(iter(np.split(rows, 4))), "row 20 of batch 1, column 2"),
        (lambda: ep.PCA().fit(lambda: [X, X[:, :3]]), "6 columns at first, but 3 in batch 1"),
        (lambda: ep.PCA().fit(lambda: X), "must return an iterator"),
        (lambda: ep.PCA().fit(lambda: []), "no batches"),
        (lambda: ep.PCA().fit(iter([])), "at least 2 rows"),
        (lambda: ep.PCA().fit(lambda: [X], sample_weight=np.ones(199)), "sample_weight"),
        (lambda: ep.PCA().fit(lambda: [X], sample_weight=np.ones(201)), "sample_weight"),
        (lambda: ep.PCA().fit(X).transform(lambda: [X]), "transform_batches"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_an_error_of_the_source_comes_through():
    def batches():
        yield X
        raise OSError("the disk is gone")

    with pytest.raises(OSError, match="disk"):
        ep.PCA().fit(batches)
    assert not any(thread.name.startswith("eigenpipe-batch") for thread in threading.enumerate())


@pytest.mark.parametrize("method", ["cross_validation", "held_out", "screening", "textbook"])
@pytest.mark.parametrize("weights", [None, some_weights(200)], ids=["plain", "weighted"])
def test_control_limits_of_a_source(method, weights):
    rows, options = with_gaps(X, 0.03), {"method": method, "sample_weight": weights}
    pipe = ep.Pipeline([ep.Impute(), ep.Standardize(), ep.PCA(2)]).fit(rows, sample_weight=weights)
    expected = ep.diagnostics.control_limits(pipe, rows, **options)
    for source in (Sliced(rows), da.from_array(rows, (90, -1)), lambda: np.split(rows, [0, 77])):
        assert ep.diagnostics.control_limits(pipe, source, **options) == pytest.approx(expected)


def test_only_folds_need_the_rows_in_one_order():
    rng, pca, limits = np.random.default_rng(0), ep.PCA(2).fit(X), ep.diagnostics.control_limits

    def shuffled():
        return np.split(rng.permutation(X), 4)

    expected = limits(pca, X, method="textbook")
    assert limits(pca, shuffled, method="textbook") == pytest.approx(expected)
    with pytest.raises(ValueError, match="same order"):
        limits(pca, shuffled)
    with pytest.raises(ValueError, match="more than once"):
        limits(pca, iter([X]))


@pytest.mark.parametrize("is_lazy_table", [True, False])
def test_a_pass_that_meets_a_missing_value_closes_its_reader(is_lazy_table):
    rows, readers = with_gaps(X), []

    def batches():
        assert not readers
        readers.append(None)
        try:
            yield from np.split(rows, 10)
        finally:
            readers.clear()

    source = batches
    if is_lazy_table:
        table = pa.table({str(at): column for at, column in enumerate(rows.T)})
        source = duckdb.connect().from_arrow(table)
    model = ep.Impute("median").fit(source)
    np.testing.assert_allclose(model.statistics_, np.nanmedian(rows, axis=0))
