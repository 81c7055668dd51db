"""Columns of vectors, and tensors."""

import pickle
import re
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import correlated
from workflow_support import assert_same_fit, with_gaps

import eigenpipe as ep

X = correlated(dtype=np.float32)
NAMES = [f"v_{at}" for at in range(6)]


def fixed(rows):
    return pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])


def in_chunks(rows):
    padded = pa.array(list(np.r_[rows[:3], rows[70:]]))
    return pa.chunked_array([pa.array(list(rows[:70])), padded[:0], padded[3:]])


COLUMNS = {
    "fixed-size list": fixed,
    "list in chunks": in_chunks,
    "large list": lambda rows: pa.array(list(rows), pa.large_list(pa.float32())),
    "tensor": lambda rows: pa.FixedShapeTensorArray.from_numpy_ndarray(rows.reshape(-1, 2, 3)),
    "polars Array": lambda rows: pl.Series("v", rows),
    "polars List": lambda rows: pl.from_arrow(in_chunks(rows), rechunk=False).alias("v"),
    "pandas views": lambda rows: pd.Series(list(rows), name="v"),
    "pandas copies": lambda rows: pd.Series([row.copy() for row in rows], name="v"),
    "pandas Arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(fixed(rows)), name="v"),
}
every_column = pytest.mark.parametrize("hold", COLUMNS.values(), ids=COLUMNS)


def frame_of(columns):
    library = type(columns["v"]).__module__.partition(".")[0]
    return {"pyarrow": pa.table, "polars": pl.DataFrame, "pandas": pd.DataFrame}[library](columns)


@every_column
def test_a_column_of_vectors_is_as_many_columns(hold):
    column, exact = hold(X), ep.PCA(3).fit(X)
    for source in (column, frame_of({"v": column}), {"v": column}):
        pca = ep.PCA(3).fit(source)
        np.testing.assert_array_equal(pca.components_, exact.components_)
        for model in (pca, exact, ep.from_bytes(pca.to_bytes())):
            np.testing.assert_array_equal(model.transform(source), exact.transform(X), strict=True)
    assert list(pca.feature_names_in_) == NAMES
    np.testing.assert_array_equal(pca.transform(column), exact.transform(X))
    np.testing.assert_array_equal(pca.transform(pd.DataFrame(X, columns=NAMES)), exact.transform(X))
    assert pca.transform(frame_of({"v": column})[:0]).shape == (0, 3)


@every_column
def test_beside_other_columns(hold):
    first, last = np.random.default_rng(0).normal(size=(2, 200))
    rows = np.c_[first, X, last]
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(4)])
    pipe.fit(frame_of({"a": first, "v": hold(X), "z": last}))
    assert list(pipe.feature_names_in_) == ["a", *NAMES, "z"]
    assert_same_fit(pipe, ep.Pipeline(pipe.stages).fit(rows), rows)
    other = frame_of({"z": last, "note": ["text"] * 200, "v": hold(X), "w": hold(X), "a": first})
    np.testing.assert_array_equal(pipe.transform(other), pipe.transform(rows))


def test_records_hold_a_vector():
    frame = pd.DataFrame({"age": np.arange(200.0), "v": list(X)})
    pca = ep.PCA(3).fit(frame)
    scores, records = pca.transform(frame), frame.to_dict("records")
    for record in (records[5], {"v": X[5].tolist(), "age": 5, "note": "x"}, frame.iloc[5]):
        np.testing.assert_array_equal(pca.transform(record), scores[5])
    np.testing.assert_array_equal(pca.transform(records), scores)
    np.testing.assert_array_equal(pca.transform({"v": X, "age": range(200)}), scores)
    np.testing.assert_array_equal(pca.transform({"v": X.tolist(), "age": frame.age}), scores)
    assert_same_fit(ep.PCA(3).fit(records), pca, frame)
    assert_same_fit(ep.PCA(3).fit(iter(records)), pca, frame)
    alone = pickle.loads(pickle.dumps(ep.PCA(3).fit({"v": X})))
    np.testing.assert_allclose(alone.transform({"v": X[5]}), alone.transform(X)[5], atol=1e-5)
    for record, message in [
        ({"v": X[5, 1:], "age": 5}, "length 5, where 6"),
        ({"v": None, "age": 5}, "'v' must hold a vector"),
        ([*records[:2], {"v": np.ones(7), "age": 1}], "record 2.*length 7"),
    ]:
        with pytest.raises(ValueError, match=message):
            pca.transform(record)


