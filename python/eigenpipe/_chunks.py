"""A Dask array or data frame as chunks of whole rows, and tree reductions over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
from dask.callbacks import Callback

from . import _core, _inputs
from ._errors import name_column
from ._fitted import Fitted
from ._inputs.table import match
from ._observed import merge_observed
from ._types import Array, Labels

FAN_IN = 4
#: The most that one summary may hold; several of them are in flight at once.
MAX_SUMMARY_BYTES = 2**31


def whole_rows(X: Any) -> Any:
    """`X`, with each chunk of an array spanning all its columns."""
    if X.ndim != 2:
        raise ValueError(f"A Dask X must be 2-D, but has {X.ndim} dimensions. Reshape your data.")
    return X if hasattr(X, "columns") else X.rechunk({1: -1})


def locate(error: ValueError, labels: Labels | None, index: int) -> None:
    """Says which chunk the row in an error from the core belongs to."""
    name_column(error, labels)
    if (row := error.__dict__.pop("row", None)) is not None:
        error.args = (str(error).replace(f"row {row}", f"row {row} of chunk {index}", 1),)


def _on_chunk(
    work: Callable[[_core.Rows], Any],
    chunk: Any,
    weights: Any,
    labels: Labels | None,
    prefix: Fitted,
    index: int,
) -> Any:
    try:
        return work(_inputs.read_rows(chunk, weights, labels)[0].after(prefix.model.steps))
    except ValueError as error:
        locate(error, labels, index)
        raise


def _tally(covariance: bool, rows: _core.Rows) -> _core.Tally:
    return _core.Tally.of(rows, covariance)


def _merge_tallies(*tallies: _core.Tally) -> _core.Tally:
    return reduce(lambda ours, theirs: ours.merged(theirs), tallies)


def _observe(rows: _core.Rows) -> tuple[Array, Array, int]:
    return *rows.observed(), rows.count


def _merge_observed(*parts: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
    return *reduce(merge_observed, [part[:2] for part in parts]), sum(part[2] for part in parts)


def _copy(rows: _core.Rows) -> tuple[Array, Array]:
    values, weights = rows.batch(0, rows.shape[0])
    return values, weights * rows.weight_unit


def _finished(_: object) -> None:
    """A small stand-in for a finished task, to count without holding its result."""


def _compute(root: Any, leaves: Sequence[Any]) -> Any:
    report = _core.progress.get(None)
    if report is None:
        return root.compute()
    client = getattr(dask.base.get_scheduler(collections=[root]), "__self__", None)
    if client is None:

        def after_task(_key: Any, _result: Any, graph: Any, state: Any, _worker: Any) -> None:
            report(len(state["finished"]) / len(graph))

        with Callback(posttask=after_task):
            return root.compute()
    from distributed import as_completed

    result, *marks = client.compute([root, *map(dask.delayed(_finished), leaves)])
    for done, _ in enumerate(as_completed(marks), 1):
        report(done / len(marks))
    return result.result()


class Chunks:
    """The row chunks of `X`, each with its weights."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        X = whole_rows(X)
        is_frame = hasattr(X, "columns")
        self.labels: Labels | None = match(X.columns, None)[0] if is_frame else None
        self.width: int = len(X.columns) if is_frame else X.shape[1]
        self.length: float = np.nan if is_frame else X.shape[0]
        self.chunks = list(np.ravel(X.to_delayed())) if not is_frame else X.to_delayed()
        self.weights = self._split(X, sample_weight, is_frame)

    def _split(self, X: Any, sample_weight: Any, is_frame: bool) -> list[Any]:
        if sample_weight is None:
            return [None] * len(self.chunks)
        if getattr(sample_weight, "npartitions", None) == len(self.chunks) and hasattr(
            sample_weight, "divisions"
        ):
            return list(sample_weight.to_delayed())
        import dask.array

        lengths = (
            X.chunks[0]
            if np.isfinite(self.length)
            else dask.compute(*map(dask.delayed(len), self.chunks))
        )
        weights = (
            sample_weight.to_dask_array(lengths=True)
            if hasattr(sample_weight, "divisions")
            else dask.array.asarray(sample_weight)
        )
        if weights.shape != (sum(lengths),):
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but X has {sum(lengths)} rows."
            )
        return list(weights.rechunk((tuple(lengths),)).to_delayed())

    def _leaves(self, steps: Sequence[_core.Step], work: Callable[[_core.Rows], Any]) -> list[Any]:
        prefix = Fitted(
            _core.Model(self.width, steps, False), None, {"mean": np.zeros(self.width)}, 0
        )
        shared = dask.delayed(prefix, pure=False, traverse=False)
        task = dask.delayed(partial(_on_chunk, work), pure=False, name="eigenpipe-summarize")
        parts = enumerate(zip(self.chunks, self.weights, strict=True))
        return [
            task(chunk, weights, self.labels, shared, index) for index, (chunk, weights) in parts
        ]

    def _reduce(
        self,
        steps: Sequence[_core.Step],
        work: Callable[[_core.Rows], Any],
        merge: Callable[..., Any],
    ) -> Any:
        leaves = level = self._leaves(steps, work)
        while len(level) > 1:
            level = [
                dask.delayed(merge)(*level[start : start + FAN_IN])
                for start in range(0, len(level), FAN_IN)
            ]
        return _compute(level[0], leaves)

    def tally(self, steps: Sequence[_core.Step], covariance: bool) -> _core.Tally:
        """The summary of all rows after `steps`."""
        width = _core.Model(self.width, steps, False).n_outputs
        size = 8 * width * np.fmin(self.length, width)
        if covariance and size > MAX_SUMMARY_BYTES:
            raise MemoryError(
                f"A Dask fit passes the covariance between workers, and that of {width} columns "
                f"needs {size / 1e9:.1f} GB, over the limit of {MAX_SUMMARY_BYTES / 1e9:.1f} GB. Use fewer "
                "columns, or fit a memory-mapped array with a count of components."
            )
        tally: _core.Tally = self._reduce(steps, partial(_tally, covariance), _merge_tallies)
        return tally

    def observe(self, steps: Sequence[_core.Step]) -> tuple[Array, Array, int]:
        """Each column's mean and weight without its gaps, and the number of rows."""
        observed: tuple[Array, Array, int] = self._reduce(steps, _observe, _merge_observed)
        return observed

    def collect(self, steps: Sequence[_core.Step]) -> _core.Rows:
        """Brings the rows after `steps` to this process."""
        values, weights = map(
            np.concatenate, zip(*dask.compute(*self._leaves(steps, _copy)), strict=True)
        )
        uniform = self.weights[0] is None
        return _core.Rows(
            _core.Source(values), None if uniform else _core.Source(weights[:, np.newaxis])
        )
