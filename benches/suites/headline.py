"""Fit and transform, against the fastest library."""

from collections.abc import Iterator

import numpy as np

from ..harness import Row
from ..workload import Workload, measure_all

WORKLOADS = [
    Workload("small, standardized", 569, 30, np.float64, 5, True, 2, 3),
    Workload("narrow, standardized", 2_000_000, 16, np.float64, 5, True, 8, 3),
    Workload("table, standardized", 1_000_000, 50, np.float64, 10, True, 4, 3),
    Workload("features, standardized", 500_000, 128, np.float32, 32, True, 3, 3),
    Workload("embeddings", 100_000, 768, np.float32, 64, False, 1.2, 1.3),
    Workload("big embeddings", 20_000, 1536, np.float32, 256, False, 2, 1),
    Workload("pixels", 60_000, 784, np.uint8, 50, False, 3, 2),
    Workload("faces", 400, 10_304, np.float32, 50, False, 6, 1.5),
    Workload("square", 10_000, 5000, np.float32, 50, False, 2, 1.7),
]


def run() -> Iterator[Row]:
    return measure_all(WORKLOADS, (5, 3))
