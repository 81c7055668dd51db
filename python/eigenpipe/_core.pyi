from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[np.float64]
_Labels: TypeAlias = Sequence[str | int] | None
_Kernel: TypeAlias = tuple[str, float, float, int]
#: Landmarks, then the centre, matrix and offset of an affine map of the likenesses to them.
_Expansion: TypeAlias = tuple[_Array, _Array, _Array, _Array]

__version__: str
progress: ContextVar[Callable[[float], None] | None]

class RowsGoneError(ValueError): ...

class Source:
    """A table of numbers that the core reads in place."""

    def __init__(self, array: NDArray[Any]) -> None: ...
    def masked(self, mask: Source) -> Source: ...
    @staticmethod
    def columns(columns: Sequence[object], rows: int) -> Source:
        """Each column is an n × 1 array, or has `__arrow_c_stream__`."""
    @staticmethod
    def sparse(
        width: int, starts: NDArray[np.int64], columns: NDArray[np.int32], entries: NDArray[Any]
    ) -> Source: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def is_single(self) -> bool:
        """Whether results are float32."""

class Rows:
    """A source with the weights of its rows."""

    def __init__(self, source: Source, weights: Source | None) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def count(self) -> int:
        """The number of rows whose weight is above 0."""
    @property
    def weight_unit(self) -> float:
        """What the weights of a batch are relative to."""
    def after(self, steps: Sequence[Step]) -> Rows: ...
    def with_mask(self, fill: _Array) -> Rows:
        """The columns with their gaps filled, then the mask of the gaps."""
    def observed(self) -> tuple[_Array, _Array]:
        """Each column's mean and total weight, leaving out gaps."""
    def quantiles(self, levels: Sequence[float]) -> _Array: ...
    def bins(self, low: _Array, high: _Array, count: int) -> _Array:
        """Histograms of each column within its ranges: columns × ranges × count × 5."""
    def batch(self, start: int, stop: int) -> tuple[_Array, _Array]: ...

class Step:
    """One stage's fitted map."""

    @staticmethod
    def affine(
        center: _Array | None,
        scale: _Array | None,
        matrix: _Array | None,
        offset: _Array | None,
        inverse: _Array | None,
        orthonormal: bool,
    ) -> Step: ...
    @staticmethod
    def impute(fill: _Array) -> Step: ...
    @staticmethod
    def log1p() -> Step: ...
    @staticmethod
    def normalize() -> Step: ...
    @staticmethod
    def kernel(kernel: _Kernel, landmarks: _Array, map: Step, inverse: Step | None) -> Step:
        """`kernel` is its name, gamma, coef0 and degree."""
    @property
    def kind(
        self,
    ) -> Literal["diagonal", "dense", "impute", "log1p", "expm1", "normalize", "kernel"]: ...
    def parts(self) -> dict[str, Any]:
        """Copies of the step's arrays, under their names in the model file."""

