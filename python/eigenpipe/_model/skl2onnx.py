"""A fit's ONNX graph as a part of the larger one that skl2onnx builds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from skl2onnx.common import data_types

from .._inputs.schema import levels_of
from .fitted import Fit
from .onnx import export, port_names
from .onnx_graph import ML_OPSET, OPSET

#: From this opset to our own, the operators that we use keep their form.
LEAST_OPSET = 13


def _dtype(operator: Any) -> np.dtype[Any]:
    is_double = any(isinstance(own.type, data_types.DoubleTensorType) for own in operator.inputs)
    return np.dtype(np.float64 if is_double else np.float32)


def declare_output(fit: Fit, operator: Any) -> None:
    dtype = np.dtype(fit.model.code_dtype or _dtype(operator))
    shape = [operator.inputs[0].get_first_dimension(), fit.model.n_outputs]
    kinds = {"float32": "Float", "float64": "Double", "int8": "Int8", "uint8": "UInt8"}
    operator.outputs[0].type = getattr(data_types, f"{kinds[dtype.name]}TensorType")(shape)


def _in_order(fit: Fit, variables: list[Any]) -> list[tuple[Any, int]]:
    """The inputs with their widths: by label if they are named so, and otherwise by position."""
    by_name = {own.raw_name: own for own in variables}
    if fit.labels and all(label in by_name for label in fit.labels):
        return [(by_name[label], 1) for label in fit.labels]
    expected = fit.model.n_inputs
    widths = [
        own.get_second_dimension() or (expected if len(variables) == 1 else 1) for own in variables
    ]
    if sum(widths) != expected:
        raise ValueError(
            f"The stage takes {expected} columns, but skl2onnx gives it {sum(widths)}. Declare one "
            "input for each fitted column, named by its label, or one tensor of them all."
        )
    return list(zip(variables, widths, strict=True))


def _connect(
    fit: Fit, operator: Any, graph: onnx.GraphProto, add: Callable[..., str]
) -> dict[str, str]:
    """The outer value that stands for each input of `graph`."""
    given = _in_order(fit, operator.inputs)
    kinds = {own.name: own.type.tensor_type.elem_type for own in graph.input}
    if not levels_of(fit.labels):
        [(name, kind)] = kinds.items()
        return {
            name: add("Concat", *(add("Cast", own.full_name, to=kind) for own, _ in given), axis=1)
        }
    columns = [(own, at, width) for own, width in given for at in range(width)]
    connected = {}
    for name, (variable, at, width) in zip(port_names(fit), columns, strict=False):
        if name in kinds:
            value = variable.full_name
            if width > 1:
                value = add("Gather", value, add("Constant", value_ints=[at]), axis=1)
            is_text = isinstance(variable.type, data_types.StringTensorType)
            is_same = is_text and kinds[name] == onnx.TensorProto.STRING
            connected[name] = value if is_same else add("Cast", value, to=kinds[name])
    return connected


def add_nodes(fit: Fit, scope: Any, operator: Any, container: Any) -> None:
    model = onnx.load_from_string(export(fit, _dtype(operator)))
    if container.target_opset < LEAST_OPSET:
        raise ValueError(f"eigenpipe's stages need a target_opset of at least {LEAST_OPSET}.")
    if container.target_opset > OPSET:
        model = onnx.version_converter.convert_version(model, container.target_opset)

    def add(kind: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        output: str = scope.get_unique_variable_name(f"eigenpipe_{kind}")
        name = scope.get_unique_operator_name(kind)
        version = ML_OPSET if domain else None
        container.add_node(kind, list(inputs), [output], domain, version, name=name, **attributes)
        return output

    names = _connect(fit, operator, model.graph, add)
    for tensor in model.graph.initializer:
        name = names[tensor.name] = scope.get_unique_variable_name("eigenpipe_constant")
        values = onnx.numpy_helper.to_array(tensor)
        container.add_initializer(name, tensor.data_type, values.shape, values)
    for node in model.graph.node:
        attributes = {own.name: onnx.helper.get_attribute_value(own) for own in node.attribute}
        inputs = (names[name] for name in node.input)
        names[node.output[0]] = add(node.op_type, *inputs, domain=node.domain, **attributes)
    result, name = names[model.graph.output[0].name], scope.get_unique_operator_name("Identity")
    container.add_node("Identity", [result], [operator.outputs[0].full_name], name=name)
