"""Lazy maps over the chunks of a Dask collection."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._types import AnyArray, Labels
from .batches import Place, locate
from .dask_batches import is_frame, whole_rows
from .table import original

Convert = Callable[[Any], AnyArray]


def _on_block(convert: Convert, chunk: Any, block_id: tuple[int | None, ...]) -> AnyArray:
    try:
        return convert(chunk)
    except ValueError as error:
        locate(error, None, Place(f"chunk {block_id[0]}"))
        raise


def _on_partition(convert: Convert, names: Labels, chunk: Any, partition_info: Any = None) -> Any:
    import pandas

    result = _on_block(convert, chunk, (partition_info and partition_info["number"],))
    return pandas.DataFrame(
        result, index=chunk.index, columns=list(map(original, names)), copy=False
    )


def map_chunks(X: Any, convert: Convert, names: Labels | None) -> Any:
    """`convert` on each chunk of rows: a Dask array, or with `names` a Dask data frame."""
    X = whole_rows(X)
    if is_frame(X):
        labels = names or tuple(range(convert(X._meta).shape[1]))
        work = partial(_on_partition, convert, labels)
        frame = X.map_partitions(work, meta=work(X._meta))
        return frame.to_dask_array() if names is None else frame
    empty = convert(np.empty((0, X.shape[1]), X.dtype))
    chunks = (X.chunks[0], (empty.shape[1],))
    array = X.map_blocks(partial(_on_block, convert), chunks=chunks, meta=empty)
    if names is None:
        return array
    import dask.dataframe

    return dask.dataframe.from_dask_array(array, columns=list(map(original, names)))
