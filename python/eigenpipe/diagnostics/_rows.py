"""How far rows lie from a model."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _inputs
from .._errors import naming_columns
from .._model.apply import read_for
from .._model.fitted import Fit
from .._model.subspace import subspace_of
from .._types import Array
from ..stage import Stage
from ._frames import columns_before, labelled
from ._model import fit_with_pca


class Distances(NamedTuple):
    """Hotelling's T² and Q, with one value for each row."""

    t2: Any
    q: Any


def _distances(fit: Fit, stage: str, wanted: tuple[bool, bool], as_frame: bool, X: Any) -> Any:
    """Those of T² and Q that are wanted: a list of them, or the columns of a data frame."""
    names = tuple(name for name, on in zip(Distances._fields, wanted, strict=True) if on)
    if _inputs.is_dask(X):
        from .._inputs.dask_map import map_chunks

        lazy = map_chunks(X, partial(_as_columns, fit, stage, wanted), names if as_frame else None)
        return lazy if as_frame else [lazy[:, index] for index in range(len(names))]
    table = read_for(fit.model, fit.labels, X, stage)
    with naming_columns(table.labels or fit.labels):
        both = subspace_of(fit).distances(table.source, 0, table.source.shape[0], wanted)
    found = [values for values, is_wanted in zip(both, wanted, strict=True) if is_wanted]
    if as_frame:
        return labelled(np.column_stack(found), table.index, names)
    return [values[0] for values in found] if table.is_row else found


def _as_columns(fit: Fit, stage: str, wanted: tuple[bool, bool], X: Any) -> Array:
    return np.column_stack(_distances(fit, stage, wanted, False, X))


def _squared_residuals(fit: Fit, stage: str, as_frame: bool, X: Any) -> Any:
    names = columns_before(fit, fit.pca) if as_frame else None
    if _inputs.is_dask(X):
        from .._inputs.dask_map import map_chunks

        return map_chunks(X, partial(_squared_residuals, fit, stage, False), names)
    table = read_for(fit.model, fit.labels, X, stage)
    with naming_columns(table.labels or fit.labels):
        squares = subspace_of(fit).residuals(table.source, 0, table.source.shape[0], True)
    if names is not None:
        return labelled(squares, table.index, names)
    return squares[0] if table.is_row else squares


def t2_and_q(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """`hotelling_t2` and `reconstruction_error` together, from one pass over `X`.

    The result is a `Distances`, or with `as_frame` a data frame with the columns t2 and q.
    """
    both = _distances(fit_with_pca(model), type(model).__name__, (True, True), as_frame, X)
    return both if as_frame else Distances(*both)


def hotelling_t2(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """T² = Σ score² / eigenvalue over the kept components, for each row of `X`.

    It is the squared Mahalanobis distance within the model. Null components add nothing, and
    stages after the `PCA` change nothing. `X` is whatever `transform` takes; one 1-D row or
    record gives one number. A row with missing values is measured by its observed ones, and gives
    NaN if they are no more than the components.
    """
    found = _distances(fit_with_pca(model), type(model).__name__, (True, False), as_frame, X)
    return found["t2" if as_frame else 0]


def reconstruction_error(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """Q, the squared distance of each row of `X` from the subspace of the kept components.

    It is measured in the space that the `PCA` sees, so after any scaling. `X` is whatever
    `transform` takes; one 1-D row or record gives one number. A row with missing values is
    measured by its observed ones, on the scale of a complete row, and gives NaN if they are no
    more than the components.
    """
    found = _distances(fit_with_pca(model), type(model).__name__, (False, True), as_frame, X)
    return found["q" if as_frame else 0]


def error_contributions(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """Each variable's squared residual, n × p. A row sums to its `reconstruction_error`.

    The columns are in the fitted order, and a missing value contributes 0. One 1-D row or record
    gives p numbers.
    """
    return _squared_residuals(fit_with_pca(model), type(model).__name__, as_frame, X)
