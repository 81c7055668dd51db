"""The ONNX nodes of the steps that map each column, or scale each row, by itself."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .._types import Array
from .onnx_graph import Graph

#: Wichura's algorithm AS 241, as in the runtime: two rational functions, constant terms first.
_CENTRE = (
    (3.3871328727963665, 133.14166789178438, 1971.5909503065513, 13731.69376550946,
     45921.95393154987, 67265.7709270087, 33430.57558358813, 2509.0809287301227),
    (1.0, 42.31333070160091, 687.1870074920579, 5394.196021424751,
     21213.794301586597, 39307.89580009271, 28729.085735721943, 5226.495278852854),
)  # fmt: skip
_TAIL = (
    (1.4234371107496835, 4.630337846156546, 5.769497221460691, 3.6478483247632045,
     1.2704582524523684, 0.2417807251774506, 0.022723844989269184, 0.0007745450142783414),
    (1.0, 2.053191626637759, 1.6763848301838038, 0.6897673349851,
     0.14810397642748008, 0.015198666563616457, 0.0005475938084995345, 1.0507500716444169e-9),
)  # fmt: skip
_LEAST_PROBABILITY = 1e-7 - float(np.finfo(float).eps)


def _within(graph: Graph, x: str, lower: Array | float, upper: Array | float) -> str:
    # Unlike Min and Max, comparisons pass NaN on in every runtime.
    x = graph("Where", graph("Less", x, lower), lower, x)
    return graph("Where", graph("Greater", x, upper), upper, x)


def _clip(graph: Graph, x: str, lower: Array, upper: Array) -> str:
    most = float(np.finfo(graph.dtype).max)
    return _within(graph, x, np.clip(lower, -most, most), np.clip(upper, -most, most))


def _is_missing(graph: Graph, x: str) -> str:
    return graph("Where", graph("IsNaN", x), 1.0, 0.0)


def _log1p_over(graph: Graph, x: str) -> str:
    """`log(1 + x) / x`. Taking `x` from the rounded sum cancels the rounding."""
    u = graph("Add", x, 1.0)
    ratio = graph("Div", graph("Log", u), graph("Sub", u, 1.0))
    return graph("Where", graph("Equal", u, 1.0), 1.0, ratio)


def _expm1_over(graph: Graph, x: str) -> str:
    """`(exp(x) - 1) / x`, by the same cancellation near 0."""
    u = graph("Exp", x)
    divisor = graph("Where", graph("Less", graph("Abs", x), 1.0), graph("Log", u), x)
    return graph("Where", graph("Equal", u, 1.0), 1.0, graph("Div", graph("Sub", u, 1.0), divisor))


def _yeo_johnson(graph: Graph, x: str, lambdas: Array, is_inverse: bool = False) -> str:
    power, size = graph("Where", graph("Less", x, 0.0), 2 - lambdas, lambdas), graph("Abs", x)
    if is_inverse:
        rise = _within(graph, graph("Mul", power, size), np.finfo(float).eps - 1, np.inf)
        size = graph("Where", graph("Equal", power, 0.0), size, graph("Div", rise, power))
        exponent = log = graph("Mul", size, _log1p_over(graph, rise))
    else:
        log = graph("Mul", size, _log1p_over(graph, size))
        exponent = graph("Mul", power, log)
    size = graph("Mul", log, _expm1_over(graph, exponent))
    return graph("Where", graph("Less", x, 0.0), graph("Neg", size), size)


def _piecewise(
    graph: Graph, x: str, knots: Array, values: Array, margin: Array | float = 0.0
) -> str:
    knots, values = np.broadcast_arrays(knots, values)
    count, length = knots.shape
    table = graph.constant(knots.ravel())
    # A binary search for the last knot that is not above x, or else the first.
    zeros = graph("Cast", graph("Less", x, x), to=7)
    place, left = graph("Add", zeros, graph.constant(np.arange(count) * length, np.int64)), length
    while left > 1:
        middle = graph("Add", place, graph.constant(left // 2, np.int64))
        place = graph(
            "Where", graph("LessOrEqual", graph("Gather", table, middle), x), middle, place
        )
        left -= left // 2

    def at_place(entries: Array) -> str:
        return graph("Gather", entries.ravel(), place)

    lengths = np.diff(knots, append=knots[:, -1:])
    starts = np.where(np.diff(knots, prepend=-np.inf) > 0, np.arange(length), 0)
    firsts = np.take_along_axis(values, np.maximum.accumulate(starts, axis=1), axis=1)
    past = graph("Sub", x, graph("Gather", table, place))
    fraction = graph("Div", past, at_place(np.where(lengths > 0, lengths, 1)))
    rise = graph("Mul", fraction, at_place(np.diff(values, append=values[:, -1:])))
    y = graph("Add", at_place(values), rise)
    y = graph("Where", graph("Equal", past, 0.0), at_place(firsts / 2 + values / 2), y)
    for end, reached, passed, move in (
        (-1, "GreaterOrEqual", "Greater", "Add"),
        (0, "LessOrEqual", "Less", "Sub"),
    ):
        is_end = graph(reached, x, knots[:, end])
        if np.any(margin):
            is_end = graph("Or", is_end, graph(passed, graph(move, x, margin), knots[:, end]))
        y = graph("Where", is_end, values[:, end], y)
    return y


def _rational(graph: Graph, x: str, coefficients: Sequence[Sequence[float]]) -> str:
    polynomials: list[str | float] = []
    for terms in coefficients:
        total: str | float = terms[-1]
        for term in terms[-2::-1]:
            total = graph("Add", graph("Mul", x, total), term)
        polynomials.append(total)
    return graph("Div", *polynomials)


def _normal_scores(graph: Graph, x: str, knots: Array, values: Array, margin: Array) -> str:
    p = _piecewise(graph, x, knots, values, margin)
    p = _within(graph, p, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    excess = graph("Sub", p, 0.5)
    near = graph("Sub", 0.180625, graph("Mul", excess, excess))
    centre = graph("Mul", excess, _rational(graph, near, _CENTRE))
    is_low = graph("Less", excess, 0.0)
    log = graph("Log", graph("Where", is_low, p, graph("Sub", 1.0, p)))
    outer = _rational(graph, graph("Sub", graph("Sqrt", graph("Neg", log)), 1.6), _TAIL)
    outer = graph("Where", is_low, graph("Neg", outer), outer)
    return graph("Where", graph("Greater", graph("Abs", excess), 0.425), outer, centre)


def _no_graph(graph: Graph, x: str, **parts: Array) -> str:
    raise ValueError("to_onnx: ONNX has no float64 normal distribution to undo normal scores with.")


def divided(graph: Graph, x: str, divisor: str) -> str:
    """`x / divisor`, or `x` where that is 0."""
    return graph("Div", x, graph("Where", graph("Equal", divisor, 0.0), 1.0, divisor))


def normalize_max(graph: Graph, x: str) -> str:
    return divided(graph, x, graph("ReduceMax", graph("Abs", x), axes=[1]))


def _row_sum(graph: Graph, x: str) -> str:
    return graph("ReduceSum", x, graph.constant([1], np.int64))


def _normalize_l1(graph: Graph, x: str) -> str:
    # Dividing by the largest entry first keeps the sum in range.
    x = normalize_max(graph, x)
    return divided(graph, x, _row_sum(graph, graph("Abs", x)))


def _standardize_rows(graph: Graph, x: str) -> str:
    # About one of its own values, a constant row is exactly 0.
    x = normalize_max(graph, graph("Sub", x, graph("ReduceMax", x, axes=[1])))
    width = _row_sum(graph, graph("Add", graph("Mul", x, 0.0), 1.0))
    x = graph("Sub", x, graph("Div", _row_sum(graph, x), width))
    variance = divided(graph, _row_sum(graph, graph("Mul", x, x)), graph("Sub", width, 1.0))
    return divided(graph, x, graph("Sqrt", variance))


STEPS: dict[str, Callable[..., str]] = {
    "clip": _clip,
    "is_missing": _is_missing,
    "yeo_johnson": _yeo_johnson,
    "yeo_johnson_inverse": partial(_yeo_johnson, is_inverse=True),
    "piecewise": _piecewise,
    "normal_scores": _normal_scores,
    "normal_scores_inverse": _no_graph,
    "normalize_l1": _normalize_l1,
    "normalize_max": normalize_max,
    "standardize_rows": _standardize_rows,
}
