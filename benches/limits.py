"""The machine's multiply peak and memory bandwidth."""

import timeit
from functools import partial
from typing import Any

import numpy as np

from .harness import Job

#: The best rates seen so far. A shared machine has slow spells, so each use measures again.
_best: dict[object, float] = {}


def _rate(key: object, amount: float, job: Job) -> float:
    _best[key] = max(_best.get(key, 0), amount / min(timeit.repeat(job, number=1, repeat=10)))
    return _best[key]


def peak_flops(dtype: Any) -> float:
    """Of a large float32 product in NumPy's BLAS, on all threads; half that for float64."""
    square = np.ones((2048, 2048), np.float32)
    product = partial(np.matmul, square, square.copy(), out=square.copy())
    return _rate("multiply", 2 * len(square) ** 3, product) * 4 / np.dtype(dtype).itemsize


def bandwidth() -> float:
    """Bytes a second that a matrix-vector product reads, on all threads."""
    matrix = np.ones((2**15, 2**10))
    return _rate("memory", matrix.nbytes, partial(np.matmul, matrix, matrix[0]))


def share_of_limit(seconds: float, flops: float, dtype: Any, size: int) -> str:
    """How close `seconds` is to the least that the multiplications or the memory traffic allow."""
    floors = {"multiply": flops / peak_flops(dtype), "memory": size / bandwidth()}
    limit = max(floors, key=floors.__getitem__)
    return f"{floors[limit] / seconds:.0%} of the {limit} limit"


def describe_limits() -> str:
    single, double = (peak_flops(dtype) / 1e9 for dtype in (np.float32, np.float64))
    peak = f"Peak: {single:.0f} GFLOP/s in float32 and {double:.0f} in float64."
    return f"{peak} Memory: {bandwidth() / 1e9:.0f} GB/s."
