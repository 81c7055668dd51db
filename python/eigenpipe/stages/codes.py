"""The stages that turn scores into codes for vector search."""

import math
from typing import Any, Literal

import numpy as np

from .. import _core
from .._checks import bad_parameter, is_number
from .._fit.sample import even_sample
from .._params import seed
from .._types import Array
from ..stage import Stage
from ..steps import Affine, Codes
from ..summary import Summary
from .iterative import check_seed

#: The rows that ITQ learns from. More than this change the rotation, but not its recall.
ITQ_ROWS = 2**14
MOST_ROTATED = 2**14


class Rotate(Stage):
    """An orthogonal map that spreads the variance over the outputs, so that they quantize well.

    It changes no distance and no dot product, and fuses into the `PCA` before it.

    Parameters
    ----------
    method : "random" or "itq"
        "random" is uniform over all rotations, and streams. "itq" (iterative quantization) goes on
        from there to bring an even sample of up to 16,384 rows nearest to their signs.
    random_state : int, RandomState, Generator or None
        Picks the random rotation. None means 0.

    Attributes
    ----------
    rotation_ : ndarray of shape (k, k)
        What the rows are multiplied by.

    Examples
    --------
    >>> import numpy as np, eigenpipe as ep
    >>> X = np.random.default_rng(0).normal(size=(500, 16)) * np.logspace(0, -2, 16)
    >>> pipe = ep.Pipeline([ep.PCA(8), ep.Rotate("itq")]).fit(X)
    >>> bool(pipe.transform(X).std(axis=0).min() > 0.3)
    True
    """

    role = "rotation"

    def __init__(self, method: Literal["random", "itq"] = "random", random_state: Any = 0) -> None:
        self.method = method
        self.random_state = random_state

    @property
    def needs(self) -> str:  # type: ignore[override]
        # Later stages know the variances of the outputs only from the covariance.
        return "rows" if self.method == "itq" else "covariance"

    @property
    def rotation_(self) -> Array:
        return self._fit.steps[-1].matrix()

    def validate(self) -> None:
        if self.method not in ("random", "itq"):
            raise bad_parameter(self, "method", "'random' or 'itq' (Varimax and Promax are stages)")
        check_seed(self)

    def validate_width(self, width: int) -> int:
        if width > MOST_ROTATED:
            raise ValueError(
                f"Rotate takes at most {MOST_ROTATED} columns, not {width}. Put a PCA with a count "
                "of components before it."
            )
        return width

    def learn(self, summary: Summary) -> Affine:
        width = self.validate_width(summary.n_features)
        # The nearest orthogonal matrix to a normal one is uniform, whatever signs an SVD picks.
        left, _, right = _core.svd(
            np.random.default_rng(seed(self.random_state)).normal(size=(width, width))
        )
        rotation = _core.multiply(left, right)
        if self.method == "itq":
            summary.mean  # noqa: B018 (It refuses NaN, also outside the sample.)
            rotation = _core.itq(*even_sample(summary, ITQ_ROWS), rotation)
        return Affine(matrix=rotation, orthonormal=True)


class Quantize(Stage):
    """Ends a pipeline with codes for vector search. `inverse_transform` decodes them.

    Parameters
    ----------
    method : "int8" or "binary"
        "int8" rounds to −127 … 127 on one symmetric scale for all columns, so that integer dot
        products rank as the floats do; use it after `PCA(center=False)`. "binary" gives the signs
        as uint8, packed as by `np.packbits(Z > 0, axis=1)`; use it after a `PCA` that centres.
    bound : float, optional
        For "int8", the magnitude that becomes 127; larger ones are clipped. By default it is the
        largest in the training data, which takes a pass that a stream cannot make.

    Attributes
    ----------
    unit_ : ndarray of shape (k,)
        What a code of 1 decodes to in each column. A bit of 0 decodes to its negative.

    Examples
    --------
    >>> import numpy as np, eigenpipe as ep
    >>> X = np.random.default_rng(0).normal(size=(500, 96))
    >>> codes = ep.Pipeline([ep.PCA(64), ep.Rotate(), ep.Quantize("binary")]).fit_transform(X)
    >>> codes.shape, codes.dtype
    ((500, 8), dtype('uint8'))
    """

    affine = False

    def __init__(
        self, method: Literal["int8", "binary"] = "int8", *, bound: float | None = None
    ) -> None:
        self.method = method
        self.bound = bound

    @property
    def needs(self) -> str:  # type: ignore[override]
        return "extremes" if self.method == "int8" and self.bound is None else "moments"

    @property
    def unit_(self) -> Array:
        return self._fit.steps[-1].step.parts()["unit"]

    def validate(self) -> None:
        if self.method not in ("int8", "binary"):
            raise bad_parameter(self, "method", "'int8' or 'binary'")
        if self.bound is not None and self.method == "binary":
            raise bad_parameter(self, "bound", "None for binary codes")
        if self.bound is not None and not (is_number(self.bound) and self.bound > 0):
            raise bad_parameter(self, "bound", "a finite number above 0, or None")

    def validate_width(self, width: int) -> int:
        return width if self.method == "int8" else -(-width // 8)

    def learn(self, summary: Summary) -> Codes:
        if self.method == "binary":
            # The mean magnitude of a normal variable, which decodes its sign with the least error.
            return Codes("binary", np.sqrt(summary.about_zero().variance * (2 / math.pi)))
        bound = self.bound or summary._ask(_core.largest_magnitude) or 1.0
        return Codes("int8", np.full(summary.n_features, max(bound / 127, 1e-300)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags
