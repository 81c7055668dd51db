"""Data frames and records, matched by label."""

import tracemalloc
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import correlated, run_python
from workflow_support import assert_is_pca_of, filled, with_gaps

import eigenpipe as ep

NAMES = list("abcdef")
KINDS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
    "dict of columns": dict,
}
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
X = correlated()


def columns_of(values, names=NAMES):
    return {name: values[:, NAMES.index(name)].copy() for name in names}


def values_read(table):
    """The numbers that a stage takes `table` to hold."""
    return ep.Scale({}).fit(table).transform(table)


@pytest.fixture(scope="module")
def pca():
    return ep.PCA(3).fit(pd.DataFrame(X, columns=NAMES))


@every_kind
def test_a_frame_fits_and_is_matched_by_label(make):
    pca = ep.PCA(3).fit(make(columns_of(X)))
    assert_is_pca_of(pca, X)
    assert list(pca.feature_names_in_) == NAMES
    shuffled = make({"note": ["text"] * len(X), **columns_of(X, "fcabed")})
    np.testing.assert_array_equal(pca.transform(shuffled), pca.transform(X))
    np.testing.assert_array_equal(
        ep.from_bytes(pca.to_bytes()).transform(shuffled), pca.transform(X)
    )


@every_kind
def test_bad_columns_are_named(make, pca):
    with pytest.raises(ValueError, match=r"missing.*'c'"):
        pca.transform(make(columns_of(X, "abdef")))
    for call in (ep.PCA().fit, pca.transform):
        with pytest.raises(ValueError, match="'d' is not numeric"):
            call(make(columns_of(X) | {"d": ["1.5"] * len(X)}))
        with pytest.raises(ValueError, match="'d' is not numeric"):
            call(make(columns_of(X) | {"d": np.arange(len(X)).astype("datetime64[ms]")}))
        gap = columns_of(X, "fedcba")
        gap["b"][17] = np.nan
        with pytest.raises(ValueError, match=r"NaN.*row 17, column 'b'.*Impute"):
            call(make(gap))


@pytest.mark.parametrize(
    "make",
    [lambda X, names: pd.DataFrame(X, columns=names), lambda X, names: pa.table(list(X.T), names)],
)
def test_duplicated_labels_matter_only_where_they_are_read(make, pca):
    wide = np.c_[X, X[:, :2]]
    with pytest.raises(ValueError, match=r"duplicated.*'a'"):
        pca.transform(make(wide, [*NAMES, "a", "z"]))
    with pytest.raises(ValueError, match=r"duplicated.*'z'"):
        ep.PCA().fit(make(wide, [*NAMES, "z", "z"]))
    np.testing.assert_array_equal(pca.transform(make(wide, [*NAMES, "z", "z"])), pca.transform(X))


@pytest.mark.parametrize(
    "labels",
    [
        range(6),
        [5, 3, 0, 1, 2, 4],
        [1, "1", 2, "b", -7, 2**40],
        np.linspace(400, 401, 6),
        pd.MultiIndex.from_product([["x", "y"], [0, 1, 2]]),
        pd.date_range("2020-01-01", periods=6),
    ],
)
def test_labels_of_any_type_are_matched_and_saved(labels):
    frame = pd.DataFrame(X, columns=labels)
    pca = ep.from_bytes(ep.PCA(3).fit(frame).to_bytes())
    for order in ([5, 4, 3, 2, 1, 0], [2, 0, 1, 5, 3, 4]):
        np.testing.assert_array_equal(pca.transform(frame.iloc[:, order]), pca.transform(X))
        np.testing.assert_array_equal(pca.transform(frame.iloc[4, order]), pca.transform(X[4]))
    np.testing.assert_array_equal(pca.transform(frame.iloc[4].to_dict()), pca.transform(X[4]))


@every_kind
def test_mixed_dtypes(make):
    dtypes = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "?"]
    numbers = np.random.default_rng(0).integers(0, 100, (700, len(dtypes)))
    columns = {dtype: column.astype(dtype) for dtype, column in zip(dtypes, numbers.T, strict=True)}
    columns["i8"] += 2**40
    np.testing.assert_array_equal(
        values_read(make(columns)), np.array([*columns.values()], float).T
    )


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("dtypes", "result"), [("f4 f4", "f4"), ("f2 u1", "f4"), ("f4 i4", "f8"), ("? i2", "f4")]
)
def test_the_dtype_of_the_result_is_that_of_an_array(make, dtypes, result):
    columns = {str(i): np.array([0, 1, 1], dtype) for i, dtype in enumerate(dtypes.split())}
    read = values_read(make(columns))
    assert read.dtype == result
    np.testing.assert_array_equal(read, [[0, 0], [1, 1], [1, 1]])


def test_a_float32_column_does_not_coarsen_its_neighbour():
    frame = pd.DataFrame(
        {"narrow": X[:, 0].astype("f4"), "time": X[:, 1] + 1.7e9, "flag": X[:, 2] > 0}
    )
    assert_is_pca_of(ep.PCA().fit(frame), frame.to_numpy(float))


