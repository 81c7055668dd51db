"""Turns whatever users hold into a source that the core reads in place."""

from .dispatch import is_dask, read, read_rows
from .table import Table

__all__ = ["Table", "is_dask", "read", "read_rows"]
