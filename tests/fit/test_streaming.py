"""partial_fit gives the answer of one fit."""

import copy
import pickle
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import correlated, on_posix, with_spectrum
from workflow_support import (
    assert_is_pca_of,
    assert_same_fit,
    filled,
    signed_log,
    some_weights,
    standardized,
    unit_rows,
    with_gaps,
)

import eigenpipe as ep

X = correlated()
NAMES = list("abcdef")


def stream(stage, rows, cuts=(1, 2, 5, 5, 60), weights=None):
    for part in np.split(np.arange(len(rows)), cuts):
        stage.partial_fit(rows[part], sample_weight=None if weights is None else weights[part])
    return stage


def names(stages):
    return "-".join(type(stage).__name__ for stage in stages)


@given(
    st.sampled_from([(60, 6), (25, 40), (50, 45)]),
    st.lists(st.integers(0, 25), max_size=8).map(sorted),
    st.booleans(),
    st.sampled_from([0, 1.7e9]),
)
def test_any_batches_give_the_exact_pca(shape, cuts, weighted, mean):
    rows, weights = correlated(*shape) + mean, some_weights(shape[0]) if weighted else None
    assert_is_pca_of(stream(ep.PCA(5), rows, cuts, weights), rows, weights)


@pytest.mark.parametrize("weights", [None, some_weights(200)], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "stages",
    [
        [ep.Standardize(), ep.PCA(), ep.Kaiser(), ep.Whiten()],
        [ep.PCA(0.9, center=False)],
        [ep.PCA("mle")],
        [ep.MinMaxScale(), ep.Scale({1: 3}), ep.Whiten(), ep.Standardize()],
        [ep.Scale({1: 3})],
        [ep.Standardize(ddof=0)],
        [ep.PCA(3), ep.Normalize()],
        [ep.Log1p()],
        [ep.Log1p(), ep.Scale({0: 2})],
        [ep.Normalize(), ep.Log1p(), ep.PCA(3)],
        [ep.Normalize(), ep.Impute(), ep.PCA(3)],
        [ep.Impute()],
        [ep.Impute(), ep.Normalize()],
        [ep.Impute(), ep.Standardize()],
        [ep.Impute(), ep.MinMaxScale(), ep.PCA(3)],
        [ep.Impute(), ep.Log1p(), ep.PCA(3, standardize=True)],
        [ep.Log1p(), ep.Impute(), ep.PCA(3, whiten=True)],
    ],
    ids=names,
)
def test_a_stream_equals_one_fit(stages, weights):
    takes_gaps = "Impute" in names(stages[:2]) and not isinstance(stages[0], ep.Normalize)
    rows = with_gaps(X, 0.3) if takes_gaps else X
    expected = ep.Pipeline(stages).fit(rows, sample_weight=weights)
    assert_same_fit(stream(ep.Pipeline(stages), rows, weights=weights), expected, rows)


def test_leading_stages_against_numpy():
    pipe = stream(ep.Pipeline([ep.Log1p(), ep.Normalize(), ep.PCA(4, standardize=True)]), X)
    assert_is_pca_of(pipe, standardized(unit_rows(signed_log(X))))
    gappy = with_gaps(X)
    pipe = stream(ep.Pipeline([ep.Impute(), ep.Log1p(), ep.PCA(4)]), gappy)
    assert_is_pca_of(pipe, signed_log(filled(gappy)))


@pytest.mark.parametrize("shape", [(200, 6), (70, 50), (70, 90)])
@pytest.mark.parametrize("mean", [0, 1e6])
@pytest.mark.parametrize("gaps", ["late", "early column", "empty column", "constant column"])
def test_gaps_anywhere_in_a_stream(shape, mean, gaps):
    rows = correlated(*shape) + mean + np.linspace(0, 9, shape[0])[:, None]
    rows[60:] = with_gaps(rows[60:])
    if gaps != "late":
        rows[: len(rows) if gaps == "empty column" else 61, 1] = np.nan
    if gaps == "constant column":
        rows[61:, 1] = 0.1
    assert_is_pca_of(stream(ep.Pipeline([ep.Impute(), ep.PCA(4)]), rows), filled(rows))
    for scale in (ep.Standardize(), ep.MinMaxScale()):
        stages = [ep.Impute(), scale]
        assert_same_fit(
            stream(ep.Pipeline(stages), rows), ep.Pipeline(stages).fit(rows), rows, 1e-8
        )


