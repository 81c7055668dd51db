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
    #: How it takes part in selecting components. A "pca" is handed the "selector" stages after it,
    #: past any that "whiten", and its attributes describe the fit.
    role: ClassVar[Literal["pca", "whiten", "selector"] | None] = None

    def learn(self, summary: Summary) -> Step:
        """Returns this stage's map for the data that `summary` describes, and changes nothing."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(summary).")

    def validate(self) -> None:
        """Raises `ValueError` for a bad parameter. It is called before any row is read."""

    def expand(self) -> Sequence[Stage]:
        """The stages that this one stands for, in order. By default that is itself."""
        return (self,)

    def eigenpairs(self) -> int | None:
        """About how many eigenpairs `learn` asks for, if any, so that the first pass suits it."""
        return ALL if self.needs == "covariance" else None

    def with_selectors(self, selectors: Sequence[Selector]) -> Stage:
        """A copy whose `learn` keeps only what `selectors` accept. For the role "pca"."""
        raise NotImplementedError(f"{type(self).__name__} must define with_selectors.")


class Selector(Stage):
    """A rule for which components of the `PCA` before it to keep. A subclass defines `keep`."""

    needs = "nothing"
    role = "selector"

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
