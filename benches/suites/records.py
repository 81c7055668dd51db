"""Records: a dict, a list, a list of records and a one-row frame, with and without text."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import eigenpipe as ep

from ..harness import OURS, Row, against_fastest, power_law
from .latency import race_statements

LEVELS = [3, 5, 12, 20, 30, 80, 150, 200]
#: Each case's input, the same by hand, and its target.
BY_HAND = {
    "a dict": ("record", "np.array([record[name] for name in labels]) @ W + b", 2),
    "a list": ("values", "np.array(values) @ W + b", 2),
    "1,000 records": (
        "records",
        "np.array([[own[name] for name in labels] for own in records]) @ W + b",
        2,
    ),
    # Two frames take turns, so that neither side meets the labels' object that it last saw.
    "one row of pandas": (
        "(frame := frames[frame is frames[0]])",
        "(frame := frames[frame is frames[0]]).columns.equals(index) and frame.to_numpy() @ W",
        1 / 1.4,
    ),
    "one row of polars": ("polars", "polars.columns == labels and polars.to_numpy() @ W", 1 / 1.4),
}


def numeric() -> Iterator[Row]:
    labels = [f"column {index}" for index in range(30)]
    table = pd.DataFrame(power_law(1000, 30), columns=labels)
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(5), ep.Whiten()]).fit(table)
    W, b = pipe.to_affine()
    # Through JSON, a record's keys are not the labels' own objects.
    records = json.loads(json.dumps(table.to_dict("records")))
    names = {"np": np, "pipe": pipe, "W": W, "b": b, "labels": labels, "index": table.columns}
    names |= {"records": records, "record": records[0], "values": list(records[0].values())}
    names |= {"frames": [pd.DataFrame([own]) for own in records[:2]], "frame": None}
    names |= {"polars": pl.DataFrame(records[:1])}
    for case, (given, by_hand, target) in BY_HAND.items():
        statements = {OURS: f"pipe.transform({given})", "by hand": by_hand}
        statements = {name: f"global frame; {code}" for name, code in statements.items()}
        yield against_fastest(f"{case}, 30 → 5", race_statements(statements, names), target)


def _session(path: Path) -> tuple[Any, list[tuple[str, Any]]]:
    """A session on one thread, and the name and dtype of each of its inputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs = session.get_inputs()
    return session, [(own.name, object if "string" in own.type else np.float32) for own in inputs]


def mixed(folder: Path) -> Iterator[Row]:
    rng, numbers = np.random.default_rng(0), [f"n{index}" for index in range(20)]
    table = pd.DataFrame(power_law(10_000, 20, np.float32), columns=numbers)
    texts = [f"t{index}" for index in range(len(LEVELS))]
    for label, count in zip(texts, LEVELS, strict=True):
        table[label] = pd.Series(
            [f"level {at}" for at in rng.integers(count, size=10_000)], dtype=object
        )
    groups = [("numeric", [ep.Impute(), ep.Standardize()]), ("categorical", ep.OneHot())]
    pipe = ep.Pipeline([ep.Columns(groups), ep.PCA(16)]).fit(table)
    columns = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        ("texts", OneHotEncoder(sparse_output=False), texts),
    ]
    theirs = make_pipeline(ColumnTransformer(columns), PCA(16)).fit(table)
    (folder / "theirs.onnx").write_bytes(to_onnx(theirs, table[:1]).SerializeToString())
    pipe.to_onnx(folder / "ours.onnx")

    record = json.loads(table.iloc[0].to_json())
    names = {"pipe": pipe, "theirs": theirs, "record": record, "frame": pd.DataFrame([record])}
    names["polars"] = pl.DataFrame([record])
    for name in ("theirs", "ours"):
        session, inputs = _session(folder / f"{name}.onnx")
        names["feed"] = {label: np.array([[record[label]]], dtype) for label, dtype in inputs}
        names[f"{name}_session"] = session
        scores = session.run(None, names["feed"])[0][0]
        np.testing.assert_allclose(abs(scores[:3]), abs(pipe.transform(record)[:3]), atol=1e-2)
    statements = {
        "dict": "pipe.transform(record)",
        "pandas": "pipe.transform(frame)",
        "polars": "pipe.transform(polars)",
        "our graph": "ours_session.run(None, feed)",
        "scikit-learn": "theirs.transform(frame)",
        "ONNX Runtime": "theirs_session.run(None, feed)",
    }
    times, note = race_statements(statements, names), "the rival's input is made beforehand"
    for case, ours, rival, target in [
        ("a dict", "dict", "scikit-learn", 2000),
        ("a dict", "dict", "ONNX Runtime", 10),
        ("one row of pandas", "pandas", "scikit-learn", None),
        ("one row of polars", "polars", "scikit-learn", None),
        ("our ONNX graph", "our graph", "ONNX Runtime", None),
    ]:
        pair = {OURS: times[ours], rival: times[rival]}
        yield against_fastest(f"{case}, 20 numbers and 8 texts → 16", pair, target, note)


def run() -> Iterator[Row]:
    yield from numeric()
    with tempfile.TemporaryDirectory() as folder:
        yield from mixed(Path(folder))
