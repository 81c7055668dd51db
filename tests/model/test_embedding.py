"""Models saved in Python, applied from C, C++ and Rust."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from recipes import RECIPES, table
from support import code_blocks, correlated, on_posix, run_python

import eigenpipe as ep

pytestmark = on_posix

ROOT = Path(__file__).parents[2]
CAPI = ROOT / "rust" / "capi"
GOLDEN = sorted(set(ROOT.glob("tests/golden/*.safetensors")) - set(ROOT.glob("*/golden/summary*")))
STATUS = {
    name: int(number)
    for name, number in re.findall(
        r"EIGENPIPE_STATUS_(\w+) = (\d+)", (CAPI / "include" / "eigenpipe.h").read_text("utf-8")
    )
}


def run(*command, check=True):
    result = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True)
    assert result.returncode == 0 or not check, result.stderr.decode()
    return result


def cargo_build(*arguments):
    """The files of the last target that was built."""
    lines = run("cargo", "build", "--message-format=json", *arguments).stdout.splitlines()
    return [Path(name) for name in json.loads(lines[-2])["filenames"]]


def compile_program(compiler, standard, source, library, folder):
    warnings = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    linking = [library, f"-Wl,-rpath,{library.parent}", "-pthread", "-ldl", "-lm"]
    program = folder / "program"
    sources = [f"-I{CAPI / 'include'}", CAPI / "examples" / source]
    run(compiler, f"-std={standard}", *warnings, *sources, *linking, "-o", program)
    return program


@pytest.fixture(scope="module")
def libraries():
    files = cargo_build("-p", "eigenpipe-capi")
    return {"static" if file.suffix == ".a" else "shared": file for file in files}


@pytest.fixture(scope="module")
def c_example(libraries, tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    return compile_program("cc", "c99", "project.c", libraries["shared"], folder)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    X = correlated(301, 40)
    pipe = ep.Pipeline([ep.Log1p(), ep.Standardize(), ep.PCA(7), ep.Whiten()]).fit(X)
    path = tmp_path_factory.mktemp("model") / "model.safetensors"
    pipe.save(path)
    return pipe, path, X


def test_python_rust_and_c_give_the_same_bits(saved, c_example):
    pipe, path, X = saved
    row = X[0].astype(np.float32)
    [rust_example] = cargo_build("-p", "eigenpipe-runtime", "--example", "project")
    from_c = run(c_example, path, *row).stdout.split()
    from_rust = json.loads(run(rust_example, path, *row).stdout)
    np.testing.assert_array_equal(np.array(from_c, np.float32), pipe.transform(row))
    np.testing.assert_array_equal(np.array(from_rust, np.float32), pipe.transform(row))


def test_cpp_links_statically_and_gives_the_same_bits(saved, libraries, tmp_path):
    pipe, path, X = saved
    program = compile_program("c++", "c++17", "batch.cpp", libraries["static"], tmp_path)
    X.tofile(tmp_path / "rows")
    assert run(program, path, tmp_path / "rows").stdout == pipe.transform(X).tobytes()


@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_the_c_example_is_clean_under_valgrind(saved, c_example):
    pipe, path, X = saved
    valgrind = ["valgrind", "-q", "--leak-check=full", "--error-exitcode=99", c_example]
    scores = np.array(run(*valgrind, path, *X[0]).stdout.split(), float)
    # Valgrind offers narrower vectors, so the last bits may differ.
    np.testing.assert_allclose(scores, pipe.transform(X[0]), atol=1e-4)
    refused = run(*valgrind, path, 1, 2, check=False)
    assert (refused.returncode, refused.stderr) == (
        1,
        b"the rows have 2 columns, but the model takes 40\n",
    )


@pytest.mark.parametrize("tool", ["pkg-config", "cmake"])
def test_the_manuals_program_builds_on_the_installed_library(tool, tmp_path, monkeypatch):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    page, prefix = ROOT / "docs" / "deployment.md", tmp_path / ".local"
    run("make", "install-c", "PROFILE=dev", f"PREFIX={prefix}")
    monkeypatch.chdir(tmp_path)
    expected = run_python(code_blocks(page, "python")[0])
    for name, language in (("main.c", "c"), ("CMakeLists.txt", "cmake")):
        (tmp_path / name).write_text(code_blocks(page, language)[0], "utf-8")
    script = next(block for block in code_blocks(page, "sh") if "pkg-config" in block)
    if tool == "cmake":
        script = f"cmake -B out -DCMAKE_PREFIX_PATH={prefix} && cmake --build out && out/main"
    environment = os.environ | {"HOME": str(tmp_path)}
    printed = subprocess.check_output(script, shell=True, text=True, env=environment)
    np.testing.assert_array_equal(
        np.array(printed.splitlines()[-1].split(), float), np.array(expected[1:-1].split(), float)
    )


@pytest.fixture(scope="module")
def library(libraries):
    library = ctypes.CDLL(str(libraries["shared"]))
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.eigenpipe_last_error.restype = ctypes.c_char_p
    library.eigenpipe_level_code.argtypes = [pointer, size, pointer, size, pointer]
    for function in (library.eigenpipe_input_name, library.eigenpipe_output_name):
        function.argtypes, function.restype = [pointer, size], ctypes.c_char_p
    library.eigenpipe_from_bytes.argtypes = [pointer, size, pointer]
    for function in (library.eigenpipe_transform_f32, library.eigenpipe_transform_f64):
        function.argtypes = [pointer, pointer, size, size, pointer]
    for function in (library.eigenpipe_quantize_f32, library.eigenpipe_quantize_f64):
        function.argtypes = [pointer, pointer, size, size, pointer]
    return library


@pytest.fixture
def load(library):
    models = []

    def load(path):
        models.append(ctypes.c_void_p())
        assert library.eigenpipe_load(bytes(path), ctypes.byref(models[-1])) == 0
        return models[-1]

    yield load
    for model in models:
        library.eigenpipe_free(model)


def assert_fails(library, status, name, words):
    assert status == STATUS[name]
    assert words in library.eigenpipe_last_error().decode()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_every_kind_of_step_gives_the_same_bits_in_c(library, load, path, dtype):
    X, model = correlated(100, 3, dtype), load(path)
    out = np.empty((100, library.eigenpipe_n_outputs(model)), dtype)
    transform = getattr(library, f"eigenpipe_transform_f{8 * X.itemsize}")
    assert library.eigenpipe_n_inputs(model) == 3
    assert transform(model, X.ctypes.data, 100, 3, out.ctypes.data) == 0
    np.testing.assert_array_equal(out, ep.load(path).transform(X))


def test_bad_arguments_give_a_status_and_a_message(library, load, saved):
    model, X, out = load(saved[1]), saved[2].copy(), np.empty((301, 7))
    rows, scores = X.ctypes.data, out.ctypes.data
    X[5, 3] = np.nan
    for arguments, name, words in [
        ((None, rows, 1, 40, scores), "BAD_ARGUMENT", "model is a null pointer"),
        ((model, None, 1, 40, scores), "BAD_ARGUMENT", "rows is a null pointer"),
        ((model, rows, 1, 40, None), "BAD_ARGUMENT", "out is a null pointer"),
        ((model, rows + 1, 1, 40, scores), "BAD_ARGUMENT", "not aligned"),
        ((model, rows, 2**62, 40, scores), "BAD_ARGUMENT", "cannot hold"),
        ((model, rows, 1, 40, rows + 8), "BAD_ARGUMENT", "overlaps"),
        ((model, rows, 1, 39, scores), "WRONG_WIDTH", "39 columns, but the model takes 40"),
        ((model, rows, 301, 40, scores), "NON_FINITE", "NaN at row 5, column 3"),
    ]:
        assert_fails(library, library.eigenpipe_transform_f64(*arguments), name, words)
    assert library.eigenpipe_transform_f64(model, None, 0, 40, None) == 0
    assert library.eigenpipe_n_inputs(None) == library.eigenpipe_n_outputs(None) == 0
    library.eigenpipe_free(None)
    with ThreadPoolExecutor(1) as other_thread:
        assert other_thread.submit(library.eigenpipe_last_error).result() == b""


def test_bad_files_give_a_status_a_message_and_no_model(library, saved, tmp_path):
    data = saved[1].read_bytes()
    for contents, name, words in [
        (data[:-1], "DAMAGED_FILE", "damaged"),
        (b"a,b,c\n1,2,3\n", "FOREIGN_FILE", "not an eigenpipe model"),
        (data.replace(rb"format\":2", rb"format\":3"), "NEWER_FILE", "newer"),
        (None, "BAD_ARGUMENT", "bytes is a null pointer"),
    ]:
        model = ctypes.c_void_p(8)
        status = library.eigenpipe_from_bytes(contents, len(contents or "x"), ctypes.byref(model))
        assert_fails(library, status, name, words)
        assert model.value is None
    absent, into = bytes(tmp_path / "absent"), ctypes.byref(model)
    assert_fails(library, library.eigenpipe_load(absent, into), "IO", "absent: No such file")
    assert_fails(library, library.eigenpipe_load(None, into), "BAD_ARGUMENT", "path is a null")
    assert_fails(library, library.eigenpipe_load(absent, None), "BAD_ARGUMENT", "model is a null")


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads through /proc")
def test_the_first_row_starts_no_thread_and_imports_nothing_optional(saved):
    printed = run_python(f"""
        import os, sys
        import numpy as np

        threads, modules = os.listdir("/proc/self/task"), set(sys.modules)
        import eigenpipe as ep

        ep.load({str(saved[1])!r}).transform(np.ones(40, np.float32))
        packages = {{name.partition(".")[0] for name in sys.modules.keys() - modules}}
        print(*sorted(packages - sys.stdlib_module_names - {{"numpy"}}))
        print(os.listdir("/proc/self/task") == threads)
        print("libeigenpipe_openblas" in open("/proc/self/maps").read())
    """)
    assert printed.split() == ["eigenpipe", "True", "False"]


@pytest.mark.parametrize("code", ["int8", "binary"])
@pytest.mark.parametrize("bits", [32, 64])
def test_c_gives_the_same_codes(bits, code, library, load, saved, tmp_path):
    rows = np.tile(saved[2], (40, 1)).astype(f"float{bits}")
    pipe = ep.Pipeline([ep.PCA(27), ep.Rotate(), ep.Quantize(code)]).fit(rows)
    pipe.save(tmp_path / "codes")
    out = np.zeros_like(codes := pipe.transform(rows))

    def quantize(path):
        return getattr(library, f"eigenpipe_quantize_f{bits}")(
            load(path), rows.ctypes.data, *rows.shape, out.ctypes.data
        )

    assert quantize(tmp_path / "codes") == STATUS["OK"]
    np.testing.assert_array_equal(out, codes)
    rows[11_000, 2] = np.nan
    assert quantize(tmp_path / "codes") != STATUS["OK"]
    assert b"row 11000, column 2" in library.eigenpipe_last_error()
    rows = rows[:2]
    assert quantize(saved[1]) != STATUS["OK"]
    assert b"Quantize" in library.eigenpipe_last_error()


@pytest.mark.parametrize("recipe", RECIPES)
def test_c_serves_raw_records_with_the_same_bits(libraries, tmp_path, recipe):
    frame, path = table(), tmp_path / "model"
    pipe = RECIPES[recipe]().fit(frame)
    pipe.save(path)
    program = compile_program("cc", "c99", "serve.c", libraries["shared"], tmp_path)
    lines = [
        "\t".join(f"{name}={value}" for name, value in record.items() if value == value)
        for record in frame.assign(member=frame["member"].astype(int))[:30].to_dict("records")
    ]
    lines.append(lines[0].replace("age=", "age=x"))
    served = subprocess.run([program, path], input="\n".join(lines), capture_output=True, text=True)
    *answers, refusal = served.stdout.splitlines()
    names, values = np.array([[own.split("=") for own in line.split("\t")] for line in answers]).T
    assert list(names[:, 0]) == list(pipe.get_feature_names_out())
    np.testing.assert_array_equal(values.T.astype(float), pipe.transform(frame[:30]))
    assert refusal == "error: a numeric field holds text"


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_names_and_level_codes(library, load, saved, tmp_path, unknown):
    levels = {"a\0b": ["Oslo", "R\0me", ""], 5: ["x", 2, True], "n": [0.5, 1.0, 7.0]}
    groups = [(list(levels), ep.OneHot(unknown=unknown))]
    pipe = ep.Columns(groups).fit(levels | {"age": [1.0, 2.0, 4.0]})
    pipe.save(tmp_path / "model")
    model, plain, code = load(tmp_path / "model"), load(saved[1]), ctypes.c_double()
    names = [library.eigenpipe_input_name(model, column) for column in range(5)]
    assert names == [rb"a\0b", b"5", b"n", b"age", None]
    assert library.eigenpipe_output_name(model, 1) == rb"a\0b_Oslo"
    assert [library.eigenpipe_output_name(plain, column) for column in (6, 7)] == [b"pca6", None]
    assert library.eigenpipe_input_name(plain, 0) is library.eigenpipe_output_name(None, 0) is None

    def find(column, text):
        return library.eigenpipe_level_code(
            model, column, text, len(text or ""), ctypes.byref(code)
        )

    def answer(*texts):
        row, out = np.ones(4), np.empty(library.eigenpipe_n_outputs(model))
        for column, text in enumerate(texts):
            assert find(column, text) == 0
            row[column] = code.value
        assert library.eigenpipe_transform_f64(model, row.ctypes.data, 1, 4, out.ctypes.data) == 0
        return list(out)

    assert answer(b"R\0me", b"2.0", b"0.5") == list(pipe.transform(["R\0me", 2, 0.5, 1]))
    assert answer(b"", b"true", b"7") == list(pipe.transform(["", True, 7, 1]))
    if unknown == "ignore":
        assert answer(b"\xff", b"3", b"text") == [0] * 9 + [1]
    else:
        words = '"olso", which training did not have; the nearest is "Oslo"'
        assert_fails(library, find(0, b"olso"), "UNKNOWN_LEVEL", words)
        assert_fails(library, find(2, b"6"), "UNKNOWN_LEVEL", '"n" has the level "6"')
        assert np.isnan(code.value)
        row, out = np.array([0.0, 0, 6, 1]), np.empty(10)
        status = library.eigenpipe_transform_f64(model, row.ctypes.data, 1, 4, out.ctypes.data)
        assert_fails(library, status, "UNKNOWN_LEVEL", "column 2")
    assert_fails(library, find(3, b"1"), "BAD_ARGUMENT", '"age" is not categorical')
    assert_fails(library, find(4, b"1"), "BAD_ARGUMENT", "no column 4")
    assert_fails(library, find(0, None), "BAD_ARGUMENT", "text is a null pointer")
