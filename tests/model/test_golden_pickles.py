"""Pickles that each release wrote keep opening, and their streams keep going."""

import pickle

import numpy as np
import pytest
from golden.pickles.make import (
    FITS,
    FOLDER,
    FRAME,
    STREAMS,
    TALL,
    WEIGHTS,
    WIDE,
    every_stage,
    stages_of_0_2,
)
from support import run_python

import eigenpipe as ep


@pytest.fixture(params=["0.1.0", "0.2.0"])
def golden(request):
    return lambda name: pickle.loads((FOLDER / request.param / f"{name}.pickle").read_bytes())


def test_unfitted_stages(golden):
    assert golden("unfitted").get_params() == ep.PCA(0.9, whiten=True).get_params()
    assert golden("unfitted").fit(TALL).n_features_in_ == 5
    for stored, stage in zip(golden("every_stage"), every_stage(), strict=True):
        assert stored.to_config() == stage.to_config()


@pytest.mark.parametrize("name", FITS)
def test_fitted_pipelines(golden, name):
    stored, fresh = golden(name), ep.Pipeline(FITS[name]).fit(FRAME)
    for model in (stored, pickle.loads(pickle.dumps(stored)), ep.from_bytes(stored.to_bytes())):
        scores = model.transform(FRAME.iloc[:, ::-1])
        np.testing.assert_allclose(scores, fresh.transform(FRAME), atol=1e-4)
        np.testing.assert_allclose(model.explained_variance_, fresh.explained_variance_)
        np.testing.assert_allclose(
            model.inverse_transform(scores), fresh.inverse_transform(scores), atol=1e-3
        )
        assert ep.describe(model) == ep.describe(fresh)


def test_settings_alignment_and_conversion(golden):
    assert list(golden("frames_out").transform(FRAME).columns) == ["pca0", "pca1"]
    aligned = ep.PCA(3).fit(TALL).align_to(ep.PCA(3).fit(TALL[:20]), rotate=True)
    np.testing.assert_allclose(golden("aligned").transform(TALL), aligned.transform(TALL))
    expected = 2 * (TALL - TALL.min(axis=0)) / np.ptp(TALL, axis=0) - 1
    np.testing.assert_allclose(golden("converted").transform(TALL), expected, atol=1e-12)
    np.testing.assert_allclose(golden("converted").fit_transform(TALL), expected, atol=1e-12)


@pytest.mark.parametrize(("name", "X"), [("summary", TALL), ("summary_wide", WIDE)])
def test_summaries(golden, name, X):
    weights = WEIGHTS[: len(X)]
    expected = np.cov(X.T, aweights=weights, ddof=0) * len(X) / (len(X) - 1)
    np.testing.assert_allclose(golden(name).covariance, expected, atol=1e-12)
    np.testing.assert_allclose((golden(name) + golden(name)).mean, np.average(X, 0, weights))


@pytest.mark.parametrize("name", STREAMS)
def test_checkpoints_resume(golden, name):
    stages, X, seen = STREAMS[name]
    for stop, model in [(seen, golden(name)), (len(X), golden(name).partial_fit(X[seen:]))]:
        expected = ep.Pipeline(stages).fit(X[:stop]).transform(X)
        np.testing.assert_allclose(model.transform(X), expected, atol=1e-9)


@pytest.mark.parametrize("case", list(stages_of_0_2()), ids=lambda case: case[0])
def test_the_stages_of_0_2(case):
    name, stages, X, seen = case
    stored = pickle.loads((FOLDER / "0.2.0" / f"{name}.pickle").read_bytes())
    model, fresh = stored.partial_fit(X[seen:]) if seen else stored, ep.Pipeline(stages).fit(X)
    np.testing.assert_allclose(model.transform(X), fresh.transform(X), atol=1e-6)
    assert model.to_config() == fresh.to_config()


@pytest.mark.parametrize(("release", "center"), [("0.1.0", True), ("0.2.0", False)])
def test_a_checkpoint_centres_as_its_release_did(release, center):
    stored = pickle.loads((FOLDER / release / "stream_uncentred.pickle").read_bytes())
    expected = ep.PCA(3, standardize=True, center=center).fit_transform(TALL)
    np.testing.assert_allclose(stored.transform(TALL), expected, atol=1e-9)


def test_correlations_after_two_pcas(golden):
    model = golden("two_pcas")
    found = ep.diagnostics.correlations(model)
    seen = TALL if len(found) == TALL.shape[1] else model[0].transform(TALL)
    expected = np.corrcoef(seen, model.transform(TALL), rowvar=False)[:-2, -2:]
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_checkpoint_keeps_its_alignment(golden):
    expected = ep.PCA(3).fit(TALL).align_to(ep.PCA(3).fit(-TALL[:20]), rotate=True)
    resumed = golden("stream_aligned").partial_fit(TALL[30:])
    np.testing.assert_allclose(resumed.transform(TALL), expected.transform(TALL), atol=1e-9)


def test_a_pickle_opens_before_the_package_is_imported():
    path = FOLDER / "0.1.0" / "stream_missing.pickle"
    code = f"import pickle; print(pickle.load(open({str(path)!r}, 'rb')).n_samples_)"
    assert run_python(code) == "30"
