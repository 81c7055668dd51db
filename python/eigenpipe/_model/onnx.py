"""A fitted model as an ONNX graph that does the runtime's arithmetic."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._types import Array
from .fitted import Fitted

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs the package onnx: pip install onnx") from error

OPSET = 17
#: The version that came with that opset, so that older runtimes accept the file.
IR_VERSION = 8
#: Protocol buffers end at 2 GiB.
MAX_WEIGHT_BYTES = 2**31 - 2**24


class _Graph:
    """Collects nodes. A value is known by its name."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.weight_bytes = 0

    def constant(self, values: Array | float | list[int], dtype: type | None = None) -> str:
        name, array = f"constant_{len(self.constants)}", np.asarray(values, dtype or self.dtype)
        self.weight_bytes += array.nbytes
        if self.weight_bytes > MAX_WEIGHT_BYTES:
            raise ValueError("The model's weights pass 2 GiB, the limit of one ONNX file.")
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, operator: str, *inputs: str | Array | float, **attributes: Any) -> str:
        """Adds a node, whose inputs are names or numbers, and returns the name of its result."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        result = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def rounded(self, values: Array) -> Array:
        return values.astype(self.dtype).astype(np.float64)


def _affine(
    graph: _Graph,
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
        x, offset = graph("Mul", x, scale), offset + rounding * scale
    return graph("Add", x, offset) if offset.any() else x


def _impute(graph: _Graph, x: str, fill: Array) -> str:
    return graph("Where", graph("IsNaN", x), fill, x)


def _log1p(graph: _Graph, x: str) -> str:
    # ONNX has no log1p. With u = 1 + |x| as rounded, log(u) · x / (u − 1) cancels the rounding.
    u = graph("Add", graph("Abs", x), 1.0)
    result = graph("Mul", graph("Log", u), graph("Div", x, graph("Sub", u, 1.0)))
    return graph("Where", graph("Equal", u, 1.0), x, result)


def _expm1(graph: _Graph, x: str) -> str:
    # The same cancellation, with u = exp|x|.
    u = graph("Exp", graph("Abs", x))
    result = graph("Mul", graph("Sub", u, 1.0), graph("Div", x, graph("Log", u)))
    return graph("Where", graph("Equal", u, 1.0), x, result)


def _sum_of_squares(graph: _Graph, x: str) -> str:
    return graph("ReduceSum", graph("Mul", x, x), graph.constant([1], np.int64))


def _divided(graph: _Graph, x: str, divisor: str) -> str:
    """`x / divisor`, or `x` where that is 0."""
    return graph("Div", x, graph("Where", graph("Equal", divisor, 0.0), 1.0, divisor))


def _normalize(graph: _Graph, x: str) -> str:
    # Dividing by the largest entry first keeps the squares in range.
    x = _divided(graph, x, graph("ReduceMax", graph("Abs", x), axes=[1]))
    return _divided(graph, x, graph("Sqrt", _sum_of_squares(graph, x)))


def _kernel(graph: _Graph, x: str, kernel: tuple[str, float, float, int], landmarks: Array) -> str:
    name, gamma, coef0, degree = kernel
    if name == "polynomial":
        return graph("Pow", graph("Add", graph("MatMul", x, gamma * landmarks.T), coef0), degree)
    if name == "cosine":
        to_units = _core.Model(landmarks.shape[1], [_core.Step.normalize()], False)
        units = to_units.apply(_core.Source(landmarks), None)
        return graph("MatMul", _normalize(graph, x), units.T)
    # Distances are expanded about the landmarks' mean, where the terms are smallest.
    origin = graph.rounded(landmarks.mean(axis=0))
    x, centred = graph("Sub", x, origin), landmarks - origin
    products = graph("MatMul", x, 2 * gamma * centred.T)
    products = graph("Sub", products, gamma * (centred**2).sum(axis=1))
    exponent = graph("Sub", products, graph("Mul", _sum_of_squares(graph, x), gamma))
    return graph("Exp", graph("Where", graph("Greater", exponent, 0.0), 0.0, exponent))


_STEPS: dict[str, Callable[..., str]] = {
    "affine": _affine,
    "impute": _impute,
    "log1p": _log1p,
    "expm1": _expm1,
    "normalize": _normalize,
    "kernel": _kernel,
}


def export(fitted: Fitted, dtype: np.dtype[Any]) -> bytes:
    """The graph from `X` (any rows × inputs) to `Y`, both of `dtype`, as the contents of a file."""
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"to_onnx: dtype must be float32 or float64, not {dtype}.")
    steps, suits_float32 = _core.fused_steps(fitted.model)
    graph = _Graph(dtype if suits_float32 else np.dtype(np.float64))
    outer, inner = map(helper.np_dtype_to_tensor_dtype, (dtype, graph.dtype))

    x = "X" if inner == outer else graph("Cast", "X", to=inner)
    for kind, parts in steps:
        x = _STEPS[kind](graph, x, **parts)
    if inner != outer:
        graph("Cast", x, to=outer)
    elif not graph.nodes:
        graph("Identity", x)
    graph.nodes[-1].output[0] = "Y"

    rows = helper.make_tensor_value_info("X", outer, ["rows", fitted.model.n_inputs])
    results = helper.make_tensor_value_info("Y", outer, ["rows", fitted.model.n_outputs])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "eigenpipe", [rows], [results], graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="eigenpipe",
        producer_version=_core.__version__,
    )
    if fitted.labels is not None:
        helper.set_model_props(model, {"labels": json.dumps(fitted.labels)})
    contents: bytes = model.SerializeToString()
    return contents
