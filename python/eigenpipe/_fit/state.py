"""What a stage holds once it has seen data. It is replaced whole, never changed."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from .. import _core, _inputs
from .._errors import NotFittedError, UnavailableError
from .._model import file
from .._model.fitted import Fit
from .._params import Parameters, Snapshot
from .._types import AnyArray, Labels
from ..summary import Summary, moments_in_order
from .groups import first_schema
from .learn import learn
from .plan import Task, plan
from .recipe import Recipe, leading_tasks, signature
from .stage_input import CompleteInput, StageInput, check_weighted_count
from .stream import Stream, as_batch

#: The fit that was aligned to, and whether by a rotation.
Reference = tuple[Fit, bool]


def _decline(X: object, out: object) -> None:
    return None


def _stream_type(is_table: bool) -> type[Stream]:
    if not is_table:
        return Stream
    from .table_stream import TableStream

    return TableStream


def _seen_of(stream: Stream, recipe: Recipe) -> StageInput:
    if recipe.head is None:
        return stream.seen_after(recipe)
    from .table_input import first_input

    return first_input(stream, recipe)  # type: ignore[arg-type]


class State:
    """The configuration at the fit, its result, and what `partial_fit` would continue from.

    `project` is the core's own `transform` if plain arrays are what the caller wants back, and
    otherwise always declines.
    """

    __slots__ = ("config", "direct", "project", "reference", "solved", "stream", "streaming")

    def __init__(
        self,
        config: Snapshot | None = None,
        solved: Fit | None = None,
        stream: Stream | None = None,
        direct: bool = True,
        reference: Reference | None = None,
        streaming: bool = False,
    ) -> None:
        self.config, self.solved, self.stream = config, solved, stream
        self.direct, self.reference, self.streaming = direct, reference, streaming
        self.project: Callable[[Any, Any], AnyArray | None] = (
            solved.reader().transform if solved and direct else _decline
        )

    @property
    def fit(self) -> Fit | None:
        """The result. A stream is solved the first time that it is asked for."""
        if self.solved is None and self.config is not None and self.stream is not None:
            tasks = plan(self.config.restore())
            fit = learn(tasks, _seen_of(self.stream, Recipe(tasks)), self.stream.labels)[0]
            if self.reference is not None:
                from .._model.align import align

                fit = align(fit, *self.reference)
            self.solved = fit
            self.project = fit.reader().transform if self.direct else _decline
        return self.solved

    def replace(self, **changes: Any) -> State:
        kept = {name: getattr(self, name) for name in self.__slots__ if name != "project"}
        return State(**kept | changes)

    def to_data(self) -> dict[str, Any]:
        """For a pickle: bytes, plain data and an unfitted stage.

        A finished fit leaves its covariance behind, which can be far larger than the model.
        """
        stream, reference = (self.stream, self.reference) if self.streaming else (None, None)
        return {
            "config": self.config and self.config.restore(),
            "fit": self.solved and file.write(self.solved),
            "stream": stream and stream.to_data(),
            "reference": reference and (file.write(reference[0]), reference[1]),
            "direct": self.direct,
        }

    @staticmethod
    def from_data(data: dict[str, Any]) -> State:
        config, fit, stream, reference = map(
            data.__getitem__, ("config", "fit", "stream", "reference")
        )
        return State(
            None if config is None else Parameters._snapshot(config),
            fit and file.from_bytes(fit),
            stream and _stream_type("table" in stream).from_data(stream),
            data["direct"],
            reference and (file.from_bytes(reference[0]), reference[1]),
            stream is not None,
        )


def _first_input(X: Any, sample_weight: Any, tasks: list[Task]) -> tuple[StageInput, Labels | None]:
    components = tasks[0].components if tasks else None
    schema_of = partial(first_schema, tasks) if tasks and tasks[0].may_take_levels else None
    if isinstance(X, Summary):
        moments = moments_in_order(as_batch(X, sample_weight), None)
        check_weighted_count(moments.count)
        core = _core.StageInput.of_stream(moments, components, False)
        return CompleteInput(core, moments), X.labels
    if _inputs.is_batched(X):
        from .._inputs.sources import as_batches
        from .remote import RemoteInput

        batches = as_batches(X, sample_weight, schema_of)
        core = _core.StageInput.of_remote_rows(batches.width, components)
        return RemoteInput(batches, core, components), batches.labels
    rows, labels = _inputs.read_rows(X, sample_weight, schema_of(X) if schema_of else None, True)
    return StageInput(_core.StageInput.of_rows(rows, components)), labels


def _fit_stream(stage: Any, X: Any, sample_weight: Any, direct: bool) -> State:
    """Fits the batches of an iterator, which can be read only once."""
    try:
        state = extend(stage, State(), X, sample_weight, direct)
        solved = state.fit
    except UnavailableError as error:
        raise ValueError(
            f"{str(error).partition(', so this')[0]}, but X is an iterator, which can be read only "
            "once. Pass a function that returns a new iterator each time."
        ) from None
    except NotFittedError as error:
        raise ValueError(str(error).replace("partial_fit has seen", "X has")) from None
    return state.replace(solved=solved, streaming=False)


def fit(stage: Any, X: Any, sample_weight: Any, direct: bool) -> State:
    if _inputs.is_iterator(X):
        return _fit_stream(stage, X, sample_weight, direct)
    tasks = plan(stage)
    config, is_table = Parameters._snapshot(stage), bool(tasks) and tasks[0].reads_table
    if is_table and isinstance(X, Summary):
        state = extend(stage, State(), X, sample_weight, direct)
        return state.replace(solved=state.fit, streaming=False)
    fit, summaries = learn(tasks, *_first_input(X, sample_weight, tasks))
    return State(config, fit, _stream_type(is_table).after_fit(tasks, summaries), direct)


def _stream_of(state: State, recipe: Recipe, refusal: str) -> Stream:
    """The stream to go on from. `refusal` starts the error if there is none."""
    stream = (
        _stream_type(recipe.head is not None)(recipe.leading)
        if state.config is None
        else state.stream
    )
    if stream is not None and stream.signature is None and state.config is not None:
        stream.signature = signature(leading_tasks(plan(state.config.restore())))
    obstacle = "it was loaded, or pickled after fit" if stream is None else stream.obstacle(recipe)
    if stream is None or obstacle:
        raise ValueError(
            f"{refusal}: {obstacle}. Start a new one with partial_fit, and pickle it to resume "
            "later."
        )
    return stream


def extend(stage: Any, state: State, X: Any, sample_weight: Any, direct: bool) -> State:
    """The state after one more batch, or after all those of a lazy source."""
    recipe, name = Recipe(plan(stage)), type(stage).__name__
    stream = _stream_of(state, recipe, f"partial_fit cannot continue this {name}")

    def add(batch: Any, weights: Any) -> None:
        nonlocal stream
        stream = stream.extended(recipe, batch, weights, name)

    if _inputs.is_lazy(X):
        from .._inputs.local_batches import map_batches

        report = _core.progress.get(None)
        for count, _ in enumerate(map_batches(X, add, sample_weight), 1):
            if report is not None:
                report(count / (count + 20))
    else:
        add(X, sample_weight)
    return State(Parameters._snapshot(stage), None, stream, direct, state.reference, streaming=True)


def _parameters(stage: Any) -> list[tuple[str, str]]:
    def shown(value: object) -> str:
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)

    found = stage.get_params().items()
    return [("class", type(stage).__qualname__), *((name, shown(value)) for name, value in found)]


def check_same_parameters(ours: Any, theirs: Any) -> None:
    for own, other in zip_longest(_parameters(ours), _parameters(theirs), fillvalue=("", "")):
        if own != other:
            raise ValueError(
                f"Only stages with the same parameters can merge, but one has "
                f"{own[0]}={own[1]:.200} where the other has {other[0]}={other[1]:.200}."
            )


def merge(stage: Any, state: State, other: State, direct: bool) -> State:
    """The state of a stage that has seen the rows of both."""
    from .merge import merge_streams

    recipe, name = Recipe(plan(stage)), type(stage).__name__
    ours, theirs = (_stream_of(own, recipe, f"Cannot merge this {name}") for own in (state, other))
    if state.config is None and other.config is None:
        return State(direct=direct)
    stream = merge_streams(ours, theirs, name)
    return State(Parameters._snapshot(stage), None, stream, direct, state.reference, streaming=True)
