"""The last PCA of a fit, taken apart for diagnostics and likelihoods."""

import json
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from .. import _core
from .._types import AnyArray
from ..steps import Affine
from .fitted import Fit, FittedStep

#: Packing the axes costs far more than measuring one row, so it is done once for each fit.
_COMPILED: WeakKeyDictionary[Fit, _core.Subspace] = WeakKeyDictionary()
#: To these kinds of step, that a value is missing is itself an observation.
_RECORDS_MISSING = ("lookup", "is_missing")


def pca_of(fit: Fit) -> FittedStep:
    assert fit.pca is not None
    return fit.steps[fit.pca]


def _origins(steps: Sequence[_core.Step], origins: list[int | None]) -> list[int | None]:
    """For each output of `steps`, the origin of the one input that it is missing with, if any."""
    for step in steps:
        if (branches := step.branches) is not None:
            parts = [_origins(own, [origins[at] for at in columns]) for columns, own in branches]
            origins = [origin for part in parts for origin in part]
        elif step.makes_new_columns or json.loads(step.record)["kind"] in _RECORDS_MISSING:
            origins = [None] * _core.Model(len(origins), [step], False).n_outputs
    return origins


def span(fit: Fit, kept: AnyArray | bool = True) -> _core.Subspace:
    """The subspace of the `kept` axes of the last PCA."""
    model, pca = fit.model, pca_of(fit)
    centring = Affine(pca.step.part("center"), pca.step.part("scale"))._compile()
    before, variances = [*model.steps[: fit.pca], centring], fit.attributes["explained_variance"]
    origins = _origins(before, [*range(model.n_inputs)]) if model.accepts_nan else None
    axes, columns = pca.matrix() * kept, pca.attributes.get("column_variance")
    return _core.Subspace(
        model.n_inputs, before, axes, variances * kept, model.needs_f64, origins, columns
    )


def subspace_of(fit: Fit) -> _core.Subspace:
    """The subspace of the kept axes."""
    if fit not in _COMPILED:
        _COMPILED[fit] = span(fit)
    return _COMPILED[fit]
