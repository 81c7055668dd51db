"""Threads, forks, interrupts and other libraries, each case in a process under a watchdog."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import correlated, on_linux, on_posix, run_python

import eigenpipe as ep

with_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
START = """
        import faulthandler, os, signal, threading, time, numpy as np, eigenpipe as ep
        from concurrent.futures import ThreadPoolExecutor
        faulthandler.dump_traceback_later(80, exit=True)
        rng = np.random.default_rng(0)

        def in_child(work):
            if (pid := os.fork()) == 0:
                signal.alarm(30)
                os._exit(0 if work() else 1)
            return os.waitpid(pid, 0)[1] == 0
"""


def test_weighted_fits_on_many_threads_and_on_dask():
    code = f"""{START}
        import dask.array as da
        X, w = rng.random((400_000, 128)), rng.random(400_000)
        fit = lambda _: ep.PCA(2).fit(X, sample_weight=w).to_bytes()
        print(len(set(ThreadPoolExecutor(2).map(fit, range(30)))))
        lazy = da.concatenate([da.from_array(X, -1, name=False)] * 4)
        print(ep.PCA(2).fit(lazy, sample_weight=np.tile(w, 4)).n_samples_)
    """
    assert run_python(code, EIGENPIPE_NUM_THREADS="2").split() == ["1", "1600000"]


def test_a_transform_does_not_wait_for_another_threads_fit():
    code = f"""{START}
        X = rng.random((512, 768), np.float32)
        model, started = ep.PCA(128).fit(X), threading.Event()
        endless = np.broadcast_to(np.arange(64.0), (10**11, 64))
        fit = lambda: ep.PCA(2).fit(endless, progress=lambda _: started.set())
        threading.Thread(target=fit, daemon=True).start()
        started.wait()
        print({{model.transform(X).shape for _ in range(50)}}, flush=True)
        os._exit(0)
    """
    assert run_python(code, EIGENPIPE_NUM_THREADS="4") == "{(512, 128)}"


@with_fork
def test_a_fork_during_a_first_transform():
    code = f"""{START}
        X = rng.random((700, 3000), np.float32)
        data = ep.Pipeline([ep.PCA(), ep.Whiten()]).fit(X).to_bytes()
        for delay in np.linspace(0, 0.01, 12):
            model = ep.from_bytes(data)
            thread = threading.Thread(target=model.transform, args=[X])
            thread.start()
            time.sleep(delay)
            print(in_child(lambda: model.transform(X[:9]).shape == (9, 700)))
            thread.join()
    """
    assert run_python(code).split() == ["True"] * 12


@with_fork
def test_fits_transforms_forks_and_interrupts_on_many_threads():
    code = f"""{START}
        X, w = rng.normal(size=(6000, 90)), rng.random(6000)
        shared, stop = ep.PCA(20).fit(X), threading.Event()
        jobs = [
            lambda: ep.PCA(5).fit(X).to_bytes(),
            lambda: ep.PCA(5).fit(X.T).to_bytes(),
            lambda: ep.RobustScale().fit(X, sample_weight=w).to_bytes(),
            lambda: ep.PCA(whiten=True).fit(X, sample_weight=w).to_bytes(),
            lambda: shared.transform(X).tobytes(),
        ]
        expected = [job() for job in jobs]

        def repeat(at):
            results = []
            while not stop.is_set():
                results.append(jobs[at % 5]() == expected[at % 5])
            return all(results)

        results = ThreadPoolExecutor(70).map(repeat, range(70))
        endless = np.broadcast_to(np.arange(64.0), (10**11, 64))
        for _ in range(3):
            assert in_child(lambda: [job() for job in jobs] == expected)
            try:
                ep.PCA(2).fit(endless, progress=lambda _: os.kill(os.getpid(), signal.SIGINT))
            except KeyboardInterrupt:
                print("interrupted")
        stop.set()
        print(all(results))
    """
    assert run_python(code, EIGENPIPE_NUM_THREADS="4").split() == ["interrupted"] * 3 + ["True"]


@pytest.mark.parametrize(
    "job",
    [
        "ep.RobustScale().fit(np.broadcast_to(noise[:, None], (len(noise), 400)), None, noise)",
        "ep.PCA().fit(graded)",
    ],
)
@on_posix
def test_ctrl_c_stops_quantiles_and_the_jacobi_svd(job):
    code = f"""{START}
        noise = rng.random(40_000_000)
        graded = rng.normal(size=(2500, 2600)) * np.logspace(0, -12, 2500)[:, None]
        sent = time.monotonic() + 1
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {job}
        except KeyboardInterrupt:
            print(time.monotonic() - sent)
    """
    # The promise is a second, and the rest is room for a busy machine.
    assert float(run_python(code, timeout=40)) < 2.5


@on_linux
@pytest.mark.parametrize(
    "first",
    [
        "import os, sys; sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)",
        "import scipy_openblas32",
    ],
)
def test_another_openblas_in_the_process_changes_nothing(first):
    code = """
import hashlib, numpy as np, eigenpipe as ep
rng = np.random.default_rng(0)
fits = ep.ICA(3).fit(rng.laplace(size=(300, 40))), ep.PCA().fit(rng.random((900, 700)))
print(hashlib.sha1(b"".join(fit.to_bytes() for fit in fits)).hexdigest())
    """
    assert run_python(first + code, OPENBLAS_NUM_THREADS="2") == run_python(code)


def test_every_batch_counts_when_threads_share_a_stream():
    X, model = correlated(64_000, 20), ep.PCA(3)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.partial_fit, np.split(X, 64)))
    assert model.n_samples_ == len(X)
    np.testing.assert_allclose(model.explained_variance_, ep.PCA(3).fit(X).explained_variance_)
