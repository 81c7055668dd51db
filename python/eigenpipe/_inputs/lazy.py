"""Sources whose rows are not in memory, and how each is read batch by batch."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

#: A batch takes about this much memory, unless its rows are wide or stored in larger chunks.
BATCH_BYTES = 2**23
#: Fewer rows than this would not repay the products that a batch of wide rows adds to.
LEAST_ROWS = 1024
MOST_BYTES = 2**27
#: The length that is assumed of a column of vectors, to choose a batch's height.
VECTOR_LENGTH = 512

#: The classes of lazy tables, by their modules.
_LAZY_TABLES = {
    "polars": ("LazyFrame",),
    "duckdb": ("DuckDBPyRelation",),
    "pyarrow.dataset": ("Dataset", "Scanner"),
    "pyarrow.parquet": ("ParquetFile",),
}


def is_dask(X: object) -> bool:
    # Wrappers such as xarray's have `__dask_graph__` even when their data are in memory.
    return hasattr(type(X), "__dask_graph__") and hasattr(type(X), "to_delayed")


def _is_sparse(X: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def is_array_like(X: Any) -> bool:
    """Whether `X` is a table that gives its rows in slices, as an HDF5 dataset does."""
    kind = type(X)
    if isinstance(X, np.ndarray) or not hasattr(kind, "__getitem__"):
        return False
    if hasattr(kind, "__dlpack__") or hasattr(kind, "columns") or _is_sparse(X) or is_dask(X):
        return False
    shape = getattr(X, "shape", None)
    is_table = isinstance(shape, tuple) and len(shape) == 2 and hasattr(X, "dtype")
    # Only xarray wraps arrays that may be in memory already.
    return is_table and getattr(X, "_in_memory", False) is not True


def _library_of(X: object) -> str | None:
    for library, names in _LAZY_TABLES.items():
        if (module := sys.modules.get(library)) and any(
            isinstance(X, getattr(module, name, ())) for name in names
        ):
            return library
    return None


def _is_function(X: object) -> bool:
    return callable(X) and not (isinstance(X, type) or hasattr(X, "shape"))


def is_iterator(X: object) -> bool:
    """Whether `X` gives its batches only once."""
    return hasattr(type(X), "__next__")


def is_lazy(X: object) -> bool:
    """Whether `X` is read batch by batch in this process."""
    if isinstance(X, np.ndarray | dict | list):
        return False
    return is_iterator(X) or _is_function(X) or is_array_like(X) or _library_of(X) is not None


def _height(row_bytes: int) -> int:
    row_bytes = max(1, row_bytes)
    return max(1, BATCH_BYTES // row_bytes, min(LEAST_ROWS, MOST_BYTES // row_bytes))


def slice_height(X: Any) -> int:
    """The rows in a batch of an array-like: whole chunks, so that none is decoded twice."""
    row_bytes = int(X.shape[1]) * getattr(X.dtype, "itemsize", 8)
    height, chunks = _height(row_bytes), getattr(X, "chunks", None)
    if hasattr(type(X), "chunking"):
        chunks = X.chunking()
    chunk = chunks[0] if isinstance(chunks, tuple | list) and chunks else 1
    chunk = max(chunk, default=1) if isinstance(chunk, tuple) else chunk
    if not isinstance(chunk, int | np.integer) or chunk < 1:
        return height
    if chunk * row_bytes > 2 * MOST_BYTES:
        return -(-int(chunk) // -(-int(chunk) * row_bytes // (2 * MOST_BYTES)))
    return int(chunk * max(1, height // chunk))


def row_slice(X: Any, start: int, stop: int) -> Any:
    """Rows of an array-like, in memory. A slice of some is as lazy as the whole."""
    rows = X[start:stop]
    return rows if _is_sparse(rows) else np.asanyarray(rows)


def _table_height(types: Iterable[object]) -> int:
    is_vector = re.compile(r"list|array|tensor|\[\d*\]", re.IGNORECASE).search
    return _height(sum(8 * (VECTOR_LENGTH if is_vector(str(kind)) else 1) for kind in types))


def _table_batches(X: Any, library: str) -> Iterator[Any]:
    if library == "polars":
        height = _table_height(X.collect_schema().dtypes())
        if not hasattr(X, "collect_batches"):
            raise ValueError("Reading a LazyFrame in batches needs polars 1.34 or later.")
        yield from X.collect_batches(chunk_size=height)
    elif library == "duckdb":
        reader = getattr(type(X), "to_arrow_reader", None) or type(X).fetch_arrow_reader
        yield from reader(X, _table_height(X.types))
    elif library == "pyarrow.parquet":
        yield from X.iter_batches(_table_height(X.schema_arrow.types))
    elif hasattr(X, "scanner"):
        yield from _dataset_batches(X)
    else:
        yield from X.to_batches()


def _dataset_batches(X: Any) -> Iterator[Any]:
    # By default a scan holds several whole files.
    module, options = sys.modules["pyarrow.dataset"], {}
    if getattr(getattr(X, "format", None), "default_extname", None) == "parquet":
        options["fragment_scan_options"] = module.ParquetFragmentScanOptions(
            pre_buffer=False, use_buffered_stream=True, buffer_size=2**20
        )
    height = _table_height(X.schema.types)
    yield from X.to_batches(batch_size=height, batch_readahead=1, fragment_readahead=1, **options)


def open_batches(X: Any) -> Iterator[Any]:
    """Starts a pass over a source for which `is_lazy` holds."""
    if is_array_like(X):
        length, height = int(X.shape[0]), slice_height(X)
        starts = range(0, max(1, length), height)
        return (row_slice(X, start, min(start + height, length)) for start in starts)
    if (library := _library_of(X)) is not None:
        return _table_batches(X, library)
    batches = X if is_iterator(X) else X()
    if is_array_like(batches) or _library_of(batches):
        return open_batches(batches)
    if hasattr(batches, "shape") or isinstance(batches, dict) or not isinstance(batches, Iterable):
        raise ValueError(
            "X is a function, so it must return an iterator of batches, but it returned a "
            f"{type(batches).__name__}."
        )
    return map(_detached, batches)


def _detached(batch: Any) -> Any:
    """A batch that stays as it is while the next is read, even into the same buffer."""
    if isinstance(batch, np.ndarray):
        return batch.copy(order="K") if isinstance(batch, np.ma.MaskedArray) else np.array(batch)
    if isinstance(batch, dict):
        return {label: _detached(column) for label, column in batch.items()}
    if isinstance(batch, list):
        return list(map(_detached, batch))
    if is_array_like(batch):
        return row_slice(batch, 0, batch.shape[0])
    if hasattr(batch, "__dlpack__") and hasattr(batch, "clone") and hasattr(batch, "detach"):
        return batch.detach().clone()
    is_pandas = hasattr(type(batch), "iloc")
    return batch.copy() if is_pandas or _is_sparse(batch) else batch
