from typing import TypeAlias

from ._core import Rows, _Array, _Kernel

#: Landmarks, then the centre, matrix and offset of an affine map of the likenesses to them.
_Expansion: TypeAlias = tuple[_Array, _Array, _Array, _Array]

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
