"""The package's exceptions."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

from ._types import Labels


class NotFittedError(ValueError, AttributeError):
    """A stage was used before it was fitted.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> try:
    ...     ep.PCA(2).transform([1, 2, 3])
    ... except ep.NotFittedError:
    ...     print("fit it first")
    fit it first
    """


class UnavailableError(ValueError, AttributeError):
    """A method that this stage cannot offer. `hasattr` is false for it, as scikit-learn expects."""


class NotInMemoryError(ValueError):
    """The input is a lazy frame or an iterator, where rows are wanted."""


@functools.cache
def _also(theirs: type[Exception]) -> type[NotFittedError]:
    namespace = {"__reduce__": lambda error: (NotFittedError, error.args)}
    return type("NotFittedError", (NotFittedError, theirs), namespace)


def not_fitted(stage: object) -> NotFittedError:
    """The error for use before a fit. Handlers for scikit-learn's catch it too."""
    exceptions = sys.modules.get("sklearn.exceptions")
    error = NotFittedError if exceptions is None else _also(exceptions.NotFittedError)
    return error(
        f"This {type(stage).__name__} is not fitted yet. Call fit first. The stages that were "
        "passed to a Pipeline stay unfitted: read them from it, as in pipe[0]."
    )


def _name_level(error: Any, labels: Any, column: int, value: float, nearest: float) -> None:
    found = hasattr(labels, "unknown_level") and labels.unknown_level(error.row, column)
    shown, near = found or (int(own) if own.is_integer() else own for own in (value, nearest))
    shown = "a missing value" if value != value else f"{shown!r:.200}"
    hint = (
        ""
        if value != value or near is None or near != near
        else f" The nearest known level is {near!r:.200}."
    )
    error.args = (
        f"{error}: {shown}.{hint} To accept it, use unknown='ignore' or a limit in OneHot.",
    )


def name_column(error: ValueError, labels: Labels | None) -> None:
    """Puts a column's label in place of its position in an error from the core."""
    column = error.__dict__.pop("column", None)
    if (level := error.__dict__.pop("level", None)) is not None:
        _name_level(error, labels, column, *level)
    if getattr(labels, "levels", None):
        # `Impute` cannot come before columns of text.
        in_group = 'Impute it in a group, as in Columns([("numeric", Impute())])'
        error.args = (str(error).replace("Put Impute() first in the pipeline", in_group),)
    if labels is not None and column is not None and column < len(labels):
        error.args = (str(error).replace(f"column {column}", f"column {labels[column]!r}", 1),)


@contextlib.contextmanager
def naming_columns(labels: Labels | None) -> Iterator[None]:
    """Makes the core's errors about a column give its label."""
    try:
        yield
    except ValueError as error:
        name_column(error, labels)
        raise