GAPPY = {
    "whole": [1, None, 5, 3],
    "real": [0.5, 1.5, None, None],
    "flag": [True, False, None, True],
    "money": [Decimal("1.25"), None, Decimal("2.50"), Decimal("0.75")],
    "empty": [None] * 4,
}


@pytest.mark.parametrize(
    "table",
    [make(GAPPY) for name, make in KINDS.items()]
    + [pd.DataFrame(GAPPY, dtype=object), pd.DataFrame(GAPPY).convert_dtypes().astype(object)]
    + [pl.DataFrame(GAPPY, schema_overrides={"empty": pl.String}), pa.table(GAPPY).to_pylist()],
)
def test_nulls_are_gaps(table):
    expected = [[1, 3, 5, 3], [0.5, 1.5, 1, 1], [1, 0, 2 / 3, 1], [1.25, 1.5, 2.5, 0.75], [0] * 4]
    np.testing.assert_allclose(ep.Impute().fit_transform(table).T, expected)
    with pytest.raises(ValueError, match="row 0, column 'empty'"):
        ep.Center().fit(table)


def test_nullable_columns_without_arrow():
    code = """
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd, eigenpipe as ep
        frame = pd.DataFrame({"a": [1, None, 3], "b": [True, None, True]}).convert_dtypes()
        print(ep.Impute().fit_transform(frame).tolist())
    """
    assert run_python(code) == "[[1.0, 1.0], [2.0, 1.0], [3.0, 1.0]]"


@pytest.mark.parametrize("start", [0, 3, 8, 301])
@pytest.mark.parametrize(
    "wrap", [lambda table: table, lambda table: pl.from_arrow(table, rechunk=False)]
)
def test_chunked_and_sliced_arrow_data(start, wrap):
    values = correlated(900)
    values[:, 0], values[:, 1] = values[:, 0] > values[:, 0].mean(), values[:, 1].round()
    values = with_gaps(values)
    arrays = [pa.array(column, from_pandas=True) for column in values.T]
    arrays[:2] = arrays[0].cast(pa.bool_()), arrays[1].cast(pa.int16())
    cuts = [5, 13, 300, 0, 899, 257]
    chunked = [
        pa.chunked_array([array[:cut], array[cut:cut], array[cut:]])
        for array, cut in zip(arrays, cuts, strict=True)
    ]
    table = wrap(pa.table(chunked, NAMES)).slice(start, 590)
    np.testing.assert_allclose(
        ep.Impute().fit_transform(table), filled(values[start : start + 590])
    )


def test_odd_pandas_frames():
    frame = pd.DataFrame(X, columns=NAMES)
    for odd in (frame.iloc[::-3, ::2], frame.T.T, frame[["b"]], frame.assign(c=frame.c + 1)):
        np.testing.assert_array_equal(values_read(odd), odd.to_numpy())
    np.testing.assert_array_equal(values_read(frame.astype(pd.SparseDtype(float, 0))), X)
    np.testing.assert_array_equal(values_read(frame.astype(np.longdouble)), X)
    with pytest.raises(ValueError, match="'b' is not numeric"):
        ep.PCA().fit(frame.assign(b=pd.Categorical([1, 2] * 100)))
    with pytest.raises(ValueError, match=r"'b'.*complex"):
        ep.PCA().fit(frame.astype({"b": complex}))


@every_kind
def test_a_frame_of_no_rows_transforms(make, pca):
    assert pca.transform(make(columns_of(X[:0]))).shape == (0, 3)


@pytest.mark.parametrize("dtypes", [{}, {0: "f4", 3: "i4"}, "Float64"])
def test_a_pandas_frame_is_not_copied(dtypes):
    frame = pd.DataFrame(correlated(20_000, 8)).astype(dtypes)
    ep.PCA(1).fit(frame)
    tracemalloc.start()
    ep.PCA(1).fit(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.size


def test_one_record(pca):
    record = dict(zip(NAMES[::-1], X[7, ::-1].tolist(), strict=True)) | {"id": "row 7"}
    for row in (record, pd.Series(record), {name: np.array(v)[()] for name, v in record.items()}):
        np.testing.assert_array_equal(pca.transform(row), pca.transform(X[7]))
    np.testing.assert_array_equal(pca.transform([record, record]), pca.transform(X[[7, 7]]))
    out = np.empty(3)
    assert pca.transform(record, out=out) is out
    np.testing.assert_array_equal(out, pca.transform(X[7]))
    for value, message in (
        ("1.5", "'c' is not numeric"),
        (None, "NaN.*'c'"),
        ([1, 2], "'c'"),
        ({}, "'c'"),
    ):
        with pytest.raises(ValueError, match=message):
            pca.transform(record | {"c": value})
    with pytest.raises(ValueError, match=r"missing.*'a'"):
        pca.transform(defaultdict(float, b=1.0))
    del record["id"]
    for unmatchable in (record, [record]):
        with pytest.raises(ValueError, match="without column labels"):
            ep.PCA().fit(X).transform(unmatchable)


def test_a_named_tuple_is_a_record(pca):
    row = next(pd.DataFrame(columns_of(X, "fedcba")).itertuples())
    np.testing.assert_array_equal(pca.transform(row), pca.transform(X[0]))


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pa.RecordBatch.from_pandas])
def test_the_index_that_pandas_leaves_in_arrow_is_no_column(convert):
    frame = pd.DataFrame(X, columns=NAMES).sample(frac=1, random_state=0)
    assert_is_pca_of(ep.PCA().fit(convert(frame)), X)


