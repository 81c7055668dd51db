"""An ONNX graph under construction."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Array

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs the package onnx: pip install onnx") from error

OPSET, ML_OPSET = 17, 2
#: The version that came with that opset, so that older runtimes accept the file.
IR_VERSION = 8
#: Protocol buffers end at 2 GiB.
MAX_WEIGHT_BYTES = 2**31 - 2**24


class Port(NamedTuple):
    """An input or output, with any number of rows."""

    name: str
    dtype: Any
    width: int


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """Collects nodes. A value is known by its name."""

    def __init__(self, dtype: np.dtype[Any], prefix: str = "") -> None:
        """`prefix` keeps its names apart from those of the inputs."""
        self.dtype, self.prefix = dtype, prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.weight_bytes = 0

    def constant(self, values: Any, dtype: type | None = None) -> str:
        name, array = (
            f"{self.prefix}constant_{len(self.constants)}",
            np.asarray(values, dtype or self.dtype),
        )
        self.weight_bytes += array.nbytes
        if self.weight_bytes > MAX_WEIGHT_BYTES:
            raise ValueError("The model's weights pass 2 GiB, the limit of one ONNX file.")
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __call__(self, operator: str, *inputs: str | Array | float, **attributes: Any) -> str:
        """Adds a node, whose inputs are names or numbers, and returns the name of its result."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        result = f"{self.prefix}{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def rounded(self, values: Array) -> Array:
        return values.astype(self.dtype).astype(np.float64)

    def contents(self, inputs: Sequence[Port], output: Port, metadata: dict[str, str]) -> bytes:
        """The file, in which the last node gives the output."""
        self.nodes[-1].output[0] = output.name
        *given, result = (
            helper.make_tensor_value_info(name, element_type(dtype), ["rows", width])
            for name, dtype, width in (*inputs, output)
        )
        domains = sorted({"", *(node.domain for node in self.nodes)})
        model = helper.make_model(
            helper.make_graph(self.nodes, "eigenpipe", given, [result], self.constants),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(own, ML_OPSET if own else OPSET) for own in domains],
            producer_name="eigenpipe",
            producer_version=_core.__version__,
        )
        helper.set_model_props(model, metadata)
        contents: bytes = model.SerializeToString()
        return contents
