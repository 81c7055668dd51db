"""How the variables relate to the components."""

import numpy as np

from .._model.basis import Basis, ratio
from .._model.fitted import fit_of
from .._types import Array
from ..stage import Stage


def _basis_of(model: Stage) -> Basis:
    if (basis := Basis.of(fit_of(model).steps)) is None:
        raise ValueError(
            f"This needs linear components, as of a PCA, but {type(model).__name__} has none."
        )
    return basis


def correlations(model: Stage) -> Array:
    """The correlation of each variable with each component on the training data, p × k.

    On standardized data these are the loadings, FactoMineR's coordinates of the variables. The
    components are those of the last linear basis, such as `Varimax` or `ICA`.
    A constant column or a null component gives 0.
    """
    return _basis_of(model).correlations


def cos2(model: Stage) -> Array:
    """The fraction of each variable's variance that each component explains, p × k.

    These are the squared `correlations`. With every component kept, each row sums to 1.
    """
    return np.square(correlations(model))


def contributions(model: Stage) -> Array:
    """Each variable's part in each component, in percent, p × k.

    Each column sums to 100, except that of a null component, which is 0.
    """
    squares = np.square(_basis_of(model).loadings)
    return 100 * ratio(squares, squares.sum(axis=0))
