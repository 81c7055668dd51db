"""Files, pickles and configurations: round trips, plugins and failures."""

import errno
import json
import os
import pickle
import signal
import stat
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import format_reference
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import correlated, on_posix, run_python

import eigenpipe as ep
from eigenpipe._params import REGISTRY, defaults

X = correlated()
BUILT_IN = sorted(
    name
    for name, cls in REGISTRY.items()
    if getattr(ep, cls.__name__, None) is cls and cls not in (ep.Stage, ep.Selector, ep.Pipeline)
)
ARGUMENTS = {
    "weights": np.arange(1.0, 7.0),
    "n_components": 2,
    "k": 2,
    "threshold": 0.8,
    "value": 0.5,
    "alpha": 0.1,
    "groups": [(["a", 3], ep.Standardize())],
}


def example(name):
    cls = REGISTRY[name]
    stage = cls(**{key: ARGUMENTS[key] for key in defaults(cls).keys() & ARGUMENTS})
    follows_pca = issubclass(cls, ep.Selector) or cls.role == "rotation"
    return ep.Pipeline([ep.PCA(4), stage]) if follows_pca else stage


@dataclass
class Holder(ep.Stage):
    value: Any = None

    def learn(self, summary):
        return ep.Affine(center=summary.mean, attributes={"extra": [[1.0, 2.0]]})


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_stage_makes_every_round_trip(name, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", 3, "d", "é", '"'])
    stage = example(name).fit(frame)
    stage.save(tmp_path / "model")
    config = json.loads(json.dumps(stage.to_config(), allow_nan=False))
    for copy in (
        ep.load(tmp_path / "model"),
        ep.from_bytes(memoryview(stage.to_bytes())),
        pickle.loads(pickle.dumps(stage)),
        ep.from_config(config).fit(frame),
        ep.load(str(tmp_path / "model")).fit(frame),
    ):
        assert type(copy) is type(stage)
        assert copy.to_config() == config
        assert copy.to_bytes() == (tmp_path / "model").read_bytes()
        np.testing.assert_array_equal(copy.transform(frame.iloc[:, ::-1]), stage.transform(X))


def test_another_process_and_thread_count_give_the_same_bytes():
    code = """
        import hashlib, numpy as np, eigenpipe as ep
        X = np.random.default_rng(0).normal(size=(20_000, 30))
        pipe = ep.Pipeline([ep.Scale({3: 2, 1: 5}), ep.PCA(5, whiten=True)]).fit(X)
        print(hashlib.sha256(pipe.to_bytes()).hexdigest())
    """
    first, second = (run_python(code, EIGENPIPE_NUM_THREADS=n, PYTHONHASHSEED=n) for n in "13")
    assert first == second


def test_a_file_holds_the_parameters_of_its_fit():
    pca = ep.PCA(2).fit(X).set_params(n_components=4)
    assert ep.from_bytes(pca.to_bytes()).n_components == 2


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 0.1, 1e-320, "\0é", -(2**63), 2**100, float("inf")],
        (1, (2.0,), []),
        {"stage": "x", 2: {"tuple": []}, (1, 2): None},
    ],
)
def test_parameters_come_back_as_they_were(value):
    loaded = ep.from_bytes(Holder(value).fit(X).to_bytes())
    assert repr(loaded.value) == repr(value)
    np.testing.assert_array_equal(loaded.attributes_["extra"], [[1, 2]])


@pytest.mark.parametrize(
    "array",
    [
        np.array([[0.1, np.nan]], "f4"),
        np.array([2**64 - 1], "u8"),
        np.ones((0, 2), "?"),
        np.ones(()),
    ],
)
def test_arrays_come_back_with_their_shape_and_dtype(array):
    loaded = ep.from_bytes(Holder(array).fit(X).to_bytes())
    np.testing.assert_array_equal(loaded.value, array, strict=True)


@pytest.mark.parametrize(
    "stage",
    [
        ep.Scale(pd.Series({4: 2.0, 1: 3.0})),
        ep.Scale(range(1, 7)),
        ep.PCA(2, random_state=np.random.RandomState(0)),
    ],
    ids=["series", "range", "random_state"],
)
def test_what_a_built_in_stage_accepts_can_be_saved(stage):
    refitted = ep.from_bytes(stage.fit(X).to_bytes()).fit(X)
    np.testing.assert_array_equal(refitted.transform(X), stage.transform(X))


def test_a_parameter_that_is_not_data_is_named(tmp_path):
    with pytest.raises(ValueError, match="parameter 'value' of Holder"):
        Holder(np.mean).fit(X).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_an_unknown_plugin_transforms_and_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    pipe = ep.Pipeline([Holder(ep.Center()), ep.PCA(2)]).fit(X)
    entry, tensors = format_reference.read(pipe.to_bytes())
    config = entry["content"]["description"]["config"]
    config["params"]["stages"][0]["stage"] = "elsewhere.Holder"

    loaded = pickle.loads(pickle.dumps(ep.from_bytes(format_reference.write(entry, tensors))))
    np.testing.assert_array_equal(loaded.transform(X), pipe.transform(X))
    assert ep.from_bytes(loaded.to_bytes()).to_config() == config
    with pytest.raises(ValueError, match=r"'elsewhere\.Holder' is unknown"):
        loaded.fit(X)
    np.testing.assert_array_equal(loaded.components_, pipe.components_)


