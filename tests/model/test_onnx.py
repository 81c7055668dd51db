import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import correlated

import eigenpipe as ep

GOLDEN = Path(__file__).parents[1] / "golden"
MODELS = sorted(
    path.stem
    for path in GOLDEN.glob("*.json")
    if not path.stem.startswith(("summary", "regression_fill", "normal_scores_inverse"))
)
CODES = {"int8": "int8", "binary": "uint8"}
FILLING = {"impute", "impute_format_2", "is_missing"}


@pytest.fixture
def export(tmp_path):
    def export(stage, *dtype):
        """The checked ONNX model, and a function that runs it."""
        stage.to_onnx(tmp_path / "model.onnx", *dtype)
        model = onnx.load(tmp_path / "model.onnx")
        onnx.checker.check_model(model, full_check=True)
        assert {node.domain for node in model.graph.node} == {""}
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx", options)
        return model, lambda X: session.run(["Y"], {"X": X})[0]

    return export


def operators(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-13)])
@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_step_at_any_batch_size(export, name, dtype, tolerance):
    answers = json.loads((GOLDEN / f"{name}.json").read_text("utf-8"))
    rows, expected = np.array(answers["input"], dtype), np.array(answers["output"])
    _, run = export(ep.load(GOLDEN / f"{name}.safetensors"), dtype)
    for count in (0, 1, 3, 100):
        chosen = np.arange(count) % 3
        found = run(rows[chosen])
        assert found.dtype == CODES.get(name, dtype)
        np.testing.assert_allclose(found, expected[chosen], rtol=tolerance, atol=tolerance)


def test_affine_stages_fuse_and_a_large_mean_costs_no_accuracy(export):
    X = (correlated(500, 20) + 1e4).astype(np.float32)
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(5), ep.Whiten()]).fit(X)
    model, run = export(pipe)
    assert operators(model) == ["Sub", "MatMul", "Add"]
    np.testing.assert_allclose(run(X), pipe.transform(X.astype(float)), rtol=0, atol=5e-6)


@pytest.mark.parametrize("case", ["cancellation", "range"])
def test_float64_is_used_inside_where_float32_would_fail(export, case):
    X = correlated(500, 3)
    X[:, 2] = X[:, 0] + 3e-5 * X[:, 2] if case == "cancellation" else X[:, 2]
    X *= 1e-40 if case == "range" else 1
    pca, X = ep.PCA(whiten=True).fit(X), X.astype(np.float32)
    model, run = export(pca)
    assert operators(model)[0] == operators(model)[-1] == "Cast"
    np.testing.assert_allclose(run(X), pca.transform(X.astype(float)), rtol=0, atol=1e-6)


@pytest.mark.parametrize("stage", [ep.Log1p(), ep.Normalize()], ids=["log1p", "normalize"])
def test_tiny_and_huge_values_keep_their_relative_accuracy(export, stage):
    X = (np.logspace(-37, 38, 301)[:, np.newaxis] * [1, -0.3, 0]).astype(np.float32)
    _, run = export(stage.fit(correlated(9, 3)))
    np.testing.assert_allclose(run(X), stage.transform(X.astype(float)), rtol=5e-7)


@pytest.mark.parametrize("name", sorted(set(MODELS) - {*FILLING, *CODES}))
def test_bad_input_never_passes_for_a_number(export, name):
    _, run = export(ep.load(GOLDEN / f"{name}.safetensors"))
    rows = np.array([[np.nan, 1, 2], [0, np.nan, 0], [np.inf, 1, 2], [1, 1, -np.inf]], np.float32)
    assert not np.isfinite(run(rows)).all(axis=1).any()


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_input_fails_the_run_of_a_graph_of_codes(export, name, value):
    _, run = export(ep.load(GOLDEN / f"{name}.safetensors"))
    with pytest.raises(Exception, match="out of data bounds"):
        run(np.float32([[0, 1, 2], [value, 1, 2]]))


def test_a_mixed_pipeline_with_gaps(export):
    X = correlated(dtype=np.float32)
    X[::7, 2] = np.nan
    pipe = ep.Pipeline([ep.Log1p(), ep.Impute(), ep.PCA(3, whiten=True), ep.Normalize()]).fit(X)
    np.testing.assert_allclose(export(pipe)[1](X), pipe.transform(X), atol=1e-5)


def test_the_labels_are_in_the_metadata(export):
    model, _ = export(ep.load(GOLDEN / "affine.safetensors"))
    [labels] = model.metadata_props
    assert (labels.key, json.loads(labels.value)) == ("labels", ["height", 7, 'µ "x"'])


def test_misuse_is_explained(tmp_path):
    with pytest.raises(ep.NotFittedError):
        ep.PCA().to_onnx(tmp_path / "model.onnx")
    with pytest.raises(ValueError, match="float32 or float64, not float16"):
        ep.PCA().fit(correlated()).to_onnx(tmp_path / "model.onnx", np.float16)


def test_a_column_that_float32_cannot_hold_is_refused(tmp_path):
    X = np.random.default_rng(0).normal(size=(500, 2)) * 20 + [1.7e9, 0]
    model = ep.PCA(whiten=True).fit(X)
    with pytest.raises(ValueError, match='dtype="float64"'):
        model.to_onnx(tmp_path / "model.onnx")
    model.to_onnx(tmp_path / "model.onnx", dtype="float64")
