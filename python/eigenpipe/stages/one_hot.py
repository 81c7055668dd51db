"""One-hot encoding."""

from typing import Any, Literal

import numpy as np

from .._checks import bad_parameter, check_count, is_count, is_number
from .._inputs.indicators import REFUSED
from .._inputs.schema import default_labels, levels_of
from .._model.lookup import Indicators, read_lookup
from .._types import AnyArray
from ..stage import Stage
from ..summary import Summary

#: With more rows than this, a column whose values are nearly all distinct is taken for an id.
ID_ROWS, ID_FRACTION = 1000, 0.9


class OneHot(Stage):
    """Gives each level of each column an indicator column, such as `city_Oslo`.

    Any text, boolean or number can be a level, and 1 equals 1.0. A missing value is a level, `nan`,
    if training had one. With either limit, each input gets one more column, `rare`, for its other
    levels. Before a matrix, as in `PCA`, the indicators are never formed.

    Parameters
    ----------
    min_frequency : int or float, optional
        A level in fewer rows than this, or in less than this fraction of them, is rare.
    max_categories : int, optional
        The most outputs of one input, its column for rare levels included.
    unknown : "auto", "error" or "ignore"
        A level that training did not have is an error, or gives zeros under "ignore". Under
        "auto" it counts as rare if there is a limit.

    Attributes
    ----------
    categories_ : list of arrays
        For each input, the sorted levels that have a column of their own. `None` is missing.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.OneHot().fit_transform({"city": ["Oslo", "Rome", "Oslo"]})
    array([[1., 0.],
           [0., 1.],
           [1., 0.]])
    """

    needs = "levels"
    affine = False

    def __init__(
        self,
        min_frequency: float | None = None,
        max_categories: int | None = None,
        unknown: Literal["auto", "error", "ignore"] = "auto",
    ) -> None:
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.unknown = unknown

    @property
    def categories_(self) -> list[AnyArray]:
        """For each input, the levels that have a column of their own."""
        step = read_lookup(self._fit.steps[0].step, levels_of(self._fit.labels))
        assert isinstance(step, Indicators)
        return [np.array(list(levels.values()), object) for levels in step.own_levels()]

    def validate(self) -> None:
        least = self.min_frequency
        if not (least is None or is_count(least, 1) or (is_number(least) and 0 < least < 1)):
            raise bad_parameter(self, "min_frequency", "a count of rows, or a fraction below 1")
        if self.max_categories is not None:
            check_count(self, "max_categories", 1)
        if not (isinstance(self.unknown, str) and self.unknown in ("auto", "error", "ignore")):
            raise bad_parameter(self, "unknown", "'auto', 'error' or 'ignore'")

    def _frequent(self, counts: AnyArray) -> AnyArray:
        """Which levels get a column of their own."""
        least = self.min_frequency or 0
        kept: AnyArray = counts >= (least * counts.sum() if least < 1 else least)
        if self.max_categories is not None:
            # Of equally frequent levels the last stay, as in scikit-learn.
            kept[np.argsort(counts, kind="stable")[::-1][self.max_categories - 1 :]] = False
        return kept

    def learn(self, summary: Summary) -> Indicators:
        has_limit = self.min_frequency is not None or self.max_categories is not None
        labels = summary.labels or default_labels(summary.n_features)
        levels: list[list[Any]] = []
        positions, unknown, widths = [], [], []
        for at, (label, found) in enumerate(zip(labels, summary.level_counts, strict=True)):
            if at not in levels_of(labels) and any(abs(level or 0) >= 2**53 for level in found):
                raise ValueError(
                    f"OneHot: column {label!r} has numbers that float64 may not tell apart. "
                    "Pass them as text."
                )
            counts, distinct = np.fromiter(found.values(), int), len(found) - (None in found)
            rows = int(counts.sum()) - found.get(None, 0)
            if not has_limit and rows > ID_ROWS and distinct >= ID_FRACTION * rows:
                raise ValueError(
                    f"OneHot: column {label!r} has {distinct} levels in {rows} rows, so it looks "
                    "like an id. Drop it, or set min_frequency or max_categories."
                )
            kept = self._frequent(counts)
            rare = int(kept.sum())
            others = {"auto": rare if has_limit else REFUSED, "error": REFUSED}
            levels.append(list(found))
            positions.append(np.where(kept, kept.cumsum() - 1, rare).tolist())
            unknown.append(others.get(self.unknown, rare + has_limit))
            widths.append(rare + has_limit)
        return Indicators(levels, positions, unknown, widths)
