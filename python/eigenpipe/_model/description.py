"""A fit's components and columns, named for people to read."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._types import AnyArray, Array
from .basis import Basis
from .fitted import Fit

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


class Description:
    """The last linear basis of a fit, or else its kernel components. What it lacks is None."""

    def __init__(self, fit: Fit, labels: Iterable[object] | None = None) -> None:
        self.fit, self._labels = fit, labels
        self.basis = basis = Basis.of(fit.steps)
        self.is_output = basis is None or basis.is_output
        self.is_spectrum = basis is not None and basis.own.role == "pca"
        if basis is None:
            self.variance, total = map(fit.attributes.get, ("explained_variance", "total_variance"))
            names = [
                f"{fit.prefix or 'x'}{at}"
                for at in range(0 if self.variance is None else self.variance.size)
            ]
        else:
            (self.variance, total), names = basis.explained, basis.names
        self.names = list(map(printable, names))
        self.ratios = (
            None if self.variance is None or total is None else self.variance / (float(total) or 1)
        )

    @property
    def loadings(self) -> Array | None:
        """p × k."""
        return None if self.basis is None else self.basis.loadings

    def variables(self, length: int = PLOT_LABEL_LENGTH) -> list[str]:
        """A short label for each row of `loadings`."""
        width = 0 if self.loadings is None else len(self.loadings)
        own = self.fit.labels_before(self.basis.first) if self.basis else None
        labels: Any = own if self._labels is None else list(self._labels)
        if labels is None:
            return [f"x{at}" for at in range(width)]
        if len(labels) != width:
            raise ValueError(
                f"There are {len(labels)} labels, but the components combine {width} columns."
            )
        return short_labels(labels, length)

    def title(self, at: int) -> str:
        """A component's name, with its explained variance ratio."""
        name = self.names[at]
        return name if self.ratios is None else f"{name} ({self.ratios[at]:.1%})"
