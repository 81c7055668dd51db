"""A stage's parameters, which are those of its constructor."""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

#: Every class of stage that has been defined, by its qualified name.
REGISTRY: dict[str, type[Parameters]] = {}


@functools.cache
def defaults(cls: type) -> dict[str, Any]:
    """The constructor's parameters, with their defaults or `inspect.Parameter.empty`."""
    import inspect
    from annotationlib import Format

    # A plugin's annotations may name what only its type checker imports.
    parameters = inspect.signature(cls, annotation_format=Format.FORWARDREF).parameters.values()
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    if any(parameter.kind in variadic for parameter in parameters):
        raise TypeError(f"{cls.__name__} must name each parameter of its constructor.")
    return {parameter.name: parameter.default for parameter in parameters}


class Parameters:
    """Gets, sets and copies parameters, as scikit-learn does."""

    _qualified_name: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Built-in stages go by their public names, so that their modules are free to move.
        module = "eigenpipe" if cls.__module__.startswith("eigenpipe.") else cls.__module__
        cls._qualified_name = f"{module}.{cls.__qualname__}"
        if hasattr(cls, "learn"):
            REGISTRY[cls._qualified_name] = cls

    def _own_params(self) -> dict[str, Any]:
        cls: type = type(self)
        try:
            return {name: getattr(self, name) for name in defaults(cls)}
        except AttributeError as error:
            raise TypeError(
                f"{type(self).__name__} must keep each parameter of its constructor as an "
                f"attribute of the same name: {error}"
            ) from None

    def _children(self) -> Mapping[str, Parameters | str]:
        """The stages inside this one, by the names that `set_params` knows them by."""
        return {
            name: value
            for name, value in self._own_params().items()
            if isinstance(value, Parameters)
        }

    def _members(self) -> Sequence[Any] | None:
        """The entries of a pipeline. Any other stage has none."""
        return None

    def _groups(self) -> Sequence[tuple[str, Any, Sequence[Any] | None]] | None:
        """Of `Columns`: each group's name, columns and stages, which are None for "drop"."""
        return None

    def _set_params(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            # Frozen dataclasses refuse `setattr`.
            object.__setattr__(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. With `deep`, also those of nested stages, as in `pca__n_components`."""
        params = self._own_params()
        for name, child in self._children().items() if deep else ():
            params[name] = child
            inner = {} if isinstance(child, str) else child.get_params()
            params.update({f"{name}__{key}": value for key, value in inner.items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Sets parameters for the next fit, and returns the stage. The present fit stays."""
        own = self._own_params()
        # Outer parameters go first, since they may replace the stages that inner ones address.
        self._set_params({key: params.pop(key) for key in own.keys() & params.keys()})
        children = self._children()
        for key in params:
            name, _, rest = key.partition("__")
            if name not in children or (rest and isinstance(params.get(name, children[name]), str)):
                valid = ", ".join(self.get_params()) or "none"
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}. "
                    f"Valid parameters are: {valid}."
                    + " Import a plugin before loading a model that has it."
                    * ("unknownstage" in valid)
                )
        replaced = {key: params.pop(key) for key in children.keys() & params.keys()}
        self._set_params(dict(replaced))
        for key, value in params.items():
            name, _, rest = key.partition("__")
            replaced.get(name, children[name]).set_params(**{rest: value})
        return self

    def _snapshot(self) -> Snapshot:
        params = self._own_params()
        if not _IMMUTABLE.issuperset(map(type, params.values())):
            params = _frozen(params)
        return Snapshot(type(self), params)


_IMMUTABLE = frozenset({type(None), bool, int, float, str})


class Snapshot:
    """A stage's class and parameters at one moment, safe from later changes to the stage."""

    __slots__ = ("cls", "params")

    def __init__(self, cls: type[Parameters], params: dict[str, Any]) -> None:
        self.cls = cls
        self.params = params

    def restore(self) -> Any:
        """A new, unfitted stage."""
        return self.cls(**_frozen(self.params, restore=True))


def _frozen(value: Any, restore: bool = False) -> Any:
    """A copy of `value`, with snapshots for stages or, with `restore`, stages for snapshots."""
    if isinstance(value, Parameters):
        return value._snapshot()
    if isinstance(value, Snapshot):
        return value.restore() if restore else value
    if type(value) in (list, tuple):
        return type(value)([_frozen(item, restore) for item in value])
    if isinstance(value, dict):
        return {key: _frozen(item, restore) for key, item in value.items()}
    if is_generator(value):
        return copy.deepcopy(value)
    return (
        value.copy()
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiubc"
        else as_list(value)
    )


def as_list(value: Any) -> Any:
    """A range, a pandas index or an array of labels as a list, which can be saved."""
    if isinstance(value, np.ndarray) or hasattr(value, "get_loc"):
        return value.tolist()
    return list(value) if isinstance(value, range) else value


def is_generator(value: object) -> bool:
    """Whether it is one of NumPy's random generators, whose module is slow to import."""
    return type(value).__module__.startswith("numpy.random") and hasattr(value, "bytes")


def seed(state: Any) -> int:
    """The seed that a checked `random_state` stands for. None is 0, so that fits repeat."""
    if hasattr(state, "bytes"):
        return int(np.frombuffer(state.bytes(8), "<u8")[0])
    return int(state or 0) % 2**64
