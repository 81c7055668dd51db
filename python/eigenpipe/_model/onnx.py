"""A fitted model as an ONNX file: its inputs, its precision and its output."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._inputs.schema import Schema, is_positional, levels_of
from .fitted import Fit, FittedStep, run
from .onnx_graph import Graph, Port, element_type
from .onnx_steps import STEPS
from .onnx_tables import Lowering, Numbers, Piece, encoded
from .probes import probes, with_cosine_unrolled

#: How much of an output's deviation the rounding of float32 rows may change it by.
MOST_INPUT_ERROR = 0.015
#: The typical relative error of that rounding.
ROUNDING = 2.5e-8


def _magnifies_rounding(fit: Fit) -> bool:
    """Whether float32 is too coarse for the input, as rows like those of training show."""
    unrolled = with_cosine_unrolled(fit)
    batches = [rows for rows in probes(unrolled, is_affine=True) if abs(rows).max() < 1e38]
    if not batches:
        return False
    exact, rounded = (
        np.concatenate([run(fit.model, rows.astype(dtype).astype(float)) for rows in batches])
        for dtype in (float, np.float32)
    )
    deviations = np.maximum(exact.std(axis=0), 1e-3 * exact.std(axis=0).max())
    errors = np.sqrt(np.square(rounded - exact).mean(axis=0))
    return bool(deviations.any() and (errors > MOST_INPUT_ERROR * deviations).any())


def _centres_in_deviations(steps: Sequence[FittedStep]) -> Iterator[float]:
    """For a table, whose rows cannot be made up: how far from 0 its stages find its columns."""
    for own in steps:
        for _, inner in own.groups:
            yield from _centres_in_deviations(inner)
        if not own.step.is_affine or (center := own.step.part("center")) is None:
            continue
        if (variance := own.attributes.get("column_variance")) is not None:
            varies = variance > np.square(1e-14 * center)
            yield np.max(abs(center[varies]) / np.sqrt(variance[varies]), initial=0)
        elif (scale := own.step.part("scale")) is not None:
            yield np.max(abs(center * scale))


def _check_float32_input(fit: Fit) -> None:
    """Refuses a model of float64 data that would magnify their rounding to float32."""
    if any(own.groups or own.step.is_lookup for own in fit.steps):
        is_coarse = max(_centres_in_deviations(fit.steps), default=0) * ROUNDING > MOST_INPUT_ERROR
    else:
        is_coarse = _magnifies_rounding(fit)
    if is_coarse:
        raise ValueError(
            "float32 is too coarse for this model's input, as when a column's mean is far larger "
            'than its deviation. Pass dtype="float64", and give the graph float64 rows.'
        )


def port_names(fit: Fit) -> list[str]:
    """Distinct names for the inputs and then the output. With levels, each column is an input."""
    labels = fit.labels if fit.labels and levels_of(fit.labels) else ["X"]
    names: dict[str, None] = {}
    taken = {label for label in labels if isinstance(label, str)}
    for at, label in enumerate([*labels, "Y"]):
        name = str(label)
        if not (name and isinstance(label, str) and at < len(labels)):
            while not name or name in taken or name in names:
                name += "_"
        names[name] = None
    return list(names)


def _read(graph: Graph, fit: Fit, names: list[str], dtype: Any) -> tuple[list[Port], list[Piece]]:
    def numbers(name: str, width: int) -> Numbers:
        ports.append(Port(name, dtype, width))
        is_same = graph.dtype == dtype
        return Numbers(
            name if is_same else graph("Cast", name, to=element_type(graph.dtype)), width
        )

    ports: list[Port] = []
    if not isinstance(schema := fit.labels, Schema) or not schema.levels:
        return ports, [numbers(names[0], fit.model.n_inputs)]
    pieces: list[Piece] = []
    for at, name in enumerate(names):
        if at in schema.levels:
            ports.append(Port(name, object, 1))
            pieces.append(encoded(graph, name, schema.levels[at].to_list()))
        else:
            pieces.append(Numbers(name, 1) if at in schema.unused else numbers(name, 1))
    return ports, pieces


def export(fit: Fit, dtype: np.dtype[Any]) -> bytes:
    """The graph from rows of `dtype`, any number of them, as the contents of a file."""
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"to_onnx: dtype must be float32 or float64, not {dtype}.")
    codes = fit.model.code_dtype
    if dtype == np.float32 and not fit.training.is_single:
        _check_float32_input(fit.with_steps(fit.steps[:-1]) if codes else fit)
    steps, suits_float32 = fit.model.fused()
    *names, output = port_names(fit)
    depth = max(len(name) - len(name.lstrip("/")) for name in names)
    graph = Graph(dtype if suits_float32 else np.dtype(np.float64), "/" * (depth + 1))

    ports, pieces = _read(graph, fit, names, dtype)
    lowering = Lowering(graph, STEPS, dtype)
    y = lowering.joined(lowering.apply(steps, pieces)).name
    if lowering.refusals and codes:
        # Codes have no NaN, so a refused row fails the run, by an index that is out of range.
        is_refused = graph("IsNaN", graph("Sum", *lowering.refusals))
        zeros = graph(
            "Gather",
            graph.constant([0], np.int64),
            graph("Cast", is_refused, to=element_type(np.int64)),
        )
        y = graph(
            "Cast",
            graph("Add", graph("Cast", y, to=element_type(np.int64)), zeros),
            to=element_type(codes),
        )
    elif lowering.refusals:
        y = graph("Sum", y, *lowering.refusals)
    if graph.dtype != dtype and not codes:
        graph("Cast", y, to=element_type(dtype))
    elif not graph.nodes or graph.nodes[-1].output[0] != y:
        graph("Identity", y)
    metadata = {} if is_positional(fit.labels) else {"labels": json.dumps(fit.labels)}
    return graph.contents(ports, Port(output, codes or dtype, fit.model.n_outputs), metadata)
