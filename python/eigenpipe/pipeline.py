"""A stage made of stages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

from ._fit.attributes import (
    ComponentAttributes,
    FactorAttributes,
    IterationAttributes,
    MixingAttributes,
)
from ._fit.state import State
from .stage import Stage


class _ByName(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The pipeline has no stage {name!r}. It has {list(self)}.")
        return self[name]


class Pipeline(Stage, ComponentAttributes, MixingAttributes, FactorAttributes, IterationAttributes):
    """Fits stages in order, usually in one pass over the rows, and applies them as one fused map.

    `pipe[0]`, `pipe["pca"]`, `pipe[1:]` and `named_steps` give copies of the stages, which are
    fitted if the pipeline is.

    Parameters
    ----------
    stages : list of Stage or "passthrough"
        A stage goes by its class name in lower case, as in `set_params(pca__n_components=2)`.
        Several of one class are numbered, `pca-1` and `pca-2`.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, n_components_ : ndarray or int
        Those of the last `PCA`, in the space that it sees. So are its other attributes.
    loadings_ : ndarray of shape (n_features, n_components)
        Those of the last linear basis (a PCA, a rotation, ICA or sparse PCA), against the columns
        that the first one sees.
    mixing_, factor_correlations_, n_iter_ : ndarray or int
        Those of `ICA`, of `Promax` and of the last iterative stage.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> from sklearn.datasets import load_wine
    >>> X = load_wine(as_frame=True).data
    >>> pipe = ep.Pipeline([ep.Standardize(), ep.PCA(), ep.Kaiser(), ep.Whiten()]).fit(X)
    >>> pipe.explained_variance_.round(2)
    array([4.71, 2.5 , 1.45])
    >>> pipe["standardize"].scale_[:3].round(2)
    array([0.81, 1.12, 0.27])
    """

    def __init__(self, stages: Sequence[Stage | Literal["passthrough"]]) -> None:
        self.stages = stages

    def validate(self) -> None:
        if not isinstance(self.stages, list | tuple) or not self.stages:
            raise ValueError(
                f"Pipeline takes a list of at least one stage, not {self.stages!r:.80}."
            )
        for stage in self.stages:
            if not is_entry(stage):
                raise TypeError(
                    "Pipeline takes stages, as in Pipeline([Standardize(), PCA()]), "
                    f"not {stage!r:.80}."
                )

    def _members(self) -> Sequence[Any] | None:
        return self.stages if isinstance(self.stages, list | tuple) else None

    def _children(self) -> dict[str, Any]:
        stages = self._members() or ()
        if not all(map(is_entry, stages)):
            return {}
        names = [
            stage if isinstance(stage, str) else type(stage).__name__.lower() for stage in stages
        ]
        totals, seen = Counter(names), Counter[str]()
        entries: dict[str, Any] = {}
        for name, stage in zip(names, stages, strict=True):
            seen[name] += 1
            entries[name if totals[name] == 1 else f"{name}-{seen[name]}"] = stage
        return entries

    def _set_params(self, values: dict[str, Any]) -> None:
        self.stages = values.pop("stages", self.stages)
        if values:
            self.stages = list((self._children() | values).values())

    def _copy(self) -> Pipeline:
        """Unfitted, with the parameters of the fit if there has been one."""
        copy: Pipeline = (self._state.config or self._snapshot()).restore()
        return copy

    def _fitted_part(self, part: Stage, start: int, stop: int, is_slice: bool) -> Stage:
        """`part`, which stands for the entries from `start` to `stop`, with their steps."""
        if self._state.config is not None:
            fit = self._fit
            paths = [own.path for own in fit.steps if own.path]
            if len(paths) < len(fit.steps):
                raise ValueError("The model's file does not tell which stage each step belongs to.")
            first, end = (sum(path[0] < bound for path in paths) for bound in (start, stop))
            fit = fit.between(first, end)
            steps = [
                own._replace(path=(path[0] - start, *path[1:]) if is_slice else path[1:])
                for own, path in zip(fit.steps, paths[first:end], strict=True)
            ]
            part._swap(State(part._snapshot(), fit.with_steps(steps), direct=self._state.direct))
        return part.set_output(transform=self._sklearn_output_config.get("transform"))

    def __len__(self) -> int:
        config = self._state.config
        return len(self.stages if config is None else config.params["stages"])

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, key: int | str) -> Any: ...
    @overload
    def __getitem__(self, key: slice) -> Pipeline: ...
    def __getitem__(self, key: int | str | slice) -> Any:
        copy = self._copy()
        if isinstance(key, str):
            if key not in (names := list(copy._children())):
                raise KeyError(f"The pipeline has no stage {key!r}. It has {names}.")
            key = names.index(key)
        try:
            chosen = range(len(copy.stages))[key]
        except IndexError:
            raise IndexError(f"The pipeline has {len(self)} stages, so none at {key}.") from None
        if isinstance(chosen, int):
            entry = copy.stages[chosen]
            if isinstance(entry, str):
                return entry
            return self._fitted_part(entry, chosen, chosen + 1, is_slice=False)
        if chosen.step != 1:
            raise ValueError("A slice of a pipeline must take its stages in order, with step 1.")
        start, stop = chosen.start, max(chosen.start, chosen.stop)
        return self._fitted_part(Pipeline(copy.stages[start:stop]), start, stop, is_slice=True)

    @property
    def named_steps(self) -> _ByName:
        """Each stage by its name, as a key or as an attribute."""
        return _ByName(zip(self._copy()._children(), self, strict=True))


def is_entry(stage: object) -> bool:
    return isinstance(stage, Stage) or (isinstance(stage, str) and stage == "passthrough")
