"""Rotate and Quantize."""

import pickle

import dask.array as da
import format_reference
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from support import correlated
from workflow_support import Sliced, some_weights, with_gaps

import eigenpipe as ep

X = correlated(700, 40)
DTYPES = {"int8": np.int8, "binary": np.uint8}
every_code = pytest.mark.parametrize("code", DTYPES)


def coder(code, count=19):
    return ep.Pipeline([ep.PCA(count, center=code == "binary"), ep.Rotate(), ep.Quantize(code)])


@pytest.mark.parametrize("method", ["random", "itq"])
def test_a_rotation_keeps_distances_and_spreads_the_variance(method):
    pipe = ep.Pipeline([ep.PCA(16), ep.Rotate(method)]).fit(X)
    scores, rotation = pipe[0].transform(X), pipe[1].rotation_
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(16), atol=1e-13)
    np.testing.assert_allclose(pipe.transform(X), scores @ rotation, atol=1e-12)
    np.testing.assert_allclose(
        pipe.inverse_transform(scores @ rotation), pipe[0].inverse_transform(scores)
    )
    assert np.ptp(np.log(pipe.transform(X).var(axis=0))) < np.ptp(np.log(scores.var(axis=0))) / 2
    assert pipe.to_bytes() == ep.Pipeline([ep.PCA(16), ep.Rotate(method)]).fit(X).to_bytes()
    other = ep.Pipeline([ep.PCA(16), ep.Rotate(method, 1)]).fit(X)
    assert not np.allclose(other[1].rotation_, rotation)


def test_itq_finds_the_corners_of_a_rotated_cube():
    rng = np.random.default_rng(0)
    corners = rng.choice([-1.0, 1.0], (400, 3))
    rows = corners @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    np.testing.assert_allclose(abs(ep.Rotate("itq").fit_transform(rows)), 1, atol=1e-6)
    rotation = ep.Rotate("itq").fit(np.c_[rows, 0 * rows]).rotation_
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(6), atol=1e-13)


@pytest.mark.parametrize("weights", [None, some_weights(700)])
def test_itq_samples_the_same_rows_however_they_are_held(weights, monkeypatch, small_batches):
    monkeypatch.setattr("eigenpipe.stages.codes.ITQ_ROWS", 200)
    stages = [ep.PCA(8), ep.Rotate("itq"), ep.Quantize("int8")]
    expected = ep.Pipeline(stages).fit(X, sample_weight=weights).transform(X)
    for source in (Sliced(X), da.from_array(X, (90, -1))):
        found = ep.Pipeline(stages).fit(source, sample_weight=weights).transform(source)
        assert found.dtype == np.int8
        np.testing.assert_array_equal(found, expected)


def test_int8_codes_are_the_rounded_scores_on_one_scale():
    pipe = coder("int8").fit(X)
    scores = pipe[:2].transform(X)
    unit = abs(scores).max() / 127
    np.testing.assert_allclose(pipe[2].unit_, unit)
    np.testing.assert_array_equal(pipe.transform(X), np.rint(scores / unit))
    far = np.clip(np.rint(scores * 1e4 / unit), -127, 127)
    np.testing.assert_array_equal(pipe.transform(X * 1e4), far)
    assert abs(pipe[2].inverse_transform(pipe.transform(X)) - scores).max() <= unit / 2
    assert coder("int8").fit(X.astype("f4"))[2].unit_[0] == pytest.approx(unit, rel=1e-5)
    halves = np.array([[0.5, 1.5, -2.5, 127.5]] * 2)
    assert ep.Quantize(bound=127).fit_transform(halves)[0].tolist() == [0, 2, -2, 127]
    assert not ep.Quantize().fit_transform(np.zeros((3, 2))).any()


@pytest.mark.parametrize("count", [1, 8, 19, 32])
def test_binary_codes_are_the_packed_signs(count):
    pipe = coder("binary", count).fit(X)
    scores, codes = pipe[:2].transform(X), pipe.transform(X)
    np.testing.assert_array_equal(codes, np.packbits(scores > 0, axis=1))
    decoded = pipe[2].inverse_transform(codes)
    np.testing.assert_array_equal(decoded > 0, scores > 0)
    np.testing.assert_allclose(abs(decoded[0]), abs(scores).mean(axis=0), rtol=0.15)
    np.testing.assert_array_equal(pipe.transform(pipe.inverse_transform(codes)), codes)
    assert len(pipe.get_feature_names_out()) == codes.shape[1]


