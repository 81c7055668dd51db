"""All components of 3,072 and 4,000 columns, against NumPy's covariance and eigh."""

from collections.abc import Iterator

import numpy as np

from ..harness import Row
from .all_components import against_numpy


def run() -> Iterator[Row]:
    yield against_numpy(30_000, 3072, np.float32)
    yield against_numpy(4000, 4000, np.float64)