def test_a_plugin_whose_constructor_now_fails_does_not_lock_its_model(monkeypatch):
    data = Holder(1).fit(X).to_bytes()
    monkeypatch.setattr(Holder, "__init__", lambda self, value: 1 / 0)
    np.testing.assert_allclose(ep.from_bytes(data).transform(X), X - X.mean(axis=0), atol=1e-13)


def test_an_entry_point_is_imported_by_from_config_but_not_by_load(tmp_path):
    (tmp_path / "extras.py").write_text("import eigenpipe as ep\nclass Shift(ep.Center): pass")
    (folder := tmp_path / "extras-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: extras\nVersion: 1")
    (folder / "entry_points.txt").write_text("[eigenpipe.stages]\nshift = extras:Shift")
    entry, tensors = format_reference.read(ep.Center().fit(X).to_bytes())
    entry["content"]["description"]["config"]["stage"] = "extras.Shift"
    (tmp_path / "model").write_bytes(format_reference.write(entry, tensors))
    printed = run_python(f"""
        import sys, eigenpipe as ep
        sys.path.append({str(tmp_path)!r})
        config = ep.load({str(tmp_path / "model")!r}).to_config()
        print("extras" in sys.modules, type(ep.from_config(config)).__name__)
    """)
    assert printed == "False Shift"


def holding(value):
    return {"stage": Holder._qualified_name, "params": {"value": value}}


def repeated(wrap, times, value):
    for _ in range(times):
        value = wrap(value)
    return value


def pipeline_of(*stages):
    return {"stage": "eigenpipe.Pipeline", "params": {"stages": list(stages)}}


def circular():
    config = pipeline_of()
    config["params"]["stages"].append(config)
    return config


# Functions, since pytest would print an endless value to name or explain a case.
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: None, "dict with the key 'stage'"),
        (lambda: repeated(lambda part: [part] * 9, 30, 0), "dict with the key 'stage'"),
        (lambda: {"stage": "os.system", "params": {"command": "true"}}, "'os.system' is unknown"),
        (lambda: {"stage": "eigenpipe.PCA", "parameters": {}}, "parameters"),
        (lambda: {"stage": "eigenpipe.PCA", "params": {"size": 2}}, "size"),
        (circular, "nested over 100"),
        (lambda: repeated(pipeline_of, 5000, pipeline_of()), "nested over 100"),
        (lambda: repeated(lambda part: pipeline_of(part, part), 30, pipeline_of()), "too large"),
        (lambda: holding([[0] * 100_000] * 101), "too large"),
        (lambda: holding({"int": "f" * 1000}), "cannot use"),
        (lambda: holding({"array": [], "dtype": "float64", "shape": [2**40]}), "reshape"),
        (lambda: holding({"array": ["1"], "dtype": "float64", "shape": [1]}), "cannot use"),
        (lambda: holding({"array": [1], "dtype": "object", "shape": [1]}), "cannot use"),
        (lambda: holding({"array": [1e9], "dtype": "float16", "shape": [1]}), "overflow"),
    ],
)
def test_a_bad_configuration_is_refused_with_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        ep.from_config(make())


WORDS = st.sampled_from(["stage", "params", "tuple", "dict", "int", "float", "nan", "0x1f", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(WORDS, inner, max_size=2),
        st.fixed_dictionaries({"stage": st.sampled_from(BUILT_IN), "params": inner}),
        st.fixed_dictionaries(
            {"array": inner, "dtype": st.sampled_from(["float16", "uint8"]), "shape": inner}
        ),
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(VALUES)
def test_any_json_is_refused_or_makes_the_round_trip(value):
    try:
        config = ep.from_config(holding(value)).to_config()
    except ValueError:
        return
    assert ep.from_config(json.loads(json.dumps(config, allow_nan=False))).to_config() == config


def save_under_a_size_limit(path, on_signal):
    code = f"""
import resource, signal, sys, numpy as np, eigenpipe as ep
model = ep.Center().fit(np.eye(2, 5000))
signal.signal(signal.SIGXFSZ, signal.{on_signal})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    model.save({str(path)!r})
except OSError as error:
    sys.exit(error.errno)
"""
    return subprocess.run([sys.executable, "-B", "-c", code], timeout=120).returncode


@on_posix
def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    assert save_under_a_size_limit(path, "SIG_IGN") == errno.EFBIG
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@on_posix
def test_a_save_killed_in_mid_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    assert save_under_a_size_limit(path, "SIG_DFL") == -signal.SIGXFSZ
    assert path.read_bytes() == b"old"
    assert [file.stat().st_size for file in tmp_path.glob(".eigenpipe-*")] == [20_000]


@on_posix
def test_save_treats_its_target_as_a_write_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ep.Center().fit(X)
    (tmp_path / "plain").touch()
    model.save("model")
    assert os.stat("model").st_mode == os.stat("plain").st_mode
    os.chmod("plain", 0o640)
    os.symlink("plain", "link")
    model.save("link")
    assert (tmp_path / "plain").read_bytes() == model.to_bytes()
    assert stat.S_IMODE(os.stat("plain").st_mode) == 0o640

    with pytest.raises(FileNotFoundError, match="absent/model"):
        model.save("absent/model")
    os.mkdir("folder")
    with pytest.raises(IsADirectoryError):
        model.save("folder")
    os.mkfifo("pipe")
    with pytest.raises(OSError, match="not a regular file"):
        model.save("pipe")
    assert sorted(os.listdir()) == ["folder", "link", "model", "pipe", "plain"]
