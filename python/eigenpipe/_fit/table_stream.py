"""The running state of `partial_fit` for a pipeline that starts with groups or levels.

It keeps the joint moments of some features: each numeric group's values after its leading stages,
masks of the values that a later fill will replace, and an indicator for every level so far. What
the stages learn in the end is a linear map of those, so no rule has to be applied before then.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _inputs
from .._errors import naming_columns
from .._inputs.frequencies import Frequencies, frequencies_of, merge_frequencies
from .._inputs.level_moments import VALUE, layout
from .._inputs.schema import Schema, default_labels, is_positional, levels_of, selected, union
from .._inputs.table import check_width, match
from .._model.fitted import run
from .._model.lookup import Indicators, read_lookup
from .._types import Array, Labels
from ..steps import FillGaps
from ..summary import Summary
from .groups import Chosen, choose_among, first_schema, refuse_text
from .plan import Task
from .recipe import Recipe, keeps_missing, signature
from .stage_input import CompleteInput, PartialInput, StageInput
from .stream import Stream, as_summary

#: A group's number, a column's position in it, "value", "mask" or "level", and the level.
Feature = tuple[int, int, str, Any]
#: `offset + Σ factor · (column − center)`, with a `(column, center, factor)` for each term.
Combination = tuple[float, list[tuple[int, float, float]]]


class Leaf(NamedTuple):
    """A group, and what it needs of the stream."""

    number: int
    positions: list[int]
    labels: Labels
    recipe: Recipe


class TableStream(Stream):
    """Adding a batch gives a new stream, so a bad one changes nothing."""

    #: Whether it stands for a finished fit, which kept too little to go on from.
    is_closed = False

    def __init__(self, leading: list[Task] | None) -> None:
        super().__init__(leading)
        self.features: list[Feature] = []
        #: These go by the group's number, as `means` do. A fill is NaN until there is a value.
        self.frequencies: dict[int, Frequencies] = {}
        self.fills: dict[int, Array] = {}

    @staticmethod
    def after_fit(tasks: list[Task], summaries: list[StageInput]) -> TableStream:
        stream, first = TableStream(tasks[:1]), summaries[0]
        stream.labels, stream.width, stream.is_closed = first.labels, first.n_features, True
        stream.count = summaries[-1].n_samples
        return stream

    def to_data(self) -> dict[str, Any]:
        labels = self.labels
        table = {
            "features": self.features,
            "frequencies": [
                (at, [list(own.items()) for own in found]) for at, found in self.frequencies.items()
            ],
            "fills": list(self.fills.items()),
            "levels": [(at, own.to_list()) for at, own in levels_of(labels).items()],
            "schema": isinstance(labels, Schema) and (labels.is_positional, sorted(labels.unused)),
        }
        return super().to_data() | {"table": table}

    @staticmethod
    def from_data(data: dict[str, Any]) -> TableStream:
        stream, table = TableStream(None), data["table"]
        vars(stream).update(vars(Stream.from_data(data)))
        stream.features, stream.fills = list(map(tuple, table["features"])), dict(table["fills"])
        stream.frequencies = {at: list(map(dict, found)) for at, found in table["frequencies"]}
        if table["schema"]:
            levels = {at: _core.Levels(own) for at, own in table["levels"]}
            stream.labels = Schema.of(stream.labels or (), levels, *table["schema"])
        return stream

    def obstacle(self, recipe: Recipe) -> str | None:
        if self.is_closed:
            return "its fit has applied its groups and levels for good"
        lacks_covariance = recipe.covariance and self.count and not self.has_covariance
        return (
            "its first stage has changed"
            if lacks_covariance or self.signature != signature(recipe.leading)
            else None
        )

    @property
    def has_covariance(self) -> bool:
        return self.moments is not None and self.moments.has_covariance

    def leaves(self, recipe: Recipe) -> list[Leaf]:
        head, labels = recipe.tasks[0], self.labels
        groups = [Chosen("", list(range(self.width)), recipe.tasks[:1])]
        if head.groups is not None:
            groups = choose_among(head.groups, labels, self.width, is_input=True)
        return [
            Leaf(number, positions, selected(labels, self.width, positions), Recipe(tasks))
            for number, (_, positions, tasks) in enumerate(groups)
        ]

    def extended(self, recipe: Recipe, X: Any, sample_weight: Any, stage: str) -> TableStream:
        batch = TableStream(recipe.leading)
        if isinstance(X, Summary) or _inputs.is_dask(X):
            batch._read_summary(self, recipe, X, sample_weight, stage)
        else:
            labels = self.labels if self.width else first_schema(recipe.tasks, X)
            rows, labels = _inputs.read_rows(X, sample_weight, labels, learns=True)
            batch.labels = labels if levels_of(labels) or not self.width else self.labels
            batch.width, batch.count = rows.shape[1], rows.count
            check_width(batch.width, self.width or batch.width, stage)
            with naming_columns(batch.labels):
                batch._read_rows(recipe, rows, self.fills)
        return self.merged(batch)

    def _read_summary(
        self, earlier: TableStream, recipe: Recipe, X: Any, sample_weight: Any, stage: str
    ) -> None:
        summary = as_summary(X, sample_weight, True, stage)
        moments, counts, width = summary._moments, summary._counts, summary._width
        # An empty table with the summary's kinds of column tells how the stages would read it.
        names = summary.labels or range(width)
        empty = {name: np.empty(0, str if at in counts else float) for at, name in enumerate(names)}
        is_array = is_positional(summary.labels)
        if earlier.width:
            self.labels = earlier.labels
        else:
            self.labels = (
                summary.labels if is_array else first_schema(recipe.tasks, empty) or summary.labels
            )
        order = range(width) if is_array or not self.labels else match(names, self.labels)[1]
        self.width, self.count = len(order), moments.count
        check_width(self.width, earlier.width or self.width, stage)
        levels = {
            at: _core.Levels(list(counts[own])) for at, own in enumerate(order) if own in counts
        }
        if levels:
            self.labels = Schema.of(self.labels or default_labels(width), levels, is_array)
        places = {key: at for at, key in enumerate(layout(width, counts))}
        frequencies, columns = summary._level_frequencies(), []
        for number, positions, labels, own in self.leaves(recipe):
            refuse_text(own.tasks[0] if own.tasks else None, labels)
            sources = [order[at] for at in positions]
            if own.head and all(at in counts for at in sources):
                found = self.frequencies[number] = [frequencies[at] for at in sources]
                keys = [(at, level) for at, seen in enumerate(found) for level in seen]
                self.features += [(number, at, "level", level) for at, level in keys]
                columns += [places[sources[at], level] for at, level in keys]
                continue
            if own.leading and not (len(own.leading) == 1 and own.filler == 0):
                raise ValueError(
                    f"{own.leading[-1].name} needs the rows of each batch, so it cannot be fitted "
                    "from a summary. Pass the rows."
                )
            values = [places[at, VALUE] for at in sources]
            if own.leading:
                self.means[number] = moments.select(values).observed()
                self.fills[number] = self.means[number].mean
            self.features += [(number, at, "value", None) for at in range(len(positions))]
            columns += values
        self.moments = moments.select(columns)

    def _read_rows(self, recipe: Recipe, rows: _core.Rows, fills: dict[int, Array]) -> None:
        branches: list[tuple[list[int], list[_core.Step]]] = []
        for leaf in self.leaves(recipe):
            own = rows.after([_core.Step.of_branches(self.width, [(leaf.positions, [])])])
            read = self._read_levels if leaf.recipe.head else self._read_values
            refuse_text(leaf.recipe.tasks[0] if leaf.recipe.tasks else None, leaf.labels)
            branches += read(leaf, own, fills.get(leaf.number))
        if rows.count:
            joined = rows.after([_core.Step.of_branches(self.width, branches)])
            self.moments = _core.StreamingMoments.of(joined, recipe.covariance)

    def _read_levels(self, leaf: Leaf, rows: _core.Rows, _: object) -> list[Any]:
        found = self.frequencies[leaf.number] = frequencies_of(levels_of(leaf.labels), rows)
        self.features += [
            (leaf.number, at, "level", level) for at, own in enumerate(found) for level in own
        ]
        sizes = list(map(len, found))
        step = Indicators(list(map(list, found)), list(map(range, sizes)), sizes, sizes)
        return [(leaf.positions, [step._compile_for(levels_of(leaf.labels))])]

    def _read_values(self, leaf: Leaf, rows: _core.Rows, fill: Array | None) -> list[Any]:
        number, positions, _, recipe = leaf
        filler, width = recipe.filler, len(positions)
        blind = PartialInput(self.count, width)
        blind._first_labels = leaf.labels
        tasks = [task for at, task in enumerate(recipe.leading) if at != filler]
        steps = [task.stage.learn(blind)._compile() for task in tasks]
        self.features += [
            (number, at, "value", None) for at in range(_core.Model(width, steps, False).n_outputs)
        ]
        if filler is None:
            return [(positions, steps)]
        seen = self.means[number] = _core.Observed.of(rows.after(steps[:filler]))
        if not keeps_missing(steps[:filler]):
            return [(positions, steps)]
        recipe.check_late_fill(steps, is_read=True)
        own = _core.Observed.of(rows.after(steps)).mean if steps[filler:] else seen.mean
        fill = self.fills[number] = own if fill is None else np.where(np.isnan(fill), own, fill)
        branches = [(positions, [*steps, FillGaps(np.nan_to_num(fill))._compile()])]
        # A mask is an indicator of the one level that is missing, for the columns that need one.
        total = _core.StreamingMoments.of(rows.after(branches[0][1]), False).weight
        if masked := np.flatnonzero(seen.weight < total * (1 - 1e-13)).tolist():
            self.features += [(number, at, "mask", None) for at in masked]
            count = len(masked)
            masks = Indicators([[None]] * count, [[0]] * count, [1] * count, [1] * count)
            branches.append(([positions[at] for at in masked], [masks._compile()]))
        return branches

    def combinations(
        self, features: Sequence[Feature], fills: dict[int, Array]
    ) -> list[Combination]:
        """`features` in terms of this stream's own, with `fills` for the provisional ones."""
        places = {feature: at for at, feature in enumerate(self.features)}
        found: list[Combination] = []
        for feature in features:
            number, column, kind, _ = feature
            terms = [(places[feature], 0.0, 1.0)] if feature in places else []
            if kind == "value" and (mask := places.get((number, column, "mask", None))) is not None:
                new, old = np.nan_to_num([fills[number][column], self.fills[number][column]])
                terms.append((mask, 0.0, float(new - old)))
            found.append((0.0, terms))
        return found

    def merged(self, other: TableStream) -> TableStream:
        """The stream of the rows of both."""
        if not self.width or not other.width:
            return other if other.width else self
        if (self.width, tuple(self.labels or ())) != (other.width, tuple(other.labels or ())) or (
            levels_of(self.labels).keys() != levels_of(other.labels).keys()
        ):
            raise ValueError(
                "The two streams differ in their columns, or in which are categorical."
            )
        both = copy.copy(self)
        both.count = self.count + other.count
        if isinstance(self.labels, Schema) and (theirs := levels_of(other.labels)):
            both.labels = self.labels.with_levels(union(self.labels.levels, theirs))
        both.means = {at: own.merged(other.means[at]) for at, own in self.means.items()}
        both.frequencies = {
            at: merge_frequencies(own, other.frequencies[at])
            for at, own in self.frequencies.items()
        }
        both.fills = {
            at: np.where(np.isnan(own), other.fills[at], own) for at, own in self.fills.items()
        }
        both.features = list(dict.fromkeys([*self.features, *other.features]))
        parts = [part for own in (self, other) if (part := own._moments_as(both)) is not None]
        both.moments = parts[0].merged(parts[1]) if len(parts) == 2 else next(iter(parts), None)
        return both

    def _moments_as(self, other: TableStream) -> _core.StreamingMoments | None:
        if self.moments is None or not self.has_covariance:
            return None
        wanted = self.combinations(other.features, other.fills)
        is_same = other.features == self.features and not any(
            factor for _, terms in wanted for *_, factor in terms[1:]
        )
        return self.moments if is_same else self.moments.combined(wanted)

    def after_leading(self, leaf: Leaf, steps: Sequence[_core.Step]) -> list[Combination]:
        """A group's outputs after its fitted leading `steps`."""
        number, width = leaf.number, len(leaf.positions)
        if not leaf.recipe.head:
            own = [
                feature
                for feature in self.features
                if feature[0] == number and feature[2] == "value"
            ]
            fill = (
                run(_core.Model(width, steps, False), np.full(width, np.nan))
                if number in self.fills
                else None
            )
            return self.combinations(own, {} if fill is None else {number: fill})
        places = {feature: at for at, feature in enumerate(self.features)}
        lookup, found = read_lookup(steps[0], levels_of(leaf.labels)), list[Combination]()
        for column, seen in enumerate(self.frequencies[number]):
            rows = {level: row for row, level in enumerate(lookup.levels[column])}
            size = (
                lookup.widths[column]
                if isinstance(lookup, Indicators)
                else np.shape(lookup.tables[column])[1]
            )
            outputs: list[Combination] = [(0.0, []) for _ in range(size + 1)]
            for level in seen:
                for at, factor in lookup.entries(column, rows.get(level)):
                    outputs[at][1].append((places[number, column, "level", level], 0.0, factor))
            found += outputs[:size]
        return found

    def summary_of(self, *maps: list[Combination], components: int | None) -> StageInput:
        moments = self.moments
        assert moments is not None
        for combinations in maps:
            moments = moments.combined(combinations)
        return CompleteInput(_core.StageInput.of_stream(moments, components, True), moments)
