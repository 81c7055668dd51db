"""A stage made of stages."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ._params import Parameters
from .stage import Stage


class Pipeline(Stage):
    """Fits `stages` in order, as a rule in one pass, and applies them as one fused map.

    Fitting leaves the stages inside untouched: read the results from the pipeline. For
    `set_params`, a stage goes by its class name in lower case, as in `pca__n_components`; stages
    of one class are numbered, `pca-1` and `pca-2`.
    """

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.stages = stages

    def validate(self) -> None:
        if not isinstance(self.stages, list | tuple) or not self.stages:
            raise ValueError(
                f"Pipeline takes a list of at least one stage, not {self.stages!r:.80}."
            )
        for stage in self.stages:
            if not isinstance(stage, Stage):
                raise TypeError(
                    "Pipeline takes stages, as in Pipeline([Standardize(), PCA()]), "
                    f"not {stage!r:.80}."
                )

    def expand(self) -> Sequence[Stage]:
        # A pipeline that holds itself must nest without end, not pass for a plain stage.
        return [Pipeline([stage]) if stage is self else stage for stage in self.stages]

    def _children(self) -> dict[str, Parameters]:
        stages = self.stages if isinstance(self.stages, list | tuple) else []
        if not all(isinstance(stage, Stage) for stage in stages):
            return {}
        names = [type(stage).__name__.lower() for stage in stages]
        totals, seen = Counter(names), Counter[str]()
        children: dict[str, Parameters] = {}
        for name, stage in zip(names, stages, strict=True):
            seen[name] += 1
            children[name if totals[name] == 1 else f"{name}-{seen[name]}"] = stage
        return children

    def _set_param(self, name: str, value: Any) -> None:
        self.stages = (
            value if name == "stages" else list({**self._children(), name: value}.values())
        )
