"""Turns whatever users hold into a source that the core reads in place."""

from .dispatch import is_batched, read, read_rows
from .lazy import is_array_like, is_dask, is_iterator, is_lazy
from .table import Table

__all__ = [
    "Table",
    "is_array_like",
    "is_batched",
    "is_dask",
    "is_iterator",
    "is_lazy",
    "read",
    "read_rows",
]
