"""A fit's components and columns, named for people to read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from .._errors import is_count
from .._types import AnyArray, Array
from ..stage import Stage
from .fitted import Fitted

#: The most characters that a label takes up in a picture, and in a table.
PLOT_LABEL_LENGTH, TABLE_LABEL_LENGTH = 28, 60


def printable(value: object) -> str:
    """`value` as one line, with control and other invisible characters spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))


def shortened(text: str, length: int) -> str:
    """Cuts out the middle, since related labels tend to differ at one of the ends."""
    half = (length - 3) // 2
    return text if len(text) <= length else f"{text[: length - 3 - half]}...{text[-half:]}"


def short_labels(labels: Iterable[object], length: int = PLOT_LABEL_LENGTH) -> list[str]:
    """Printable, short labels. Those that have come to look alike gain their position."""
    texts = [shortened(printable(label), length) for label in labels]
    counts = Counter(texts)
    return [text if counts[text] == 1 else f"{text} [{at}]" for at, text in enumerate(texts)]


def number(value: float) -> str:
    """A loading, to two decimals where that says enough."""
    return f"{value:+.2f}" if 0.01 <= abs(value) < 1e5 else f"{value:+.2g}"


def largest(values: Array, count: int) -> AnyArray:
    """The positions of the `count` largest magnitudes, largest first."""
    return np.argsort(-np.abs(values), kind="stable")[:count]


def check_limit(name: str, value: object, least: int = 1) -> None:
    if not is_count(value, least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def fit_of(model: object) -> Fitted:
    if not isinstance(model, Stage):
        raise TypeError(f"Expected a fitted eigenpipe stage, not a {type(model).__name__}.")
    return model._fitted


class Description:
    """The kept components of a fit, or its other linear basis. What the fit lacks is None."""

    def __init__(self, fitted: Fitted, labels: Iterable[object] | None = None) -> None:
        self.fitted = fitted
        self._labels = labels
        attributes = fitted.attributes
        mixing = [
            at for at, step in enumerate(fitted.model.steps) if step.kind in ("dense", "kernel")
        ]
        has_pca = fitted.pca is not None
        position = fitted.pca if fitted.pca is not None else max(mixing, default=0)
        self.rotated = has_pca and "loadings" in attributes
        #: Whether the components combine the model's own input columns.
        self.sees_inputs = all(at >= position for at in mixing)
        #: Whether the model's outputs are these components, up to scale.
        self.is_output = sum(at > position for at in mixing) == self.rotated
        self.variance: Array | None = (
            (attributes["loadings"] ** 2).sum(axis=0)
            if self.rotated
            else attributes.get("explained_variance")
        )
        total = attributes.get("total_variance")
        self.shares: Array | None = (
            None if self.variance is None or total is None else self.variance / (float(total) or 1)
        )

    @cached_property
    def names(self) -> list[str]:
        """PC1, … by rank in the whole spectrum; RC1, … once rotated; else the outputs' names."""
        fitted = self.fitted
        if fitted.pca is None:
            described = self.variance if fitted.components is None else fitted.components
            count = 0 if described is None else len(described)
            return [f"{printable(fitted.prefix or 'x')}{at}" for at in range(count)]
        ranks = fitted.attributes["ranks"]
        if self.rotated:
            return [f"RC{at + 1}" for at in range(len(ranks))]
        return [f"PC{rank + 1:.0f}" for rank in ranks]

    @cached_property
    def loadings(self) -> Array | None:
        """p × k. A basis that has no variances gives its components as they are."""
        components, attributes = self.fitted.components, self.fitted.attributes
        if self.rotated:
            return attributes["loadings"]
        if self.fitted.pca is None and "mixing" in attributes:
            # ICA's components are filters. What a source adds to each column is its mixing.
            return attributes["mixing"]
        if components is None:
            return None
        return components.T if self.variance is None else components.T * np.sqrt(self.variance)

    def variables(self, length: int = PLOT_LABEL_LENGTH) -> list[str]:
        """A short label for each row of `loadings`."""
        width = 0 if self.loadings is None else len(self.loadings)
        own = self.fitted.labels if self.sees_inputs else None
        labels: Any = own if self._labels is None else list(self._labels)
        if labels is None:
            return [f"{'x' if self.sees_inputs else 'mixed'}{at}" for at in range(width)]
        if len(labels) != width:
            raise ValueError(
                f"There are {len(labels)} labels, but the components combine {width} columns."
            )
        return short_labels(labels, length)

    def title(self, at: int) -> str:
        """A component's name, with its share of the variance."""
        name = self.names[at]
        return name if self.shares is None else f"{name} ({self.shares[at]:.1%})"
