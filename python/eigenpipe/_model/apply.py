"""Applies a model to the inputs that the core does not take by itself."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import _core, _inputs
from .._errors import name_column
from .._inputs.schema import levels_of, selected
from .._inputs.table import check_width, original, to_label
from .._types import AnyArray, Labels
from .fitted import Fit

CONTAINERS = ("default", "pandas", "polars")


def read_for(
    model: _core.Model, labels: Labels | None, X: Any, stage: str, inverse: bool = False
) -> _inputs.Table:
    """Reads `X` as the input of a model whose columns have these `labels`."""
    table = _inputs.read(X, labels)
    is_keyed = table.is_record or (isinstance(X, list | tuple) and table.labels is not None)
    if labels is None and is_keyed:
        raise ValueError(
            f"This {stage} was fitted without column labels, so it cannot match a record's keys. "
            "Pass a list or an array."
        )
    if inverse and table.source.shape[1] != model.n_inputs:
        raise ValueError(
            f"inverse_transform needs all {model.n_inputs} columns that this {stage} puts out, "
            f"but X has {table.source.shape[1]}. To use fewer components, call truncate(k) first."
        )
    check_width(table.source.shape[1], model.n_inputs, stage)
    return table


def _check_out(out: Any, X: Any, shape: tuple[int, ...], dtype: type) -> None:
    if not isinstance(out, np.ndarray):
        raise ValueError(f"out must be a NumPy array, not a {type(out).__name__}.")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(
            f"out has shape {out.shape} and dtype {out.dtype}, "
            f"but the result has shape {shape} and dtype {np.dtype(dtype)}."
        )
    if not out.flags.writeable:
        raise ValueError("out is read-only.")
    if isinstance(X, np.ndarray) and np.shares_memory(X, out):
        raise ValueError("out overlaps the input in memory.")


def _apply(model: _core.Model, table: _inputs.Table, X: Any, out: Any) -> AnyArray:
    shape = (model.n_outputs,) if table.is_row else (table.source.shape[0], model.n_outputs)
    if out is not None:
        floats = np.float32 if table.source.is_single else np.float64
        _check_out(out, X, shape, np.dtype(model.code_dtype or floats).type)
    if out is None:
        return model.apply(table.source).reshape(shape)
    # The core fills `out` itself if it can see that the two lie apart.
    is_array = isinstance(X, np.ndarray) and not hasattr(X, "mask") and not levels_of(table.labels)
    if not is_array or model.transform(np.asarray(X), np.asarray(out)) is None:
        out[...] = model.apply(table.source).reshape(shape)
    filled: AnyArray = out
    return filled


def _to_frame(container: str, result: AnyArray, names: Labels, index: object) -> Any:
    result = np.atleast_2d(result)
    if container == "pandas":
        import pandas

        return pandas.DataFrame(result, index=index, columns=list(map(original, names)), copy=False)
    import polars

    return polars.DataFrame(result, schema=[str(name) for name in names], orient="row")


def apply(
    fit: Fit,
    stage: str,
    X: Any,
    out: Any = None,
    *,
    inverse: bool = False,
    container: str = "default",
) -> Any:
    """`transform` or `inverse_transform`, for any input and any container of the result."""
    if _inputs.is_dask(X):
        if out is not None:
            raise ValueError("out cannot be used with Dask, whose results are lazy.")
        from .._inputs.dask_map import map_chunks

        convert = partial(apply, fit, stage, inverse=inverse)
        return map_chunks(X, convert, None if container == "default" else fit.output_names)
    if _inputs.is_array_like(X) and _inputs.is_batched(X):
        result = _apply_to_slices(fit, stage, X, out, inverse)
        is_plain = container == "default" or out is not None
        return result if is_plain else _to_frame(container, result, fit.output_names, None)
    model, labels = (fit.inverse, _labels_back(fit, X)) if inverse else (fit.model, fit.labels)
    table = read_for(model, labels, X, stage, inverse)
    try:  # Unlike `naming_columns`, this costs a single row nothing.
        result = _apply(model, table, X, out)
    except ValueError as error:
        if inverse and fit.model.code_dtype == "uint8" and "too large" in str(error):
            error.args = ("Binary codes must be whole numbers from 0 to 255, as in uint8.",)
        name_column(error, table.labels or labels)
        raise
    if inverse and not fit.takes_arrays and out is None:
        return _decoded(fit, result, table.index)
    if container == "default" or out is not None:
        return result
    keeps_columns = fit.labels and table.labels and fit.output_labels is fit.labels
    names = table.labels if keeps_columns and table.labels else fit.output_names
    return _to_frame(container, result, names, table.index)


def _decoded(fit: Fit, codes: AnyArray, index: object) -> Any:
    """The restored columns, in a frame if some have levels. A rare level comes back as missing."""
    restored = selected(fit.labels, fit.model.n_inputs, fit.model.restored_columns)
    if not restored.levels:
        return codes
    columns: list[Any] = list(np.atleast_2d(codes).T)
    for at, levels in restored.levels.items():
        choices = np.fromiter([*levels.to_list(), None], object)
        columns[at] = choices[np.nan_to_num(columns[at], nan=-1).astype(int)].tolist()
    if "pandas" not in sys.modules and "polars" in sys.modules:
        return sys.modules["polars"].DataFrame(
            columns, list(map(str, restored)), orient="col", strict=False
        )
    import pandas

    return pandas.DataFrame(dict(zip(map(original, restored), columns, strict=True)), index=index)


def _apply_to_slices(fit: Fit, stage: str, X: Any, out: Any, inverse: bool) -> AnyArray:
    """The result for an array-like, of which only two batches are in memory at a time."""
    from .._inputs.local_batches import map_batches

    start = 0
    for part in map_batches(X, lambda batch, _: apply(fit, stage, batch, inverse=inverse)):
        if start == 0:
            shape = (X.shape[0], part.shape[1])
            out = np.empty(shape, part.dtype) if out is None else out
            _check_out(out, X, shape, part.dtype.type)
        out[start : start + len(part)] = part
        start += len(part)
    filled: AnyArray = out
    return filled


def apply_in_batches(fit: Fit, stage: str, X: Any, container: str) -> Iterator[Any]:
    """The result for each batch of a source. Rows that are in memory are one batch."""
    from .._inputs.sources import each_batch

    return each_batch(X, lambda batch: apply(fit, stage, batch, container=container))


def _labels_back(fit: Fit, Z: Any) -> Labels | None:
    """The labels to match in `inverse_transform`. Scores under other names go by position."""
    names = fit.output_names
    columns = getattr(Z, "column_names", getattr(Z, "columns", None))
    if columns is None or not (found := set(map(to_label, columns))).isdisjoint(names):
        return names
    # polars and Arrow hold integer labels as their text.
    texts = tuple(map(str, names))
    return None if found.isdisjoint(texts) else texts
