"""Shrinks embeddings for search, and measures the recall that is left, centred and not.

Run it with `python examples/embedding_search.py [vectors.npy]`, on a file with one embedding in
each row. Without a file it makes synthetic vectors.
"""

import argparse

import numpy as np

import eigenpipe as ep

NEIGHBOURS = 10


def synthetic(count: int = 3000, width: int = 192) -> np.ndarray:
    """Unit vectors that share a direction and have a falling spectrum, as embeddings do."""
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(width, width)))[0]
    scores = rng.normal(size=(count, width)) * 0.98 ** np.arange(width)
    scores[:, 0] += 3
    return ep.Normalize().fit_transform((scores @ axes).astype(np.float32))


def nearest(queries: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """The rows of `corpus` with the largest cosines with each query."""
    corpus = ep.Normalize().fit_transform(corpus)
    return np.argpartition(-(queries @ corpus.T), NEIGHBOURS, axis=1)[:, :NEIGHBOURS]


def recall(found: np.ndarray, truth: np.ndarray) -> float:
    return float((found[:, :, None] == truth[:, None, :]).any(axis=2).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures recall after shrinking embeddings.")
    parser.add_argument("path", nargs="?", help="a .npy file with one embedding in each row")
    path = parser.parse_args().path
    vectors = synthetic() if path is None else np.load(path, mmap_mode="r")
    held_out = min(500, len(vectors) // 10)
    queries, corpus = vectors[:held_out], vectors[held_out:]
    truth = nearest(queries, corpus)

    width = vectors.shape[1]
    print(f"recall@{NEIGHBOURS} by cosine, {len(corpus)} vectors of {width} dimensions")
    print("dimensions  centred  not centred")
    for kept in (width // 6, width // 3, 2 * width // 3):
        fits = [ep.PCA(kept, center=center).fit(corpus) for center in (True, False)]
        centred, plain = (
            recall(nearest(pca.transform(queries), pca.transform(corpus)), truth) for pca in fits
        )
        print(f"{kept:10}  {centred:7.3f}  {plain:11.3f}")


if __name__ == "__main__":
    main()
