from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Array = NDArray[np.float64]
type _Labels = Sequence[str | int] | None
#: Landmarks, then the centre, matrix and offset of an affine map of the kernel values with them.
type _Expansion = tuple[_Array, _Array, _Array, _Array]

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

def stacked(arrays: Sequence[NDArray[Any]]) -> Source:
    """The arrays one below the other. A 1-D one is a row."""

def joined(parts: Sequence[tuple[Source, int, int]]) -> Source:
    """Side by side, each source's columns from a start up to a stop."""

def bfloat16_tensor(capsule: object) -> tuple[Source, int] | None:
    """A DLPack tensor and its number of dimensions, if it is of bfloat16."""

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
    def quantiles(self, levels: Sequence[float], method: str) -> _Array: ...
    def frequencies(self) -> list[_Array]: ...
    def histograms(self, low: Sequence[float], high: Sequence[float]) -> _Array:
        """Of each column within its ranges, for `search_quantiles`."""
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
    def __init__(self, record: str, parts: Mapping[str, _Array]) -> None:
        """From its JSON entry and its tensors, as the model file has them."""
    @property
    def record(self) -> str: ...
    @staticmethod
    def of_branches(
        inputs: int, branches: Sequence[tuple[Sequence[int], Sequence[Step]]]
    ) -> Step: ...
    @property
    def branches(self) -> list[tuple[list[int], list[Step]]] | None: ...
    def n_outputs(self, n_inputs: int) -> int: ...
    @property
    def is_lookup(self) -> bool: ...
    @property
    def takes_levels(self) -> bool: ...
    def parts(self) -> dict[str, _Array]:
        """Copies of its tensors."""
    def part(self, name: str) -> _Array | None: ...
    @property
    def is_affine(self) -> bool: ...
    @property
    def is_per_column(self) -> bool: ...
    @property
    def makes_new_columns(self) -> bool: ...
    @property
    def fills_missing(self) -> bool: ...
    @property
    def needs_f64(self) -> bool: ...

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
    @property
    def restored_columns(self) -> list[int]: ...
    @property
    def code_dtype(self) -> str | None:
        """The name of the dtype of the results, if they are codes."""
    def fused(self) -> tuple[list[Step], bool]:
        """The steps as the runtime carries them out, and whether float32 can."""
    def inverse(self) -> Model: ...
    def transform(self, x: object, out: object, /) -> NDArray[Any] | None:
        """Maps a plain array of good values, and returns None for anything else."""
    def apply(self, source: Source) -> NDArray[Any]: ...

class Reader:
    """A model, with what it takes to read its input. Its methods decline with None."""

    def __init__(
        self,
        model: Model,
        labels: tuple[str | int, ...] | None,
        levels: dict[int, Levels] | None = None,
        unused: list[int] | None = None,
        /,
    ) -> None: ...
    def transform(self, x: object, out: object, /) -> NDArray[Any] | None:
        """Maps an array, a record, a list of values, or a list of records or of such lists."""
    def transform_rows(self, rows: Sequence[Sequence[object]], out: object) -> NDArray[Any] | None:
        """Maps a list of rows of objects into float64."""

class StageInput:
    """The data as one stage sees them."""

    @staticmethod
    def of_rows(rows: Rows, components: int | None) -> StageInput: ...
    @staticmethod
    def of_remote_rows(width: int, components: int | None) -> StageInput:
        """It raises `RowsGoneError` when it wants a pass over them, which `supply` takes."""
    @staticmethod
    def of_stream(
        stream: StreamingMoments, components: int | None, is_mapped: bool
    ) -> StageInput: ...
    def supply(self, stream: StreamingMoments) -> None: ...
    def supply_observed(self, moments: ObservedMoments) -> None: ...
    def refuse_missing(self) -> None: ...
    def observed_counts(self) -> _Array: ...
    @property
    def steps(self) -> tuple[list[Step], list[Step]]:
        """Those that lead to the rows of a pass, and those from there to this stage."""
    @property
    def solver(self) -> str | None: ...
    @property
    def passes(self) -> int: ...
    @property
    def is_single(self) -> bool: ...
    def effective_count(self) -> float: ...
    def weights(self) -> _Array | None: ...
    def dropped_variance(self, count: int, centred: bool) -> float: ...
    def after(self, step: Step, variance: _Array | None, components: int | None) -> StageInput: ...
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
    def accumulated(self) -> StreamingMoments | None:
        """The latest pass over the rows, before any per-column steps."""
    def rows(self) -> Rows: ...
    def mean(self) -> _Array: ...
    def variance(self) -> _Array: ...
    def extremes(self) -> tuple[_Array, _Array]: ...
    def covariance(self) -> _Array: ...
    def eigenvalues(self, count: int, centred: bool) -> _Array: ...
    def eigen(self, count: int, centred: bool) -> tuple[_Array, _Array]: ...

