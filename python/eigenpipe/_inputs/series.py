"""One column of pandas, polars or Arrow."""

import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .arrays import NotNumericError, as_column

#: The types whose Arrow buffers the core reads as they are.
PLAIN_IN_ARROW = frozenset(
    {nw.Boolean, nw.Float32, nw.Float64, nw.Int8, nw.Int16, nw.Int32, nw.Int64}
    | {nw.UInt8, nw.UInt16, nw.UInt32, nw.UInt64}
)


def read_column(series: nw.Series[Any], name: str) -> object:
    """The column as an array or an Arrow stream, whichever needs no copy."""
    native, dtype = series.to_native(), series.dtype
    is_pandas = series.implementation.is_pandas_like()
    if not (dtype.is_numeric() or dtype == nw.Boolean):
        if series.null_count() == len(series):
            return np.broadcast_to(np.nan, (len(series), 1))
        if is_pandas and (str(native.dtype).startswith(("object", "Sparse", "float"))):
            return as_column(native.to_numpy(), name)
        found = native.dtype if is_pandas else getattr(native, "type", dtype)
        if str(found).startswith("decimal"):  # narwhals knows only one of Arrow's widths.
            return native.astype("float64[pyarrow]") if is_pandas else native.cast("float64")
        raise NotNumericError(f"{name} is not numeric: it has dtype {found}.")
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return (
            as_stream(series.cast(nw.Float64).to_native())
            if not is_pandas
            else series.cast(nw.Float64)
        )
    if is_pandas and not hasattr(
        getattr(sys.modules.get("pyarrow"), "ChunkedArray", None), "__arrow_c_stream__"
    ):
        floats = np.result_type(native.dtype.numpy_dtype, np.float32)
        return as_column(native.to_numpy(floats, na_value=np.nan), name)
    return series if is_pandas else as_stream(native)


def as_stream(native: object) -> object:
    """The column, which must offer Arrow's C stream."""
    if not hasattr(native, "__arrow_c_stream__"):
        raise ValueError("Reading this frame needs polars 1.5 or later, or pyarrow 16 or later.")
    return native


def read_loose_column(values: Any, name: str) -> object:
    """An entry of a dict of columns, which may be a Series or any sequence."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return as_column(values, name)
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow is not None and isinstance(values, pyarrow.Array):
        values = pyarrow.chunked_array([values])
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(
        values, pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        values = pandas.Series(values, copy=False)
    series = nw.from_native(values, series_only=True, pass_through=True)
    return read_column(series, name) if isinstance(series, nw.Series) else as_column(values, name)
