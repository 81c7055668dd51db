"""The recall of codes against faiss's at equal bytes.

It reads `minilm_embeddings.npy` in the folder `EIGENPIPE_TEST_DATA`, and is empty without it.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from ..harness import Row
from .vectors import pipeline, trained

QUERIES, NEIGHBOURS = 500, 10


def _recalls(X: Any) -> Iterator[Row]:
    queries, corpus = X[:QUERIES], X[QUERIES:]
    truth = np.argsort(-queries @ corpus.T)[:, :NEIGHBOURS]

    def recall(found: Any) -> float:
        return float((found[:, :NEIGHBOURS, None] == truth[:, None]).any(axis=2).mean())

    def search(index: Any, queries: Any, corpus: Any) -> float:
        index.add(corpus)
        return recall(index.search(queries, NEIGHBOURS)[1])

    for kept in (64, 128, 256):
        for code, method, rivals in [
            ("int8", "random", [f"PCAR{kept},SQ8"]),
            ("binary", "itq", [f"PCAR{kept},LSH", f"ITQ{kept},LSH"]),
        ]:
            coder = pipeline(code, kept, method).fit(corpus)
            codes = [coder.transform(rows) for rows in (queries, corpus)]
            if code == "binary":
                ours = search(faiss.IndexBinaryFlat(kept), *codes)
            else:
                ours = search(faiss.IndexFlatIP(kept), *(own.astype("f4") for own in codes))
            best, rival = max(
                (search(trained(own, corpus), queries, corpus), own) for own in rivals
            )
            name, peer = f"recall@10, {code}, {kept} dimensions", f"{best:.3f} ({rival})"
            yield Row(name, f"{ours:.3f}", peer, ours / best, 1 - 0.02 / best)


def run() -> Iterator[Row]:
    path = Path(os.environ.get("EIGENPIPE_TEST_DATA", "")) / "minilm_embeddings.npy"
    if path.exists():
        yield from _recalls(np.load(path).astype(np.float32))
