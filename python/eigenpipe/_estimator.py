"""The methods that every stage has. They only delegate."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from . import _core
from ._errors import UnavailableError
from ._fit import state as _state
from ._fit.plan import plan
from ._fit.recipe import Recipe
from ._fit.sklearn_hooks import SklearnHooks
from ._inputs.table import to_label
from ._model import apply as _applying
from ._model import config as _config
from ._params import Parameters
from ._types import AnyArray, Path, Progress


class _IfItStreams:
    """A method that raises on look-up where the stage cannot stream, so `hasattr` is false."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, stage: Any, owner: type) -> Any:
        if stage is not None:
            try:
                Recipe(plan(stage))
            except UnavailableError:
                raise
            except (TypeError, ValueError):
                pass  # Bad parameters are for the call to report.
        return self.method.__get__(stage, owner)


class Estimator(Parameters, SklearnHooks):
    """Fitting, applying and saving, for any stage."""

    def _swap(self, state: _state.State) -> Self:
        # A frozen dataclass refuses `setattr`.
        object.__setattr__(self, "_state", state)
        return self

    def fit(
        self, X: Any, y: object = None, sample_weight: Any = None, *, progress: Progress = False
    ) -> Self:
        """Learns from the rows of `X`, or from a `Summary`, and returns the stage. `y` is ignored.

        `sample_weight` is relative, and weight 0 drops a row. `progress` is True for a tqdm bar,
        or a function to call with the fraction done. A fit that fails leaves the earlier one.
        """
        direct = self._container() == "default"
        if not progress:
            return self._swap(_state.fit(self, X, sample_weight, direct))
        from ._fit.progress import reporting

        with reporting(progress):
            state = _state.fit(self, X, sample_weight, direct)
        return self._swap(state)

    def partial_fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Adds a batch of any size. The result, solved when it is first read, is that of one fit.

        A bad batch is refused and changes nothing.
        """
        return self._swap(
            _state.extend(self, self._state, X, sample_weight, self._container() == "default")
        )

    if not TYPE_CHECKING:
        partial_fit = _IfItStreams(partial_fit)

    def transform(self, X: Any, out: AnyArray | None = None) -> Any:
        """Maps rows, or one 1-D row or record, into a new array or into `out`.

        The result is float32 for float32 and narrower input, and otherwise float64. Labelled
        columns are matched by label.
        """
        project = self._state.project
        result = project(X, out)
        if result is None:
            return _applying.apply(
                self._fitted, type(self).__name__, X, out, container=self._container()
            )
        return result

    def fit_transform(
        self, X: Any, y: object = None, sample_weight: Any = None, *, progress: Progress = False
    ) -> Any:
        """`fit` and then `transform`, with the same bits."""
        return self.fit(X, y, sample_weight, progress=progress).transform(X)

    def inverse_transform(self, X: Any, out: AnyArray | None = None) -> Any:
        """Undoes the stages one by one, last first. What a stage dropped stays lost."""
        fitted = self._fitted
        result = fitted.inverse.transform(X, out)
        return (
            _applying.apply(fitted, type(self).__name__, X, out, inverse=True)
            if result is None
            else result
        )

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """The outputs' names: the inputs' until a stage mixes them, then `pca0`, `pca1`, …"""
        fitted = self._fitted
        names = _applying.output_names(fitted)
        if input_features is not None:
            given, expected = tuple(input_features), fitted.model.n_inputs
            if len(given) != expected:
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({expected}), not {len(given)}."
                )
            if (
                fitted.labels is not None
                and isinstance(fitted.labels[0], str)
                and tuple(map(to_label, given)) != fitted.labels
            ):
                raise ValueError("input_features is not equal to feature_names_in_.")
            names = given if fitted.prefix is None else names
        return np.array([str(name) for name in names], dtype=object)

    def align_to(self, old: Estimator, *, rotate: bool = False) -> Self:
        """Gives each leading axis the sign that it has in `old`, and returns this stage, changed.

        With `rotate`, it appends the orthogonal map that brings the scores closest to the old ones.
        The alignment lasts through `partial_fit`, until the next `fit`.
        """
        return self._swap(self._state.aligned(self._fitted, (old._fitted, rotate)))

    def to_config(self) -> dict[str, Any]:
        """The stage's present parameters as JSON values, for `from_config`. The fit is left out."""
        with contextlib.suppress(RecursionError):
            return dict(_config.encode(self._snapshot()))
        raise ValueError("Cannot save a stage that holds itself.")

    def to_bytes(self) -> bytes:
        """The contents of the file that `save` writes."""
        state = self._state
        return (state.fitted or self._fitted).to_bytes(_config.encode(state.config))

    def save(self, path: Path) -> None:
        """Writes the fitted model as a safetensors file. A failure leaves an earlier file whole."""
        _core.write_file(path, self.to_bytes())

    def to_onnx(self, path: Path, dtype: Literal["float32", "float64"] | type = "float32") -> None:
        """Writes `transform` as an ONNX graph of standard operators, for any batch size."""
        from ._model.onnx import export

        _core.write_file(path, export(self._fitted, np.dtype(dtype)))

    def __repr__(self) -> str:
        from ._model.display import text

        return text(self)

    def _repr_html_(self) -> str:
        from ._model.display import html

        return html(self)
