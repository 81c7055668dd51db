"""Neighbouring shapes, at widths that are no multiple of a vector."""

from collections.abc import Iterator

from ..harness import Row
from ..workload import measure_all
from .headline import WORKLOADS

SHAPES = [
    (701, 27, 4),
    (1_700_001, 19, 3),
    (900_001, 57, 11),
    (450_001, 141, 29),
    (90_001, 709, 61),
    (23_001, 1411, 227),
    (55_001, 851, 43),
    (437, 9001, 45),
    (11_001, 4507, 45),
]


def run() -> Iterator[Row]:
    pairs = zip(WORKLOADS, SHAPES, strict=True)
    return measure_all([work._replace(rows=n, columns=p, k=k) for work, (n, p, k) in pairs])
