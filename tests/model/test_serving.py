"""Raw records: through the short paths, through ONNX, and through the specification."""

import json
from collections import OrderedDict, defaultdict
from pathlib import Path

import format_reference
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
import sklearn
from recipes import RECIPES, table

import eigenpipe as ep
from eigenpipe import _inputs
from eigenpipe._model import apply

GOLDEN = Path(__file__).parents[1] / "golden" / "tables"


@pytest.fixture(scope="module", params=RECIPES)
def pipe(request):
    return RECIPES[request.param]().fit(table())


@pytest.fixture
def short_paths_only(monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("the general reader was used")

    def close():
        monkeypatch.setattr(_inputs, "read", refuse)
        monkeypatch.setattr(apply, "read_for", refuse)

    return close


def test_every_form_of_a_few_rows_gives_the_rows_of_the_batch(pipe, short_paths_only):
    frame = table()
    expected, few = pipe.transform(frame)[:9], frame[:9]
    records = json.loads(few.iloc[:, ::-1].to_json(orient="records"))
    lists = few[list(pipe.feature_names_in_)].to_numpy(object).tolist()
    short_paths_only()
    for rows in (records, few.to_dict("records"), lists, tuple(map(tuple, lists))):
        np.testing.assert_array_equal(pipe.transform(rows), expected, strict=True)
        np.testing.assert_array_equal(pipe.transform(rows[3]), expected[3], strict=True)
    for rows in (few, few.iloc[:, ::-1], pl.from_pandas(few), pl.from_pandas(few.iloc[:, ::-1])):
        np.testing.assert_array_equal(pipe.transform(rows), expected, strict=True)
        np.testing.assert_array_equal(pipe.transform(rows[3:4]), expected[3:4], strict=True)
    out = np.empty(expected.shape[1])
    assert pipe.transform(records[0], out) is out
    np.testing.assert_array_equal(out, expected[0])


@pytest.fixture(scope="module")
def pca():
    return ep.PCA(2).fit(
        pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=[*"abc"])
    )


@pytest.mark.parametrize(
    "dtypes", ["ddd", "fff", "ffd", "lll", "fbf", "hHh", "ifi", "???", "?ff", "?dl", "eee", "LlB"]
)
@pytest.mark.parametrize("library", [pd, pl])
def test_a_small_frame_has_the_dtype_of_a_large_one(pca, library, dtypes):
    columns = {
        name: np.arange(30_000).astype(own) % 2 == 0
        if own == "?"
        else (np.arange(30_000) % 5).astype(own)
        for name, own in zip("abc", dtypes, strict=True)
    }
    for frame in (library.DataFrame(columns), library.DataFrame({"id": np.ones(30_000)} | columns)):
        expected = pca.transform(frame)
        for count in (1, 4):
            np.testing.assert_array_equal(
                pca.transform(frame[:count]), expected[:count], strict=True
            )


