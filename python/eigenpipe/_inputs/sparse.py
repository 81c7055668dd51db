"""SciPy's sparse matrices and arrays."""

from typing import Any

import numpy as np

from .. import _core
from .arrays import numeric
from .table import Table


def read_sparse(X: Any) -> Table:
    if X.ndim > 2:
        raise ValueError(f"X must be 2-D, or one 1-D row, but has shape {X.shape}.")
    rows = (X.reshape(1, -1) if X.ndim == 1 else X).tocsr()
    if rows.shape[1] >= 2**31:
        raise ValueError(f"X has {rows.shape[1]} columns, but a sparse matrix may have 2**31 - 1.")
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    entries = numeric(rows.data, "X")
    source = _core.Source.sparse(
        rows.shape[1],
        np.require(rows.indptr, np.int64, ["C", "A"]),
        np.require(rows.indices, np.int32, ["C", "A"]),
        np.require(entries, np.result_type(entries.dtype, np.float32), ["C", "A"]),
    )
    return Table(source, is_row=X.ndim == 1)
