"""The machine's multiply peak and memory bandwidth."""

from functools import cache, partial
from typing import Any

import numpy as np

from .harness import race


@cache
def peak_flops(dtype: Any) -> float:
    """Of a large matrix product in NumPy's BLAS, on all threads."""
    square = np.ones((3072, 3072), dtype)
    job = partial(np.matmul, square, square.copy(), out=square.copy())
    return 2 * len(square) ** 3 / race({"product": job})["product"]


@cache
def bandwidth() -> float:
    """Bytes a second that a matrix-vector product reads, on all threads."""
    matrix = np.ones((2**16, 2**10))
    return matrix.nbytes / race({"read": partial(np.matmul, matrix, matrix[0])})["read"]


def share_of_limit(seconds: float, flops: float, dtype: Any, size: int) -> str:
    """How close `seconds` is to the least that the multiplications or the memory traffic allow."""
    floors = {"multiply": flops / peak_flops(np.dtype(dtype)), "memory": size / bandwidth()}
    limit = max(floors, key=floors.__getitem__)
    return f"{floors[limit] / seconds:.0%} of the {limit} limit"


def describe_limits() -> str:
    single, double = (peak_flops(np.dtype(dtype)) / 1e9 for dtype in (np.float32, np.float64))
    peak = f"Peak: {single:.0f} GFLOP/s in float32 and {double:.0f} in float64."
    return f"{peak} Memory: {bandwidth() / 1e9:.0f} GB/s."
