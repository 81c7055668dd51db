"""What a stage holds once it has seen data. It is replaced whole, never changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _core, _inputs
from .._model.align import align
from .._model.fitted import Fitted
from .._params import Parameters, Snapshot
from .._types import AnyArray
from ..summary import Summary
from . import learn as _fitting
from .plan import plan
from .recipe import Recipe
from .stream import Stream


def _decline(X: object, out: object) -> None:
    return None


#: The fit that was aligned to, and whether by a rotation.
Reference = tuple[Fitted, bool]


class State:
    """The configuration at the fit, its result, and what `partial_fit` would continue from.

    `project` is the model's own `transform` if plain arrays are what the caller wants back, and
    otherwise always declines.
    """

    __slots__ = ("_fitted", "config", "direct", "project", "reference", "stream", "streaming")

    def __init__(
        self,
        config: Snapshot | None = None,
        fitted: Fitted | None = None,
        stream: Stream | None = None,
        direct: bool = True,
        reference: Reference | None = None,
        streaming: bool = False,
    ) -> None:
        self.config = config
        self.stream = stream
        self.streaming = streaming
        self.direct = direct
        self.reference = reference
        self._fitted = fitted
        self.project: Callable[[Any, Any], AnyArray | None] = (
            fitted.model.transform if fitted and direct else _decline
        )

    @property
    def fitted(self) -> Fitted | None:
        """The result. A stream is solved the first time that it is asked for."""
        if self._fitted is None and self.config is not None and self.stream is not None:
            tasks = plan(self.config.restore())
            fitted = _fitting.learn(tasks, self.stream.summary(Recipe(tasks)))[0]
            self._fitted = fitted if self.reference is None else align(fitted, *self.reference)
            self.project = self._fitted.model.transform if self.direct else _decline
        return self._fitted

    def with_output(self, direct: bool) -> State:
        return State(self.config, self._fitted, self.stream, direct, self.reference, self.streaming)

    def aligned(self, fitted: Fitted, reference: Reference) -> State:
        """With `fitted`, this state's result, aligned; and so will those of later batches be."""
        turned = align(fitted, *reference)
        return State(self.config, turned, self.stream, self.direct, reference, self.streaming)

    def __deepcopy__(self, memo: object) -> State:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # A finished fit leaves its covariance behind, which can be far larger than the model.
        stream, reference = (self.stream, self.reference) if self.streaming else (None, None)
        return State, (self.config, self._fitted, stream, self.direct, reference, self.streaming)


def _summarize(X: Any, sample_weight: Any, components: int | None) -> Summary:
    if isinstance(X, Summary):
        if sample_weight is not None:
            raise ValueError("A summary has its weights already: pass sample_weight to Summary.of.")
        summary = Summary._of_tally(X._mergeable(), X.labels)
        summary._view = X._mergeable().view(components, False)
        return summary
    if _inputs.is_dask(X):
        from .._inputs.batches import Chunks
        from .remote import ChunkSummary

        return ChunkSummary(Chunks(X, sample_weight), components)
    rows, labels = _inputs.read_rows(X, sample_weight)
    return Summary._of_view(_core.View(rows, components), labels)


def fit(stage: Any, X: Any, sample_weight: Any, direct: bool) -> State:
    tasks = plan(stage)
    config = Parameters._snapshot(stage)
    fitted, summaries = _fitting.learn(
        tasks, _summarize(X, sample_weight, tasks[0].components if tasks else None)
    )
    stream = Stream.after_fit(tasks, summaries, fitted.model.n_inputs, fitted.n_samples)
    return State(config, fitted, stream, direct)


def extend(stage: Any, state: State, X: Any, sample_weight: Any, direct: bool) -> State:
    """The state after one more batch."""
    recipe, name = Recipe(plan(stage)), type(stage).__name__
    stream = Stream(recipe.leading) if state.config is None else state.stream
    obstacle = "it was loaded, or pickled after fit" if stream is None else stream.obstacle(recipe)
    if stream is None or obstacle:
        raise ValueError(
            f"partial_fit cannot continue this {name}: {obstacle}. Start a new one with "
            "partial_fit, and pickle it to resume later."
        )
    stream = stream.extended(recipe, X, sample_weight, name)
    return State(Parameters._snapshot(stage), None, stream, direct, state.reference, streaming=True)
