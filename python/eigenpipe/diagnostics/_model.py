"""The check that every diagnostic starts with."""

from .._model.fitted import Fitted
from ..stage import Stage


def fit_with_pca(model: Stage) -> Fitted:
    if not isinstance(model, Stage):
        raise TypeError(
            f"model must be a fitted eigenpipe stage or pipeline, not a {type(model).__name__}."
        )
    fitted = model._fitted
    if fitted.pca is None:
        raise ValueError(f"Diagnostics describe a PCA, but this {type(model).__name__} has none.")
    return fitted
