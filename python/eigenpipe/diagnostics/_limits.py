"""The values of T² and Q that ordinary rows stay below."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core, _inputs
from .._checks import is_count, is_number
from .._errors import naming_columns
from .._fit.learn import learn
from .._fit.plan import Task, plan
from .._inputs.arrays import as_column, read_weights
from .._model.fitted import Fit, FittedStep
from .._model.subspace import span, subspace_of
from .._types import Array
from ..stage import Stage
from ..summary import MergeableSummary, Summary
from ._model import fit_with_pca
from ._quantiles import Sample, jackson_mudholkar
from ._training import Measured, RowsInBatches, RowsInMemory

#: Each method, with its default approximation.
METHODS = {
    "cross_validation": "calibrated",
    "held_out": "calibrated",
    "screening": "chi2",
    "textbook": "jackson_mudholkar",
}
APPROXIMATIONS = ("calibrated", "chi2", "percentile", "jackson_mudholkar")
#: Residuals are summarised in batches of about this many values.
BATCH_VALUES = 2**22
#: How much larger than in the model a column's scale may be in a refit.
MAX_RESCALING = 3

#: A subspace, and the start and stop of the rows to measure against it.
type Trial = tuple[_core.Subspace, int, int]


class ControlLimits(NamedTuple):
    """The limits that `control_limits` gives. A row above either one is an alarm.

    Attributes
    ----------
    t2, q : float
        The limits of Hotelling's T² and of Q.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> limits = ep.diagnostics.control_limits(ep.PCA(3, standardize=True).fit(X), X)
    >>> round(limits.t2), round(limits.q)
    (19, 25)
    """

    t2: float
    q: float


def control_limits(
    model: Stage,
    X: Any,
    confidence: float = 0.99,
    *,
    method: Literal["cross_validation", "held_out", "screening", "textbook"] = "cross_validation",
    approximation: Literal["calibrated", "chi2", "percentile", "jackson_mudholkar"] | None = None,
    folds: int = 5,
    sample_weight: Any = None,
) -> ControlLimits:
    """The limits that T² and Q of an ordinary row stay within with probability `confidence`.

    Parameters
    ----------
    model : Stage
        A fitted or loaded model that holds a `PCA`.
    X : array-like
        Ordinary rows, in memory or in a source that can be read again. Those with missing values
        count by their observed ones.
    confidence : float, default=0.99
        One less the rate of false alarms, for each statistic.
    method : {"cross_validation", "held_out", "screening", "textbook"}
        Which rows `X` holds, and what they are measured against.

        - "cross_validation", the default: the training rows. Each of `folds` contiguous parts is
          measured against a refit on the others, with the model's number of components.
        - "held_out": rows that the model was not fitted on.
        - "screening": the training rows, for limits that find the outliers among those same rows.
          That of T² is (n − 1)² / n · Beta(k / 2, (n − k − 1) / 2).
        - "textbook": the training rows, against the model itself. It has fitted their noise, so
          this limit of Q raises too many alarms on new rows.
    approximation : {"calibrated", "chi2", "percentile", "jackson_mudholkar"}, optional
        How the measurements become limits. "calibrated", the default for the first two methods,
        moves both limits to the rows' own quantiles where those contradict the formulas for normal
        data. The others set only the limit of Q, and leave that of T² at
        k(n² − 1) / (n(n − k)) · F(k, n − k). "chi2", the default for "screening", is g·χ²(h) with
        the mean and variance of Q; "percentile" is its quantile; and "jackson_mudholkar", the
        default for "textbook", uses the eigenvalues of the residuals, and becomes g·χ²(h) of those
        where its exponent h₀ is not positive.
    folds : int, default=5
        The number of parts in cross-validation.
    sample_weight : array-like, optional
        The weights of the rows. Give them if the fit had them.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> rng = np.random.default_rng(0)
    >>> X = rng.lognormal(size=(5000, 1)) + 0.1 * rng.normal(size=(5000, 6))
    >>> model = ep.PCA(1).fit(X)
    >>> limits = ep.diagnostics.control_limits(model, X)
    >>> round(float(np.mean(ep.diagnostics.hotelling_t2(model, X) > limits.t2)), 2)
    0.01
    """
    fit = fit_with_pca(model)
    how = approximation or METHODS.get(str(method), "chi2")
    _check_options(confidence, method, how, folds)
    if isinstance(X, Summary):
        raise ValueError(
            "control_limits needs rows, not a summary. Pass a sample of ordinary rows that the "
            "model was not fitted on, with method='held_out'."
        )
    stage, level, is_screening = type(model).__name__, float(confidence), method == "screening"
    rows: Measured = (
        RowsInBatches(fit, stage, X, method == "cross_validation" or sample_weight is not None)
        if _inputs.is_batched(X)
        else RowsInMemory(fit, stage, X)
    )
    weights = _weights(rows.length, sample_weight)
    t2 = _t2_limit(fit, level, is_screening)
    trials: Iterable[Trial] = [(subspace_of(fit), 0, len(weights))]
    with naming_columns(rows.labels):
        if method == "cross_validation" or is_screening:
            _check_training_rows(
                fit, rows, weights, "Screening" if is_screening else "Cross-validation"
            )
        if method == "cross_validation":
            trials = _refits(model, fit, rows, weights, folds)
        if how == "jackson_mudholkar":
            residuals = _summarise_residuals(rows, weights, trials)
            # Held-out rows have not paid a degree of freedom for the mean.
            factor = 1 if method == "textbook" or is_screening else 1 - 1 / residuals.n_samples
            spectrum = factor * residuals.about_zero().eigenvalues()
            return ControlLimits(t2, jackson_mudholkar(spectrum, level))
        parts = [
            space.distances(source, first, last, (True, True))
            for space, start, stop in trials
            for source, first, last, _ in rows.spans(start, stop)
        ]
    all_t2, all_q = map(np.concatenate, zip(*parts, strict=True))
    q = Sample(all_q, weights)
    if how == "percentile":
        return ControlLimits(t2, q.percentile(level))
    if how == "chi2":
        return ControlLimits(t2, q.chi2(level, trimmed=is_screening))
    t2 = Sample(all_t2, weights).calibrated(t2, level)
    return ControlLimits(t2, q.calibrated(q.chi2(level), level))


def _check_options(confidence: object, method: str, approximation: str, folds: object) -> None:
    if not (is_number(confidence) and 0 < confidence < 1):  # type: ignore[operator]
        raise ValueError(f"confidence must be between 0 and 1, such as 0.99, not {confidence!r}.")
    if method not in tuple(METHODS):
        raise ValueError(f"method must be one of {tuple(METHODS)}, not {method!r}.")
    if approximation not in APPROXIMATIONS:
        raise ValueError(f"approximation must be one of {APPROXIMATIONS}, not {approximation!r}.")
    if not is_count(folds, 2):
        raise ValueError(f"folds must be a whole number of at least 2, not {folds!r}.")


def _weights(length: int, sample_weight: Any) -> Array:
    """The checked weight of each row, relative to the largest."""
    source = _core.Source(np.broadcast_to(0.0, (length, 1)))
    rows = _core.Rows(source, None if sample_weight is None else read_weights(sample_weight))
    if rows.count < 3:
        raise ValueError(f"control_limits needs at least 3 rows, but X has {rows.count}.")
    if sample_weight is None:
        return np.ones(rows.count)
    return as_column(sample_weight, "sample_weight")[:, 0].astype(np.float64) / rows.weight_unit


def _t2_limit(fit: Fit, level: float, of_training_rows: bool) -> float:
    """The quantile of T² for normal rows."""
    n, k = fit.training.effective_samples, np.count_nonzero(fit.attributes["explained_variance"])
    if k + of_training_rows >= n:
        raise ValueError(f"T² has no limit with {k} components from {n:.0f} rows. Keep fewer.")
    if k == 0:
        return 0.0
    if of_training_rows:
        odds = k * _core.f_quantile(level, int(k), n - k - 1) / (n - k - 1)
        return float((n - 1) ** 2 / n * odds / (1 + odds))
    return float(k * (n * n - 1) / (n * (n - k)) * _core.f_quantile(level, int(k), n - k))


def _check_training_rows(fit: Fit, rows: Measured, weights: Array, purpose: str) -> None:
    """Other rows would say nothing about this model."""
    mean = fit.attributes.get("mean")
    is_same = bool(np.count_nonzero(weights) == fit.training.n_samples)
    if is_same and mean is not None:
        summary = rows.summary(weights, None)
        allowed = 1e-3 * np.sqrt(np.nan_to_num(summary.variance)) + 1e-5 * abs(mean)
        is_same = bool((abs(np.nan_to_num(summary.mean) - mean) <= allowed).all())
    if not is_same:
        raise ValueError(
            f"{purpose} needs the {fit.training.n_samples} training rows, with their "
            "sample_weight if they had one, and X holds others. For ordinary rows that the model "
            'was not fitted on, pass method="held_out".'
        )


def _refits(model: Stage, fit: Fit, rows: Measured, weights: Array, folds: int) -> Iterator[Trial]:
    """Each fold, with the subspace of a fit on the other rows."""
    assert model._state.config is not None
    assert fit.pca is not None
    try:
        *before, last = plan(model._state.config.restore())[: fit.pca + 1]
    except ValueError as error:
        raise ValueError(
            f"Cross-validation refits the model; 'held_out' does not. {error}"
        ) from None
    ranks = fit.attributes["ranks"].astype(int)
    # A copy, without the selectors that the plan has given it.
    pca: Any = type(last.stage)(**last.stage._own_params())
    used = np.flatnonzero(weights)
    starts = [int(fold[0]) for fold in np.array_split(used, min(folds, len(used)))]
    for start, stop in pairwise([0, *starts[1:], len(weights)]):
        # Weight 0 leaves the fold out with no copy of the other rows.
        others = weights.copy()
        others[start:stop] = 0
        if "n_components" in pca._own_params():
            pca.set_params(n_components=min(int(ranks[-1]) + 1, int(np.count_nonzero(others))))
        tasks = [*before, Task(pca, ())]
        tasks[-1].components = pca.eigenpairs()
        first = rows.summary(others, tasks[0].components)
        refit = learn(tasks, first, fit.labels, partial(_with_stable_scale, fit))[0]
        variances = refit.attributes["explained_variance"]
        kept = np.isin(np.arange(len(variances)), ranks) & (variances > 0)
        yield span(refit, kept), start, stop


def _with_stable_scale(fit: Fit, position: int, refit: FittedStep) -> FittedStep:
    """The refitted step, with the model's scale for each column that varies mainly in the fold.

    The other rows give such a column no spread, so it would be measured in arbitrary units.
    """
    if refit.groups or refit.step.is_lookup:
        # The other rows may lack a level that the fold has.
        return fit.steps[position]
    if refit.step.is_per_column and not (refit.step.is_affine or refit.step.fills_missing):
        # Another exponent of a power transform would put the column in other units.
        return fit.steps[position]
    parts, known = refit.step.parts(), fit.steps[position].step.part("scale")
    scale = parts.get("scale")
    if scale is None or known is None or "matrix" in parts or scale.shape != known.shape:
        return refit
    # A stage leaves a column with no spread at scale 1, times the length of any range it maps to.
    low, high = refit.attributes.get("range", (0, 1))
    is_lost = (scale == high - low) | (abs(scale) > MAX_RESCALING * abs(known))
    parts["scale"] = np.where(is_lost, known, scale)
    return refit._replace(step=_core.Step(refit.step.record, parts))


def _summarise_residuals(
    rows: Measured, weights: Array, trials: Iterable[Trial]
) -> MergeableSummary:
    total = None
    spans = ((space, *own) for space, start, stop in trials for own in rows.spans(start, stop))
    for space, source, start, stop, offset in spans:
        height = max(1, BATCH_VALUES // space.width)
        for first, last in pairwise([*range(start, stop, height), stop]):
            residuals = space.residuals(source, first, last, False)
            own_weights = weights[offset + first : offset + last]
            batch = Summary.of(residuals, own_weights * ~np.isnan(residuals[:, 0]))
            total = batch if total is None else total + batch
    assert total is not None
    return total