class Model:
    """Fitted steps, fused and frozen."""

    def __init__(self, n_inputs: int, steps: Sequence[Step], needs_f64: bool) -> None: ...
    @property
    def n_inputs(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def needs_f64(self) -> bool: ...
    @property
    def accepts_nan(self) -> bool: ...
    @property
    def steps(self) -> list[Step]: ...
    def inverse(self) -> Model: ...
    def transform(self, x: object, out: object, /) -> NDArray[Any] | None:
        """Maps a plain array of good values, and returns None for anything else."""
    def apply(self, source: Source, out: NDArray[Any] | None) -> NDArray[Any]: ...

class View:
    """The data as one stage sees them."""

    def __init__(self, rows: Rows, components: int | None) -> None: ...
    def after(self, step: Step, variance: _Array | None, components: int | None) -> View: ...
    @property
    def width(self) -> int: ...
    @property
    def count(self) -> int: ...
    @property
    def uncorrelated(self) -> bool: ...
    @property
    def sparse_input(self) -> bool: ...
    @property
    def needs_f64(self) -> bool: ...
    def tally(self) -> Tally | None:
        """The latest pass over the rows, before any per-column steps."""
    def rows(self) -> Rows: ...
    def mean(self) -> _Array: ...
    def variance(self) -> _Array: ...
    def extremes(self) -> tuple[_Array, _Array]: ...
    def covariance(self) -> _Array: ...
    def eigenvalues(self, count: int, centred: bool) -> _Array: ...
    def eigen(self, count: int, centred: bool) -> tuple[_Array, _Array]: ...

class Tally:
    """A mergeable summary of rows that cannot be read again."""

    @staticmethod
    def of(rows: Rows, covariance: bool) -> Tally: ...
    @staticmethod
    def from_bytes(data: bytes) -> tuple[Tally, _Labels]: ...
    @property
    def count(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def weight(self) -> float: ...
    @property
    def has_covariance(self) -> bool: ...
    def centre(self) -> _Array: ...
    def merged(self, other: Tally) -> Tally: ...
    def faded(self, factor: float) -> Tally: ...
    def select(self, columns: Sequence[int]) -> Tally: ...
    def refilled(self, old: _Array, new: _Array) -> Tally: ...
    def with_empty_mask(self) -> Tally: ...
    def view(self, components: int | None, mapped: bool) -> View: ...
    def to_bytes(self, labels: _Labels) -> bytes: ...

class Subspace:
    """The kept axes of a PCA, with the steps that lead to it."""

    def __init__(
        self,
        n_inputs: int,
        before: Sequence[Step],
        center: _Array,
        axes: _Array,
        variances: _Array,
        needs_f64: bool,
    ) -> None:
        """The columns of `axes` are orthonormal or zero."""
    @property
    def width(self) -> int:
        """The number of columns that the PCA sees."""
    def distances(
        self, source: Source, start: int, stop: int, wanted: tuple[bool, bool]
    ) -> tuple[_Array, _Array]:
        """T² and Q of a range of rows. One that is not `wanted` is empty."""
    def residuals(self, source: Source, start: int, stop: int, squared: bool) -> _Array: ...

def chi_squared_quantile(level: float, degrees: float) -> float: ...
def f_quantile(level: float, numerator: float, denominator: float) -> float: ...
def noise_spectra(variances: _Array, freedom: int, draws: int, seed: int) -> _Array:
    """One row of eigenvalues for each draw of independent columns with these variances."""

def varimax(loadings: _Array) -> _Array:
    """The k × k rotation."""

def ica(
    rows: Rows,
    mean: _Array,
    eigen: tuple[_Array, _Array],
    iterations: int,
    tolerance: float,
    seed: int,
) -> tuple[_Array, _Array, int, bool]:
    """The unmixing and the mixing, both k × p, the passes made, and whether they converged."""

def sparse_pca(
    covariance: _Array,
    eigen: tuple[_Array, _Array],
    alpha: float,
    iterations: int,
    tolerance: float,
) -> tuple[_Array, _Array, int, bool]:
    """The components, their adjusted variances, the iterations, and whether they converged."""

def kernel_pca(
    rows: Rows,
    kernel: _Kernel,
    count: int | None,
    landmarks: int | None,
    ridge: float | None,
    seed: int,
) -> tuple[_Expansion, _Array, float, tuple[float, _Expansion] | None]:
    """The map to scores, their mean squares, and the total of those in feature space.

    With a `ridge`, also the way back: an RBF kernel's gamma and its map.
    """

def fused_steps(model: Model) -> tuple[list[tuple[str, dict[str, Any]]], bool]:
    """What the runtime does to a row, as kinds with their parts, and whether float32 can do it."""

def multiply(a: _Array, b: _Array) -> _Array: ...
def svd(matrix: _Array) -> tuple[_Array, _Array, _Array]: ...
def write_model(
    model: Model, labels: _Labels, attributes: Mapping[str, _Array], description: str
) -> bytes: ...
def read_model(data: bytes) -> tuple[Model, _Labels, dict[str, _Array], str]: ...
def write_file(path: str | PathLike[str], data: bytes) -> None: ...
def set_library_folder(folder: str) -> None: ...
def set_num_threads(count: int) -> None:
    """Sets the number of threads for later calls. Results do not depend on it."""

def get_num_threads() -> int:
    """The number of threads that a long call uses."""