class StreamingMoments:
    """Mergeable moments of rows that cannot be read again."""

    def __init__(self, data: bytes) -> None: ...
    @staticmethod
    def extended(
        stream: StreamingMoments | None, fill: _Array | None, rows: Rows, covariance: bool
    ) -> tuple[StreamingMoments, _Array | None]:
        """With rows that may have missing values; and the provisional fill, once one has."""
    @staticmethod
    def of(rows: Rows, covariance: bool) -> StreamingMoments: ...
    @staticmethod
    def from_bytes(
        data: bytes,
    ) -> tuple[StreamingMoments, _Labels, list[tuple[int, list[tuple[Any, int]]]]]: ...
    @property
    def count(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def weight(self) -> float: ...
    @property
    def has_covariance(self) -> bool: ...
    def observed(self) -> Observed: ...
    def merged(self, other: StreamingMoments) -> StreamingMoments: ...
    def decayed(self, factor: float) -> StreamingMoments: ...
    def select(self, columns: Sequence[int]) -> StreamingMoments: ...
    def combined(
        self, combinations: Sequence[tuple[float, Sequence[tuple[int, float, float]]]]
    ) -> StreamingMoments: ...
    def filled(self, provisional: _Array, fill: _Array) -> StreamingMoments: ...
    def flushed(self) -> StreamingMoments: ...
    def anonymized(self) -> StreamingMoments:
        """Flushed, and holding nothing of the rows that their covariance does not."""
    def to_bytes(
        self, labels: _Labels, counts: Sequence[tuple[int, Sequence[tuple[Any, int]]]] = ()
    ) -> bytes: ...

class Observed:
    """Each column's mean without its missing values, and the weight behind it."""

    def __init__(self, mean: _Array, weight: _Array) -> None: ...
    @staticmethod
    def of(rows: Rows) -> Observed: ...
    @property
    def mean(self) -> _Array: ...
    @property
    def weight(self) -> _Array: ...
    def merged(self, other: Observed) -> Observed: ...

def checksum(rows: Rows) -> _Array:
    """Two rows: each column's weighted sum of finite values, and that of their magnitudes."""

def lanczos_block(count: int) -> int:
    """The vectors that one pass of `eigen_in_passes` multiplies."""

def batch_product(
    vectors: _Array, columns: _Array, is_single: bool, rows: Rows
) -> tuple[_Array, float]:
    """One batch's covariance times `vectors`, and its weight."""

def eigen_in_passes(
    input: StageInput,
    count: int,
    centred: bool,
    passes: int,
    multiply: Callable[[_Array, _Array, bool], _Array],
) -> tuple[_Array, _Array] | None:
    """By Lanczos, unless `passes` are too few. `multiply` is the mean of `batch_product`."""

def refine_in_a_pass(input: StageInput, summarize: Callable[[Step], StreamingMoments]) -> None:
    """Resolves what the covariance cannot, from the moments of the rows after one more step."""

def merge_masked(
    ours: StreamingMoments, our_fill: _Array, theirs: StreamingMoments, their_fill: _Array | None
) -> tuple[StreamingMoments, _Array]:
    """Merges streams with missing values, as `extended` gives them."""

class ObservedMoments:
    """Each column's moments and extremes, without its missing values."""

    def __init__(self, values: _Array) -> None: ...
    @staticmethod
    def of(rows: Rows) -> ObservedMoments: ...
    @staticmethod
    def of_complete(stream: StreamingMoments) -> ObservedMoments: ...
    @property
    def values(self) -> _Array: ...
    def merged(self, other: ObservedMoments) -> ObservedMoments: ...

def yeo_johnson_sums(rows: Rows, lambdas: _Array, origins: _Array) -> _Array:
    """Eight sums for each column, which give the derivatives of its likelihood."""

def merge_histograms(ours: _Array, theirs: _Array) -> _Array: ...
def search_quantiles(
    low: list[float],
    high: list[float],
    levels: list[float],
    method: str,
    count: Callable[[list[float], list[float]], _Array],
) -> list[float]:
    """Column by column. `count` takes `Rows.histograms` over all the rows."""

class Subspace:
    """The kept axes of a PCA, with the steps that lead to it."""

    def __init__(
        self,
        n_inputs: int,
        before: Sequence[Step],
        axes: _Array,
        variances: _Array,
        needs_f64: bool,
        origins: Sequence[int | None] | None,
        column_variances: _Array | None,
    ) -> None:
        """The columns of `axes` are orthonormal or zero.

        `origins` has the input that each of their rows is missing with, if any can be.
        """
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
def noise_spectra(
    variances: _Array, freedom: int, heavy: list[float], draws: int, seed: int
) -> _Array:
    """One row of eigenvalues for each draw of independent columns with these variances."""

def largest_magnitude(input: StageInput) -> float: ...
def itq(rows: _Array, weights: _Array, start: _Array) -> _Array:
    """The k × k rotation."""

def varimax(loadings: _Array) -> _Array:
    """The k × k rotation."""

def promax(loadings: _Array, power: float) -> tuple[_Array, _Array]:
    """The k × k maps from loadings to the pattern, and from whitened scores to the factors."""

class Em:
    """The state of expectation maximization, between the passes that the caller makes."""

    def __init__(self, mean: _Array, survey: _Array, tolerance: float) -> None: ...
    def step(self) -> Step: ...
    def update(self, sums: _Array) -> bool:
        """Takes `em_expect` of all the rows under `step`, and says whether that had converged."""
    def lost_covariance(self) -> _Array | None: ...
    @property
    def information(self) -> float: ...

def em_survey(mean: _Array, unit: float, rows: Rows) -> _Array: ...
def em_expect(step: Step, unit: float, rows: Rows) -> _Array: ...
def moments_of_covariance(covariance: _Array, count: int, mean: _Array) -> StreamingMoments: ...
def with_lost_covariance(
    filled: StreamingMoments, lost: _Array, information: float
) -> StreamingMoments: ...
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
    is_root: bool,
    eigen: tuple[_Array, _Array],
    alpha: float,
    iterations: int,
    tolerance: float,
) -> tuple[_Array, _Array, _Array, int, bool]:
    """The components, their adjusted variances, their covariances with the columns, the
    iterations, and whether they converged. With `is_root`, `covariance` is an F for FᵀF.
    """

