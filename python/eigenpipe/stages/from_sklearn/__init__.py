"""Fitted scikit-learn estimators as fitted stages."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..._errors import not_fitted
from ..._fit.state import State
from ..._inputs.schema import Schema, default_labels, is_positional
from ..._model import file
from ..._model.fitted import Fit, Training
from ..._types import Labels
from ...pipeline import Pipeline
from ...stage import Stage
from ...steps import Affine
from ..scaling import Scale
from . import numeric, tables
from .chain import Chain, Input, renumbered

Converter = Callable[[Chain, Any], None]


class _Refusal(ValueError):
    """An error that already names its step."""


@cache
def _converters() -> dict[type, Converter]:
    from sklearn import compose, decomposition, impute, preprocessing

    return {
        # It also takes the path of the transformer, which `_convert` supplies.
        compose.ColumnTransformer: _add_column_transformer,
        preprocessing.OneHotEncoder: tables.add_one_hot_encoder,
        impute.SimpleImputer: tables.add_simple_imputer,
        impute.MissingIndicator: tables.add_missing_indicator,
        preprocessing.StandardScaler: numeric.add_standard_scaler,
        preprocessing.MinMaxScaler: numeric.add_min_max_scaler,
        preprocessing.RobustScaler: numeric.add_robust_scaler,
        preprocessing.Normalizer: numeric.add_normalizer,
        preprocessing.PowerTransformer: numeric.add_power_transformer,
        preprocessing.QuantileTransformer: numeric.add_quantile_transformer,
        decomposition.PCA: numeric.add_pca,
        decomposition.IncrementalPCA: numeric.add_pca,
        decomposition.TruncatedSVD: numeric.add_truncated_svd,
    }


def _leaves(estimator: Any, path: Sequence[str]) -> Iterator[tuple[Sequence[str], Any]]:
    """Each estimator that does something, in order, with the names that lead to it."""
    from sklearn import pipeline, preprocessing

    if type(estimator) is pipeline.Pipeline:
        for name, step in estimator.steps:
            yield from _leaves(step, [*path, name])
    elif type(estimator) is preprocessing.FunctionTransformer and estimator.func is None:
        # This is what a ColumnTransformer makes of "passthrough".
        return
    elif not path or not (
        estimator is None or (isinstance(estimator, str) and estimator == "passthrough")
    ):
        yield path, estimator


def _subject(path: Sequence[str], estimator: Any) -> str:
    kind = type(estimator).__name__
    return f"Cannot convert step {'__'.join(path)!r} ({kind})" if path else f"Cannot convert {kind}"


def _check(leaves: Sequence[tuple[Sequence[str], Any]]) -> None:
    for path, estimator in leaves:
        if not (type(estimator) in _converters() or isinstance(estimator, Stage)):
            known = ", ".join(kind.__name__ for kind in _converters())
            raise _Refusal(
                f"{_subject(path, estimator)}: from_sklearn takes scikit-learn's {known}, "
                "eigenpipe's stages and pipelines of them."
            )
    for path, estimator in leaves:
        if not hasattr(estimator, "n_features_in_"):
            raise type(not_fitted(estimator))(f"{_subject(path, estimator)}: it is not fitted yet.")


def _check_finite(estimator: Any) -> None:
    for name in ("mean_", "center_", "scale_", "explained_variance_", "lambdas_", "quantiles_"):
        values = vars(estimator).get(name)
        if values is not None and not np.isfinite(values).all():
            raise ValueError(f"its {name} holds NaN or infinity")


def _convert(fitted: Any, prefix: Sequence[str], weight: float | None, chain: Chain) -> None:
    leaves = list(_leaves(fitted, prefix))
    _check(leaves)
    for path, estimator in leaves:
        convert = _converters().get(type(estimator), tables.add_own_stage)
        try:
            _check_finite(estimator)
            if convert is _add_column_transformer:
                _add_column_transformer(chain, estimator, path)
            else:
                convert(chain, estimator)
            if estimator is leaves[-1][1]:
                chain.check_finished()
        except _Refusal:
            raise
        except ValueError as error:
            raise _Refusal(f"{_subject(path, estimator)}: {error}.") from None
    if weight is not None:
        chain.add_stage(Scale(weight), Affine(scale=np.full(chain.width, weight)))


def _add_column_transformer(chain: Chain, transformer: Any, path: Sequence[str] = ()) -> None:
    weights, groups = transformer.transformer_weights or {}, []
    for name, fitted, _ in transformer.transformers_:
        outputs = transformer.output_indices_[name]
        if outputs.start < outputs.stop:
            columns = [int(at) for at in transformer._transformer_to_input_indices[name]]
            fill = partial(_convert, fitted, [*path, name], weights.get(name))
            groups.append((name, columns, fill))
    chain.add_groups(groups)


def _first_labels(first: Any) -> Labels | None:
    if isinstance(first, Stage):
        return None if is_positional(first._fit.labels) else tuple(first._fit.labels or ())
    names = getattr(first, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def _fit_of(chain: Chain, labels: Labels | None) -> Fit:
    steps, width, levels = list(chain.steps), chain.n_inputs, chain.input.levels
    if labels is not None and steps and (branches := steps[0].step.branches):
        # After a labelled fit, the columns that are dropped are no inputs.
        used = sorted({at for columns, _ in branches for at in columns})
        places = {own: at for at, own in enumerate(used)}
        steps[0], width = renumbered(steps[0], len(used), places), len(used)
        labels = tuple(labels[at] for at in used)
        levels = {places[at]: own for at, own in levels.items()}
    unused = set(range(width)) - file.used_columns([own.step for own in steps], range(width))
    if levels or unused:
        labels = Schema.of(labels or default_labels(width), levels, labels is None, unused)
    count, shared = chain.input.count or 1, chain.input
    attributes = {} if chain.mean is None else {"mean": chain.mean}
    training = Training(count, count, shared.is_single)
    return Fit(width, steps, labels, training, attributes, shared.needs_f64)


def from_sklearn(fitted: Any) -> Stage:
    """A fitted stage with the outputs of a fitted scikit-learn estimator, without a refit.

    Parameters
    ----------
    fitted : estimator
        A `ColumnTransformer`, `OneHotEncoder`, `SimpleImputer`, `MissingIndicator`,
        `StandardScaler`, `MinMaxScaler`, `RobustScaler`, `Normalizer`, `PowerTransformer`,
        `QuantileTransformer`, `PCA`, `IncrementalPCA` or `TruncatedSVD`, one of our own stages, or
        a pipeline of them. Anything else, subclasses included, is a `ValueError` that names it.

    Returns
    -------
    Stage
        Its axes keep scikit-learn's signs, and columns are matched by their fitted labels.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.preprocessing import RobustScaler
    >>> ep.from_sklearn(RobustScaler().fit([[1.0], [2.0], [5.0]])).transform([4.0])
    array([1.])
    """
    leaves = list(_leaves(fitted, ()))
    if not leaves:
        raise ValueError("Cannot convert a pipeline whose steps are all 'passthrough'.")
    try:
        _check(leaves)
        first = leaves[0][1]
        labels = _first_labels(first)
        chain = Chain(Input(), range(first.n_features_in_), labels)
        _convert(fitted, (), None, chain)
    except _Refusal as error:
        raise ValueError(*error.args) from None
    fit = _fit_of(chain, labels)
    stage: Stage = chain.stages[0] if fitted is first else Pipeline(chain.stages)
    if fitted is first:
        fit = fit.with_steps([own._replace(path=(own.path or ())[1:]) for own in fit.steps])
    stage._swap(State(stage._snapshot(), fit))
    container = getattr(leaves[-1][1], "_sklearn_output_config", {}).get("transform")
    return stage.set_output(transform=container)
