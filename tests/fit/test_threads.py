"""The thread rules: the same bits at any count, fork, sharing, the GIL and Ctrl-C."""

import os
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from support import correlated, on_posix, run_python

import eigenpipe as ep


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = ep.get_num_threads()
    yield
    ep.set_num_threads(count)


@pytest.mark.parametrize(
    ("shape", "k", "form"),
    [
        ((150_001, 13), 13, np.asarray),
        ((40_000, 260), 100, np.float32),
        ((3000, 1100), 8, np.float32),
        ((150, 9000), 40, np.float32),
        ((2000, 1900), 3, np.asarray),
        ((6000, 1500), 3, lambda X: scipy.sparse.csr_array(X * (X > 1.2))),
    ],
)
def test_the_thread_count_never_changes_a_bit(shape, k, form):
    rng = np.random.default_rng(0)
    X = form(rng.standard_normal(shape) * np.arange(1, shape[1] + 1) ** -0.25 + 0.5)
    weights, results = rng.uniform(size=shape[0]), set()
    for count in (1, 2, 7):
        ep.set_num_threads(count)
        pca = ep.PCA(k, whiten=True).fit(X, sample_weight=weights)
        results.add((pca.to_bytes(), pca.transform(X).tobytes()))
    assert len(results) == 1


def test_where_the_count_comes_from():
    code = "import eigenpipe as ep; print(ep.get_num_threads())"
    assert run_python(code, EIGENPIPE_NUM_THREADS="3", OMP_NUM_THREADS="5") == "3"
    assert run_python(code, EIGENPIPE_NUM_THREADS="", OMP_NUM_THREADS="5") == "5"
    with pytest.raises(ValueError, match="threads"):
        ep.set_num_threads(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_in_parallel():
    code = """
        import os, numpy as np, eigenpipe as ep
        X = np.random.default_rng(0).normal(size=(100_000, 40))
        before = ep.PCA(3).fit_transform(X)
        if os.fork() == 0:
            os._exit(0 if (ep.PCA(3).fit_transform(X) == before).all() else 1)
        print(os.wait()[1])
    """
    assert run_python(code, timeout=60, EIGENPIPE_NUM_THREADS="4") == "0"


def test_many_threads_share_a_model_and_fit_at_once():
    X = correlated(20_000, 40)
    shared = ep.PCA(5).fit(X)
    expected = shared.transform(X)

    def use(index):
        model = shared if index % 2 else ep.PCA(5).fit(X)
        return (model.transform(X) == expected).all() and (
            model.transform(X[index]) == expected[index]
        ).all()

    with ThreadPoolExecutor(80) as pool:
        assert all(pool.map(use, range(160)))


def test_other_python_threads_run_during_a_fit():
    endless = np.broadcast_to(np.arange(64.0), (10**10, 64))
    started, noticed = threading.Event(), threading.Event()

    def progress(done):
        started.set()
        if noticed.is_set():
            raise InterruptedError

    def notice():
        started.wait()
        # Far more bytecode than fits into the moments when the fit holds the GIL to report.
        sum(number for number in range(2_000_000))
        noticed.set()

    threading.Thread(target=notice).start()
    with pytest.raises(InterruptedError):
        ep.PCA(2).fit(endless, progress=progress)


@pytest.mark.parametrize("shape", [(10**10, 64), (10**8, 1500), (30_000, 30_000)])
@on_posix
def test_ctrl_c_stops_a_fit_that_would_take_hours(shape):
    code = f"""
        import os, signal, threading, numpy as np, eigenpipe as ep
        small = np.random.default_rng(0).normal(size=(50, 4))
        pca = ep.PCA(2).fit(small)
        before = pca.transform(small)
        noise = np.random.default_rng(0).normal(size=60_000)
        rows, columns = {shape}
        X = np.lib.stride_tricks.as_strided(noise, (rows, columns), (8 * (rows == columns), 8))
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            pca.fit(X)
        except KeyboardInterrupt:
            print((pca.transform(small) == before).all())
    """
    assert run_python(code, timeout=30) == "True"


@pytest.mark.parametrize("imports", ["eigenpipe, threadpoolctl", "threadpoolctl, eigenpipe"])
def test_threadpoolctl_limits_the_count_whichever_is_imported_first(imports):
    code = f"""
        import {imports}, scipy.optimize
        with threadpoolctl.threadpool_limits(1):
            print(eigenpipe.get_num_threads())
        print(eigenpipe.get_num_threads())
        print(sum(own["user_api"] == "eigenpipe" for own in threadpoolctl.threadpool_info()))
    """
    assert run_python(code, EIGENPIPE_NUM_THREADS="3").split() == ["1", "3", "1"]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_importing_leaves_the_gil_off():
    assert run_python("import sys, eigenpipe; print(sys._is_gil_enabled())") == "False"


def test_threads_share_a_model_from_its_first_call():
    frame = pd.DataFrame({"city": ["Oslo", "Rome", "Bern"] * 20, "age": np.arange(60.0)})
    fitted, records = ep.FAMD(2).fit(frame), frame.to_dict("records")
    expected = fitted.transform(frame)

    def use(model, index):
        X = (frame, records, records[0])[index % 3]
        return (model.transform(X) == (expected[0] if index % 3 == 2 else expected)).all()

    with ThreadPoolExecutor(12) as pool:
        for _ in range(30):
            assert all(pool.map(use, [ep.from_bytes(fitted.to_bytes())] * 12, range(12)))
