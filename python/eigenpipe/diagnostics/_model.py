"""The check that every diagnostic starts with."""

from .._model.fitted import Fit, fit_of
from ..stage import Stage


def fit_with_pca(model: Stage) -> Fit:
    fit = fit_of(model)
    if fit.pca is None:
        raise ValueError(f"Diagnostics describe a PCA, but this {type(model).__name__} has none.")
    return fit
