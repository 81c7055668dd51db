"""The plugin protocol: what a stage or a selection rule defines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from ._estimator import Estimator
from ._types import Array
from .steps import Step
from .summary import ALL, Summary


class Stage(Estimator):
    """One step of a pipeline, and an estimator by itself. A subclass defines `learn`.

    Its parameters are those of its constructor, kept as attributes of the same names.
    """

    #: What `learn` reads of its summary: "nothing", "gaps" (`observed_mean`), "moments" (mean and
    #: variance), "extremes" (also minimum and maximum), "covariance" (also eigenpairs) or "rows".
    needs: ClassVar[str] = "moments"
    #: False if `learn` returns a step other than an `Affine`.
    affine: ClassVar[bool] = True
    #: Tells planning which stages take part in selecting components.
    _role: ClassVar[Literal["pca", "whiten", "selector", None]] = None

    def learn(self, summary: Summary) -> Step:
        """Returns this stage's map for the data that `summary` describes, and changes nothing."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(summary).")

    def validate(self) -> None:
        """Raises `ValueError` for a bad parameter. It is called before any row is read."""

    def expand(self) -> Sequence[Stage]:
        """The stages that this one stands for, in order. It may be among them, and by default is."""
        return (self,)

    def _learn_with(self, summary: Summary, rules: Sequence[Stage]) -> Step:
        """`learn`, for a stage that was handed selectors."""
        raise NotImplementedError

    def _components(self, rules: Sequence[Stage]) -> int:
        """How many eigenpairs `learn` is likely to want."""
        return ALL


class Selector(Stage):
    """A rule for which components of the `PCA` before it to keep. A subclass defines `keep`."""

    needs = "nothing"
    _role = "selector"

    def keep(self, eigenvalues: Array, summary: Summary) -> int | slice:
        """How many leading components to keep, or a slice of them.

        `eigenvalues` descend, and `summary` is that of the `PCA`'s input. Whatever is returned, at
        least one component is kept, and no null direction is.
        """
        raise NotImplementedError(f"{type(self).__name__} must define keep(eigenvalues, summary).")

    def reach(self) -> int | Literal["all", "enough"]:
        """How much of the spectrum `keep` needs: "all", at least a count of it, or "enough".

        With "enough" it is given longer and longer beginnings, until it stops short of the end of
        one. Needing less than all is what lets a large fit skip most of the spectrum.
        """
        return "all"