def test_gaps_in_a_record():
    impute = ep.Impute().fit(pd.DataFrame({"a": [1.0, 3], "b": [4.0, 8]}))
    for gap in (None, np.nan, pd.NA):
        assert impute.transform({"a": gap, "b": 1}).tolist() == [2, 1]
    assert impute.transform(pd.Series({"b": None, "a": 1}, dtype="Int64")).tolist() == [1, 6]


def test_a_series_is_no_table_to_fit():
    with pytest.raises(ValueError, match="1-D"):
        ep.PCA().partial_fit(pd.Series(X[:, 0]))


def test_frames_out():
    frame = pd.DataFrame(X, columns=NAMES, index=[f"row {i}" for i in range(len(X))])
    pipe = ep.Pipeline([ep.Log1p(), ep.PCA(), ep.Whiten()]).set_output(transform="pandas")
    scores = pipe.fit_transform(frame)
    assert list(scores.columns) == [f"pca{i}" for i in range(6)]
    assert scores.index.equals(frame.index)
    np.testing.assert_allclose(pipe.inverse_transform(scores.iloc[:, ::-1]), X, atol=1e-10)
    assert pipe.transform(frame.iloc[3]).index.tolist() == ["row 3"]

    scaled = (
        ep.Standardize().fit(frame).set_output(transform="polars").transform(frame.iloc[:, ::-1])
    )
    assert scaled.columns == NAMES
    np.testing.assert_allclose(scaled.to_numpy(), (frame - frame.mean()) / frame.std())
    with pytest.raises(ValueError, match="one of"):
        pipe.set_output(transform="excel")


def test_a_refit_on_an_array_forgets_the_labels():
    pca = ep.PCA().fit(pd.DataFrame(X, columns=NAMES)).fit(X)
    assert not hasattr(pca, "feature_names_in_")


def test_structured_arrays_are_matched_by_field(pca):
    records = pd.DataFrame(columns_of(X, "fedcba")).to_records()
    np.testing.assert_array_equal(pca.transform(records), pca.transform(X))
    np.testing.assert_array_equal(pca.transform(records[3]), pca.transform(X[3]))


@pytest.mark.parametrize("read", [pl.read_parquet, pq.read_table, pd.read_parquet])
def test_a_pandas_index_in_parquet_is_not_a_column(read, tmp_path):
    pd.DataFrame({"a": [1.0, 2, 4], "b": [0.0, 1, 0]}, index=[70, 3, 900]).to_parquet(
        tmp_path / "t"
    )
    assert list(ep.PCA().fit(read(tmp_path / "t")).feature_names_in_) == ["a", "b"]


@pytest.mark.parametrize("kind", [pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256])
def test_decimals_of_every_width(kind):
    table = pa.table({"a": pa.array([Decimal("1.25"), None, Decimal("2.75")], kind(5, 2))})
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        np.testing.assert_array_equal(ep.Impute().fit_transform(frame), [[1.25], [2], [2.75]])


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize("labels", [[400.5, 401.5, 402.5], [2, 0, 1]])
def test_the_way_back_matches_labels_that_are_not_text(labels, container):
    frame = pd.DataFrame([[1.0, 20, 300], [2, 50, 100], [4, 10, 900]], columns=labels)
    stage = ep.Standardize().fit(frame)
    by_hand = pd.DataFrame(stage.transform(frame), columns=labels)
    for scores in (by_hand, stage.set_output(transform=container).transform(frame)):
        np.testing.assert_allclose(
            stage.inverse_transform(scores[list(scores.columns)[::-1]]), frame
        )
    assert len(stage.get_feature_names_out(frame.columns)) == 3


def test_lists_of_labelled_rows_are_matched_by_label():
    frame = pd.DataFrame([[1.0, 20, 300], [2, 50, 100], [4, 10, 900]], columns=list("abc"))
    pca, turned = ep.PCA(2).fit(frame), frame[list("cba")]
    for rows in ([row for _, row in turned.iterrows()], list(turned.itertuples())):
        np.testing.assert_array_equal(pca.transform(rows), pca.transform(frame))
    with pytest.raises(ValueError, match="different indexes"):
        pca.transform({"a": frame.a, "b": frame.b[::-1], "c": frame.c})