def test_an_all_null_batch_does_not_coarsen_its_column():
    times = 1.7e9 + X[:, 1]
    pipe = ep.Pipeline([ep.Impute(), ep.Standardize()])
    pipe.partial_fit(pl.DataFrame({"a": X[:5, 0], "time": [None] * 5}))
    pipe.partial_fit(pl.DataFrame({"a": X[5:, 0], "time": times[5:]}))
    rows = filled(np.c_[X[:, 0], np.r_[[np.nan] * 5, times[5:]]])
    np.testing.assert_allclose(pipe.transform(rows), standardized(rows), atol=1e-5)


def test_float32_batches_have_float64_products():
    rows = (with_spectrum(3000, [4, 1, 0.25]) + 1e4).astype(np.float32)
    pca = stream(ep.PCA(), rows, range(100, 3000, 100))
    assert_is_pca_of(pca, rows, rtol=1e-10)
    assert pca.transform(rows).dtype == np.float32


def test_a_null_direction_whitens_to_zero():
    rows = np.c_[X, X[:, 0] + X[:, 1]]
    Z = stream(ep.PCA(whiten=True), rows).transform(rows)
    np.testing.assert_allclose(np.cov(Z.T), np.diag([1.0] * 6 + [0]), atol=1e-9)


def test_results_can_be_read_at_any_time():
    pca = ep.PCA(5).partial_fit(X[:1])
    assert (pca.n_samples_, pca.n_features_in_) == (1, 6)
    assert "PCA" in repr(pca) + pca._repr_html_()
    with pytest.raises(ValueError, match="at least 2 rows"):
        pca.transform(X)
    with pytest.raises(ValueError, match="n_components=5"):
        pca.partial_fit(X[1:3]).transform(X)
    assert_is_pca_of(pca.partial_fit(X[3:50]), X[:50])
    assert_is_pca_of(pca.partial_fit(X[50:]), X)
    assert_is_pca_of(pca.fit(X[:20]), X[:20])


def test_the_state_does_not_grow_or_keep_the_callers_buffer():
    pca, buffer, sizes = ep.PCA(2), np.empty((2, 6)), set()
    for start in range(0, 200, 2):
        buffer[:] = X[start : start + 2]
        sizes.add(len(pickle.dumps(pca.partial_fit(buffer))))
    assert_is_pca_of(pca, X)
    assert max(sizes) < 3000


