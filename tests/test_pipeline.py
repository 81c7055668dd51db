"""The fitted stages of a pipeline, and the models that are derived from a fit."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn import preprocessing
from support import correlated, exact_pca, run_python

import eigenpipe as ep
from eigenpipe import diagnostics, plot

X = correlated(300, 8)
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))
SOURCES = np.random.default_rng(0).laplace(size=(3000, 3))
CHANNELS = SOURCES @ np.random.default_rng(1).normal(size=(3, 8)) + 0.01 * correlated(3000, 8)
COPIES = {
    "fitted": lambda model: model,
    "loaded": lambda model: ep.from_bytes(model.to_bytes()),
    "pickled": lambda model: pickle.loads(pickle.dumps(model)),
}


def long_pipeline():
    inner = ep.Pipeline([ep.PCA(), ep.TopK(4)])
    return ep.Pipeline(
        [ep.Impute(), "passthrough", ep.Log1p(), ep.Standardize(), inner, ep.Whiten()]
    )


def covariances(rows, scores):
    return np.cov(rows.T, (scores / scores.std(axis=0, ddof=1)).T)[: rows.shape[1], rows.shape[1] :]


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
@pytest.mark.parametrize("data", [X, FRAME], ids=["array", "frame"])
def test_stages_and_slices_compose_to_the_whole(copy, data):
    pipe = copy(long_pipeline().fit(data))
    expected = pipe.transform(data)
    assert (len(pipe), pipe[1]) == (6, "passthrough")
    for cut in range(7):
        assert_allclose(pipe[cut:].transform(pipe[:cut].transform(data)), expected, atol=1e-12)
    rows = data
    for stage in (pipe[0], pipe["log1p"], pipe.named_steps.standardize, *pipe[4], pipe[-1]):
        rows = copy(stage).transform(rows)
    assert_allclose(rows, expected, atol=1e-12)
    assert pipe[4]["pca"].n_components_ == 4


def test_stages_are_copies():
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(3)]).fit(X)
    pipe["pca"].set_params(n_components=1).fit(X)
    assert pipe.fit(X).n_components_ == 3


@pytest.mark.parametrize(
    ("ours", "theirs", "names"),
    [
        (ep.Standardize(0), preprocessing.StandardScaler(), "mean_ scale_"),
        (ep.RobustScale(), preprocessing.RobustScaler(), "center_ scale_"),
        (ep.MinMaxScale(), preprocessing.MinMaxScaler(), "data_min_ data_max_ data_range_ scale_"),
    ],
)
def test_attributes_are_scikit_learns(ours, theirs, names):
    pipe = ep.from_bytes(ep.Pipeline([ep.Scale([2] * 8), ours, ep.PCA(2)]).fit(X).to_bytes())
    for name in names.split():
        assert_allclose(getattr(pipe[1], name), getattr(theirs.fit(2 * X), name))


def test_a_stage_offers_only_what_it_has():
    assert_allclose(ep.PCA(standardize=True).fit(X).scale_, X.std(axis=0, ddof=1))
    assert not {"mixing_", "components_", "scale_"} & set(dir(ep.Center))


@pytest.mark.parametrize("after", [[], [ep.Whiten()], [ep.MinMaxScale()], [ep.Normalize()]])
def test_truncate_equals_a_fit_with_fewer_components(after):
    short, refit = (ep.Pipeline([ep.Standardize(), ep.PCA(k), *after]).fit(X) for k in (6, 2))
    short = short.truncate(2)
    assert_allclose(short.transform(X), refit.transform(X), atol=1e-12)
    assert_allclose(diagnostics.t2_and_q(short, X), diagnostics.t2_and_q(refit, X))
    assert short.noise_variance_ == pytest.approx(refit.noise_variance_)
    assert short.to_config() == refit.to_config()


def test_truncate_before_a_stage_that_learnt_from_all_components_needs_a_refit():
    with pytest.raises(ValueError, match="need a refit, since Impute"):
        ep.Pipeline([ep.PCA(4), ep.Impute("em")]).fit(correlated()).truncate(2)


def test_truncate_after_a_rotation_needs_a_refit():
    with pytest.raises(ValueError, match=r"refit.*Varimax"):
        ep.Pipeline([ep.PCA(4), ep.Varimax()]).fit(X).truncate(2)


def test_to_affine():
    pipe = ep.Pipeline([ep.MinMaxScale(), ep.PCA(4, whiten=True), ep.Varimax()]).fit(X)
    W, b = pipe.to_affine()
    assert_allclose(X @ W + b, pipe.transform(X), atol=1e-12)
    with pytest.raises(ValueError, match="Log1p"):
        ep.Pipeline([ep.Log1p(), ep.PCA()]).fit(X).to_affine()


@pytest.mark.parametrize(
    "stages",
    [
        [ep.ICA(3)],
        [ep.PCA(3), ep.ICA()],
        [ep.PCA(3), ep.Scale([-1, 1, 1]), ep.Varimax()],
        [ep.ICA(3), ep.SparsePCA(2, alpha=0.01)],
    ],
    ids=repr,
)
def test_loadings_are_covariances_with_the_columns(stages):
    pipe = ep.Pipeline(stages).fit(CHANNELS)
    assert_allclose(pipe.loadings_, covariances(CHANNELS, pipe.transform(CHANNELS)), atol=1e-8)
    assert f"x{abs(pipe.loadings_[:, 0]).argmax()}" in ep.describe(pipe)
    if isinstance(stages[-1], ep.ICA):
        assert_allclose(pipe.mixing_, pipe.loadings_)
        assert plot.correlation_circle(pipe).get_xlabel().startswith("ica0")


def test_a_pickle_names_nothing_private_so_skops_stores_it():
    pipe = long_pipeline().fit(FRAME)
    texts = [text for _, text, _ in pickletools.genops(pickle.dumps(pipe)) if type(text) is str]
    assert [text for text in texts if text.startswith("eigenpipe")] == ["eigenpipe"]
    data = skops.io.dumps(pipe)
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert_allclose(loaded.transform(FRAME), pipe.transform(FRAME))


class Jacobi(ep.Stage):
    """A decomposition that the package knows nothing about."""

    needs, role = "covariance", "pca"

    def learn(self, summary):
        values, vectors = np.linalg.eigh(summary.covariance)
        return ep.Affine(
            summary.mean, matrix=vectors[:, ::-1], orthonormal=True, variance=values[::-1]
        )


def test_a_plugin_can_be_the_decomposition():
    ours, theirs = (
        ep.Pipeline([ep.Standardize(), pca, ep.Kaiser(), ep.Whiten()]).fit(FRAME)
        for pca in (Jacobi(), ep.PCA())
    )
    ours = ep.from_bytes(ours.to_bytes())
    assert_allclose(ours.explained_variance_, theirs.explained_variance_)
    assert_allclose(abs(ours.loadings_), abs(theirs.loadings_))
    assert_allclose(diagnostics.t2_and_q(ours, X), diagnostics.t2_and_q(theirs, X))
    assert_allclose(diagnostics.control_limits(ours, X), diagnostics.control_limits(theirs, X))
    assert plot.biplot(ours, X).get_xlabel() == plot.biplot(theirs, X).get_xlabel()
    assert "PC2" in ep.describe(ours)
    assert_allclose(Jacobi().fit(X).truncate(2).explained_variance_, exact_pca(X)[0][:2])


def test_types_as_users_meet_them(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "from typing import Any, assert_type\n"
        "import numpy as np, numpy.typing as npt, eigenpipe as ep\n"
        "X = np.ones((9, 3))\n"
        "model = assert_type(ep.PCA(2).fit(X), ep.PCA)\n"
        "assert_type(model.transform(X), npt.NDArray[Any])\n"
        "assert_type(ep.diagnostics.control_limits(model, X).q, float)\n"
        "ep.plot.scree\n"
        "ep.PAC\n"
    )
    code = f"from mypy import api; print(api.run([{str(program)!r}, '--follow-imports=silent'])[0])"
    errors = [line for line in run_python(code, 300).splitlines() if ": error:" in line]
    assert len(errors) == 1
    assert '"PAC"' in errors[0]
