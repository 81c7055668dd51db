"""Latency: one float32 row, batches of 32, calls from C, and the first row after import."""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import onnxruntime

import eigenpipe as ep

from ..harness import OURS, ROUNDS, SAMPLE_SECONDS, Row, against_fastest, duration, power_law

ROOT = Path(__file__).parents[2]
#: Inputs, outputs, and the target for one row.
SHAPES = [(30, 5, 4), (128, 32, 3), (768, 64, 2)]
BATCH = 32
C_CALLS = 50_000
CARGO_PROFILE = "release"
FIRST_ROW_SECONDS = 0.030
FIRST_ROW = """
import os, sys, time
import numpy as np
row, threads = np.ones(int(sys.argv[2]), np.float32), len(os.listdir("/proc/self/task"))
start = time.perf_counter()
{}
print(time.perf_counter() - start, len(os.listdir("/proc/self/task")) - threads)
"""


def race_statements(statements: dict[str, str], names: dict[str, Any]) -> dict[str, float]:
    """As `harness.race`, without a wrapper whose call would be a good part of the time."""
    timers = {name: timeit.Timer(code, globals=names) for name, code in statements.items()}
    best = {name: timer.timeit(100) / 100 for name, timer in timers.items()}
    for _ in range(2 * ROUNDS):
        for name, timer in timers.items():
            calls = max(1, int(SAMPLE_SECONDS / best[name]))
            best[name] = min(best[name], timer.timeit(calls) / calls)
    return best


def time_in_python(pipe: ep.Stage, x: Any, folder: Path) -> dict[str, float]:
    inputs = pipe.n_features_in_
    b = pipe.transform(np.zeros(inputs))
    W = (pipe.transform(np.eye(inputs)) - b).astype(np.float32)
    b = b.astype(np.float32)
    linear = faiss.LinearTransform(*W.shape, True)
    faiss.copy_array_to_vector(W.T.ravel(), linear.A)
    faiss.copy_array_to_vector(b, linear.b)
    linear.is_trained = True
    pipe.to_onnx(folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")

    rows = np.atleast_2d(x)
    names = {"pipe": pipe, "x": x, "W": W, "b": b, "linear": linear, "rows": rows}
    names |= {"session": session, "feed": {"X": rows}}
    statements = {
        OURS: "pipe.transform(x)",
        "NumPy": "x @ W + b",
        "faiss": "linear.apply(rows)",
        "ONNX Runtime": "session.run(None, feed)",
    }
    exact = pipe.transform(x.astype(np.float64)).ravel()
    for code in statements.values():
        np.testing.assert_allclose(np.ravel(eval(code, names)), exact, atol=1e-3)
    return race_statements(statements, names)


def build_c_timer(folder: Path) -> Path:
    cargo = ["cargo", "build", "-q", "-p", "eigenpipe-capi", "--profile", CARGO_PROFILE]
    built = subprocess.check_output([*cargo, "--message-format=json"], cwd=ROOT)
    files = json.loads(built.splitlines()[-2])["filenames"]
    [library] = [name for name in files if name.endswith(".a")]
    source, program = Path(__file__).with_suffix(".c"), folder / "latency"
    options = ["-O2", f"-I{ROOT}/rust/capi/include", "-o", program]
    subprocess.run(["cc", *options, source, library, "-pthread", "-ldl", "-lm"], check=True)
    return program


def time_in_c(program: Path, pipe: ep.Stage, x: Any, folder: Path) -> Any:
    """The median and the 99th percentile of a call, in seconds."""
    model, rows, scores = folder / "model.safetensors", folder / "rows", folder / "scores"
    pipe.save(model)
    x.tofile(rows)
    count = len(np.atleast_2d(x))
    printed = subprocess.check_output([program, model, rows, str(count), str(C_CALLS), scores])
    assert scores.read_bytes() == pipe.transform(x).tobytes()
    return np.percentile(np.array(printed.split(), float), [50, 99]) * 1e-9


def first_row(pipe: ep.Stage, folder: Path) -> Row:
    pipe.save(folder / "model.safetensors")
    # An installed package has its bytecode, so the first run must be free to write it.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}

    def measure(code: str) -> tuple[float, int]:
        arguments = [folder / "model.safetensors", str(pipe.n_features_in_)]
        command = [sys.executable, "-c", FIRST_ROW.format(code), *arguments]
        seconds, threads = subprocess.check_output(command, env=environment).split()
        return float(seconds), int(threads)

    ours = [
        measure("import eigenpipe as ep; ep.load(sys.argv[1]).transform(row)") for _ in range(7)
    ]
    theirs = min(measure("from sklearn.decomposition import PCA")[0] for _ in range(2))
    seconds, threads = min(ours)[0], max(threads for _, threads in ours)
    return Row(
        f"import, load and first row, {pipe.n_features_in_} → {pipe.n_components_}",
        duration(seconds),
        f"{duration(theirs)} (importing scikit-learn's PCA)",
        theirs / seconds,
        theirs / FIRST_ROW_SECONDS,
        f"after NumPy; {threads} threads started",
    )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, from_c = Path(name), []
        program = build_c_timer(folder)
        for count in (1, BATCH):
            for inputs, outputs, target in SHAPES:
                X = power_law(2000, inputs, np.float32)
                pipe = ep.Pipeline([ep.Standardize(), ep.PCA(outputs), ep.Whiten()]).fit(X)
                x = X[0] if count == 1 else X[:count]
                case = f"{'one row' if count == 1 else f'{count} rows'}, {inputs} → {outputs}"
                times = time_in_python(pipe, x, folder)
                yield against_fastest(case, times, target if count == 1 else 1)
                median, tail = time_in_c(program, pipe, x, folder)
                note = f"median; 99th percentile {duration(tail)}; clock readings included"
                from_c.append(
                    against_fastest(f"{case}, from C", times | {OURS: median}, None, note)
                )
        yield from from_c
        yield first_row(pipe, folder)
