"""ICA, sparse PCA and kernel PCA against scikit-learn's fastest setting of no worse quality."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import decomposition

import eigenpipe as ep
from benches.harness import Row, compare, extra_memory


def ica(rows: int = 200_000, columns: int = 32) -> Row:
    rng = np.random.default_rng(0)
    sources = rng.uniform(-2, 2, (rows, columns))
    sources[:, ::2] = rng.laplace(size=sources[:, ::2].shape)
    X = sources @ rng.normal(size=(columns, columns))

    def error(stage) -> float:
        correlations = np.corrcoef(sources.T, stage.fit(X).transform(X).T)[:columns, columns:]
        return float(np.mean(1 - np.abs(correlations).max(axis=1)))

    ours = error(ep.ICA())
    assert ours < 0.01
    settings = {
        f"FastICA {fun}, eigh": decomposition.FastICA(fun=fun, whiten_solver="eigh", random_state=0)
        for fun in ("logcosh", "exp", "cube")
    }
    peers = {name: partial(s.fit, X) for name, s in settings.items() if error(s) <= 1.05 * ours}
    note = f"mean correlation with the sources {1 - ours:.5f}"
    return compare(f"ICA, {rows:,} × {columns}", partial(ep.ICA().fit, X), peers, 3, note)


def sparse_pca(rows: int = 2000, columns: int = 200, count: int = 10) -> Row:
    rng = np.random.default_rng(0)
    planted = np.arange(columns) // 10 == np.arange(count)[:, np.newaxis]
    X = rng.normal(size=(rows, columns))
    X += (rng.normal(size=(rows, count)) * np.linspace(3, 1.5, count)) @ planted

    def recovers(stage) -> bool:
        return set(map(tuple, stage.fit(X).components_ != 0)) == set(map(tuple, planted))

    assert recovers(ep.SparsePCA(count))
    settings = {
        f"SparsePCA cd, alpha={alpha}, tol={tol}": decomposition.SparsePCA(
            count, alpha=alpha, method="cd", tol=tol, random_state=0
        )
        for alpha in (5, 10, 20)
        for tol in (1e-2, 1e-4)
    }
    peers = {name: partial(s.fit, X) for name, s in settings.items() if recovers(s)}
    ours, note = partial(ep.SparsePCA(count).fit, X), "both recover the planted groups"
    return compare(f"sparse PCA, {rows:,} × {columns}", ours, peers, 10, note)


def kernel_pca(rows: int = 5000, columns: int = 20, count: int = 10) -> Row:
    X, new = np.random.default_rng(0).normal(size=(2, rows, columns))

    def scores(stage) -> np.ndarray:
        return stage.fit(X).transform(new)

    exact = np.abs(scores(ep.KernelPCA(count)))
    settings = {
        solver: decomposition.KernelPCA(count, kernel="rbf", eigen_solver=solver, random_state=0)
        for solver in ("arpack", "randomized")
    }
    peers = {
        name: partial(scores, stage)
        for name, stage in settings.items()
        if np.abs(np.abs(scores(stage)) - exact).max() < 1e-6
    }
    assert "arpack" in peers
    name = f"kernel PCA, {rows:,} × {columns}, fit and transform"
    return compare(name, partial(scores, ep.KernelPCA(count)), peers, 2, "scores agree to 1e-6")


def nystrom(rows: int = 1_000_000) -> Row:
    X = np.random.default_rng(0).normal(size=(rows, 20))
    stage = ep.KernelPCA(10, landmarks=300).fit(X[:1000])
    few, many = (extra_memory(partial(stage.fit, X[:n])) / 1e6 for n in (rows // 10, rows))
    peer, note = f"{X.nbytes / 1e6:.0f} MB (the input)", f"{few:.1f} MB for a tenth of the rows"
    name = f"Nyström, {rows:,} × 20, extra memory"
    return Row(name, f"{many:.1f} MB", peer, X.nbytes / 1e6 / many, None, note)


def run() -> Iterator[Row]:
    for case in (ica, sparse_pca, kernel_pca, nystrom):
        yield case()
