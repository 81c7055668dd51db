"""The immutable result of a fit, and its place in the model file."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._types import Array, Labels

#: Each output column's name repeats the prefix.
MAX_PREFIX = 256


class _NoAttribute(KeyError, ValueError):
    def __str__(self) -> str:
        return f"This needs the fitted attribute {self.args[0]!r}, which the model does not hold."


class _Attributes(dict[str, Array]):
    """A model that was converted, or written by another program, may lack some."""

    def __missing__(self, name: str) -> Array:
        raise _NoAttribute(name)


class Fitted:
    """A model, and what describes it.

    `pca` is the position among the model's steps of the last `PCA`. `prefix` names the output
    columns if some stage mixed them.
    """

    def __init__(
        self,
        model: _core.Model,
        labels: Labels | None,
        attributes: Mapping[str, Any],
        n_samples: int,
        pca: int | None = None,
        prefix: str | None = None,
    ) -> None:
        self.model = model
        self.labels = labels
        self._given = attributes
        self.n_samples = n_samples
        self.pca = pca
        self.prefix = prefix

    @cached_property
    def inverse(self) -> _core.Model:
        return self.model.inverse()

    @cached_property
    def attributes(self) -> dict[str, Array]:
        """The stored attributes. Writing to one would not change the model, so it is refused."""
        return _Attributes({name: read_only(values) for name, values in self._given.items()})

    @cached_property
    def components(self) -> Array | None:
        if self.pca is None:
            return self.attributes.get("components")
        return read_only(self.model.steps[self.pca].parts()["matrix"].T)

    @cached_property
    def output_labels(self) -> Labels | None:
        if self.prefix is None:
            return self.labels
        return tuple(f"{self.prefix}{index}" for index in range(self.model.n_outputs))

    def to_bytes(self, config: Any = None) -> bytes:
        import json

        description = {
            "config": config,
            "n_samples": self.n_samples,
            "pca": self.pca,
            "prefix": self.prefix,
        }
        return _core.write_model(self.model, self.labels, self.attributes, json.dumps(description))

    @staticmethod
    def read(data: bytes) -> tuple[Fitted, Any]:
        """The fit in a model file, and the configuration that was stored with it."""
        import json

        model, labels, attributes, text = _core.read_model(data)
        match json.loads(text):
            case {
                "config": config,
                "n_samples": int(count),
                "pca": int() | None as pca,
                "prefix": str() | None as prefix,
                **unknown,
            } if not unknown:
                names = None if labels is None else tuple(labels)
                fitted = Fitted(model, names, attributes, count, pca, prefix)
                if flaw := _flaw(fitted):
                    raise ValueError(f"the file is damaged: {flaw} does not agree with its steps")
                return fitted, config
        raise ValueError("the file is damaged: its description of the pipeline is not valid")

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return _unpickle, (self.to_bytes(),)


def _flaw(fitted: Fitted) -> str | None:
    """The first part of a loaded description that no fit could have given."""
    model, attributes = fitted.model, fitted.attributes
    if fitted.n_samples < 1:
        return "its number of rows"
    if len(fitted.prefix or "") > MAX_PREFIX or (
        fitted.prefix is None and model.n_outputs != model.n_inputs
    ):
        return "its name for the output columns"
    shapes: dict[str, tuple[int, ...]] = {"mean": (model.n_inputs,)}
    if fitted.pca is not None:
        if not 0 <= fitted.pca < len(model.steps) or model.steps[fitted.pca].kind != "dense":
            return "the position of its PCA"
        assert fitted.components is not None
        kept, width = fitted.components.shape
        known = np.size(attributes.get("spectrum", ()))
        variances = {
            "explained_variance": (kept,),
            "column_variance": (width,),
            "spectrum": (known,),
            "total_variance": (),
            "noise_variance": (),
        }
        for name in variances:
            if name in attributes and (attributes[name] < 0).any():
                return f"attribute {name!r}"
        ranks = attributes.get("ranks", np.empty(0))
        if ((ranks < 0) | (ranks >= known) | (ranks % 1 != 0)).any():
            return "attribute 'ranks'"
        shapes |= variances | {"ranks": (kept,)}
    for name, shape in shapes.items():
        if name in attributes and attributes[name].shape != shape:
            return f"attribute {name!r}"
    return None


def _unpickle(data: bytes) -> Fitted:
    return Fitted.read(data)[0]


def read_only(values: Any) -> Array:
    array: Array = np.asarray(values, np.float64)
    array.flags.writeable = False
    return array