def kernel_pca(
    rows: Rows,
    kernel: str,
    count: int | None,
    landmarks: int | None,
    ridge: float | None,
    seed: int,
) -> tuple[_Expansion, _Array, float, tuple[float, _Expansion] | None]:
    """The map to scores, their mean squares, and the total of those in feature space.

    With a `ridge`, also the inverse: an RBF kernel's gamma and its map.
    """

def all_finite(array: _Array) -> bool: ...
def multiply(a: _Array, b: _Array) -> _Array: ...
def svd(matrix: _Array) -> tuple[_Array, _Array, _Array]: ...
def write_model(
    model: Model,
    labels: _Labels,
    levels: Mapping[int, Levels],
    attributes: Mapping[str, _Array],
    description: str,
    output_names: _Labels,
) -> bytes: ...
def read_model(data: bytes) -> tuple[Model, _Labels, dict[int, Levels], dict[str, _Array], str]: ...
def write_file(path: str | PathLike[str], data: bytes) -> None: ...
def set_library_folder(folder: str) -> None: ...
def set_num_threads(count: int) -> None: ...
def get_num_threads() -> int: ...

class Categorical:
    @staticmethod
    def of_arrow(column: object) -> Categorical: ...
    @staticmethod
    def of_indices(indices: NDArray[Any], levels: Sequence[object]) -> Categorical: ...
    @staticmethod
    def of_objects(values: NDArray[Any]) -> Categorical: ...

class Levels:
    def __init__(self, values: Sequence[object], column: Categorical | None = None) -> None: ...
    def to_list(self) -> list[Any]: ...
    def codes(self, values: Sequence[object]) -> list[float]: ...
    def __len__(self) -> int: ...
