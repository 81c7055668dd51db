"""Adds the golden files that are missing: `PYTHONPATH=tests python tests/golden/make.py`.

A file that exists is never written again, since every later release must read it as it is. The
expected numbers come from the specification and from NumPy, not from eigenpipe.
"""

import json
from pathlib import Path

import format_reference
import numpy as np
import pandas as pd

import eigenpipe as ep

FOLDER = Path(__file__).parent
RNG = np.random.default_rng(1)
TRAINING = (RNG.normal(size=(12, 3)) @ RNG.normal(size=(3, 3)) + [1, -2, 0.5]).round(2)
ROWS = np.array([[0.5, -1.25, 2.0], [0.0, 0.0, 0.0], [-3.0, 1e-3, 0.25]])


class Landmarks(ep.Stage):
    """A kernel step with arbitrary weights. Only "rbf" has an inverse, through another kernel."""

    needs = "nothing"
    affine = False

    def __init__(self, kernel):
        self.kernel = kernel

    def learn(self, summary):
        rng = np.random.default_rng(2)
        then = ep.Affine(*rng.normal(size=(2, 4)), rng.normal(size=(4, 2)), rng.normal(size=2))
        back = ep.Affine(matrix=rng.normal(size=(5, 3)))
        inverse = ep.KernelMap("rbf", rng.normal(size=(5, 2)), back, gamma=0.5)
        return ep.KernelMap(
            self.kernel,
            TRAINING[:4],
            then,
            gamma=0.25,
            coef0=-0.5,
            inverse=inverse if self.kernel == "rbf" else None,
        )


class Tables(ep.Stage):
    """A lookup with arbitrary rows, which accepts any level."""

    needs = "nothing"
    affine = False

    def learn(self, summary):
        return ep.Lookup([[2, 0.25, 0]], [[[1, 2], [-3, 0.5], [4, 4]]], unknown=[[0, -1]])


def fitted(*stages, X=TRAINING, metadata=None):
    return ep.Pipeline(stages).fit(X).to_bytes(metadata)


def models():
    labelled = pd.DataFrame(TRAINING, columns=["height", 7, 'µ "x"'])
    yield "affine", fitted(ep.PCA(2, standardize=True, whiten=True), X=labelled)
    yield "affine_with_inverse", fitted(ep.Whiten(0.1))
    yield "metadata", fitted(ep.Center(), metadata={"by": "µ", "runs": [1, 2.5, None]})
    yield "impute", fitted(ep.Impute())
    yield "regression_fill", fitted(ep.Impute("em"))
    yield "regression_fill_factors", fitted(ep.Impute("em"), X=TRAINING[:3])
    yield "log1p", fitted(ep.Log1p())
    # No stage learns this step: it is what the inverse of a model holds.
    entry, tensors = format_reference.read(fitted(ep.Log1p()))
    entry["content"]["steps"] = [{"kind": "expm1"}]
    yield "expm1", format_reference.write(entry, tensors)
    yield "normalize", fitted(ep.Normalize())
    yield "normalize_l1", fitted(ep.Normalize("l1"))
    yield "normalize_max", fitted(ep.Normalize("max"))
    yield "standardize_rows", fitted(ep.Normalize("standard"))
    yield "clip", fitted(ep.Winsorize(0.2, 0.7))
    yield "is_missing", fitted(ep.MissingIndicator())
    yield "yeo_johnson", fitted(ep.PowerTransform())
    yield "piecewise", fitted(ep.QuantileTransform(), X=TRAINING.round())
    yield "normal_scores", fitted(ep.QuantileTransform("normal", 5))
    # These two are also what the inverse of a model holds.
    entry, tensors = format_reference.read(fitted(ep.PowerTransform()))
    entry["content"]["steps"] = [{"kind": "yeo_johnson_inverse"}]
    yield "yeo_johnson_inverse", format_reference.write(entry, tensors)
    entry, tensors = format_reference.read(fitted(ep.QuantileTransform(n_quantiles=5)))
    entry["content"]["steps"] = [{"kind": "normal_scores_inverse"}]
    tensors |= {
        "steps.0.knots": tensors["steps.0.values"],
        "steps.0.values": tensors["steps.0.knots"],
    }
    yield "normal_scores_inverse", format_reference.write(entry, tensors)
    for code in ("int8", "binary"):
        yield code, fitted(ep.Center(), ep.Rotate(), ep.Quantize(code))
    groups = [([2], Tables()), ([1, 0], [ep.Standardize(), ep.PCA()]), ([0], ep.Log1p())]
    yield "branches", fitted(ep.Columns(groups))
    levels = np.c_[TRAINING[:, :2], np.resize(ROWS[:, 2], len(TRAINING))]
    yield "lookup", fitted(ep.Columns([([2], ep.OneHot(unknown="ignore"))]), X=levels)
    for kernel in ("rbf", "polynomial", "cosine"):
        yield f"kernel_{kernel}", fitted(Landmarks(kernel))


