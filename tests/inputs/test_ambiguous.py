"""Input that could be misread is read rightly, or refused by name."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from support import correlated

import eigenpipe as ep

X = correlated(300, 3)
FRAME = pd.DataFrame(X, columns=list("abc"))
EXPECTED = ep.PCA().fit(X).explained_variance_


def test_an_extra_numbered_column_may_have_shifted_the_others():
    model = ep.PCA(2).fit(pd.DataFrame(X))
    with pytest.raises(ValueError, match="shifted"):
        model.transform(pd.DataFrame(np.c_[np.arange(300), X]))
    assert_allclose(model.transform(pd.DataFrame(X).assign(id=1)), model.transform(X))


@pytest.mark.parametrize("writer", ["dask", "named", "unnamed"])
def test_an_index_in_parquet_is_no_feature(tmp_path, writer):
    frame = FRAME.set_axis(np.arange(300) ** 2)
    if writer == "dask":
        dd.from_pandas(frame, npartitions=1).to_parquet(tmp_path)
    else:
        frame.rename_axis("id" if writer == "named" else None).to_parquet(tmp_path / "x.parquet")
    path = next(tmp_path.iterdir())
    for table in [pq.read_table(path), *[pl.read_parquet(path)] * (writer != "named")]:
        assert_allclose(ep.PCA().fit(table).explained_variance_, EXPECTED)


def test_an_array_like_that_gives_a_masked_array():
    holes = np.where(np.eye(300, 3), -999, X)

    class Variable:
        shape, dtype = X.shape, X.dtype

        def __array__(self, dtype=None, copy=None):
            return np.ma.masked_equal(holes, -999)

        def __getitem__(self, key):
            return self.__array__()[key]

    assert_allclose(ep.Impute().fit(Variable()).mean_, np.ma.masked_equal(holes, -999).mean(0))


@pytest.mark.parametrize("labels", [[400.5, 401.0, 402.25], [("a", 1), ("a", 2), ("b", 1)]])
def test_labels_come_back_as_they_were(labels):
    frame = pd.DataFrame(X, columns=labels)
    model = ep.Center().fit(frame)
    for stage in (model, ep.from_bytes(model.to_bytes())):
        result = stage.set_output(transform="pandas").transform(frame)
        assert_allclose(frame - result, np.broadcast_to(X.mean(axis=0), X.shape))


def test_an_object_column_that_starts_with_missing_values():
    frame = FRAME.assign(a=pd.Series([None] * 150 + list(X[150:, 0]), dtype=object))
    assert ep.Impute().fit(frame).mean_[0] == pytest.approx(X[150:, 0].mean())


def test_a_categorical_series_in_a_dict_is_not_numbers():
    with pytest.raises((TypeError, ValueError), match="'b'"):
        ep.PCA().fit({"a": X[:, 0], "b": pd.Series(np.arange(300) % 3, dtype="category")})


def test_dask_weights_from_a_second_read_or_a_function_named_barrier(tmp_path):
    def barrier_payoff(part):
        return part

    weights = np.arange(300) % 4 + 1.0
    dd.from_pandas(FRAME.assign(w=weights), npartitions=3).to_parquet(tmp_path)
    expected = ep.PCA().fit(X, sample_weight=weights).explained_variance_
    table = dd.read_parquet(tmp_path, columns=list("abc"))
    for rows, given in [
        (table, dd.read_parquet(tmp_path)["w"]),
        (table, dd.read_parquet(tmp_path, columns=["w"])["w"]),
        (table.map_partitions(barrier_payoff), weights),
    ]:
        assert_allclose(ep.PCA().fit(rows, sample_weight=given).explained_variance_, expected)


def test_a_summary_tells_dask_its_size():
    from dask.sizeof import sizeof

    assert sizeof(ep.Summary.of(correlated(500, 300))) > 8 * 300 * 300 / 2


def test_a_huge_sequence_that_is_no_array_is_refused_at_once():
    class Annotated:
        shape = (10**6, 2000)

        def __len__(self):
            return 10**6

        def __getitem__(self, key):
            return self

    with pytest.raises((TypeError, ValueError), match="Annotated"):
        ep.PCA(2).fit(Annotated())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ep.PCA().fit(FRAME.assign(**dict.fromkeys("vwxyz", "t"))), "'v'.*'w'.*'z'"),
        (lambda: ep.PCA().fit([{"a": 1.0}, {"a": 2.0}, {"a": "oops"}]), "(?=.*'oops')(?=.* 2)"),
        (lambda: ep.PCA().fit(FRAME[:0]), "X has 0 samples, but"),
        (lambda: ep.PCA().fit(np.ones((4, 3, 2))), "reshape"),
        (lambda: ep.PCA().fit(FRAME).transform(pl.from_pandas(FRAME).lazy()), "^(?!.*partial_fit)"),
        (lambda: ep.PCA().fit(X).transform(iter([X])), "^(?!.*partial_fit)"),
        (lambda: ep.Summary.of(X * np.nan), "summary cannot hold missing values"),
        (lambda: ep.PCA(ep.ParallelAnalysis()).fit(X), "goes after the PCA"),
        (lambda: ep.PCA().fit(X).inverse_transform(X[:, :2]), "needs all 3 columns"),
        (lambda: ep.PCA(50).partial_fit(X), "n_components=50"),
        (lambda: ep.Pipeline([ep.PCA(3), ep.DropLeading(3)]).fit(X), "DropLeading"),
    ],
)
def test_errors_name_the_cause_in_the_callers_terms(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_sparse_pca_forms_no_covariance_of_wide_rows():
    wide = np.random.default_rng(0).random((3, 200_000))
    assert ep.SparsePCA(2, alpha=0.1).fit(wide).components_.shape == (2, 200_000)