def test_plain_columns_come_before_a_vector_of_their_name():
    frame = pd.DataFrame(X, columns=NAMES)
    pca = ep.PCA(2).fit(frame)
    np.testing.assert_array_equal(pca.transform(frame.assign(v=[[1]] * 200)), pca.transform(X))


def test_a_source_may_start_with_an_empty_batch():
    table = pa.table({"v": list(X)})
    assert ep.PCA(2).fit(lambda: [table[:0], table]).n_samples_ == 200


def test_a_series_of_vectors_keeps_its_index():
    series = pd.Series(list(X), index=np.arange(200) * 3)
    scores = ep.PCA(2).set_output(transform="pandas").fit_transform(series)
    assert scores.index.equals(series.index)


def test_missing_entries_can_be_imputed():
    rows, stages = with_gaps(X).astype("f8"), [ep.Impute(), ep.PCA(3)]
    lists = np.where(np.isnan(rows), None, rows).tolist()
    for column in (pa.array(lists), pl.Series(lists), pd.Series(lists)):
        assert_same_fit(ep.Pipeline(stages).fit(column), ep.Pipeline(stages).fit(rows), rows)
    with pytest.raises(ValueError, match=r"NaN.*row 0, column 'v_2'"):
        ep.PCA().fit(pa.table({"v": lists}))


