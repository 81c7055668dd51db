"""The stages and steps that some estimators have become."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import _core
from ..._model.fitted import FittedStep, chain, run
from ..._types import Array, Label
from ...columns import Columns
from ...pipeline import Pipeline
from ...stage import Stage
from ...steps import Step


def floats(values: Any) -> Array:
    return np.array(values, np.float64)


class Input:
    """What the estimators tell of the training data."""

    def __init__(self) -> None:
        #: Those of each column of text, by its position.
        self.levels: dict[int, _core.Levels] = {}
        #: The number of rows, which many estimators do not keep.
        self.count: int | None = None
        self.is_single = self.needs_f64 = False


class Chain:
    """That of the whole input or of one group of columns. Each estimator adds one stage."""

    def __init__(
        self, shared: Input, origins: Sequence[int | None], labels: Sequence[Label] | None
    ) -> None:
        self.input, self.n_inputs = shared, len(origins)
        self.stages: list[Any] = []
        self.steps: list[FittedStep] = []
        #: For each column that the next estimator sees, the input column that it still is.
        self.origins = list(origins)
        #: Their labels, until the first step.
        self.labels = labels
        #: Their variances, and the mean of this chain's input, if those are known.
        self.variance: Array | None = None
        self.mean: Array | None = None
        #: What fills each column of text. Only an encoder that follows can apply that.
        self.text_fills: Sequence[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.origins)

    def add_fitted(self, own: FittedStep) -> None:
        """Adds a step of the last stage. Its path starts inside that stage."""
        self.check_finished()
        width = _core.Model(self.width, [own.step], False).n_outputs
        self.steps.append(own._replace(path=(len(self.stages) - 1, *(own.path or ()))))
        scale = own.step.part("scale")
        if self.variance is None or not (own.step.is_affine and own.step.is_per_column):
            self.variance = None
        elif scale is not None:
            self.variance = self.variance * np.square(scale)
        self.origins, self.labels = [None] * width, None

    def add(
        self,
        step: Step,
        name: str | None = None,
        role: str | None = None,
        path: tuple[int, ...] = (),
        **attributes: Any,
    ) -> None:
        known = {key: floats(values) for key, values in attributes.items() if values is not None}
        levels = self.input.levels
        text = {at: levels[own] for at, own in enumerate(self.origins) if own in levels}
        name = name or type(self.stages[-1][path[0]] if path else self.stages[-1]).__name__
        self.add_fitted(FittedStep(step._compile_for(text), name, path, role, known))

    def add_stage(self, stage: Stage, step: Step, **attributes: Any) -> None:
        self.stages.append(stage)
        self.add(step, **attributes)

    def add_sequence(self, *parts: tuple[Stage, Step]) -> None:
        """Adds one stage that is a pipeline of these."""
        self.stages.append(Pipeline([stage for stage, _ in parts]))
        for at, (_, step) in enumerate(parts):
            self.add(step, path=(at,))

    def add_groups(self, groups: Sequence[tuple[str, list[int], Callable[[Chain], None]]]) -> None:
        """Adds a `Columns`. Each group is a name, columns, and what fills their chain."""
        if not groups:
            raise ValueError("it has no output")
        given, fitted, branches, origins = [], [], [], []
        for name, columns, fill in groups:
            labels = self.labels and [self.labels[at] for at in columns]
            own = Chain(self.input, [self.origins[at] for at in columns], labels)
            fill(own)
            own.check_finished()
            # `Columns` keeps these names for its own parameters.
            name = f"{name}_columns" if name in ("groups", "remainder") else name
            given.append((name, labels or columns, own.stages or "passthrough"))
            fitted.append((name, tuple(own.steps)))
            branches.append((columns, [step.step for step in own.steps]))
            origins += own.origins
        self.stages.append(Columns(given, remainder="drop"))
        step = _core.Step.of_branches(self.width, branches)
        self.add_fitted(FittedStep(step, "Columns", (), None, {}, tuple(fitted)))
        self.origins = origins

    def check_finished(self) -> None:
        if self.text_fills is not None:
            raise ValueError("a SimpleImputer of text must come right before a OneHotEncoder")

    def learn_mean(self, mean: Any) -> None:
        """Takes the input's mean from the first estimator that knows the mean of its own input."""
        if self.mean is None and mean is not None and all(own.step.is_affine for own in self.steps):
            self.mean = run(chain(self.n_inputs, self.steps).inverse(), floats(mean))


def renumbered(own: FittedStep, width: int, places: Sequence[int] | dict[int, int]) -> FittedStep:
    """A step with branches, for `width` columns among which its own have these `places`."""
    branches = [([places[at] for at in ats], steps) for ats, steps in own.step.branches or ()]
    return own._replace(step=_core.Step.of_branches(width, branches))
