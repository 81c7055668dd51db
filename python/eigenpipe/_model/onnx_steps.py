"""The ONNX nodes of each kind of step, which do the runtime's arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._types import Array
from ..steps import UnitLength
from . import onnx_columns
from .fitted import run
from .onnx_graph import Graph, element_type

#: Past this `gamma * distance²`, expanding a distance cancels too many digits.
FAR = 1e6


def _affine(
    graph: Graph,
    x: str,
    center: Array,
    offset: Array,
    scale: Array | None = None,
    matrix: Array | None = None,
) -> str:
    # A large mean must cancel before it is multiplied. What rounding takes from it, the offset
    # gives back.
    rounding = graph.rounded(center) - center
    if center.any():
        x = graph("Sub", x, center)
    if matrix is not None:
        x, offset = graph("MatMul", x, matrix), offset + rounding @ matrix
    elif scale is not None:
        # Rounded towards 0, as in the runtime, a range keeps within its ends.
        nearest = scale.astype(graph.dtype)
        within = np.where(abs(nearest) > abs(scale), np.nextafter(nearest, 0), nearest)
        x, offset = graph("Mul", x, within), offset + rounding * scale
    return graph("Add", x, offset) if offset.any() else x


def _regression_fill(graph: Graph, x: str, **parts: Array) -> str:
    raise ValueError(
        'to_onnx cannot export Impute("em"), which solves a linear system for each row. Run the '
        "saved model from C or Rust, or fill with the mean or the median."
    )


def _impute(graph: Graph, x: str, fill: Array) -> str:
    return graph("Where", graph("IsNaN", x), fill, x)


def _log1p(graph: Graph, x: str) -> str:
    # ONNX has no log1p. With u = 1 + |x| as rounded, log(u) · x / (u − 1) cancels the rounding.
    u = graph("Add", graph("Abs", x), 1.0)
    result = graph("Mul", graph("Log", u), graph("Div", x, graph("Sub", u, 1.0)))
    return graph("Where", graph("Equal", u, 1.0), x, result)


def _expm1(graph: Graph, x: str) -> str:
    # The same cancellation, with u = exp|x|.
    u = graph("Exp", graph("Abs", x))
    result = graph("Mul", graph("Sub", u, 1.0), graph("Div", x, graph("Log", u)))
    return graph("Where", graph("Equal", u, 1.0), x, result)


def _sum_of_squares(graph: Graph, x: str) -> str:
    return graph("ReduceSum", graph("Mul", x, x), graph.constant([1], np.int64))


def _normalize(graph: Graph, x: str) -> str:
    # Dividing by the largest entry first keeps the squares in range.
    x = onnx_columns.normalize_max(graph, x)
    return onnx_columns.divided(graph, x, graph("Sqrt", _sum_of_squares(graph, x)))


def _kernel(graph: Graph, x: str, kernel: dict[str, Any], landmarks: Array) -> str:
    name, gamma, coef0, degree = (
        kernel.get(key, 1) for key in ("name", "gamma", "coef0", "degree")
    )
    if name == "polynomial":
        return graph("Pow", graph("Add", graph("MatMul", x, gamma * landmarks.T), coef0), degree)
    if name == "cosine":
        units = run(_core.Model(landmarks.shape[1], [UnitLength()._compile()], False), landmarks)
        return graph("MatMul", _normalize(graph, x), units.T)
    # Distances are expanded about the landmarks' median, unless some are too far from it for that.
    origin = graph.rounded(np.median(landmarks, axis=0))
    if gamma * np.square(landmarks - origin).sum(axis=1).max() > FAR:
        differences = graph("Sub", graph("Unsqueeze", x, graph.constant([1], np.int64)), landmarks)
        squares = graph("ReduceSumSquare", differences, axes=[2], keepdims=0)
        return graph("Exp", graph("Mul", squares, -gamma))
    x, centred = graph("Sub", x, origin), landmarks - origin
    products = graph("MatMul", x, 2 * gamma * centred.T)
    products = graph("Sub", products, gamma * (centred**2).sum(axis=1))
    exponent = graph("Sub", products, graph("Mul", _sum_of_squares(graph, x), gamma))
    return graph("Exp", graph("Where", graph("Greater", exponent, 0.0), 0.0, exponent))


def _int8(graph: Graph, x: str, unit: Array) -> str:
    rounded = graph("Round", graph("Mul", x, 1 / unit))
    return graph(
        "Cast", graph("Min", graph("Max", rounded, -127.0), 127.0), to=element_type(np.int8)
    )


def _binary(graph: Graph, x: str, unit: Array) -> str:
    bits, spare = (
        graph("Cast", graph("Greater", x, 0.0), to=element_type(np.float32)),
        -len(unit) % 8,
    )
    if spare:
        bits = graph("Pad", bits, graph.constant([0, 0, 0, spare], np.int64))
    bits = graph("Reshape", bits, graph.constant([-1, (len(unit) + spare) // 8, 8], np.int64))
    values = graph("Mul", bits, graph.constant([128 >> at for at in range(8)], np.float32))
    sums = graph("ReduceSum", values, graph.constant([2], np.int64), keepdims=0)
    return graph("Cast", sums, to=element_type(np.uint8))


STEPS: dict[str, Callable[..., str]] = {
    "affine": _affine,
    "impute": _impute,
    "regression_fill": _regression_fill,
    "log1p": _log1p,
    "expm1": _expm1,
    "normalize": _normalize,
    "kernel": _kernel,
    "int8": _int8,
    "binary": _binary,
    **onnx_columns.STEPS,
}
