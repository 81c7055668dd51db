"""The summaries that stages see of a `TableStream`."""

from collections.abc import Sequence
from itertools import accumulate, zip_longest

from .. import _core
from .._inputs.frequencies import Frequencies
from .._types import Array
from .recipe import Recipe
from .stage_input import PartialInput, StageInput
from .table_stream import Combination, Leaf, TableStream


class _LeafInput(PartialInput):
    """What a leading stage of a group sees."""

    def __init__(self, stream: TableStream, leaf: Leaf, steps: Sequence[_core.Step]) -> None:
        super().__init__(stream.count, _core.Model(len(leaf.positions), steps, False).n_outputs)
        self._stream, self._leaf, self._leading = stream, leaf, steps
        self._first_labels, self._observed = leaf.labels, stream.means.get(leaf.number)

    def _frequencies(self) -> Frequencies:
        return self._stream.frequencies[self._leaf.number]

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        return _seen_after(self._stream, self._leaf, (*self._leading, step), components)


def _seen_after(
    stream: TableStream, leaf: Leaf, steps: Sequence[_core.Step], components: int | None
) -> StageInput:
    if len(steps) < len(leaf.recipe.leading) or not stream.has_covariance:
        return _LeafInput(stream, leaf, steps)
    return stream.summary_of(stream.after_leading(leaf, steps), components=components)


def _combinations(step: _core.Step | None, first: int, width: int) -> list[Combination]:
    """A fused affine step, or the identity, of the columns from `first` on."""
    if step is None:
        return [(0.0, [(first + at, 0.0, 1.0)]) for at in range(width)]
    parts = {name: values.T.tolist() for name, values in step.parts().items()}
    columns, centers, offsets = range(first, first + width), parts["center"], parts["offset"]
    if "matrix" in parts:
        rows = [list(zip(columns, centers, own, strict=True)) for own in parts["matrix"]]
    else:
        rows = [[term] for term in zip(columns, centers, parts["scale"], strict=True)]
    return list(zip(offsets, rows, strict=True))


class _GroupsInput(PartialInput):
    def __init__(self, stream: TableStream, leaves: list[Leaf]) -> None:
        super().__init__(stream.count, stream.width)
        self._stream, self._leaves = stream, leaves

    def _of_group(self, number: int, positions: list[int], components: int | None) -> StageInput:
        return _seen_after(self._stream, self._leaves[number], (), components)

    def _through(
        self, step: _core.Step, variance: Array | None, components: int | None
    ) -> StageInput:
        maps: list[list[Combination]] = [[]]
        rests, widths = [], []
        for leaf, (_, steps) in zip(self._leaves, step.branches or (), strict=True):
            count = len(leaf.recipe.leading)
            if not (self._stream.has_covariance and all(own.is_affine for own in steps[count:])):
                return super()._through(step, variance, components)
            maps[0] += (own := self._stream.after_leading(leaf, steps[:count]))
            rests.append(_core.Model(len(own), steps[count:], False).fused()[0])
            widths.append(len(own))
        for layer in zip_longest(*rests):
            firsts = accumulate(widths, initial=0)
            parts = list(map(_combinations, layer, firsts, widths, strict=False))
            maps.append([own for part in parts for own in part])
            widths = list(map(len, parts))
        return self._stream.summary_of(*maps, components=components)


def first_input(stream: TableStream, recipe: Recipe) -> StageInput:
    stream.check_count()
    leaves = stream.leaves(recipe)
    return (
        _LeafInput(stream, leaves[0], ())
        if recipe.tasks[0].groups is None
        else _GroupsInput(stream, leaves)
    )