@pytest.mark.parametrize(
    "row", [[1, 2.5, True], [True, False, True], list(np.float32([1, 2, 3])), [2**70, 1, 1.0]]
)
def test_a_list_is_read_as_numpy_reads_it(pca, row):
    np.testing.assert_array_equal(pca.transform(row), pca.transform(np.array(row)), strict=True)
    record = dict(zip("abc", row, strict=True))
    np.testing.assert_array_equal(
        pca.transform(record), pca.transform(OrderedDict(record)), strict=True
    )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"a": 1, "b": 2}, "missing fitted columns: 'c'"),
        (defaultdict(float, a=1, b=2), "missing fitted columns: 'c'"),
        ({"a": 1, "b": "2", "c": 3}, "column 'b' is not numeric"),
        ({"a": 1, "b": None, "c": 3}, "NaN.*'b'"),
        ({"a": 1, "b": 2j, "c": 3}, "Complex"),
        ([{"a": 1, "b": 2, "c": 3}, {"a": 1}], "In record 1"),
        ([{"a": 1, "b": 2, "c": 3}, [1, 2, 3]], "mixes records"),
        ([[1, 2, 3], [1, 2]], "equal length"),
        ([1.0, 2.0], "2 features"),
        (pd.DataFrame([[1.0, 2, 3, 4]], columns=[*"abca"]), "duplicated"),
        (pd.DataFrame({"a": [1.0], "b": [2.0], "c": [pd.Timestamp(0)]}), "'c' is not numeric"),
        (
            pl.DataFrame({"a": [1.0], "b": [2.0], "c": pl.Series([1]).cast(pl.Date)}),
            "'c' is not numeric",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_short_path_declines_gets_its_error(pca, X, message):
    with pytest.raises(ValueError, match=message):
        pca.transform(X)


def test_the_configuration_of_scikit_learn_still_chooses_the_container(pca):
    record = {"a": 1.0, "b": 2.0, "c": 3.0}
    with sklearn.config_context(transform_output="pandas"):
        for X in (record, [record], pd.DataFrame([record])):
            assert list(pca.transform(X).columns) == ["pca0", "pca1"]


def test_an_unknown_level_in_a_record_is_named():
    record = table().iloc[1].to_dict() | {"city": "Olso"}
    with pytest.raises(ValueError, match=r"(?s)(?=.*city)(?=.*Olso)(?=.*Oslo)"):
        RECIPES["strict"]().fit(table()).transform(record)


def in_onnx(pipe, frame, dtype, path):
    pipe.to_onnx(path, dtype)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    feed = {
        own.name: frame[[own.name]].to_numpy(object if "string" in own.type else dtype)
        for own in session.get_inputs()
    }
    assert list(feed) == list(pipe.feature_names_in_)
    return session.run(None, feed)[0]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-5), ("float64", 1e-11)])
def test_onnx_takes_one_input_for_each_column(pipe, dtype, tolerance, tmp_path):
    for frame in (table(), table()[:1], table()[:0]):
        found = in_onnx(pipe, frame, dtype, tmp_path / "model.onnx")
        expected = pipe.transform(table())[: len(frame)]
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("column", ["city", "rooms"])
def test_onnx_treats_an_unknown_level_as_the_runtime_does(pipe, column, tmp_path):
    frame = table()[:4].copy()
    frame.loc[2, column] = "Atlantis" if column == "city" else 77
    found = in_onnx(pipe, frame, "float64", tmp_path / "model.onnx")
    try:
        expected = pipe.transform(frame)
    except ValueError:
        expected = pipe.transform(table()[:4])
        expected[2] = np.nan
    np.testing.assert_allclose(found, expected, atol=1e-11)


def test_onnx_gathers_weights_and_forms_no_indicators(tmp_path):
    pipe = ep.Pipeline([ep.OneHot(), ep.Standardize(), ep.PCA(2)]).fit(table()[["city", "Y"]])
    pipe.to_onnx(tmp_path / "model.onnx")
    operators = {node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node}
    assert "Gather" in operators
    assert operators.isdisjoint({"MatMul", "Equal", "OneHot"})


def test_onnx_refuses_what_float32_cannot_hold(tmp_path):
    frame, path = table().assign(income=lambda own: own["age"] + 1.7e9), tmp_path / "model.onnx"
    groups = [(["income"], ep.Standardize()), (["city"], ep.OneHot())]
    pipe = ep.Columns(groups, remainder="drop").fit(frame)
    for refused in (pipe, ep.OneHot().fit(2.0**30 + np.arange(4)[:, np.newaxis])):
        with pytest.raises(ValueError, match='dtype="float64"'):
            refused.to_onnx(path)
    found = in_onnx(pipe, frame, "float64", path)
    np.testing.assert_allclose(found, pipe.transform(frame), atol=1e-9)


def test_the_specification_is_enough_to_answer_records(pipe):
    data, frame = pipe.to_bytes(), table()
    rows = format_reference.encode(data, json.loads(frame.to_json(orient="records")))
    np.testing.assert_allclose(
        format_reference.transform(data, rows), pipe.transform(frame), atol=1e-9
    )
    assert format_reference.output_names(data) == list(pipe.get_feature_names_out())


def test_the_golden_recipe_answers_its_records():
    answers = json.loads((GOLDEN / "recipe.json").read_text("utf-8"))
    found = ep.load(GOLDEN / "recipe.safetensors").transform(answers["records"])
    np.testing.assert_allclose(found, answers["output"], atol=1e-13)
