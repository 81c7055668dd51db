"""The package's exceptions, and checks of parameters."""

import contextlib
import functools
import math
import sys
from collections.abc import Iterator
from numbers import Integral, Real

from ._types import Labels


class NotFittedError(ValueError, AttributeError):
    """A stage was used before it was fitted."""


class UnavailableError(ValueError, AttributeError):
    """A method that this stage cannot offer. `hasattr` is false for it, as scikit-learn expects."""


@functools.cache
def _also(theirs: type[Exception]) -> type[NotFittedError]:
    namespace = {"__reduce__": lambda error: (NotFittedError, error.args)}
    return type("NotFittedError", (NotFittedError, theirs), namespace)


def not_fitted(stage: object) -> NotFittedError:
    """The error for use before a fit. Handlers for scikit-learn's catch it too."""
    exceptions = sys.modules.get("sklearn.exceptions")
    error = NotFittedError if exceptions is None else _also(exceptions.NotFittedError)
    return error(
        f"This {type(stage).__name__} is not fitted yet. Call fit first. Stages inside a "
        "Pipeline stay unfitted: use the pipeline itself."
    )


def name_column(error: ValueError, labels: Labels | None) -> None:
    """Puts a column's label in place of its position in an error from the core."""
    column = error.__dict__.pop("column", None)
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


def bad_parameter(stage: object, name: str, expected: str) -> ValueError:
    value = getattr(stage, name)
    return ValueError(f"{type(stage).__name__}: {name} must be {expected}, not {value!r}.")


def is_count(value: object, least: int) -> bool:
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    return whole and int(value) >= least  # type: ignore[call-overload]


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def check_count(stage: object, name: str, least: int) -> None:
    if not is_count(getattr(stage, name), least):
        raise bad_parameter(stage, name, f"a whole number of at least {least}")


def check_not_negative(stage: object, name: str) -> None:
    value = getattr(stage, name)
    if not (is_number(value) and value >= 0):
        raise bad_parameter(stage, name, "a finite number of at least 0")


def check_flags(stage: object, *names: str) -> None:
    for name in names:
        if getattr(stage, name) not in (True, False):
            raise bad_parameter(stage, name, "True or False")
