"""The data as a stage sees them, and summaries of rows that merge."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from . import _core
from ._checks import is_count
from ._inputs import level_moments
from ._inputs.table import match
from ._types import Array, Label, Labels, Path, QuantileMethod

#: More components than any table has.
ALL = 2**62
_CANNOT_FILL = (
    "A summary cannot hold missing values: pass the rows to the partial_fit of a pipeline that "
    "starts with Impute()"
)


class Summary:
    """What is known about some rows. A stage's `learn` gets one for the data as it sees them.

    Every figure is float64 and weighted, and is worked out when it is first read. Those of single
    columns come from the observed values, and a column that has none counts as a constant 0.

    `Summary.of(X)` makes a `MergeableSummary`, which stands for its rows in a fit.

    Attributes
    ----------
    n_samples, n_features : int
        The number of rows whose weight is above 0, and of columns.
    mean, variance, minimum, maximum : ndarray of shape (n_features,)
        Of each column. Variances have divisor n − 1.
    covariance : ndarray of shape (n_features, n_features)
        With divisor n − 1.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> summary = ep.Summary.of([[0, 1], [1, 0], [2, 5]])
    >>> summary.mean, summary.variance
    (array([1., 2.]), array([1., 7.]))
    """

    _centred = True

    @staticmethod
    def of(
        X: Any,
        sample_weight: Any = None,
        needs: Literal["moments", "covariance"] = "covariance",
    ) -> MergeableSummary:
        """Summarises rows in one pass.

        Parameters
        ----------
        X : array-like, data frame or source of batches
            Anything that `fit` takes.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row.
        needs : {"covariance", "moments"}, default="covariance"
            "moments" leaves out the covariance, which is enough for scaling.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> ep.Summary.of([[0], [4]], sample_weight=[3, 1]).mean
        array([1.])
        """
        if needs not in ("moments", "covariance"):
            raise ValueError(f"needs must be 'moments' or 'covariance', not {needs!r}.")
        try:
            return MergeableSummary(
                *level_moments.accumulate(X, sample_weight, needs == "covariance")
            )
        except ValueError as error:
            message = str(error).partition(" If more than a few percent")[0]
            error.args = (message.replace("Put Impute() first in the pipeline", _CANNOT_FILL),)
            raise

    @staticmethod
    def from_covariance(matrix: Any, n_samples: int, mean: Any = None) -> MergeableSummary:
        """Stands for rows of which only the covariance or the correlations are known.

        Parameters
        ----------
        matrix : array-like or data frame of shape (p, p)
            Symmetric and positive semidefinite, with divisor n − 1. A frame gives the labels.
        n_samples : int
            The number of rows that it came from.
        mean : array-like, series or dict, optional
            The mean of each column, by default 0.

        Examples
        --------
        >>> import eigenpipe as ep
        >>> summary = ep.Summary.from_covariance([[1.0, 0.5], [0.5, 1.0]], 200)
        >>> ep.PCA().fit(summary).explained_variance_.round(2)
        array([1.5, 0.5])
        """
        from ._inputs.covariance import read_covariance

        if not (is_count(n_samples, 2) and n_samples < 2**53):
            raise ValueError(f"n_samples must be a whole number of at least 2, not {n_samples!r}.")
        values, means, labels = read_covariance(matrix, mean)
        return MergeableSummary(_core.moments_of_covariance(values, int(n_samples), means), labels)

    @staticmethod
    def from_bytes(data: bytes) -> MergeableSummary:
        """Reads what `to_bytes` gave."""
        moments, labels, counts = _core.StreamingMoments.from_bytes(bytes(memoryview(data)))
        return MergeableSummary(moments, labels, {at: dict(own) for at, own in counts})

    @staticmethod
    def load(path: Path) -> MergeableSummary:
        """Reads what `save` wrote."""
        with open(path, "rb") as file:
            return Summary.from_bytes(file.read())

    def _ask[Answer](self, question: Callable[[_core.StageInput], Answer]) -> Answer:
        raise TypeError("Make a summary with Summary.of(X).")

    def _diagonal_second_moments(self) -> Array | None:
        """Those about 0, if they are known to be diagonal, as after an uncentred `PCA`."""
        return None

    @property
    def labels(self) -> Labels | None:
        """The columns' labels, or None for those of an array."""
        return None

    @property
    def n_samples(self) -> int:
        """The number of rows whose weight is above 0."""
        return self._ask(lambda core: core.count)

    @property
    def effective_samples(self) -> float:
        """(Σw)² / Σw²: the number of equally weighted rows that would tell as much."""
        return self._ask(_core.StageInput.effective_count)

    @property
    def weights(self) -> Array | None:
        """Each row's weight, the largest being 1. None if all are equal or the rows are gone."""
        return self._ask(_core.StageInput.weights)

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self._ask(lambda core: core.width)

    @property
    def mean(self) -> Array:
        """The mean of each column."""
        return self._ask(_core.StageInput.mean)

    @property
    def observed_counts(self) -> Array:
        """How many of the `n_samples` values of each column are not missing."""
        return self._ask(_core.StageInput.observed_counts)

    @property
    def observed_mean(self) -> Array:
        """The mean of each column without its missing values, or NaN if it has no others."""
        return self.mean

    @property
    def variance(self) -> Array:
        """The variance of each column, with divisor n − 1. It is exactly 0 for a constant one."""
        if not self._centred and (known := self._diagonal_second_moments()) is not None:
            return known
        variance = self._ask(_core.StageInput.variance)
        return variance if self._centred else variance + self._mean_term() ** 2

    @property
    def minimum(self) -> Array:
        """The least value of each column."""
        return self._ask(_core.StageInput.extremes)[0]

    @property
    def maximum(self) -> Array:
        """The greatest value of each column."""
        return self._ask(_core.StageInput.extremes)[1]

    @property
    def covariance(self) -> Array:
        """The p × p covariance, with divisor n − 1."""
        covariance = self._ask(_core.StageInput.covariance)
        return (
            covariance
            if self._centred
            else covariance + np.outer(self._mean_term(), self._mean_term())
        )

    @property
    def uncorrelated(self) -> bool:
        """Whether the covariance is known to be diagonal, as it is after a `PCA`."""
        if not self._centred:
            return self._diagonal_second_moments() is not None
        return self._ask(lambda core: core.uncorrelated)

    @property
    def sparse_input(self) -> bool:
        """Whether the pipeline is being fitted on a sparse matrix."""
        return self._ask(lambda core: core.sparse_input)

    @property
    def loadings(self) -> Array | None:
        """After a `PCA`, its components times the roots of their eigenvalues, p × k. Else None."""
        return None

    def _frequencies(self) -> list[dict[Any, tuple[float, int]]]:
        raise _core.RowsGoneError("counting levels needs the rows, which are gone")

    @property
    def levels(self) -> list[dict[Any, float]]:
        """For each column, its sorted levels with their total weights. None, last, is missing."""
        return [{level: both[0] for level, both in own.items()} for own in self._frequencies()]

    @property
    def level_counts(self) -> list[dict[Any, int]]:
        """As `levels`, with the number of rows of each."""
        return [{level: both[1] for level, both in own.items()} for own in self._frequencies()]

    def refuse_missing(self) -> None:
        """Raises at the first missing value, for a stage that reads whole rows."""
        self._ask(_core.StageInput.refuse_missing)

    def _mean_term(self) -> Array:
        return self.mean * float(np.sqrt(self.n_samples / (self.n_samples - 1)))

    def about_zero(self) -> Self:
        """The same data, with variances, covariance and eigenpairs about 0 and not the mean."""
        uncentred = object.__new__(type(self))
        vars(uncentred).update(vars(self), _centred=False)
        return uncentred

    def _count(self, k: int | None) -> int:
        most = min(self.n_samples, self.n_features)
        if k is None or (type(k) is int and 0 < k <= most):
            return k or most
        if not is_count(k, 1):
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}.")
        if k > most:
            shape = f"{self.n_samples} rows and {self.n_features} columns"
            raise ValueError(f"{k} eigenpairs (n_components={k}) were asked of only {shape}.")
        return k

    def eigenvalues(self, k: int | None = None) -> Array:
        """The covariance's largest eigenvalues, descending: at least `k`, by default all min(n, p).

        More come back when they cost nothing. That of a null direction is exactly 0.
        """
        count = self._count(k)
        return self._ask(lambda core: core.eigenvalues(count, self._centred))

    def eigen(self, k: int | None = None) -> tuple[Array, Array]:
        """The `k` largest eigenvalues, and their vectors as the columns of a p × k matrix."""
        count = self._count(k)
        return self._ask(lambda core: core.eigen(count, self._centred))

    def dropped_variance(self, k: int) -> float:
        """The sum of the eigenvalues after the first `k`, which need not be found one by one."""
        count = self._count(k)
        return self._ask(lambda core: core.dropped_variance(count, self._centred))

    def quantiles(self, levels: Sequence[float], method: QuantileMethod = "linear") -> Array:
        """One row for each of the ascending `levels` in [0, 1]. The methods are NumPy's."""
        return self.rows.quantiles(levels, method)

    @property
    def rows(self) -> _core.Rows:
        """The rows as a handle for compiled solvers. From Python, read `batches`."""
        return self._ask(_core.StageInput.rows)

    def reduce[Answer](
        self, work: Callable[[_core.Rows], Answer], merge: Callable[[Answer, Answer], Answer]
    ) -> Answer:
        """A pass of compiled `work` over the `rows`. If they come in pieces, `merge` joins two."""
        return work(self.rows)

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """Yields `(rows, weights)` for the rows of weight above 0. The largest weight is 1."""
        rows = self.rows
        length, width = rows.shape
        height = max(1, 2**19 // width)
        batches = (rows.batch(start, start + height) for start in range(0, length, height))
        return (batch for batch in batches if len(batch[1]))

    def __repr__(self) -> str:
        return f"<Summary of {self.n_samples} rows and {self.n_features} columns>"


class MergeableSummary(Summary):
    """What `Summary.of` gives. It stands for its rows in `fit` and `partial_fit`.

    These merge with `a + b`, decay with `0.9 * a`, pickle, and go to a file with `save`.

    Attributes
    ----------
    weight : float
        The total weight of the rows.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> monday, tuesday = ep.Summary.of([[0, 1], [1, 0]]), ep.Summary.of([[2, 5]])
    >>> ep.Center().fit(monday + tuesday).center_
    array([1., 2.])
    >>> (0.5 * monday + tuesday).weight
    2.0
    """

    _input: _core.StageInput | None = None
    # Makes `np.float64(0.9) * summary` come to us.
    __array_ufunc__ = None

    def __init__(
        self,
        moments: _core.StreamingMoments,
        labels: Sequence[Label] | None,
        counts: level_moments.Counts | None = None,
    ) -> None:
        self._moments, self._counts = moments, counts or {}
        self._labels = (
            None if labels is None or getattr(labels, "is_positional", False) else tuple(labels)
        )
        self._width = level_moments.n_inputs(moments, self._counts)

    def _level_frequencies(self) -> dict[int, dict[Any, tuple[float, int]]]:
        weights = (self._moments.observed().mean * self.weight).tolist()
        found: dict[int, dict[Any, tuple[float, int]]] = {at: {} for at in self._counts}
        for (at, level), weight in zip(
            level_moments.layout(self._width, self._counts), weights, strict=True
        ):
            if at in found and (count := self._counts[at][level]):
                found[at][level] = weight, count
        return found

    def _frequencies(self) -> list[dict[Any, tuple[float, int]]]:
        found = self._level_frequencies()
        return [found.get(at, {}) for at in range(self._width)]

    def _ask[Answer](self, question: Callable[[_core.StageInput], Answer]) -> Answer:
        self._input = core = self._input or _core.StageInput.of_stream(self._moments, None, False)
        return question(core)

    @property
    def labels(self) -> Labels | None:
        return self._labels

    @property
    def n_samples(self) -> int:
        return self._moments.count

    @property
    def n_features(self) -> int:
        return self._moments.width

    @property
    def mean(self) -> Array:
        return self._moments.observed().mean if self.n_samples == 1 else super().mean

    @property
    def weight(self) -> float:
        """The total weight of the rows."""
        return self._moments.weight

    def __add__(self, other: Summary) -> MergeableSummary:
        if not isinstance(other, MergeableSummary):
            return NotImplemented
        if self.labels and other.labels:
            match(self.labels, other.labels)
        if self._counts or other._counts:
            merged, counts = level_moments.merge(
                *((own._moments, own.labels, own._counts) for own in (self, other))
            )
            return MergeableSummary(merged, self.labels or other.labels, counts)
        merged = self._moments.merged(moments_in_order(other, self.labels))
        return MergeableSummary(merged, self.labels or other.labels)

    def __radd__(self, other: int) -> MergeableSummary:
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: float) -> MergeableSummary:
        if not isinstance(factor, Real):
            return NotImplemented
        return MergeableSummary(self._moments.decayed(float(factor)), self.labels, self._counts)

    __rmul__ = __mul__

    def to_bytes(self) -> bytes:
        """The contents of the file that `save` writes."""
        # This summary goes on from what is written, as one that is loaded will.
        self._moments, self._input = self._moments.anonymized(), None
        return self._moments.to_bytes(
            self.labels, [(at, list(own.items())) for at, own in self._counts.items()]
        )

    def save(self, path: Path) -> None:
        """Writes the summary to `path`. A failure leaves any earlier file whole."""
        _core.write_file(path, self.to_bytes())

    def __getstate__(self) -> dict[str, bytes]:
        return {"bytes": self.to_bytes()}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        vars(self).update(vars(Summary.from_bytes(state["bytes"])))

    def __sizeof__(self) -> int:
        return self._moments.__sizeof__()


def moments_in_order(summary: MergeableSummary, labels: Labels | None) -> _core.StreamingMoments:
    """The summary's moments with their columns in the order of `labels`, where both have labels."""
    if summary._counts:
        name = (summary.labels or range(summary._width))[min(summary._counts)]
        raise ValueError(
            f"The summary's column {name!r} is not numeric. Start with Columns, OneHot or FAMD."
        )
    if labels is None or summary.labels is None or labels == summary.labels:
        return summary._moments
    return summary._moments.select(match(summary.labels, labels)[1])
