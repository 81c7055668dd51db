"""The last `PCA` of a fit, taken apart for diagnostics and likelihoods."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from .. import _core
from .._types import Array
from .fitted import Fitted

#: Packing the axes costs far more than measuring one row, so it is done once for each fit.
_COMPILED: WeakKeyDictionary[Fitted, _core.Subspace] = WeakKeyDictionary()


def axes_of(fitted: Fitted) -> Array:
    """The kept axes as columns."""
    assert fitted.components is not None
    return fitted.components.T


def centre_of(fitted: Fitted) -> Array:
    """What the `PCA` subtracts from the columns that it sees."""
    assert fitted.pca is not None
    parts = fitted.model.steps[fitted.pca].parts()
    centre: Array = parts.get("center", np.zeros(len(parts["matrix"])))
    return centre


def scale_of(fitted: Fitted) -> Array:
    """What each column is multiplied by on its way to the `PCA`, since columns last mixed."""
    scale = np.ones(len(axes_of(fitted)))
    for step in reversed(fitted.model.steps[: fitted.pca]):
        if step.kind in ("dense", "kernel"):
            break
        scale *= step.parts().get("scale", 1.0)
    return scale


def span(fitted: Fitted, axes: Array, variances: Array) -> _core.Subspace:
    """The subspace of some `axes`, through the centre of the fit's `PCA`."""
    model = fitted.model
    before = model.steps[: fitted.pca]
    return _core.Subspace(
        model.n_inputs, before, centre_of(fitted), axes, variances, model.needs_f64
    )


def subspace_of(fitted: Fitted) -> _core.Subspace:
    """The subspace of the kept axes."""
    if fitted not in _COMPILED:
        _COMPILED[fitted] = span(fitted, axes_of(fitted), fitted.attributes["explained_variance"])
    return _COMPILED[fitted]
