"""Columns of vectors, and codes against faiss."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import eigenpipe as ep

from ..harness import Row, compare, power_law

ROWS, COLUMNS = 100_000, 384
#: The rows that ITQ is timed on, since faiss takes minutes for more.
ITQ_ROWS = 5000


def pipeline(code: str, kept: int, method: str = "random") -> ep.Pipeline:
    pca = ep.PCA(kept, center=code == "binary")
    return ep.Pipeline([pca, ep.Rotate(method), ep.Quantize(code)])  # type: ignore[arg-type]


def trained(description: str, X: Any) -> Any:
    index = faiss.index_factory(X.shape[1], description)
    index.train(X)
    return index


def _codes(X: Any) -> Iterator[Row]:
    for code, method, rival, rows in [
        ("int8", "random", "PCAR128,SQ8", X),
        ("binary", "random", "PCAR128,LSH", X),
        ("binary", "itq", "ITQ128,LSH", X[:ITQ_ROWS]),
    ]:
        name, coder = (
            f"{len(rows)} × {COLUMNS} to 128, {method}, {code}",
            pipeline(code, 128, method),
        )
        yield compare(
            f"fit {name}", partial(coder.fit, rows), {rival: partial(trained, rival, rows)}, 2
        )
        if rows is X:
            theirs = partial(trained(rival, X).sa_encode, X)
            yield compare(f"encode {name}", partial(coder.transform, X), {rival: theirs}, 2)


def _holders(X: Any) -> Iterator[Row]:
    def arrow(rows: Any) -> Any:
        return pa.FixedSizeListArray.from_arrays(rows.flatten(), COLUMNS)

    holders = {
        "Arrow list": pa.table({"v": arrow(X).cast(pa.list_(pa.float32()))}),
        "Arrow fixed-size list, 10 chunks": pa.table(
            {"v": pa.chunked_array(map(arrow, np.split(X, 10)))}
        ),
        "polars Array": pl.DataFrame({"v": X}),
        "pandas column of arrays": pd.DataFrame({"v": list(X)}),
        "bfloat16": X.astype(ml_dtypes.bfloat16),
    }
    for call, job in {"fit": ep.PCA(128).fit, "transform": ep.PCA(128).fit(X).transform}.items():
        for name, holder in holders.items():
            peers = {"our array": partial(job, X)}
            yield compare(
                f"{call} {ROWS} × {COLUMNS}, {name}", partial(job, holder), peers, 1 / 1.15
            )


def run() -> Iterator[Row]:
    X = power_law(ROWS, COLUMNS, np.float32)
    yield from _holders(X)
    yield from _codes(X)
