"""Turns a Parquet column of embeddings into a faiss binary index, and measures the recall.

Run it with `python examples/embedding_search.py [vectors.npy]`, on a file with one embedding in
each row. Without a file it makes synthetic vectors. It needs pyarrow and faiss-cpu.
"""

import argparse
import tempfile
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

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


def binary_search(path: Path, queries: np.ndarray, bits: int) -> np.ndarray:
    """Fits and encodes the file's column batch by batch, and searches by Hamming distance."""
    with pq.ParquetFile(path) as file:
        coder = ep.Pipeline([ep.PCA(bits), ep.Rotate("itq"), ep.Quantize("binary")]).fit(file)
        index = faiss.IndexBinaryFlat(bits)
        for codes in coder.transform_batches(file):
            index.add(codes)
    return index.search(coder.transform(queries), NEIGHBOURS)[1]


def int8_search(path: Path, queries: np.ndarray, kept: int) -> np.ndarray:
    """Searches by the dot products of int8 codes, which centring would change."""
    column = pq.read_table(path)["embedding"]
    coder = ep.Pipeline([ep.PCA(kept, center=False), ep.Rotate(), ep.Quantize("int8")]).fit(column)
    products = coder.transform(queries).astype(np.float32) @ coder.transform(column).T
    return np.argpartition(-products, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures recall after shrinking embeddings.")
    parser.add_argument("path", nargs="?", help="a .npy file with one embedding in each row")
    path = parser.parse_args().path
    vectors = synthetic() if path is None else np.load(path, mmap_mode="r")
    held_out = min(500, len(vectors) // 10)
    queries, corpus = vectors[:held_out], vectors[held_out:]
    truth = nearest(queries, corpus)

    width = vectors.shape[1]
    sizes = [width // 48 * 8 * factor for factor in (1, 2, 4)]
    print(f"recall@{NEIGHBOURS} by cosine, {len(corpus)} vectors of {width} dimensions")
    print("dimensions  binary   int8")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "corpus.parquet"
        column = pa.FixedSizeListArray.from_arrays(corpus.astype(np.float32).ravel(), width)
        pq.write_table(pa.table({"embedding": column}), file)
        for kept in sizes:
            found = (search(file, queries, kept) for search in (binary_search, int8_search))
            binary, int8 = (recall(rows, truth) for rows in found)
            print(f"{kept:10}  {binary:6.3f}  {int8:5.3f}")
    print("dimensions  centred  not centred")
    for kept in sizes:
        fits = [ep.PCA(kept, center=center).fit(corpus) for center in (True, False)]
        centred, plain = (
            recall(nearest(pca.transform(queries), pca.transform(corpus)), truth) for pca in fits
        )
        print(f"{kept:10}  {centred:7.3f}  {plain:11.3f}")


if __name__ == "__main__":
    main()