def add(name, data, **expected):
    path, version = FOLDER / f"{name}.safetensors", format_reference.read(data)[0]["format"]
    if path.exists() and format_reference.read(path.read_bytes())[0]["format"] != version:
        path = FOLDER / f"{name}_format_{version}.safetensors"
    if not path.exists():
        path.write_bytes(data)
        lines = (
            f'"{key}": {json.dumps(np.where(np.isnan(values), None, values).tolist())}'
            for key, values in expected.items()
        )
        path.with_suffix(".json").write_text("{\n  " + ",\n  ".join(lines) + "\n}\n")


def add_recipe():
    """A model with levels of text, which takes records where the others take three numbers."""
    path = FOLDER / "tables" / "recipe.safetensors"
    if path.exists():
        return
    frame = pd.DataFrame(
        {"city": ["Oslo", "Rome", "Køge"] * 4, "pet": ["cat", None, "dog", "cat"] * 3}
    )
    frame["age"] = np.where(np.arange(12) == 5, np.nan, TRAINING[:, 0])
    groups = [
        (["city"], ep.OneHot()),
        (["pet"], ep.OneHot(min_frequency=4)),
        (["age"], ep.Impute()),
    ]
    data = fitted(ep.Columns(groups), ep.PCA(2), X=frame)
    records = [
        {"city": "Køge", "pet": "cat", "age": 1.5},
        {"city": "Oslo", "pet": None, "age": None},
        {"city": "Rome", "pet": "axolotl", "age": -2},
    ]
    output = format_reference.transform(data, format_reference.encode(data, records))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    path.with_suffix(".json").write_text(
        json.dumps({"records": records, "output": output.tolist()}) + "\n"
    )


if __name__ == "__main__":
    add_recipe()
    for name, data in models():
        rows = np.where(np.eye(3), np.nan, ROWS) if name in ("impute", "is_missing") else ROWS
        rows = np.where(np.tri(3), np.nan, ROWS) if name.startswith("regression_fill") else rows
        expected = {"input": rows, "output": format_reference.transform(data, rows)}
        if name not in ("kernel_polynomial", "kernel_cosine"):
            expected["restored"] = format_reference.inverse_transform(data, expected["output"])
        add(name, data, **expected)
    for name, rows in [("summary", TRAINING), ("summary_of_rows", TRAINING[:2, [0, 1, 2] * 3])]:
        summary = ep.Summary.of(rows).to_bytes()
        add(name, summary, count=len(rows), mean=rows.mean(axis=0), covariance=np.cov(rows.T))
    rows = np.c_[TRAINING[:, 0], np.tile(np.eye(3), (4, 1))]
    summary = ep.Summary.of({"age": rows[:, 0], "city": ["Køge", "Oslo", None] * 4}).to_bytes()
    add("summary_of_levels", summary, count=12, mean=rows.mean(axis=0), covariance=np.cov(rows.T))
