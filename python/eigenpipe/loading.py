"""Stages from files, bytes and configurations."""

import os
from collections.abc import Sequence
from typing import Any

from ._fit.state import State
from ._migration import RENAMED, to_fit
from ._model import config as _config
from ._model import file
from ._params import REGISTRY
from ._types import Path
from .stage import Stage


class UnknownStage(_config.Foreign, Stage):
    """Stands in a loaded model for a plugin that has not been imported. Only a refit needs it."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config

    def expand(self) -> Sequence[Stage]:
        return [from_config(self.config)]


# Only a loaded model may hold one.
del REGISTRY[UnknownStage._qualified_name]


def _build(name: str, params: dict[str, Any], config: dict[str, Any]) -> Any:
    return (RENAMED.get(name) or _config.find_class(name))(**params)


def _build_if_known(name: str, params: dict[str, Any], config: dict[str, Any]) -> Any:
    try:
        stage = (RENAMED.get(name) or REGISTRY[name])(**params)
        stage._own_params()
    except Exception:
        # A plugin that is absent, or whose constructor has changed, must not lock its model away.
        return UnknownStage(config)
    return stage


def from_config(config: dict[str, Any]) -> Stage:
    """Makes the unfitted stage that a configuration describes, importing installed plugins.

    Parameters
    ----------
    config : dict
        What `to_config` gave. Anything else is a `ValueError`, as is one nested over 100 deep or
        with over 10 million values.

    Returns
    -------
    Stage
        The stage.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.from_config({"stage": "eigenpipe.PCA", "params": {"n_components": 3}})
    PCA(n_components=3)
    """
    stage: Stage = _config.decode(config, _build)
    return stage


def from_bytes(data: bytes | bytearray | memoryview) -> Stage:
    """Reads a fitted stage from the contents of a model file. Nothing that it names is run.

    Parameters
    ----------
    data : bytes
        What `to_bytes` gave. Damaged, foreign or newer data are a `ValueError` that says which.

    Returns
    -------
    Stage
        The fitted stage.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> data = ep.Center().fit([[1], [3]]).to_bytes()
    >>> ep.from_bytes(data).transform([5])
    array([3.])
    """
    contents = file.read(data if isinstance(data, bytes) else bytes(memoryview(data)))
    config = contents.description.get("config") if isinstance(contents.description, dict) else None
    try:
        stage: Stage = _config.decode(config, _build_if_known)
    except ValueError as error:
        raise ValueError(f"the file is damaged: its stages cannot be read. {error}") from None
    fit = to_fit(contents, stage)
    return stage._swap(State(stage._snapshot(), fit, direct=stage._container() == "default"))


def load(path: Path) -> Stage:
    """Reads a fitted stage from a model file. Nothing that the file names is imported or run.

    Parameters
    ----------
    path : str or path
        What `save` wrote. A damaged, foreign or newer file is a `ValueError` that says which.

    Returns
    -------
    Stage
        The fitted stage.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.Center().fit([[1], [3]]).save("center.safetensors")
    >>> ep.load("center.safetensors").transform([5])
    array([3.])
    """
    with open(os.fspath(path), "rb") as stored:
        return from_bytes(stored.read())
