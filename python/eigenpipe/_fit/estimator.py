"""The methods that every stage has. They only delegate."""

import contextlib
import copy
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np

from .. import _core, _inputs
from .._errors import UnavailableError
from .._inputs.schema import Schema, is_positional, levels_of
from .._inputs.table import to_label
from .._model import config, derive, file
from .._model.apply import apply, apply_in_batches
from .._model.names import labels_after
from .._model.subspace import pca_of
from .._params import Parameters
from .._types import AnyArray, Array, Path, Progress
from . import state as _state
from .attributes import plugin_attribute
from .plan import plan
from .recipe import Recipe
from .sklearn_hooks import SklearnHooks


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
            except TypeError, ValueError:
                pass  # Bad parameters are for the call to report.
        return self.method.__get__(stage, owner)


class Estimator(Parameters, SklearnHooks):
    """Fitting, applying and saving, for any stage."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Built-in stages declare their attributes, since this hook slows every look-up.
        if not cls.__module__.startswith("eigenpipe.") and not hasattr(cls, "__getattr__"):
            cls.__getattr__ = plugin_attribute  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_locks"}
        if "_state" in state:
            with self._lock():
                state["_state"] = self._state.to_data()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if isinstance(data := state.get("_state"), dict):
            self._swap(_state.State.from_data(data))

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(
            {name: value for name, value in vars(self).items() if name != "_locks"}
        )
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # The state never changes, so it can be shared, with the stream that a pickle would drop.
        twin = memo[id(self)] = copy.copy(self)
        own = {name: value for name, value in vars(twin).items() if name != "_state"}
        twin.__dict__.update(copy.deepcopy(own, memo))
        return twin

    def _lock(self) -> threading.RLock:
        """One for each process, since a forked child could find its parent's held."""
        locks: dict[int, threading.RLock] = self.__dict__.setdefault("_locks", {})
        return locks.setdefault(os.getpid(), threading.RLock())

    def _swap(self, state: _state.State) -> Self:
        # A frozen dataclass refuses `setattr`.
        object.__setattr__(self, "_state", state)
        return self

    def fit(
        self, X: Any, y: object = None, sample_weight: Any = None, *, progress: Progress = False
    ) -> Self:
        """Learns from some rows, and returns the stage. A fit that fails leaves the earlier one.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, Summary or source of batches
            A source is an HDF5 or zarr array, a lazy frame, a Dask collection, a function that
            returns an iterator of batches, or such an iterator.
        y : object
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            The relative weight of each row. Weight 0 drops a row.
        progress : bool or callable, default=False
            True shows a tqdm bar, and a function is called with the fraction that is done.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.Center().fit([[0], [4]], sample_weight=[3, 1]).mean_
        array([1.])
        """
        direct = self._container() == "default"
        if not progress:
            return self._swap(_state.fit(self, X, sample_weight, direct))
        from .progress import reporting

        with reporting(progress):
            state = _state.fit(self, X, sample_weight, direct)
        return self._swap(state)

    def partial_fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Adds a batch, and returns the stage. The result is that of one fit on all the rows.

        It is solved when it is first read. Threads may add batches at the same time.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, record or Summary
            Any number of rows. A bad batch is refused and changes nothing.
        y : object
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row, on one scale for all batches.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.Center().partial_fit([[0], [1]]).partial_fit([[5]]).mean_
        array([2.])
        """
        direct = self._container() == "default"
        with self._lock():
            return self._swap(_state.extend(self, self._state, X, sample_weight, direct))

    if not TYPE_CHECKING:
        partial_fit = _IfItStreams(partial_fit)

    def merge(self, other: Self) -> Self:
        """Returns a new stage that has seen the rows of this one and of another. Neither changes.

        Parameters
        ----------
        other : Stage
            It has the same parameters. Both have been fed by `partial_fit`, perhaps in other
            processes. One that has seen no rows adds nothing.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.Center().partial_fit([[0], [1]]).merge(ep.Center().partial_fit([[5]])).mean_
        array([2.])
        """
        if not isinstance(other, Estimator):
            raise TypeError(f"merge takes another stage, not a {type(other).__name__}.")
        _state.check_same_parameters(self, other)
        merged = _state.merge(self, self._state, other._state, self._container() == "default")
        return copy.deepcopy(self)._swap(merged)

    @overload
    def transform(self, X: AnyArray, out: AnyArray | None = None) -> AnyArray: ...
    @overload
    def transform(self, X: Any, out: AnyArray | None = None) -> Any: ...
    def transform(self, X: Any, out: AnyArray | None = None) -> Any:
        """Maps rows through the fitted stages.

        Parameters
        ----------
        X : array-like, data frame, sparse matrix, record or list of records
            The rows, or one 1-D row. Labelled columns are matched by label.
        out : ndarray, optional
            Where to write. It has the result's shape and dtype, and does not overlap `X`. After an
            error its contents are unspecified.

        Returns
        -------
        ndarray
            It is 1-D for one row or record. It is float32 for float32 and narrower input, and
            otherwise float64.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.Center().fit({"a": [0, 2], "b": [1, 5]}).transform({"b": 4, "a": 1})
        array([0., 1.])
        """
        project = self._state.project
        result = project(X, out)
        if result is None:
            fit, container = self._fit, self._container()
            if container != "default" or (result := fit.small_frames.transform(X, out)) is None:
                return apply(fit, type(self).__name__, X, out, container=container)
        return result

    def transform_batches(self, source: Any) -> Iterator[Any]:
        """Yields `transform` of each batch of any source that `fit` takes, in bounded memory.

        Examples
        --------
        >>> import numpy as np, eigenpipe as ep
        >>> X = np.random.default_rng(0).normal(size=(100, 4))
        >>> [Z.shape for Z in ep.PCA(2).fit(X).transform_batches(iter([X[:30], X[30:]]))]
        [(30, 2), (70, 2)]
        """
        return apply_in_batches(self._fit, type(self).__name__, source, self._container())

    @overload
    def fit_transform(
        self,
        X: AnyArray,
        y: object = None,
        sample_weight: Any = None,
        *,
        progress: Progress = False,
    ) -> AnyArray: ...
    @overload
    def fit_transform(
        self, X: Any, y: object = None, sample_weight: Any = None, *, progress: Progress = False
    ) -> Any: ...
    def fit_transform(
        self, X: Any, y: object = None, sample_weight: Any = None, *, progress: Progress = False
    ) -> Any:
        """`fit` and then `transform`, with a bitwise identical result."""
        if _inputs.is_lazy(X) and not _inputs.is_array_like(X):
            raise ValueError(
                "fit_transform cannot return all the rows of a lazy source or an iterator. Call "
                "fit, and then transform_batches."
            )
        return self.fit(X, y, sample_weight, progress=progress).transform(X)

    @overload
    def inverse_transform(self, X: AnyArray, out: AnyArray | None = None) -> AnyArray: ...
    @overload
    def inverse_transform(self, X: Any, out: AnyArray | None = None) -> Any: ...
    def inverse_transform(self, X: Any, out: AnyArray | None = None) -> Any:
        """Undoes the stages one by one, last first. What a stage dropped stays lost.

        Stages that fill, clip or normalize pass values through.

        Parameters
        ----------
        X : array-like or data frame
            What `transform` gave.
        out : ndarray, optional
            As for `transform`.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> pca = ep.PCA(1).fit([[0, 0], [2, 2]])
        >>> pca.inverse_transform(pca.transform([4, 0])).round(6)
        array([2., 2.])
        """
        fit = self._fit
        result = fit.inverse.transform(X, out) if fit.takes_arrays else None
        return apply(fit, type(self).__name__, X, out, inverse=True) if result is None else result

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """The outputs' names: the inputs' until a stage mixes them, then `pca0`, `pca1`, …"""
        fit = self._fit
        names = fit.output_names
        if input_features is not None:
            given, expected = tuple(input_features), fit.model.n_inputs
            if len(given) != expected:
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({expected}), not {len(given)}."
                )
            if (
                fit.labels is not None
                and not is_positional(fit.labels)
                and isinstance(fit.labels[0], str)
                and tuple(map(to_label, given)) != fit.labels
            ):
                raise ValueError("input_features is not equal to feature_names_in_.")
            known = Schema.of(map(to_label, given), levels_of(fit.labels))
            names = labels_after(fit.steps, known, expected) or names
        return np.array([str(name) for name in names], dtype=object)

    def align_to(self, old: Estimator, *, rotate: bool = False) -> Self:
        """Keeps a refit's scores like those of an earlier model. Returns this stage, changed.

        Each leading axis that both fits have gets the sign of the old one. The alignment lasts
        through `partial_fit`, until the next `fit`.

        Parameters
        ----------
        old : Stage
            The earlier model.
        rotate : bool, default=False
            Whether to append the orthogonal map that brings the scores closest to the old ones, for
            axes that have swapped or mixed. The widths must be equal, and `components_` goes on
            describing the `PCA` before the rotation.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> old = ep.PCA(1).fit([[0, 0], [3, -2]])
        >>> ep.PCA(1).fit([[0, 0], [2, -3]]).align_to(old).components_.round(2)
        array([[ 0.55, -0.83]])
        """
        from .._model.align import align

        reference = (old._fit, rotate)
        with self._lock():
            aligned = align(self._fit, *reference)
            return self._swap(self._state.replace(solved=aligned, reference=reference))

    def truncate(self, k: int) -> Self:
        """Returns a new model with fewer components, equal to a fit with that many.

        It is an error where that needs a refit, as after a rotation. Parameters of later stages
        that have an entry for each column stay as they are, so shorten them before another fit.

        Parameters
        ----------
        k : int
            How many components of the last `PCA` to keep.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.PCA().fit([[0, 1], [1, 0], [2, 2]]).truncate(1).n_components_
        1
        """
        fit = derive.truncate(self._fit, k)
        assert self._state.config is not None
        twin: Self = self._state.config.restore()
        own = pca_of(fit)
        pca: Any = twin
        for index in own.path or ():
            pca = (pca._members() or {index: pca})[index]
        if "n_components" in pca._own_params():
            pca.set_params(n_components=int(own.attributes.get("ranks", [k - 1])[-1]) + 1)
        twin._swap(self._state.replace(config=twin._snapshot(), solved=fit, reference=None))
        return twin.set_output(transform=self._sklearn_output_config.get("transform"))

    def to_affine(self) -> tuple[Array, Array]:
        """`(W, b)` such that `transform(X)` is `X @ W + b`. A nonlinear stage is an error."""
        return derive.to_affine(self._fit)

    def to_config(self) -> dict[str, Any]:
        """The stage's present parameters as JSON values, for `from_config`. The fit is left out."""
        with contextlib.suppress(RecursionError):
            return dict(config.encode(self._snapshot()))
        raise ValueError("Cannot save a stage that holds itself.")

    def to_bytes(self, metadata: Mapping[str, Any] | None = None) -> bytes:
        """The contents of the file that `save` writes."""
        from .._model.metadata import encode

        text = None if metadata is None else encode(metadata)
        return file.write(self._fit, config.encode(self._state.config), text)

    def save(self, path: Path, metadata: Mapping[str, Any] | None = None) -> None:
        """Writes the fitted model as a safetensors file. A failure leaves an earlier file whole.

        Parameters
        ----------
        path : str or path
            The file to write.
        metadata : dict, optional
            JSON values of your own, which the loaded model has as `metadata_`. By default a loaded
            model keeps those that it came with.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.PCA(1).fit([[0, 1], [1, 0], [2, 2]]).save("pca.safetensors", {"run": 7})
        >>> ep.load("pca.safetensors").metadata_
        {'run': 7}
        """
        _core.write_file(path, self.to_bytes(metadata))

    def to_onnx(self, path: Path, dtype: Literal["float32", "float64"] | type = "float32") -> None:
        """Writes `transform` as an ONNX graph of standard operators, for any number of rows.

        Parameters
        ----------
        path : str or path
            The file to write.
        dtype : {"float32", "float64"}, default="float32"
            The type of the graph's numeric input and output.
        """
        from .._model.onnx import export

        _core.write_file(path, export(self._fit, np.dtype(dtype)))

    def __repr__(self) -> str:
        from .._model.display import text

        return text(self)

    def _repr_html_(self) -> str:
        from .._model.display import html

        return html(self)