@pytest.mark.parametrize("leading", [[], [ep.Normalize()], [ep.Impute()]], ids=names)
def test_a_bad_batch_changes_nothing(leading):
    pipe = ep.Pipeline([*leading, ep.PCA(3)]).partial_fit(X[:100])
    before = pickle.dumps(pipe)
    spoilt = with_gaps(X) if names(leading) == "Impute" else X.copy()
    spoilt[170, 2] = np.inf
    for batch, weights, message in [
        (spoilt, None, "row 170, column 2"),
        (X[:, :5], None, "5 features"),
        (X[0], None, "1-D"),
        (X * 1e200, None, "rescale"),
        (X, -np.ones(200), "sample_weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            pipe.partial_fit(batch, sample_weight=weights)
        assert pickle.dumps(pipe) == before
    assert_same_fit(pipe.partial_fit(X[100:]), ep.Pipeline(pipe.stages).fit(X), X)


def test_batches_are_matched_by_label():
    frame = pd.DataFrame(X, columns=NAMES)
    pca = ep.PCA(3).partial_fit(frame[:50]).partial_fit(pl.from_pandas(frame.iloc[50:100, ::-1]))
    with pytest.raises(ValueError, match=r"missing.*'a'"):
        pca.partial_fit(frame.rename(columns={"a": "z"}))
    pca.partial_fit(ep.Summary.of(frame.iloc[100:150, ::-1])).partial_fit(X[150:199])
    assert_is_pca_of(pca.partial_fit(frame.iloc[199, ::-1].to_dict()), X)
    assert list(pca.feature_names_in_) == NAMES


@pytest.mark.parametrize(
    ("stages", "culprit"),
    [
        ([ep.RobustScale(), ep.PCA()], "RobustScale"),
        ([ep.PCA(), ep.MinMaxScale()], "MinMaxScale"),
        ([ep.Standardize(), ep.Log1p(), ep.PCA()], "PCA.*Log1p"),
        ([ep.Impute(), ep.Normalize(), ep.PCA()], "PCA.*Impute.*Normalize"),
    ],
)
def test_what_needs_the_rows_again_is_refused_at_once(stages, culprit):
    pipe = ep.Pipeline(stages)
    with pytest.raises(ValueError, match=culprit):
        pipe.partial_fit(X)
    assert not hasattr(pipe, "n_samples_")


@pytest.mark.parametrize("first", [X[:80], ep.Summary.of(X[:80])], ids=["rows", "summary"])
@pytest.mark.parametrize(
    "stages",
    [
        [ep.PCA(3, standardize=True, whiten=True)],
        [ep.MinMaxScale()],
        [ep.Scale({0: 5}), ep.PCA(3)],
        [ep.Impute(), ep.PCA(3)],
    ],
    ids=names,
)
def test_partial_fit_continues_a_fit(stages, first):
    rest = with_gaps(X[80:]) if isinstance(stages[0], ep.Impute) else X[80:]
    pipe = ep.Pipeline(stages).fit(first).partial_fit(rest)
    assert_same_fit(pipe, ep.Pipeline(stages).fit(np.r_[X[:80], rest]), X)


@pytest.mark.parametrize(
    "leading",
    [[ep.Normalize()], [ep.Log1p(), ep.Impute()], [ep.Impute(), ep.Log1p()]],
    ids=names,
)
def test_partial_fit_continues_a_weighted_fit_with_leading_stages(leading):
    stages, weights = [*leading, ep.PCA(3)], some_weights(200) * 50
    rows = np.r_[X[:80], with_gaps(X[80:]) if len(leading) == 2 else X[80:]]
    pipe = ep.Pipeline(stages).fit(rows[:80], sample_weight=weights[:80])
    pipe.partial_fit(rows[80:], sample_weight=weights[80:])
    assert_same_fit(pipe, ep.Pipeline(stages).fit(rows, sample_weight=weights), rows)


def test_partial_fit_never_starts_again_in_silence():
    wide = correlated(20, 400)
    for stage, rows in [
        (ep.from_bytes(ep.PCA(2).partial_fit(X).to_bytes()), X),
        (pickle.loads(pickle.dumps(ep.PCA(2).fit(X))), X),
        (ep.PCA(2).fit(wide), wide),
        (ep.Pipeline([ep.Impute(), ep.PCA(2)]).fit(with_gaps(X)), X),
        (ep.Pipeline([ep.Center()]).partial_fit(X).set_params(center=ep.PCA(2)), X),
        (ep.Pipeline([ep.Log1p(), ep.PCA()]).partial_fit(X).set_params(log1p=ep.Normalize()), X),
    ]:
        before = stage.transform(rows)
        with pytest.raises(ValueError, match="cannot continue"):
            stage.partial_fit(rows)
        np.testing.assert_array_equal(stage.transform(rows), before)


def test_new_parameters_apply_from_the_next_batch():
    pca = ep.PCA(2).partial_fit(X[:100]).set_params(n_components=4, standardize=True)
    assert pca.n_components_ == 2
    assert pca.partial_fit(X[100:]).n_components_ == 4
    assert_is_pca_of(pca, standardized(X))


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
@pytest.mark.parametrize("cut", [1, 4, 100])
def test_a_copy_taken_in_mid_stream_goes_on_by_itself(duplicate, cut):
    rows = with_gaps(X)
    pipe = ep.Pipeline([ep.Impute(), ep.PCA(2)]).partial_fit(rows[:cut])
    if cut > 1:
        pipe.transform(rows)
    twin = duplicate(duplicate(pipe)).partial_fit(rows[cut:])
    assert pipe.n_samples_ == cut
    assert twin.to_bytes() == pipe.partial_fit(rows[cut:]).to_bytes()


JOB = """
    import os, pickle, signal, sys
    from pathlib import Path
    import eigenpipe as ep, numpy as np

    folder, dies_at = Path(sys.argv[1]), int(sys.argv[2])
    rows, checkpoint = np.load(folder / "rows.npy"), folder / "checkpoint"
    pipe, done = ep.Pipeline([ep.Impute(), ep.Standardize(), ep.PCA(3)]), 0
    if checkpoint.exists():
        pipe, done = pickle.loads(checkpoint.read_bytes())
    for batch in range(done, 10):
        pipe.partial_fit(rows[20 * batch : 20 * batch + 20])
        if batch == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)
        checkpoint.write_bytes(pickle.dumps((pipe, batch + 1)))
    pipe.save(folder / "model")
"""


@on_posix
def test_a_killed_job_resumes_to_the_same_bytes(tmp_path):
    rows = with_gaps(X)
    np.save(tmp_path / "rows.npy", rows)
    command = [sys.executable, "-c", textwrap.dedent(JOB), tmp_path]
    assert subprocess.run([*command, "6"]).returncode == -signal.SIGKILL
    subprocess.run([*command, "-1"], check=True)
    whole = stream(
        ep.Pipeline([ep.Impute(), ep.Standardize(), ep.PCA(3)]), rows, range(20, 200, 20)
    )
    assert (tmp_path / "model").read_bytes() == whole.to_bytes()
