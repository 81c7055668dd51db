"""Picks the reader for an input."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._errors import NotInMemoryError
from .._types import Labels
from .arrays import for_each_row, read_array, read_weights
from .lazy import is_array_like, is_dask, is_lazy, row_slice, slice_height
from .records import as_common_type, as_record, as_records, read_mapping, read_records
from .schema import Schema
from .sparse import read_sparse
from .table import Table
from .tensors import is_tensor
from .vectors import Unpacked, read_unpacked, unpack


def is_batched(X: Any) -> bool:
    """Whether a fit takes the rows of `X` in pieces. A small array-like is read whole."""
    if is_array_like(X):
        return bool(X.shape[0] > slice_height(X))
    return is_dask(X) or is_lazy(X)


def read(X: Any, labels: Labels | None = None, learns: bool = False) -> Table:
    """Reads `X`. If it has labels of its own, `labels` picks its columns and their order.

    If `labels` is a `Schema`, its categorical columns become codes. With `learns`, their new levels
    are added.
    """
    X = as_common_type(X)
    if type(labels) is Schema and not is_lazy(X):
        from .mixed import read_mixed

        if (table := read_mixed(X, labels, learns)) is not None:
            return table
        if labels.is_positional:
            table = read(X)
            table.labels = labels if table.source.shape[1] == len(labels) else None
            return table
    if type(X := unpack(X, labels)) is Unpacked:
        return read_unpacked(X)
    if type(X) is dict:
        return read_mapping(X, labels)
    if isinstance(X, np.ndarray | np.void) or is_tensor(X):
        return read_array(X)
    # Before other mappings, since one sparse format is a dict.
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        return read_sparse(X)
    if isinstance(X, Mapping):
        return read_mapping(X, labels)
    if isinstance(X, list | tuple):
        if labels is not None and (record := as_record(X, labels)) is not None:
            return read_mapping(record, labels)
        records = as_records(X, labels)
        return read_array(X) if records is None else read_records(records, labels)
    if is_array_like(X):
        return read(row_slice(X, 0, X.shape[0]))
    if is_lazy(X):
        kind = "an iterator" if hasattr(X, "__next__") else f"a lazy source ({type(X).__name__})"
        raise NotInMemoryError(
            f"X is {kind}, but its rows are needed in memory. Collect them, or use "
            "transform_batches, which yields a result for each batch."
        )
    from .frames import read_frame

    return read_frame(X, labels) or read_array(X)


def read_rows(
    X: Any, sample_weight: Any, labels: Labels | None = None, learns: bool = False
) -> tuple[_core.Rows, Labels | None]:
    """Reads rows to learn from, with their weights and labels."""
    table = read(X, labels, learns)
    length, width = table.source.shape
    if table.is_row and not table.is_record:
        raise ValueError(
            f"X is 1-D, with {width} values, but fitting needs rows and columns. Reshape your "
            "data: X.reshape(-1, 1) makes one column, X.reshape(1, -1) one row."
        )
    if width == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape=({length}, 0)) while a minimum of 1 is required."
        )
    weights = None if sample_weight is None else read_weights(for_each_row(sample_weight, length))
    return _core.Rows(table.source, weights), table.labels
