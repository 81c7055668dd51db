"""Picks the scheduler for rows that come in pieces."""

from collections.abc import Callable, Iterator
from typing import Any

from .._types import Labels
from .batches import Batches
from .lazy import is_dask, is_lazy
from .local_batches import LocalBatches, map_batches
from .schema import SchemaOf
from .vectors import Unpacked, unpack


def as_batches(
    X: Any, sample_weight: Any, schema_of: SchemaOf | None = None, labels: Labels | None = None
) -> Batches:
    """The passes over `X`, for which `is_batched` must hold. `labels` are a fitted model's."""
    if not is_dask(X):
        return LocalBatches(X, sample_weight, schema_of, labels)
    from .dask_batches import DaskBatches

    batches = DaskBatches(X, sample_weight)
    if labels is not None:
        batches.labels, batches.width = labels, len(labels)
        return batches
    head = batches.head(X)
    if (schema := schema_of and schema_of(head)) is not None:
        batches.find_levels(schema)
    elif type(unpacked := unpack(head, None)) is Unpacked:
        batches.labels, batches.width = unpacked.labels, len(unpacked.columns)
    return batches


def each_batch[Part](X: Any, work: Callable[[Any], Part]) -> Iterator[Part]:
    """`work(batch)` in this process, for each batch of any input in turn."""

    def unweighted(batch: Any, _: None) -> Part:
        return work(batch)

    if is_dask(X):
        from .dask_batches import DaskBatches

        chunks = DaskBatches(X, None).chunks
        return map_batches(lambda: (chunk.compute() for chunk in chunks), unweighted, None)
    return map_batches(X, unweighted, None, is_live=True) if is_lazy(X) else map(work, [X])
