"""Prints the table of docs/accuracy.md. Run `make accuracy`."""

import warnings
from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np
from scipy.linalg.lapack import dgejsv
from sklearn.decomposition import PCA

import eigenpipe as ep


def _rotated(rows: int, spectrum: Any) -> Any:
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(len(spectrum), len(spectrum))))[0]
    return (rng.normal(size=(rows, len(spectrum))) * np.sqrt(spectrum)) @ axes


def _cases() -> Iterator[tuple[str, Any, int]]:
    plain = _rotated(50_000, [4, 1, 0.25])
    yield "ordinary float32", np.float32(plain), 3
    yield "float32, mean 1e4", np.float32(plain + 1e4), 3
    yield "float64, mean 1.7e9", plain + 1.7e9, 3
    yield "float32, spectrum spanning 1e8", np.float32(_rotated(5000, np.logspace(0, -8, 12))), 12
    yield "float64, spectrum spanning 1e16", _rotated(5000, np.logspace(0, -16, 12)), 12
    yield (
        "float64, units 1e8 apart",
        _rotated(5000, np.linspace(1, 9, 12)) * np.logspace(-4, 4, 12),
        12,
    )
    outlier = np.float32(plain)
    outlier[77] *= 1e6
    yield "float32, one outlier of 1e6", outlier, 3
    yield "pure noise, 1,000 × 600, 5 components", _rotated(1000, np.ones(600)), 5
    yield (
        "slow decay, 3,000 × 1,000, 200 components",
        _rotated(3000, np.arange(1, 1001) ** -0.3),
        200,
    )


def _exact(X: Any, k: int) -> Any:
    wide = X.astype(np.longdouble)
    wide -= wide.mean(axis=0)
    singular, _, _, work, *_ = dgejsv(np.float64(wide - wide.mean(axis=0)), joba=2, jobu=3, jobv=3)
    return (singular[:k] * work[0] / work[1]) ** 2 / (len(X) - 1)


def _faiss(X: Any, k: int) -> Any:
    pca = faiss.PCAMatrix(X.shape[1], k)
    pca.max_points_per_d = len(X)
    pca.train(np.float32(X))
    return faiss.vector_to_array(pca.eigenvalues)[:k] / (len(X) - 1)


def main() -> None:
    warnings.simplefilter("ignore")
    print("| input | eigenpipe | scikit-learn | faiss |\n|---|---|---|---|")
    for name, X, k in _cases():
        exact = _exact(X, k)
        answers = [
            ep.PCA(k).fit(X).explained_variance_,
            PCA(k, random_state=0).fit(X).explained_variance_,
            _faiss(X, k),
        ]
        print(
            f"| {name} |",
            " | ".join(f"{abs(values / exact - 1).max():.0e}" for values in answers),
            "|",
        )


if __name__ == "__main__":
    main()