@every_code
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_way_to_codes_gives_the_same(code, dtype, tmp_path):
    rows = np.tile(X, (8, 1)).astype(dtype)
    pipe = coder(code).fit(rows)
    codes = pipe.transform(rows)
    assert codes.dtype == DTYPES[code]
    out = np.empty_like(codes)
    assert pipe.transform(rows, out=out) is out
    for found in (
        out,
        pipe.transform(np.asfortranarray(rows)),
        pipe.transform(pd.DataFrame(rows), out=np.empty_like(codes)),
        ep.from_bytes(pipe.to_bytes()).transform(rows),
        pickle.loads(pickle.dumps(pipe)).transform(rows),
    ):
        np.testing.assert_array_equal(found, codes, strict=True)
    np.testing.assert_array_equal(pipe.transform(rows[5]), codes[5], strict=True)
    assert pipe.transform(rows[:0]).shape == (0, codes.shape[1])

    pipe.to_onnx(tmp_path / "model.onnx", np.dtype(dtype).type)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for found in (session.run(None, {"X": rows})[0], pipe.transform(sp.csr_array(rows))):
        assert found.dtype == codes.dtype
        assert (found != codes).mean() < 1e-3
    assert (format_reference.transform(pipe.to_bytes(), rows) != codes).mean() < 1e-3
    decoded = format_reference.inverse_transform(pipe.to_bytes(), codes)
    np.testing.assert_allclose(pipe.inverse_transform(codes), decoded, atol=1e-4)


@pytest.mark.parametrize("last", [ep.Quantize("binary"), ep.Quantize("int8", bound=9.0)])
def test_codes_from_a_stream_with_missing_values(last):
    rows, stages = with_gaps(X), [ep.Impute(), ep.PCA(16), ep.Rotate(), last]
    streamed = ep.Pipeline(stages).fit(iter(np.split(rows, 7)))
    np.testing.assert_array_equal(streamed.transform(rows), ep.Pipeline(stages).fit_transform(rows))


@every_code
def test_diagnostics_and_descriptions_look_past_the_codes(code):
    pipe = coder(code).fit(X)
    np.testing.assert_array_equal(pipe.components_, pipe[0].components_)
    np.testing.assert_allclose(
        ep.diagnostics.hotelling_t2(pipe, X), ep.diagnostics.hotelling_t2(pipe[0], X)
    )
    np.testing.assert_allclose(pipe.loadings_, pipe[:2].loadings_)
    assert "Quantize" in pipe._repr_html_()
    assert str(ep.describe(pipe))


@every_code
def test_errors(code):
    pipe, rows = coder(code).fit(X), np.tile(X, (9, 1))
    rows[6000, 3] = np.nan
    for call, message in [
        (lambda: pipe.transform(rows), "NaN.*row 6000, column 3"),
        (lambda: pipe[2].transform(np.full(19, np.inf)), "infinity"),
        (lambda: pipe.transform(X, out=np.empty(pipe.transform(X).shape)), "int8"),
        (lambda: pipe.inverse_transform(X), "needs all"),
        (lambda: pipe.truncate(2), "refit"),
        (lambda: pipe.to_affine(), "Quantize"),
        (lambda: ep.Pipeline([ep.Quantize(code), ep.PCA(2)]).fit(X), "must be the last"),
        (lambda: ep.Quantize(code, bound=-1).fit(X), "bound"),
        (lambda: ep.Quantize("int4").fit(X), "'int8' or 'binary'"),
        (lambda: ep.Rotate("opq").fit(X), "'random' or 'itq'"),
        (lambda: ep.Rotate(random_state="x").fit(X), "random_state"),
        (lambda: coder("int8").partial_fit(X), "Quantize needs the rows again"),
        (lambda: coder("binary").fit(X).inverse_transform([[1, 2, -3]]), "0 to 255"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("rotation", [ep.Rotate(), ep.Rotate("itq")])
@pytest.mark.parametrize("whiten", [False, True])
def test_a_rotation_explains_what_its_pca_does(rotation, whiten):
    model = ep.Pipeline([ep.PCA(8, whiten=whiten), rotation]).fit(X)
    kept = model.explained_variance_ratio_.sum()
    assert ep.describe(model).endswith(f"8 components kept, with {kept:.1%} of the variance.")


def test_a_rotation_before_a_pca_is_a_change_of_columns():
    model = ep.Pipeline([ep.Rotate(), ep.PCA(2)]).fit(X)
    expected = np.corrcoef(model[0].transform(X), model.transform(X), rowvar=False)[:-2, -2:]
    np.testing.assert_allclose(ep.diagnostics.correlations(model), expected, atol=1e-10)


@pytest.mark.parametrize("code", DTYPES)
def test_codes_are_aligned_by_sign_and_drawn_as_scores(code):
    old, new = (ep.Pipeline([ep.PCA(8), ep.Quantize(code)]).fit(X) for _ in range(2))
    flipped = ep.Pipeline([ep.PCA(8), ep.Scale(-1), ep.PCA(8)]).fit(X)
    assert (new.align_to(flipped).transform(X) != old.transform(X)).any()
    np.testing.assert_array_equal(new.align_to(old).transform(X), old.transform(X))
    with pytest.raises(ValueError, match="Quantize has learnt"):
        new.align_to(old, rotate=True)
    points = np.vstack([own.get_offsets() for own in ep.plot.scores(old, X).collections])
    np.testing.assert_allclose(np.sort(points, 0), np.sort(old[0].transform(X)[:, :2], 0))
