from collections.abc import Sequence

from ._core import Source, Step
from ._types import Array

class Subspace:
    """The kept axes of a PCA, with the steps that lead to it."""

    def __init__(
        self,
        n_inputs: int,
        before: Sequence[Step],
        center: Array,
        axes: Array,
        variances: Array,
        needs_f64: bool,
    ) -> None:
        """The columns of `axes` are orthonormal or zero."""
    @property
    def width(self) -> int:
        """The number of columns that the PCA sees."""
    def distances(
        self, source: Source, start: int, stop: int, wanted: tuple[bool, bool]
    ) -> tuple[Array, Array]:
        """T² and Q of a range of rows. One that is not `wanted` is empty."""
    def residuals(self, source: Source, start: int, stop: int, squared: bool) -> Array: ...

def chi_squared_quantile(level: float, degrees: float) -> float: ...
def f_quantile(level: float, numerator: float, denominator: float) -> float: ...
def noise_spectra(variances: Array, freedom: int, draws: int, seed: int) -> Array:
    """One row of eigenvalues for each draw of independent columns with these variances."""

def varimax(loadings: Array) -> Array:
    """The k × k rotation."""
