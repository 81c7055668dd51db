"""A fitted model as an ONNX graph that does the runtime's arithmetic."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._types import Array
from ..steps import UnitLength
from . import onnx_columns
from .fitted import Fit, run
from .probes import probes, with_cosine_unrolled

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs the package onnx: pip install onnx") from error

OPSET = 17
#: The version that came with that opset, so that older runtimes accept the file.
IR_VERSION = 8
#: Protocol buffers end at 2 GiB.
MAX_WEIGHT_BYTES = 2**31 - 2**24
#: Past this `gamma * distance²`, expanding a distance cancels too many digits.
FAR = 1e6
#: How much of an output's deviation the rounding of float32 rows may change it by.
MOST_INPUT_ERROR = 0.015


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
        # Rounded towards 0, as in the runtime, a range keeps within its ends.
        nearest = scale.astype(graph.dtype)
        within = np.where(abs(nearest) > abs(scale), np.nextafter(nearest, 0), nearest)
        x, offset = graph("Mul", x, within), offset + rounding * scale
    return graph("Add", x, offset) if offset.any() else x


def _regression_fill(graph: _Graph, x: str, **parts: Array) -> str:
    raise ValueError(
        'to_onnx cannot export Impute("em"), which solves a linear system for each row. Run the '
        "saved model from C or Rust, or fill with the mean or the median."
    )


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


def _normalize(graph: _Graph, x: str) -> str:
    # Dividing by the largest entry first keeps the squares in range.
    x = onnx_columns.normalize_max(graph, x)
    return onnx_columns.divided(graph, x, graph("Sqrt", _sum_of_squares(graph, x)))


def _kernel(graph: _Graph, x: str, kernel: dict[str, Any], landmarks: Array) -> str:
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


def _int8(graph: _Graph, x: str, unit: Array) -> str:
    rounded = graph("Round", graph("Mul", x, 1 / unit))
    return graph("Cast", graph("Min", graph("Max", rounded, -127.0), 127.0), to=TensorProto.INT8)


def _binary(graph: _Graph, x: str, unit: Array) -> str:
    bits, spare = graph("Cast", graph("Greater", x, 0.0), to=TensorProto.FLOAT), -len(unit) % 8
    if spare:
        bits = graph("Pad", bits, graph.constant([0, 0, 0, spare], np.int64))
    bits = graph("Reshape", bits, graph.constant([-1, (len(unit) + spare) // 8, 8], np.int64))
    values = graph("Mul", bits, graph.constant([128 >> at for at in range(8)], np.float32))
    sums = graph("ReduceSum", values, graph.constant([2], np.int64), keepdims=0)
    return graph("Cast", sums, to=TensorProto.UINT8)


_STEPS: dict[str, Callable[..., str]] = {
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


def _check_float32_input(fit: Fit) -> None:
    """Refuses a model of float64 data that would magnify their rounding to float32."""
    unrolled = with_cosine_unrolled(fit)
    batches = [rows for rows in probes(unrolled, is_affine=True) if abs(rows).max() < 1e38]
    if not batches:
        return
    exact, rounded = (
        np.concatenate([run(fit.model, rows.astype(dtype).astype(float)) for rows in batches])
        for dtype in (float, np.float32)
    )
    deviations = np.maximum(exact.std(axis=0), 1e-3 * exact.std(axis=0).max())
    if (
        deviations.any()
        and (np.sqrt(np.square(rounded - exact).mean(axis=0)) > MOST_INPUT_ERROR * deviations).any()
    ):
        raise ValueError(
            "float32 is too coarse for this model's input, as when a column's mean is far larger "
            'than its deviation. Pass dtype="float64", and give the graph float64 rows.'
        )


def export(fit: Fit, dtype: np.dtype[Any]) -> bytes:
    """The graph from `X` (any rows × inputs) to `Y`, both of `dtype`, as the contents of a file."""
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"to_onnx: dtype must be float32 or float64, not {dtype}.")
    if dtype == np.float32 and not fit.training.is_single:
        _check_float32_input(fit.with_steps(fit.steps[:-1]) if fit.model.code_dtype else fit)
    steps, suits_float32 = fit.model.fused()
    graph = _Graph(dtype if suits_float32 else np.dtype(np.float64))
    outer, inner = map(helper.np_dtype_to_tensor_dtype, (dtype, graph.dtype))

    x = "X" if inner == outer else graph("Cast", "X", to=inner)
    for step in steps:
        record = json.loads(step.record)
        x = _STEPS[record.pop("kind")](graph, x, **record, **step.parts())
    codes = fit.model.code_dtype and helper.np_dtype_to_tensor_dtype(np.dtype(fit.model.code_dtype))
    if inner != outer and not codes:
        graph("Cast", x, to=outer)
    elif not graph.nodes:
        graph("Identity", x)
    graph.nodes[-1].output[0] = "Y"

    rows = helper.make_tensor_value_info("X", outer, ["rows", fit.model.n_inputs])
    results = helper.make_tensor_value_info("Y", codes or outer, ["rows", fit.model.n_outputs])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "eigenpipe", [rows], [results], graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="eigenpipe",
        producer_version=_core.__version__,
    )
    if fit.labels is not None:
        helper.set_model_props(model, {"labels": json.dumps(fit.labels)})
    contents: bytes = model.SerializeToString()
    return contents
