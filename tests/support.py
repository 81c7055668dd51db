"""Data and independent answers that many tests share."""

import json
import os
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, links or cc")

R_TABLES = ["USArrests", "iris", "mtcars", "longley", "airquality", "decathlon"]


def r_table(reference_data, name):
    """The complete rows of one of R's tables, and R's answers for them."""
    import pandas as pd

    answers = json.loads((reference_data / "r" / f"{name}.json").read_text("utf-8"))
    frame = pd.read_csv(reference_data / "r" / f"{name}.csv")
    return frame.select_dtypes("number").dropna().to_numpy(float), answers


def with_spectrum(rows, spectrum, columns=None, seed=0):
    """Centred float64 rows whose covariance has exactly these eigenvalues, on random axes."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(rows, len(spectrum)))
    scores = np.linalg.qr(noise - noise.mean(axis=0))[0]
    axes = np.linalg.qr(rng.normal(size=(columns or len(spectrum), len(spectrum))))[0]
    return (scores * np.sqrt(np.asarray(spectrum) * (rows - 1))) @ axes.T


def correlated(rows=200, columns=6, dtype=np.float64, seed=0):
    """Ordinary data: correlated columns with different means and deviations."""
    rng = np.random.default_rng(seed)
    X = with_spectrum(rows, 1 / np.arange(1, min(rows - 1, columns) + 1), columns, seed)
    return (X * rng.uniform(1, 4, columns) + rng.uniform(-5, 5, columns)).astype(dtype)


def centred(X):
    """`X` less its mean, subtracted in extended precision."""
    wide = np.asarray(X, np.longdouble)
    wide = wide - wide.mean(axis=0)
    return (wide - wide.mean(axis=0)).astype(np.float64)


def exact_pca(X):
    """The eigenvalues and the axes (as rows) from an SVD of the centred data."""
    _, singular, axes = np.linalg.svd(centred(X), full_matrices=False)
    return singular**2 / (len(X) - 1), axes


def assert_equal_up_to_sign(ours, theirs, atol):
    """Compares column by column, each with whichever sign fits."""
    theirs = np.asarray(theirs)
    np.testing.assert_allclose(
        ours, theirs * np.sign((ours * theirs).sum(axis=0)), rtol=0, atol=atol
    )


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


def run_python(code, timeout=120, **environment):
    """Runs `code` in a fresh interpreter, which must succeed, and returns what it printed."""
    result = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
