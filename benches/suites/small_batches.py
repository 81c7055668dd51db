"""partial_fit on small batches, with the result read at the end, against IncrementalPCA."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import IncrementalPCA

import eigenpipe as ep

from ..harness import Row, banded, compare

COMPONENTS = 10


def _stream(kind: Any, batches: list[Any]) -> Any:
    model = kind(COMPONENTS)
    for batch in batches:
        model.partial_fit(batch)
    return model.components_


def run() -> Iterator[Row]:
    for columns in (1000, 4000):
        for size, rows in ((1, 1500), (10, 6000), (100, 8000)):
            # IncrementalPCA needs a row for each component in its first batch.
            X = banded(rows, columns)
            batches = np.split(X, range(max(size, COMPONENTS), rows, size))
            yield compare(
                f"{rows:,} × {columns:,} in batches of {size} → {COMPONENTS}",
                partial(_stream, ep.PCA, batches),
                {"IncrementalPCA": partial(_stream, IncrementalPCA, batches)},
                2,
            )
