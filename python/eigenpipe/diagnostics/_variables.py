"""How the variables relate to the components."""

from typing import Any

import numpy as np

from .._model.basis import Basis, ratio
from .._model.description import Description
from .._model.fitted import fit_of
from .._types import Array
from ..stage import Stage
from ._frames import columns_before, labelled


def _basis_of(model: Stage) -> Basis:
    if (basis := Basis.of(fit_of(model).steps)) is None:
        raise ValueError(
            f"This needs linear components, as of a PCA, but {type(model).__name__} has none."
        )
    return basis


def _table(model: Stage, basis: Basis, values: Array, as_frame: bool) -> Any:
    if not as_frame:
        return values
    return labelled(values, columns_before(fit_of(model), basis.first), basis.names)


def loadings(model: Stage, *, as_frame: bool = False) -> Any:
    """The model's `loadings_`: the covariance of each variable with each component.

    The components are those of the last linear basis, at unit variance. After `Promax` this is the
    pattern.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    as_frame : bool, default=False
        Whether to label the result with the names of the variables and the components.

    Returns
    -------
    ndarray or DataFrame of shape (n_variables, n_components)

    Examples
    --------
    >>> import eigenpipe as ep
    >>> model = ep.PCA(1).fit({"height": [1.0, 2.0, 3.0], "reach": [2.0, 4.0, 6.0]})
    >>> ep.diagnostics.loadings(model, as_frame=True).round(2)
            PC1
    height  1.0
    reach   2.0
    """
    basis = _basis_of(model)
    return _table(model, basis, basis.loadings.copy(), as_frame)


def eigenvalues(model: Stage, *, as_frame: bool = False) -> Any:
    """The eigenvalue of each kept component of the last `PCA`, as in `explained_variance_`.

    A model without a `PCA` gives the variance that each of its components explains.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    as_frame : bool, default=False
        Whether to label the result with the names of the components.

    Returns
    -------
    ndarray or Series of shape (n_components,)

    Examples
    --------
    >>> import eigenpipe as ep
    >>> model = ep.PCA(1).fit({"height": [1.0, 2.0, 3.0], "reach": [2.0, 4.0, 6.0]})
    >>> ep.diagnostics.eigenvalues(model, as_frame=True).round(2)
    PC1    5.0
    Name: eigenvalue, dtype: float64
    """
    fit = fit_of(model)
    description = Description(fit if fit.pca is None else fit.with_steps(fit.steps[: fit.pca + 1]))
    if description.variance is None:
        raise ValueError(f"This needs components, but {type(model).__name__} has no eigenvalues.")
    values = np.array(description.variance)
    return labelled(values, description.names, "eigenvalue") if as_frame else values


def correlations(model: Stage, *, as_frame: bool = False) -> Any:
    """The correlation of each variable with each component on the training data.

    On standardized data these are the loadings. The components are those of the last linear basis,
    such as `Varimax` or `ICA`, and after `Promax` this is the structure matrix. With `center=False`
    they are cosines about zero. A negative `Scale` flips a column's loadings, but these stay the
    correlations with the column as you pass it.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    ndarray of shape (n_features, n_components)
        A constant column or a null component gives 0.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.correlations(ep.PCA(2).fit(X), as_frame=True).tail(2).round(2)
                                   PC1   PC2
    od280/od315_of_diluted_wines  0.31 -0.06
    proline                       1.00 -0.00
    """
    basis = _basis_of(model)
    return _table(model, basis, basis.correlations, as_frame)


def cos2(model: Stage, *, as_frame: bool = False) -> Any:
    """The fraction of each variable's variance that each component explains.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    ndarray of shape (n_features, n_components)
        The squared `correlations`. A row sums to the variable's communality, unless the components
        are correlated.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.cos2(ep.PCA(2, standardize=True).fit(X)).sum(axis=1)[:3].round(2)
    array([0.68, 0.41, 0.25])
    """
    return correlations(model, as_frame=as_frame) ** 2


def contributions(model: Stage, *, as_frame: bool = False) -> Any:
    """Each variable's part in each component, in percent.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model.
    as_frame : bool, default=False
        Whether to give a labelled pandas result.

    Returns
    -------
    ndarray of shape (n_features, n_components)
        Each column sums to 100, except that of a null component, which is 0.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> ep.diagnostics.contributions(ep.PCA(2, standardize=True).fit(X))[:2].round(1)
    array([[ 2.1, 23.4],
           [ 6. ,  5.1]])
    """
    basis = _basis_of(model)
    squares = np.square(basis.loadings)
    return _table(model, basis, 100 * ratio(squares, squares.sum(axis=0)), as_frame)
