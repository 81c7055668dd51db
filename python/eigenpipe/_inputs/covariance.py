"""Reads a covariance matrix that stands for rows."""

from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Labels
from .dispatch import read
from .table import Table, listed, match, to_label

#: The most that two entries across the diagonal may differ, on the correlation scale.
ASYMMETRY = 1e-6


def _values(table: Table, name: str) -> Array:
    values = _core.Rows(table.source, None).batch(0, table.source.shape[0])[0]
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return values


def _in_order_of_columns(values: Array, index: Any, labels: Labels) -> Array:
    rows = list(map(to_label, index))
    if set(rows) == set(labels):
        return values[match(rows, labels)[1]]
    if rows != list(range(len(rows))) and labels != tuple(range(len(rows))):
        raise ValueError(
            f"The rows of matrix are labelled {listed(rows)}, but its columns {listed(labels)}."
        )
    return values


def read_covariance(matrix: Any, mean: Any) -> tuple[Array, Array, Labels | None]:
    """The symmetric matrix, the mean in the order of its columns, and their labels."""
    table = read(matrix)
    values, labels, width = _values(table, "matrix"), table.labels, table.source.shape[1]
    if table.is_row or len(values) != width:
        raise ValueError(
            f"matrix must be a square covariance, but has {len(values)} row(s) and {width} "
            "column(s). For rows of data, use Summary.of."
        )
    if labels is not None and table.index is not None:
        values = _in_order_of_columns(values, table.index, labels)
    if (values.diagonal() < 0).any():
        column = int(values.diagonal().argmin())
        raise ValueError(
            f"matrix gives column {(labels or range(width))[column]!r} a negative variance."
        )
    deviations = np.sqrt(values.diagonal())
    if (abs(values - values.T) > ASYMMETRY * np.outer(deviations, deviations)).any():
        raise ValueError("matrix is not symmetric. Fill in both of its triangles.")
    if values[deviations == 0].any():
        raise ValueError("matrix gives a column covariances but no variance.")
    means = np.zeros(width) if mean is None else _values(read(mean, labels), "mean").ravel()
    if len(means) != width:
        raise ValueError(f"mean has {len(means)} entries, but matrix has {width} columns.")
    return values / 2 + values.T / 2, means, labels
