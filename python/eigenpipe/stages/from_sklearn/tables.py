"""scikit-learn's imputers and its one-hot encoder, and our own stages among them."""

from typing import Any

import numpy as np

from ... import _core
from ..._inputs.indicators import REFUSED
from ..._inputs.schema import is_positional, levels_of
from ..._model.lookup import Indicators
from ...stage import Stage
from ...steps import FillGaps, IsMissing
from ..impute import Impute
from ..indicator import MissingIndicator
from ..one_hot import OneHot
from .chain import Chain, floats, renumbered


def _is_missing(value: Any) -> bool:
    # pandas' NA has no truth value.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _check_missing_values(estimator: Any) -> None:
    if not _is_missing(estimator.missing_values):
        raise ValueError(
            f"missing_values={estimator.missing_values!r} is not NaN; replace it by NaN"
        )


def _mark(chain: Chain) -> None:
    chain.add_stage(MissingIndicator(), IsMissing())


def add_missing_indicator(chain: Chain, indicator: Any) -> None:
    _check_missing_values(indicator)
    columns = indicator.features_.tolist()
    if len(columns) == chain.width:
        return _mark(chain)
    chain.add_groups([("missing", columns, _mark)] if columns else [])


def add_simple_imputer(chain: Chain, imputer: Any) -> None:
    _check_missing_values(imputer)
    fills = imputer.statistics_.tolist()
    kept = [at for at, fill in enumerate(fills) if not _is_missing(fill)]
    marked = imputer.indicator_.features_.tolist() if imputer.add_indicator else []
    if any(isinstance(fill, str) for fill in fills):
        if marked or len(kept) < len(fills):
            raise ValueError("it fills text, and also adds or drops columns")
        chain.stages.append("passthrough")
        chain.text_fills = fills
        return

    def fill(own: Chain) -> None:
        if imputer.strategy == "constant":
            stage = Impute("constant", float(fills[kept[0]]))
        else:
            stage = Impute("mean" if imputer.strategy == "mean" else "median")
        own.add_stage(stage, FillGaps(floats([fills[at] for at in kept])))

    if len(kept) == chain.width and not marked:
        return fill(chain)
    groups = [("filled", kept, fill), ("missing", marked, _mark)]
    chain.add_groups([group for group in groups if group[1]])


def _declare(chain: Chain, column: int, levels: _core.Levels) -> None:
    """Notes that an input column is text with these levels."""
    if (origin := chain.origins[column]) is None:
        raise ValueError("its column of text comes out of an earlier step")
    if chain.input.levels.setdefault(origin, levels).to_list() != levels.to_list():
        raise ValueError("another step has other categories for one of its columns")


def _positions(encoder: Any, column: int) -> tuple[list[int], int, int]:
    """The output of each category, that of an unknown one, and their number, which means none."""
    levels = encoder.categories_[column].tolist()
    rare = getattr(encoder, "infrequent_categories_", [None] * (column + 1))[column]
    rare = set() if rare is None else {None if _is_missing(own) else own for own in rare.tolist()}
    is_rare = np.array([(None if _is_missing(own) else own) in rare for own in levels])
    frequent, width = int((~is_rare).sum()), int((~is_rare).sum()) + bool(rare)
    positions = np.append(np.where(is_rare, frequent, np.cumsum(~is_rare) - 1), frequent)
    positions[-1] = width if encoder.handle_unknown == "ignore" else frequent
    if encoder.drop_idx_ is not None and encoder.drop_idx_[column] is not None:
        dropped, width = positions[encoder.drop_idx_[column]], width - 1
        positions = np.where(positions == dropped, width, positions - (positions > dropped))
    unknown = REFUSED if encoder.handle_unknown == "error" else int(positions[-1])
    return positions[:-1].tolist(), unknown, width


def add_one_hot_encoder(chain: Chain, encoder: Any) -> None:
    fills, chain.text_fills, columns = chain.text_fills, None, []
    for at, categories in enumerate(encoder.categories_):
        if categories.dtype.kind not in "OUfiub":
            raise ValueError(f"its categories have the dtype {categories.dtype}")
        positions, unknown, width = _positions(encoder, at)
        levels = [None if _is_missing(own) else own for own in categories.tolist()]
        if levels.count(None) > 1:
            raise ValueError("it tells None from NaN, which are both a missing value")
        if any(isinstance(own, str) for own in levels):
            _declare(chain, at, _core.Levels([own for own in levels if own is not None]))
        if fills is not None and None not in levels:
            positions.append(positions[levels.index(fills[at])] if fills[at] in levels else unknown)
            levels.append(None)
        columns.append((levels, positions, unknown, width))
    mode = encoder.handle_unknown if encoder.handle_unknown in ("error", "ignore") else "auto"
    stage = OneHot(encoder.min_frequency, encoder.max_categories, mode)  # type: ignore[arg-type]
    chain.add_stage(stage, Indicators(*zip(*columns, strict=True)))


def add_own_stage(chain: Chain, stage: Stage) -> None:
    fit, config = stage._fit, stage._state.config
    assert config is not None
    steps, places = list(fit.steps), list(range(fit.model.n_inputs))
    if len(places) < chain.width and steps and steps[0].groups:
        # The columns that it dropped are none of its inputs.
        if chain.labels is None or is_positional(fit.labels):
            raise ValueError("it drops columns by labels that an earlier step made")
        places = [chain.labels.index(label) for label in fit.labels or ()]
        steps[0] = renumbered(steps[0], chain.width, places)
    elif len(places) != chain.width:
        raise ValueError(f"it was fitted on {len(places)} columns, but gets {chain.width}")
    for at, levels in levels_of(fit.labels).items():
        _declare(chain, places[at], levels)
    if len(places) == chain.width:
        chain.learn_mean(fit.own_attributes.get("mean"))
    chain.stages.append(config.restore())
    for own in steps:
        chain.add_fitted(own)
    if chain.input.count is None or fit.pca is not None:
        chain.input.count = fit.training.n_samples
    chain.input.is_single |= fit.training.is_single
    chain.input.needs_f64 |= fit.model.needs_f64
