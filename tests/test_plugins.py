"""Stages that users write."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from conftest import ROOT
from support import correlated, run_python

import eigenpipe as ep

X = correlated()


@dataclass(frozen=True)
class Returning(ep.Stage):
    step: object

    def learn(self, summary):
        return self.step


class Spy(ep.Stage):
    """Records all that a summary tells, though it declares only the default needs."""

    def learn(self, summary):
        names = [
            "n_samples",
            "mean",
            "variance",
            "minimum",
            "maximum",
            "covariance",
            "loadings",
            "labels",
        ]
        Spy.seen = {name: getattr(summary, name) for name in names}
        Spy.seen |= {"eigen": summary.eigen(2), "batches": list(summary.batches())}
        return ep.Affine(attributes={"width": summary.n_features})


@pytest.mark.parametrize(
    "before", [ep.Scale([1, -2, 3, 4, 5, 6]), ep.PCA(4, standardize=True), ep.Log1p()]
)
def test_a_summary_describes_the_data_as_the_stage_sees_them(before):
    model = ep.Pipeline([before, Spy()]).fit(X)
    rows, seen = before.fit_transform(X), Spy.seen
    expected = {
        "n_samples": 200,
        "mean": rows.mean(0),
        "variance": rows.var(0, ddof=1),
        "minimum": rows.min(0),
        "maximum": rows.max(0),
        "covariance": np.cov(rows.T),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(seen[name], values, atol=1e-12, err_msg=name)
    values, vectors = seen["eigen"]
    np.testing.assert_allclose(values, np.linalg.eigvalsh(np.cov(rows.T))[:-3:-1])
    np.testing.assert_allclose(np.cov(rows.T) @ vectors, vectors * values, atol=1e-11)
    np.testing.assert_allclose(
        np.concatenate([batch for batch, _ in seen["batches"]]), rows, atol=1e-12
    )
    np.testing.assert_array_equal(seen["loadings"], getattr(before, "loadings_", None))
    assert model.attributes_["width"] == rows.shape[1]


def test_asking_a_summary_for_rows_that_are_gone_names_the_stage():
    with pytest.raises(ValueError, match=r"Spy.*rows"):
        Spy().fit(ep.Summary.of(X))


@pytest.mark.parametrize("shape", [(6, 6), (6, 3), (6, 9)])
def test_an_affine_step_and_its_inverse(shape):
    rng = np.random.default_rng(0)
    center, scale, matrix, offset = (rng.normal(size=size) for size in (6, 6, shape, shape[1]))
    model = Returning(ep.Affine(center, scale, matrix, offset)).fit(X)
    mapped = ((X - center) * scale) @ matrix + offset
    np.testing.assert_allclose(model.transform(X), mapped, atol=1e-12)
    restored = (mapped - offset) @ np.linalg.pinv(matrix) / scale + center
    np.testing.assert_allclose(model.inverse_transform(mapped), restored, atol=1e-10)
    assert model.get_feature_names_out()[0] == "returning0"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (ep.Affine(center=np.zeros(5)), "center has 5 entries"),
        (ep.Affine(scale=np.full(6, np.inf)), "scale holds NaN or infinity"),
        (ep.Affine(scale=np.ones((6, 1))), "scale must be 1-D"),
        (ep.Affine(matrix=np.ones((5, 2))), "matrix has 5 rows"),
        (ep.Affine(matrix=np.full((6, 2), np.nan)), "matrix holds NaN"),
        (ep.Affine(matrix=np.ones((6, 0))), "empty"),
        (ep.Affine(matrix=np.ones((6, 2)), offset=np.ones(6)), "offset has 6 entries"),
        (ep.Affine(attributes={"score": np.nan}), "'score'"),
    ],
)
def test_a_bad_step_names_its_stage(step, cause):
    with pytest.raises(ValueError, match=f"Returning.*{cause}"):
        ep.Pipeline([ep.Center(), Returning(step), ep.PCA(1)]).fit(X)


def test_returning_something_else_names_the_stage():
    with pytest.raises(TypeError, match=r"Returning\.learn"):
        Returning(np.eye(6)).fit(X)


def test_an_installed_plugin_is_found_by_its_entry_point_and_its_model_loads_without_it(tmp_path):
    site, saved = tmp_path / "site", tmp_path / "model.safetensors"
    install = ["install", "--quiet", "--no-deps", "--target", site, ROOT / "examples" / "plugin"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    np.save(tmp_path / "X.npy", X)
    run_python(f"""
        import sys, numpy as np, eigenpipe as ep
        sys.path.append({str(site)!r})
        pareto = ep.from_config({{"stage": "eigenpipe_pareto.Pareto", "params": {{"power": 0.5}}}})
        X = np.load({str(tmp_path / "X.npy")!r})
        ep.Pipeline([pareto, ep.PCA(2)]).fit(X).save({str(saved)!r})
    """)

    model = ep.load(saved)
    np.testing.assert_allclose(
        model.transform(X), ep.PCA(2, standardize=True).fit_transform(X), atol=1e-12
    )
    with pytest.raises(ValueError, match=r"eigenpipe_pareto\.Pareto"):
        model.fit(X)


def test_a_plugin_may_be_annotated_with_names_that_only_a_type_checker_imports():
    class Times(ep.Stage):
        def __init__(self, factor: NeverImported = 2.0):  # noqa: F821
            self.factor = factor

        def learn(self, summary):
            return ep.steps.Affine(scale=np.full(summary.n_features, self.factor))

    assert Times().fit_transform([[1.0], [2.0]]).tolist() == [[2.0], [4.0]]
