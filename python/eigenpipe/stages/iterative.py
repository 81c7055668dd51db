"""What the stages with solvers of their own share: parameters, and the warning."""

import os
import sys
import warnings
from typing import Any

from .._checks import bad_parameter, check_count, check_not_negative, is_count
from ..summary import ALL, Summary

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ConvergenceWarning(UserWarning):
    """A solver reached `max_iter`. The stage is fitted, with the last iterate.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> import warnings
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", ep.ConvergenceWarning)
    ...     ica = ep.ICA(max_iter=1).fit(np.random.default_rng(0).laplace(size=(99, 3)))
    >>> caught[0].category.__name__
    'ConvergenceWarning'
    """


def warn_unconverged(stage: Any, advice: str = "") -> None:
    # Points at the caller's line, however deep the fit is.
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(
        f"{type(stage).__name__} did not converge to tol={stage.tol} within "
        f"max_iter={stage.max_iter} iterations. Raise max_iter or tol.{advice}",
        ConvergenceWarning,
        stacklevel=level,
    )


def check_optional_count(stage: object, name: str) -> None:
    value = getattr(stage, name)
    if value is not None and not is_count(value, 1):
        raise bad_parameter(stage, name, "a whole number of at least 1, or None")


def limits(stage: Any) -> tuple[int, float]:
    """The checked `max_iter` and `tol`."""
    check_count(stage, "max_iter", 1)
    check_not_negative(stage, "tol")
    return min(int(stage.max_iter), ALL), float(stage.tol)


def check_seed(stage: Any) -> None:
    state = stage.random_state
    if not (state is None or is_count(state, 0) or hasattr(state, "bytes")):
        raise bad_parameter(
            stage, "random_state", "a whole number of at least 0, a NumPy generator or None"
        )


def count_components(stage: Any, summary: Summary) -> int:
    """The stage's `n_components`, which may be at most min(n, p) and by default is."""
    most = min(summary.n_samples, summary.n_features)
    if (stage.n_components or most) > most:
        raise ValueError(
            f"{type(stage).__name__}: n_components={stage.n_components} must be between 1 and "
            f"min(n_samples, n_features)={most}, as X has n_samples={summary.n_samples} and "
            f"n_features={summary.n_features}."
        )
    return int(stage.n_components or most)


def check_columns(stage: Any, width: int) -> int:
    """The stage's `n_components`, which may be at most `width` and by default is."""
    if (stage.n_components or width) > width:
        raise ValueError(
            f"{type(stage).__name__}: n_components={stage.n_components} must be between 1 and "
            f"n_features={width}."
        )
    return int(stage.n_components or width)
