"""Results with labels."""

from collections.abc import Sequence
from typing import Any

from .._inputs.table import original
from .._model.fitted import Fit
from .._types import Array, Labels


def columns_before(fit: Fit, position: int | None) -> Labels:
    """The labels of the columns that a step sees."""
    return fit.with_steps(fit.steps[:position]).output_names


def labelled(values: Array, index: Any, columns: Labels | Sequence[str] | str) -> Any:
    """A pandas data frame, or a series if `columns` is one name."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError("as_frame=True needs pandas. Install it.", name="pandas") from error
    if isinstance(index, tuple):
        index = pandas.Index(list(map(original, index)))
    if isinstance(columns, str):
        return pandas.Series(values, index, name=columns)
    return pandas.DataFrame(values, index, pandas.Index(list(map(original, columns))))
