"""A stage that sends groups of columns through stages of their own."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ._fit.state import State
from ._inputs.schema import selected
from ._model.fitted import Fit
from ._params import as_list
from .pipeline import Pipeline, is_entry
from .stage import Stage

_KINDS = ("numeric", "categorical")
_WORDS = ("drop", "passthrough")


class _GroupStages(Pipeline):
    """A group's stages as `set_params` sees them. A change goes back to the group."""

    owner: Columns
    position: int

    def _set_params(self, values: dict[str, Any]) -> None:
        super()._set_params(dict(values))
        if values and hasattr(self, "owner"):
            self.owner._replace_stages(self.position, list(self.stages))

    def __getstate__(self) -> dict[str, Any]:
        return {"stages": self.stages}

    def __sklearn_clone__(self) -> Any:
        return Pipeline(self.stages).__sklearn_clone__()


class Columns(Stage):
    """Applies each group's stages to its columns, and joins the results in order.

    Parameters
    ----------
    groups : list of `(columns, stages)` or `(name, columns, stages)`
        `columns` is a list of labels (positions for an array), or "numeric" or "categorical" for
        all of that kind that no list claims. `stages` is a stage, a list of them, "drop" or
        "passthrough". Unnamed groups are `group0`, `group1`, …, as in
        `set_params(group0__impute__strategy="median")`. After a fit, `columns["group0"]` is that
        group's fitted pipeline.
    remainder : "passthrough" or "drop"
        What becomes of the other columns, which come last.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> table = {"id": ["a", "b", "c"], "age": [20, None, 40], "city": ["Oslo", "Rome", "Oslo"]}
    >>> groups = [(["id"], "drop"), ("numeric", ep.Impute()), ("categorical", ep.OneHot())]
    >>> columns = ep.Columns(groups)
    >>> columns.fit(table).get_feature_names_out().tolist()
    ['age', 'city_Oslo', 'city_Rome']
    >>> columns.transform({"age": None, "city": "Rome"})
    array([30.,  0.,  1.])
    """

    needs = "nothing"
    affine = False

    def __init__(
        self,
        groups: Sequence[tuple[Any, ...]],
        remainder: Literal["passthrough", "drop"] = "passthrough",
    ) -> None:
        self.groups = groups
        self.remainder = remainder

    def _named(self) -> list[tuple[str, Any, Any]]:
        if not isinstance(self.groups, list | tuple):
            raise ValueError(f"Columns takes a list of groups, not {self.groups!r:.80}.")
        named = []
        for index, group in enumerate(self.groups):
            if not isinstance(group, list | tuple) or len(group) not in (2, 3):
                raise ValueError(
                    f"A group is (columns, stages) or (name, columns, stages), not {group!r:.80}."
                )
            name, columns, stages = (f"group{index}", *group)[-3:]
            if not isinstance(name, str) or "__" in name or not 0 < len(name) <= 200:
                raise ValueError(
                    f"A group's name must be short text without '__', not {name!r:.80}."
                )
            columns = as_list(columns)
            if not (
                isinstance(columns, list | tuple)
                or (isinstance(columns, str) and columns in _KINDS)
            ):
                advice = (
                    "The columns come before the stages, unlike in scikit-learn."
                    if hasattr(columns, "fit")
                    else "For one column, write [label]."
                )
                raise ValueError(
                    f"Columns: the columns of {name} must be a list of labels, 'numeric' or "
                    f"'categorical', not {columns!r:.80}. {advice}"
                )
            if not isinstance(columns, str) and any(
                isinstance(own, bool | np.bool_) for own in columns
            ):
                raise ValueError(f"Columns: {name} needs labels or positions, not a mask.")
            if not (isinstance(stages, str) and stages in _WORDS):
                stages = stages if isinstance(stages, list | tuple) else [stages]
                if not all(map(is_entry, stages)):
                    raise TypeError(
                        f"Columns: the stages of {name} must be a stage, a list of them, 'drop' or "
                        f"'passthrough', not {group[-1]!r:.80}."
                    )
            named.append((name, columns, stages))
        counts = Counter([*(name for name, *_ in named), "groups", "remainder"])
        if taken := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"Columns: the name {taken[0]!r} is taken. Give each group its own.")
        return named

    def validate(self) -> None:
        if not (isinstance(self.remainder, str) and self.remainder in _WORDS):
            raise ValueError(
                f"Columns: remainder must be 'passthrough' or 'drop', not {self.remainder!r:.80}."
            )

    def _groups(self) -> list[tuple[str, Any, Any]]:
        groups = [*self._named(), ("remainder", "remainder", self.remainder)]
        words: dict[str, Any] = {"drop": None, "passthrough": []}
        return [
            (name, columns, words[own] if isinstance(own, str) else own)
            for name, columns, own in groups
        ]

    def _children(self) -> dict[str, Any]:
        try:
            named = self._named()
        except TypeError, ValueError:
            return {}
        children = {}
        for position, (name, _, stages) in enumerate(named):
            children[name] = child = stages if isinstance(stages, str) else _GroupStages(stages)
            if isinstance(child, _GroupStages):
                child.owner, child.position = self, position
        return children

    def _replace_stages(self, position: int, stages: Any) -> None:
        groups = list(self.groups)
        stages = list(stages.stages) if isinstance(stages, _GroupStages) else stages
        groups[position] = (*groups[position][:-1], stages)
        self.groups = groups

    def _set_params(self, values: dict[str, Any]) -> None:
        super()._set_params(
            {key: values.pop(key) for key in values.keys() & {"groups", "remainder"}}
        )
        for name, stages in values.items():
            self._replace_stages(list(self._children()).index(name), stages)

    def __getitem__(self, name: str) -> Pipeline:
        """A copy of a group's stages, fitted on its columns."""
        fit = self._fit
        own, width = fit.steps[0], fit.model.n_inputs
        found = dict(
            zip(
                (name for name, _ in own.groups),
                zip(own.groups, own.step.branches or (), strict=True),
                strict=True,
            )
        )
        if name not in found:
            raise KeyError(f"No group {name!r} has outputs. Those that have are {list(found)}.")
        assert self._state.config is not None
        stages = {own: stages for own, _, stages in self._state.config.restore()._groups()}[name]
        (_, steps), (columns, _) = found[name]
        labels = fit.labels and selected(fit.labels, width, columns)
        part = Fit(len(columns), steps, labels, fit.training, {}, fit.model.needs_f64)
        pipeline = Pipeline(stages or ["passthrough"])
        return pipeline._swap(State(pipeline._snapshot(), part))

    __iter__ = None
