"""The examples of everyday work run, and show what they claim."""

import re
import subprocess
import sys

import pytest
from conftest import ROOT
from support import on_posix

pytestmark = on_posix


def run(name, *arguments):
    # Through a fork of the shell, since a child of this process would inherit its peak memory.
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    result = subprocess.run(
        ["sh", "-c", '"$@"; exit', "sh", *command], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def last_recalls(output):
    return [float(figure) for figure in output.splitlines()[-1].split()]


def test_tabular_features_reach_a_service():
    output = run("tabular_service.py")
    assert float(re.search(r"new rows: (\S+)", output)[1]) > 0.9
    assert "same as in training: True" in output
    assert re.search("error.*Biscow.*Biscoe", output)


def test_synthetic_embeddings_keep_more_recall_uncentred():
    pytest.importorskip("faiss")
    _, centred, plain = last_recalls(run("embedding_search.py"))
    assert centred < 0.9 < plain


def test_real_embeddings_keep_more_recall_uncentred(reference_data):
    pytest.importorskip("faiss")
    output = run("embedding_search.py", reference_data / "minilm_embeddings.npy")
    dimensions, centred, plain = last_recalls(output)
    assert dimensions == 256
    _, binary, int8 = map(float, output.splitlines()[4].split())
    assert binary > 0.55
    assert int8 > 0.95
    assert centred < 0.9 < 0.95 < plain


def test_a_parquet_file_larger_than_the_memory_cap():
    output = run("large_parquet.py")
    size, peak, cap = map(int, re.findall(r"(\d+) MB", output))
    assert peak < cap < size
    assert "4 components" in output
