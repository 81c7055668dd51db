"""Notes on each step that fills missing values how much of each column it filled in training."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._model.fitted import FittedStep
from .stage_input import StageInput

#: An indicator also takes missing values in, but fills none.
FILLS = ("impute", "regression_fill")


def _weight_of(rows: _core.Rows) -> float:
    if rows.count < 2:
        # Too few for a summary. One row's weight is the unit.
        return rows.count * rows.weight_unit
    weights = _core.StageInput.of_rows(rows, None).weights()
    return float(rows.count if weights is None else weights.sum()) * rows.weight_unit


def with_filled(own: FittedStep, summaries: Sequence[StageInput]) -> FittedStep:
    """`summaries` are the step's own and the later ones. A stream may not know."""
    import json

    summary = summaries[0]
    if json.loads(own.step.record)["kind"] not in FILLS:
        return own
    try:
        summary.observed_mean  # noqa: B018
        passes = (later._accumulated() for later in summaries[1:])
        moments = next((moments for moments in passes if moments is not None), None)
        total = summary.reduce(_weight_of, float.__add__) if moments is None else moments.weight
    except _core.RowsGoneError:
        return own
    if summary._observed is None:
        return own
    missing = 1 - summary._observed.weight / total
    # Sums of weights in another order differ by their rounding.
    filled = np.where(missing > 1e-12, missing, 0.0)
    return own._replace(attributes={**own.attributes, "filled": filled})
