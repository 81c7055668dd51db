"""How far rows lie from a model."""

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
    """What `t2_and_q` gives.

    Attributes
    ----------
    t2, q : ndarray of shape (n_samples,)
        Hotelling's T² and Q of each row.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.t2_and_q(ep.PCA(3).fit(X), X).q.shape
    (178,)
    """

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
    """`hotelling_t2` and `reconstruction_error` together, from one pass over the rows.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array-like, data frame or record
        Anything that `transform` takes.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    Distances
        Or with `as_frame` a data frame with the columns t2 and q.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.t2_and_q(ep.PCA(3, standardize=True).fit(X), X[:2], as_frame=True).round(1)
        t2    q
    0  3.2  2.9
    1  3.9  2.3
    """
    both = _distances(fit_with_pca(model), type(model).__name__, (True, True), as_frame, X)
    return both if as_frame else Distances(*both)


def hotelling_t2(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """Hotelling's T², the squared Mahalanobis distance of each row within the kept components.

    It is Σ score² / eigenvalue. Null components add nothing, and stages after the `PCA` change
    nothing.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array-like, data frame or record
        Anything that `transform` takes.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    ndarray of shape (n_samples,)
        A row with missing values is measured by its observed ones, and gives NaN if they are no
        more than the components.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.hotelling_t2(ep.PCA(3, standardize=True).fit(X), X[:3]).round(1)
    array([3.2, 3.9, 2.4])
    """
    found = _distances(fit_with_pca(model), type(model).__name__, (True, False), as_frame, X)
    return found["t2" if as_frame else 0]


def reconstruction_error(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """Q, the squared distance of each row from the subspace of the kept components.

    It is measured in the space that the `PCA` sees, so after any scaling.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array-like, data frame or record
        Anything that `transform` takes.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    ndarray of shape (n_samples,)
        A row with missing values is measured by its observed ones, on the scale of a complete row,
        and gives NaN if they are no more than the components.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.reconstruction_error(ep.PCA(3, standardize=True).fit(X), X[:3]).round(1)
    array([2.9, 2.3, 2.7])
    """
    found = _distances(fit_with_pca(model), type(model).__name__, (False, True), as_frame, X)
    return found["q" if as_frame else 0]


def error_contributions(model: Stage, X: Any, *, as_frame: bool = False) -> Any:
    """Each variable's squared residual, which shows what is behind a large Q.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    X : array-like, data frame or record
        Anything that `transform` takes.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        In the fitted order of the columns. A row sums to its `reconstruction_error`, and a missing
        value contributes 0.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> model, row = ep.PCA(3, standardize=True).fit(X), X.head(1).assign(hue=9)
    >>> ep.diagnostics.error_contributions(model, row, as_frame=True).idxmax(axis=1).item()
    'hue'
    """
    return _squared_residuals(fit_with_pca(model), type(model).__name__, as_frame, X)
