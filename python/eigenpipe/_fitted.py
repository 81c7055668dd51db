"""The immutable result of a fit, and its place in the model file."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from . import _core
from ._types import Array, Labels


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
        return {name: read_only(values) for name, values in self._given.items()}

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
            } if pca is None or (0 <= pca < len(model.steps) and model.steps[pca].kind == "dense"):
                return Fitted(
                    model, None if labels is None else tuple(labels), attributes, count, pca, prefix
                ), config
        raise ValueError("the file is damaged: its description of the pipeline is not valid")

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return _unpickle, (self.to_bytes(),)


def _unpickle(data: bytes) -> Fitted:
    return Fitted.read(data)[0]


def read_only(values: Any) -> Array:
    array: Array = np.asarray(values, np.float64)
    array.flags.writeable = False
    return array