@pytest.mark.parametrize("library", [pa.table, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(("cell", "message"), [(None, "no vector"), ([1.0], "length 1")])
def test_a_null_or_ragged_vector_is_named(library, cell, message):
    cells = X.tolist()
    cells[123] = cell
    with pytest.raises(ValueError, match=f"'v'.*{message} at row 123"):
        ep.Impute().fit(library({"v": cells}))
    with pytest.raises(ValueError, match=f"{message} at row 23 of batch 1"):
        ep.PCA().fit(lambda: [library({"v": cells[:100]}), library({"v": cells[100:]})])
    with pytest.raises(ValueError, match="length 6 at row 0, where 5"):
        ep.PCA().fit({"v": X[:, :5]}).transform(library({"v": X.tolist()}))
    with pytest.raises(ValueError, match="not numeric"):
        ep.PCA().fit(library({"v": [["a", "b"]] * 3}))


def test_a_null_in_a_column_of_fixed_size():
    column = pa.chunked_array([fixed(X), pa.array([list(X[0]), None], pa.list_(pa.float32(), 6))])
    for source in (column, pl.from_arrow(column, rechunk=False)):
        with pytest.raises(ValueError, match="no vector at row 201"):
            ep.PCA().fit(source)
    with pytest.raises(ValueError, match="length 2 at row 1"):
        ep.PCA().fit(pd.Series([np.ones(3), np.ones(2)]))


def test_vectors_from_parquet(tmp_path, small_batches):
    pq.write_table(pa.table({"v": fixed(X)}), tmp_path / "v.parquet", row_group_size=64)
    for source in (pl.scan_parquet(tmp_path / "v.parquet"), pq.ParquetFile(tmp_path / "v.parquet")):
        pca = ep.PCA(3).fit(source)
        assert_same_fit(pca, ep.PCA(3).fit(X.astype("f8")), X, atol=1e-5)
        scores = np.concatenate(list(pca.transform_batches(source)))
        np.testing.assert_array_equal(scores, pca.transform(X))


@every_column
def test_vectors_are_read_in_place(hold):
    rows = np.random.default_rng(0).normal(size=(500, 6000)).astype("f4")
    column = hold(rows) if hold is not COLUMNS["tensor"] else fixed(rows)
    model = ep.PCA(1).fit(rows[:3])
    tracemalloc.start()
    model.transform(column)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


def test_bfloat16_is_read_like_float16():
    rows = X.astype(ml_dtypes.bfloat16)
    exact = ep.PCA(3).fit(rows.astype("f4"))
    for source in (rows, np.asfortranarray(rows), {"v": rows}, pd.Series(list(rows))):
        np.testing.assert_array_equal(ep.PCA(3).fit(source).components_, exact.components_)
        np.testing.assert_array_equal(
            exact.transform(source), exact.transform(rows.astype("f4")), strict=True
        )


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, rows, device=(1, 0)):
        self.rows, self.place = rows, device

    def __dlpack__(self, **options):
        return self.rows.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.place


def test_any_dlpack_tensor():
    pca = ep.PCA(3).fit(Tensor(X), sample_weight=Tensor(np.ones(200)))
    assert_same_fit(pca, ep.PCA(3).fit(X), X, atol=1e-5)
    np.testing.assert_array_equal(pca.transform(Tensor(X[7])), pca.transform(X)[7])
    with pytest.raises(ValueError, match=r"another device.*cpu\(\)"):
        pca.transform(Tensor(X, (2, 0)))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_torch_tensors(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(X).to(getattr(torch, dtype))
    rows, learning = tensor.float().numpy(), tensor.clone().requires_grad_()
    exact = ep.PCA(3).fit(rows)
    for source in (
        tensor,
        learning,
        learning * 1,
        tensor.T.contiguous().T,
        list(learning),
        {"v": learning},
    ):
        np.testing.assert_allclose(ep.PCA(3).fit(source).components_, exact.components_, atol=1e-6)
        np.testing.assert_array_equal(exact.transform(source), exact.transform(rows))
    np.testing.assert_array_equal(exact.transform(learning[3::2]), exact.transform(rows[3::2]))
    np.testing.assert_array_equal(exact.transform(learning[7]), exact.transform(rows[7]))
    assert_same_fit(ep.PCA(3).fit(lambda: learning.split(64)), exact, rows, atol=1e-5)
    named = ep.PCA(3).fit({"v": tensor})
    np.testing.assert_allclose(
        named.transform({"v": learning[7]}), exact.transform(rows[7]), atol=1e-5
    )
    for bad, message in [
        (tensor.to("meta"), "on meta"),
        (tensor.to_sparse(), "dense"),
        (tensor[None], "2-D"),
    ]:
        with pytest.raises(ValueError, match=message):
            exact.transform(bad)


def test_a_model_as_a_torch_layer():
    torch = pytest.importorskip("torch")
    pipe = ep.Pipeline([ep.PCA(3), ep.Whiten(), ep.Rotate()]).fit(X)
    page, names = (Path(__file__).parents[2] / "docs" / "vectors.md").read_text("utf-8"), {}
    exec(re.findall(r"```python\n(def as_layer.*?)```", page, re.DOTALL)[0], names)
    layer = names["as_layer"](pipe)
    np.testing.assert_allclose(layer(torch.from_numpy(X)).detach(), pipe.transform(X), atol=1e-5)


def test_vectors_in_a_dask_frame(tmp_path):
    import dask.dataframe as dd

    frame = pd.DataFrame({"age": np.arange(200.0), "v": list(X)})
    frame.to_parquet(tmp_path / "v.parquet", row_group_size=64)
    lazy = dd.read_parquet(tmp_path / "v.parquet", split_row_groups=True)
    for stages in ([ep.PCA(3)], [ep.Columns([(["v"], ep.PCA(2)), (["age"], "drop")])]):
        pipe = ep.Pipeline(stages).fit(lazy)
        expected = ep.Pipeline(stages).fit_transform(frame)
        np.testing.assert_allclose(pipe.transform(frame), expected, atol=1e-4)
        np.testing.assert_array_equal(pipe.transform(lazy).compute(), pipe.transform(frame))
