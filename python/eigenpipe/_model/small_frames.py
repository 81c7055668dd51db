"""A short path for pandas and polars frames of a few rows, which cost more to read than to map."""

import sys
from typing import Any

import numpy as np

from .. import _core
from .._inputs.schema import is_positional, levels_of
from .._inputs.table import match
from .._types import AnyArray, Labels

#: Up to this many values are copied into one array, or else read as Python objects.
FEW_NUMBERS, FEW_OBJECTS = 2**16, 2**11
_DOUBLES = (np.float64, np.int64)


class SmallFrames:
    """Maps a frame as the general path would, or declines with None, as it does any bad input."""

    def __init__(self, reader: _core.Reader, width: int, labels: Labels | None) -> None:
        self.reader, self.labels = reader, None if is_positional(labels) else labels
        self.width, levels = width, levels_of(labels)
        # A wide model's frames are never small, so it keeps no lists.
        self.in_order = list(range(width if width <= FEW_NUMBERS else 0))
        self.has_levels = bool(levels)
        skipped = levels.keys() | getattr(labels, "unused", ())
        #: If one of these columns is float64 or int64, the result is float64.
        self.numeric = [at for at in self.in_order if at not in skipped]
        # A service sends the same columns again and again, so the last match is kept.
        self.pandas_match: tuple[Any, list[int] | None] = (None, None)
        self.polars_match: tuple[Any, list[int] | None] = (None, None)

    def transform(self, X: Any, out: Any) -> AnyArray | None:
        if type(X) is getattr(sys.modules.get("pandas"), "DataFrame", None):
            return self._pandas(X, out)
        if type(X) is getattr(sys.modules.get("polars"), "DataFrame", None):
            return self._polars(X, out)
        return None

    def _positions(self, names: list[Any]) -> list[int] | None:
        try:
            labels, positions = match(names, self.labels)
        except ValueError:
            return None
        if self.labels is None and any(str(label).startswith("__") for label in labels):
            return None  # It may be a stored index, which is no feature.
        if len(names) == len(positions) and positions == self.in_order:
            return self.in_order
        return positions if len(positions) == self.width else None

    def _pandas(self, X: Any, out: Any) -> AnyArray | None:
        columns, (known, positions) = X.columns, self.pandas_match
        length, width = X.shape
        if not 0 < length * width <= FEW_NUMBERS:
            return None
        if columns is not known and not (type(columns) is type(known) and columns.equals(known)):
            names = columns.tolist()
            positions = self._positions(names)
            # To `equals`, the label 1 is also 1.0.
            if type(columns).__name__ == "RangeIndex" or set(map(type, names)) == {str}:
                self.pandas_match = columns, positions
        if positions is None:
            return None
        if positions is self.in_order and not self.has_levels:
            if length * width > FEW_OBJECTS and len(set(X.dtypes)) > 1:
                return None
            values = X.to_numpy()
            # Narrow integers of several types join in one that would change the result's dtype.
            if values.dtype.char != "i" and values.dtype.char != "O":
                return self.reader.transform(values, out)
        if length == 1:
            cells = X.iat
            row = [cells[0, at] for at in positions]
            is_double = any(type(row[at]) in _DOUBLES for at in self.numeric)
            return self.reader.transform_rows([row], out) if is_double else None
        if length * width > FEW_OBJECTS:
            return None
        dtypes = X.dtypes.tolist()
        if not any(dtypes[positions[at]].type in _DOUBLES for at in self.numeric):
            return None
        return self.reader.transform_rows(X.to_numpy(object)[:, positions].tolist(), out)

    def _polars(self, X: Any, out: Any) -> AnyArray | None:
        length, width = X.shape
        if not 0 < length * width <= FEW_OBJECTS:
            return None
        names, (known, positions) = X.columns, self.polars_match
        if names != known:
            positions = self._positions(names)
            self.polars_match = names, positions
        if positions is None or not self.numeric:
            return None
        polars = sys.modules["polars"]
        # `to_numpy` would make a number of a date, so it needs all the dtypes, and rows only one.
        if type(X.to_series(positions[self.numeric[0]]).dtype) in (polars.Float64, polars.Int64):
            if positions is not self.in_order:
                X = polars.DataFrame(list(map(X.to_series, positions)))
            return self.reader.transform_rows(X.rows(), out)
        is_single = not self.has_levels and set(map(type, X.dtypes)) == {polars.Float32}
        if not is_single:
            return None
        values = X.to_numpy()
        return self.reader.transform(
            values if positions is self.in_order else values[:, positions], out
        )
