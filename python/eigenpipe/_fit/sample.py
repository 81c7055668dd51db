"""An even sample of a stage's rows, the same however they are held."""

import numpy as np

from .._types import Array
from ..summary import Summary

#: Adjacent rows that are taken together, since mapping them costs little more than mapping one.
RUN = 16


def even_sample(summary: Summary, most: int) -> tuple[Array, Array]:
    """About `most` rows and their weights, or all if they are fewer, in bounded memory."""
    length = summary.n_samples
    period = max(RUN, -(-length * RUN // most))
    if period > RUN and summary.weights is None and not hasattr(summary, "_batches"):
        rows = summary.rows
        parts = [rows.batch(start, start + RUN) for start in range(0, length, period)]
    else:
        parts, start = [], 0
        for values, weights in summary.batches():
            is_taken = np.arange(start, start + len(weights)) % period < RUN
            parts.append((values[is_taken], weights[is_taken]))
            start += len(weights)
    values, weights = map(np.concatenate, zip(*parts, strict=True))
    return values, weights
