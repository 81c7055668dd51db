"""The data as a stage sees them, and summaries of rows that merge."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, Literal, Self, TypeVar

import numpy as np

from . import _core, _inputs
from ._errors import is_count, naming_columns
from ._inputs.table import match
from ._types import Array, Labels, Path

_Answer = TypeVar("_Answer")
#: More components than any table has.
ALL = 2**62


class Summary:
    """What is known about some rows. A stage's `learn` gets one for the data as it sees them.

    Every figure is float64 and weighted, and is worked out when it is first read.

    `Summary.of(X)` makes one that stands for its rows in `fit` and `partial_fit`. Those merge with
    `a + b`, fade with `0.9 * a`, pickle, and go to a file with `save`.
    """

    _labels: Labels | None = None
    #: Names the columns once a stage has mixed them.
    _prefix: str | None = None
    _view: _core.View | None = None
    _tally: _core.Tally | None = None
    _centred = True
    _observed: tuple[Array, Array] | None = None
    _loadings: Callable[[], Array] | None = None
    # Makes `np.float64(0.9) * summary` come to us.
    __array_ufunc__ = None

    @classmethod
    def of(
        cls,
        X: Any,
        sample_weight: Any = None,
        needs: Literal["moments", "covariance"] = "covariance",
    ) -> Summary:
        """Summarises `X` in one pass. With `needs="moments"` it leaves out the covariance."""
        if needs not in ("moments", "covariance"):
            raise ValueError(f"needs must be 'moments' or 'covariance', not {needs!r}.")
        if _inputs.is_dask(X):
            from ._fit.remote import tally
            from ._inputs.batches import Chunks

            chunks = Chunks(X, sample_weight)
            return cls._of_tally(tally(chunks, (), needs == "covariance"), chunks.labels)
        rows, labels = _inputs.read_rows(X, sample_weight)
        with naming_columns(labels):
            return cls._of_tally(_core.Tally.of(rows, needs == "covariance"), labels)

    @staticmethod
    def _of_tally(tally: _core.Tally, labels: Sequence[str | int] | None) -> Summary:
        summary = Summary()
        summary._tally, summary._labels = tally, None if labels is None else tuple(labels)
        return summary

    @staticmethod
    def _of_view(view: _core.View, labels: Labels | None) -> Summary:
        summary = Summary()
        summary._view, summary._labels = view, labels
        return summary

    def _ask(self, question: Callable[[_core.View], _Answer]) -> _Answer:
        if self._view is None:
            self._view = self._mergeable().view(None, False)
        return question(self._view)

    def _after(self, step: _core.Step, variance: Array | None, components: int | None) -> Summary:
        """The summary that the next stage sees, without its labels and loadings."""
        if self._tally is not None and step.kind == "impute":
            # What has been tallied had no gaps.
            return Summary._of_tally(self._tally, None)
        return Summary._of_view(
            self._ask(lambda view: view.after(step, variance, components)), None
        )

    def _gathered(self) -> _core.Tally | None:
        """The pass over the rows that this summary rests on, if there has been one."""
        return self._tally or (self._view.tally() if self._view else None)

    def _needs_f64(self) -> bool:
        return self._view is not None and self._view.needs_f64

    @property
    def labels(self) -> Labels | None:
        """The columns' labels, or None for those of an array."""
        if self._prefix is None:
            return self._labels
        return tuple(f"{self._prefix}{index}" for index in range(self.n_features))

    @property
    def n_samples(self) -> int:
        """The number of rows whose weight is above 0."""
        counted = self._tally or self._view
        return self._ask(lambda view: view.count) if counted is None else counted.count

    @property
    def n_features(self) -> int:
        """The number of columns."""
        counted = self._tally or self._view
        return self._ask(lambda view: view.width) if counted is None else counted.width

    @property
    def mean(self) -> Array:
        """The mean of each column."""
        if self._tally is not None and self._tally.count == 1:
            return self._tally.centre()
        return self._ask(_core.View.mean)

    @property
    def observed_mean(self) -> Array:
        """The mean of each column without its gaps, or NaN for a column that is all gaps."""
        if self._tally is not None:
            return self.mean
        if self._observed is None:
            self._observed = self._observe()
        return self._observed[0].copy()

    def _observe(self) -> tuple[Array, Array]:
        return self.rows.observed()

    @property
    def variance(self) -> Array:
        """The variance of each column, with divisor n − 1. It is exactly 0 for a constant one."""
        variance = self._ask(_core.View.variance)
        return variance if self._centred else variance + self._lift() ** 2

    @property
    def minimum(self) -> Array:
        """The least value of each column."""
        return self._ask(_core.View.extremes)[0]

    @property
    def maximum(self) -> Array:
        """The greatest value of each column."""
        return self._ask(_core.View.extremes)[1]

    @property
    def covariance(self) -> Array:
        """The p × p covariance, with divisor n − 1."""
        covariance = self._ask(_core.View.covariance)
        return covariance if self._centred else covariance + np.outer(self._lift(), self._lift())

    @property
    def uncorrelated(self) -> bool:
        """Whether the covariance is known to be diagonal, as it is after a `PCA`."""
        return self._centred and self._ask(lambda view: view.uncorrelated)

    @property
    def sparse_input(self) -> bool:
        """Whether the pipeline is being fitted on a sparse matrix."""
        return self._ask(lambda view: view.sparse_input)

    @property
    def loadings(self) -> Array | None:
        """After a `PCA`, its components times the roots of their eigenvalues, p × k. Else None."""
        return None if self._loadings is None else self._loadings()

    def _lift(self) -> Array:
        return self.mean * float(np.sqrt(self.n_samples / (self.n_samples - 1)))

    def about_zero(self) -> Self:
        """The same data, with variances, covariance and eigenpairs about 0 and not the mean."""
        uncentred = copy.copy(self)
        uncentred._centred = False
        return uncentred

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def _count(self, k: int | None) -> int:
        if k is None:
            return min(self.n_samples, self.n_features)
        if not is_count(k, 1):
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")
        if k > min(self.n_samples, self.n_features):
            shape = f"{self.n_samples} rows and {self.n_features} columns"
            raise ValueError(f"{k} eigenpairs (n_components={k}) were asked of only {shape}.")
        return k

    def eigenvalues(self, k: int | None = None) -> Array:
        """The covariance's largest eigenvalues, descending: at least `k`, by default all min(n, p).

        More come back when they cost nothing. That of a null direction is exactly 0.
        """
        count = self._count(k)
        return self._ask(lambda view: view.eigenvalues(count, self._centred))

    def eigen(self, k: int | None = None) -> tuple[Array, Array]:
        """The `k` largest eigenvalues, and their vectors as the columns of a p × k matrix."""
        count = self._count(k)
        return self._ask(lambda view: view.eigen(count, self._centred))

    def quantiles(self, levels: Sequence[float]) -> Array:
        """One row for each of the ascending `levels` in [0, 1], by linear interpolation."""
        return self.rows.quantiles(levels)

    @property
    def rows(self) -> _core.Rows:
        """The rows as a handle for compiled solvers. From Python, read `batches`."""
        if self._tally is not None:
            raise _core.RowsGoneError("reading batches needs the rows, which are gone")
        return self._ask(_core.View.rows)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Yields `(rows, weights)` for the rows of weight above 0. The largest weight is 1."""
        rows = self.rows
        length, width = rows.shape
        height = max(1, 2**19 // width)
        batches = (rows.batch(start, start + height) for start in range(0, length, height))
        return (batch for batch in batches if len(batch[1]))

    def _mergeable(self) -> _core.Tally:
        if self._tally is None:
            raise ValueError("Only a summary made by Summary.of can be merged, faded or saved.")
        return self._tally

    def _in_order(self, labels: Labels | None) -> _core.Tally:
        """The tally with its columns in the order of `labels`, where both have labels."""
        if labels is None or self.labels is None or labels == self.labels:
            return self._mergeable()
        return self._mergeable().select(match(self.labels, labels)[1])

    @property
    def weight(self) -> float:
        """The total weight of a summary made by `Summary.of`."""
        return self._mergeable().weight

    def __add__(self, other: Summary) -> Summary:
        if not isinstance(other, Summary):
            return NotImplemented
        if self.labels and other.labels:
            match(self.labels, other.labels)
        merged = self._mergeable().merged(other._in_order(self.labels))
        return self._of_tally(merged, self.labels or other.labels)

    def __radd__(self, other: int) -> Summary:
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: float) -> Summary:
        if not isinstance(factor, Real):
            return NotImplemented
        return self._of_tally(self._mergeable().faded(float(factor)), self.labels)

    __rmul__ = __mul__

    def to_bytes(self) -> bytes:
        """The contents of the file that `save` writes."""
        return self._mergeable().to_bytes(self.labels)

    def save(self, path: Path) -> None:
        """Writes the summary to `path`. A failure leaves any earlier file whole.

        While there are fewer rows than columns, the file holds the rows themselves.
        """
        _core.write_file(path, self.to_bytes())

    @staticmethod
    def from_bytes(data: bytes) -> Summary:
        """Reads what `to_bytes` gave."""
        return Summary._of_tally(*_core.Tally.from_bytes(bytes(memoryview(data))))

    @staticmethod
    def load(path: Path) -> Summary:
        """Reads what `save` wrote."""
        with open(path, "rb") as file:
            return Summary.from_bytes(file.read())

    def __reduce__(self) -> tuple[Callable[[bytes], Summary], tuple[bytes]]:
        return Summary.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Summary of {self.n_samples} rows and {self.n_features} columns>"
