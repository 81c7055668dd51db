"""A job that is too big is refused, and one that fits makes no copy of its input."""

import numpy as np
import pytest
from support import on_linux, run_python

import eigenpipe as ep

#: Caps the address space at what the process holds now, plus `spare` megabytes.
CAP = """
    import re, resource, numpy as np, eigenpipe as ep
    def cap(spare):
        held = 1024 * int(re.findall(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[0])
        resource.setrlimit(resource.RLIMIT_AS, (held + spare * 2**20, resource.RLIM_INFINITY))
"""


@pytest.mark.parametrize("stage", [ep.PCA(), ep.PCA(standardize=True), ep.Whiten()])
def test_all_components_of_a_huge_square(stage):
    X = np.broadcast_to(np.arange(200_000.0), (200_000, 200_000))
    with pytest.raises(MemoryError, match=r"needs about [\d.]+ GB.*fewer components"):
        stage.fit(X)


def test_other_things_too_large_to_hold():
    with pytest.raises(MemoryError):
        ep.Summary.of(np.broadcast_to(np.arange(200_000.0), (200_000, 200_000)))
    with pytest.raises(MemoryError):
        ep.Whiten().fit(np.random.default_rng(0).normal(size=(3, 400_000)))
    with pytest.raises(MemoryError):
        ep.Standardize().fit(np.broadcast_to(1.0, (2, 10**12)))
    with pytest.raises(MemoryError):
        ep.Center().fit(np.eye(4)).transform(np.broadcast_to(1.0, (10**13, 4)))


@on_linux
@pytest.mark.parametrize("spare", [5, 40, 130, 180, 260, 400, 1500])
def test_under_an_address_space_cap_a_fit_works_or_says_why(spare):
    code = f"""{CAP}
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=shape) for shape in ((50_000, 20), (1500, 1100), (150, 30_000))]
    cap({spare})
    for X in tables:
        try:
            print(ep.PCA(whiten=True).fit_transform(X).shape == (len(X), min(X.shape)))
        except MemoryError:
            print("refused")
    """
    results = run_python(code, EIGENPIPE_NUM_THREADS="2").split()
    assert len(results) == 3
    assert set(results) <= ({"True"} if spare > 1000 else {"True", "refused"})
    assert spare > 5 or "refused" in results


@on_linux
@pytest.mark.parametrize(
    "job",
    [
        "ep.from_bytes(data).transform(wide[:2])",
        "ep.from_bytes(data).inverse_transform(np.ones((2, 200)))",
        "ep.PCA(3).partial_fit(wide[:100]).partial_fit(wide[100:]).components_",
        "ep.SparsePCA(2, alpha=1, max_iter=2).fit(wide[:, :1500])",
    ],
)
def test_no_allocation_aborts(job):
    code = f"""{CAP}
    wide = np.random.default_rng(0).normal(size=(200, 12_000))
    data, results = ep.PCA().fit(wide).to_bytes(), set()
    for spare in [*range(2, 130, 7), 2000]:
        cap(spare)
        try:
            {job}
            results.add("done")
        except MemoryError:
            results.add("refused")
    print(*sorted(results))
    """
    assert (
        run_python(code, EIGENPIPE_NUM_THREADS="2", MALLOC_MMAP_THRESHOLD_="65536")
        == "done refused"
    )


@on_linux
def test_a_memory_map_of_bytes_is_not_copied(tmp_path):
    np.save(
        tmp_path / "pixels.npy", np.random.default_rng(0).integers(0, 256, (10**6, 100), np.uint8)
    )
    code = f"""{CAP}
    X = np.load({str(tmp_path / "pixels.npy")!r}, mmap_mode="r")
    ep.PCA(2).fit_transform(X[:100_000])
    cap(50)
    print(ep.PCA(2, standardize=True).fit_transform(X).shape)
    """
    assert run_python(code, EIGENPIPE_NUM_THREADS="2") == "(1000000, 2)"
