"""One column of any container: what kind it is, and how its levels are told apart."""

import sys
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .. import _core
from .._types import AnyArray, Kind
from .arrays import mask_of
from .series import as_stream
from .vector_column import holds_vectors


class NotCategoricalError(ValueError, TypeError):
    """A column's values cannot be levels, or are past the limits for levels."""


def _as_series(column: Any) -> nw.Series[Any] | AnyArray:
    """A narwhals series if the column has a type of its library's own, and otherwise an array."""
    pyarrow, pandas = sys.modules.get("pyarrow"), sys.modules.get("pandas")
    if pyarrow is not None and isinstance(column, pyarrow.Array):
        column = pyarrow.chunked_array([column])
    if pandas is not None and isinstance(
        column, pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        column = pandas.Series(column, copy=False)
    if isinstance(column, list | tuple):
        return np.fromiter(column, object, len(column))
    if isinstance(getattr(column, "dtype", None), np.dtype):
        values: AnyArray = np.asarray(column)
        if (mask := mask_of(column)) is not None:
            values = values.astype(object)
            values[mask] = None
        return values
    series = nw.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else np.asarray(column)


def _kind_of_objects(values: AnyArray) -> Kind:
    if len(values) and type(values[0]) is str:
        return "categorical"
    types = {kind for kind in set(map(type, values)) if kind.__name__ not in ("NoneType", "NAType")}
    if any(issubclass(kind, str) for kind in types):
        return "categorical"
    if not all(issubclass(kind, Number | np.bool_) for kind in types):
        return "other"
    if types <= {bool, np.bool_, float} and not any(
        type(own) is float and own == own for own in values
    ):
        return "boolean" if types - {float} else "empty"
    return "numeric"


def kind_of(column: Any) -> Kind:
    if holds_vectors(column):
        return "numeric"
    series = _as_series(column)
    if isinstance(series, np.ndarray):
        kinds: dict[str, Kind] = {"b": "boolean", "U": "categorical", "T": "categorical"}
        letter = series.dtype.kind
        if letter == "O":
            return _kind_of_objects(series)
        return "numeric" if letter in "fiu" else kinds.get(letter, "other")
    dtype, native = series.dtype, series.to_native()
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return "categorical"
    if dtype == nw.Boolean:
        return "boolean"
    name = str(getattr(native, "type", getattr(native, "dtype", "")))
    if dtype.is_numeric() or name.startswith(("decimal", "Sparse", "halffloat")):
        return "numeric"
    return "empty" if name.lower().startswith("null") else "other"


def _of_array(values: AnyArray) -> _core.Categorical:
    if values.dtype.kind == "T":
        values = values.astype(object)
    if values.dtype.kind not in "fiubU":
        if values.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if values.dtype.kind != "O":
            raise ValueError(f"it has dtype {values.dtype}")
        return _core.Categorical.of_objects(np.require(values, requirements=["C", "A"]))
    if values.dtype.kind in "iu" and len(values) > 256:
        low, high = int(values.min()), int(values.max())
        if high - low < min(len(values), 2**15) and high < 2**63:
            offsets = (values.astype(np.int64) - low).astype(np.int16)
            return _core.Categorical.of_indices(offsets[:, np.newaxis], range(low, high + 1))
    levels, indices = np.unique(values, return_inverse=True)
    return _core.Categorical.of_indices(indices[:, np.newaxis], list(levels))


def _of_series(series: nw.Series[Any]) -> _core.Categorical:
    native = series.to_native()
    # float32's 0.1 is the level 0.1, which it would not be as a Python float.
    if series.dtype == nw.Float32:
        return _of_array(np.asarray(series.to_numpy(), np.float32))
    if dependencies.is_pandas_like_series(native):
        values = native.array
        if hasattr(values, "categories"):
            return _core.Categorical.of_indices(
                values.codes[:, np.newaxis], list(values.categories.to_numpy())
            )
        if not hasattr(values, "_pa_array"):
            return _of_array(native.to_numpy(object))
        native = values.__arrow_array__()
    elif series.implementation.is_polars():
        if series.dtype in (nw.String, nw.Categorical, nw.Enum):
            return _core.Categorical.of_arrow(as_stream(native))
        return _of_array(np.fromiter(native, object) if native.has_nulls() else native.to_numpy())
    if "string" in str(getattr(native.type, "value_type", native.type)):
        return _core.Categorical.of_arrow(as_stream(native))
    if not hasattr(native.type, "index_type"):
        native = (
            native.dictionary_encode()
            if str(native.type) != "null"
            else native.cast("int8").dictionary_encode()
        )
    whole = native.unify_dictionaries().combine_chunks()
    indices = whole.indices.cast("int64").fill_null(-1).to_numpy()
    return _core.Categorical.of_indices(indices[:, np.newaxis], whole.dictionary.to_pylist())


def factorize(column: Any, name: str) -> _core.Categorical:
    series = _as_series(column)
    try:
        return _of_array(series) if isinstance(series, np.ndarray) else _of_series(series)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise NotCategoricalError(f"{name} cannot be read as categories: {error}.") from None


def cell(column: Any, row: int) -> object:
    """One value, as a plain Python object."""
    value = _as_series(column)[row]
    return value.item() if isinstance(value, np.generic) else value
