"""The plugin protocol: what a stage or a selection rule defines."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from ._fit.estimator import Estimator
from ._fit.plan import Role
from ._types import Array
from .steps import Step
from .summary import ALL, Summary


class Stage(Estimator):
    """One step of a pipeline, and an estimator by itself. Every stage has the methods below.

    A plugin subclasses it and defines `learn`. Its parameters are those of its constructor, kept as
    attributes of the same names. Fitted arrays are float64 and read-only.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean of each input column, leaving out missing values. A model of a mixed table has
        none.
    n_samples_, n_features_in_ : int
        The number of training rows whose weight is above 0, and of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The labels of the columns, after a fit on labelled data.
    metadata_ : dict
        What a loaded model was saved with.
    steps_ : list of Step
        Copies of what the stages learnt.
    attributes_ : mapping
        Every stored array by name, with those of plugins.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> class SubtractMinimum(ep.Stage):
    ...     needs = "extremes"
    ...     def learn(self, summary):
    ...         return ep.Affine(center=summary.minimum)
    >>> SubtractMinimum().fit_transform([[3], [5]]).ravel()
    array([0., 2.])
    """

    #: What `learn` reads of its summary: "nothing", "gaps" (`observed_mean`), "levels",
    #: "moments" (mean and
    #: variance), "extremes" (also minimum and maximum), "covariance" (also eigenpairs) or "rows".
    needs: ClassVar[str] = "moments"
    #: False if `learn` returns a step other than an `Affine`.
    affine: ClassVar[bool] = True
    #: True if its step takes missing values in and puts none out, as `needs = "gaps"` implies.
    fills_missing: ClassVar[bool] = False
    #: False if, alone in a group of `Columns`, it leaves its columns to the other groups too.
    claims_columns: ClassVar[bool] = True
    #: A "pca" has uncorrelated, orthonormal components. It takes the "selector" stages after it,
    #: past any that "whiten", and diagnostics describe it. A "rotation" mixes earlier components.
    role: ClassVar[Role | None] = None

    def learn(self, summary: Summary) -> Step:
        """Returns this stage's map for the data that `summary` describes, and changes nothing."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(summary).")

    def validate(self) -> None:
        """Raises `ValueError` for a bad parameter. It is called before any row is read."""

    def validate_width(self, width: int) -> int | None:
        """Raises `ValueError` if `width` columns are too few or too many, whatever the rows.

        It returns the most outputs that it can have, if it knows. `partial_fit` calls it, so that
        a stream is refused at its first batch.
        """
        return None

    def expand(self) -> Sequence[Stage]:
        """The stages that this one stands for, in order. By default that is itself."""
        return (self,)

    def eigenpairs(self) -> int | None:
        """About how many eigenpairs `learn` asks for, if any, so that the first pass suits it."""
        return ALL if self.needs == "covariance" else None

    def with_selectors(self, selectors: Sequence[Selector]) -> Stage | None:
        """For the role "pca": a copy whose `learn` keeps only what `selectors` accept.

        That spares it the rest of the spectrum. By default it is None, and the components that
        `learn` returns are cut afterwards.
        """
        return None


class Selector(Stage):
    """A rule for which components of the `PCA` before it to keep. A subclass defines `keep`.

    Examples
    --------
    >>> import numpy as np
    >>> import eigenpipe as ep
    >>> class LargestDrop(ep.Selector):
    ...     def keep(self, eigenvalues, summary):
    ...         return int(np.argmax(eigenvalues[:-1] / eigenvalues[1:])) + 1
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 40)) + rng.normal(size=(500, 40))
    >>> ep.Pipeline([ep.PCA(), LargestDrop()]).fit(X).n_components_
    3
    """

    needs = "nothing"
    role = "selector"

    def keep(self, eigenvalues: Array, summary: Summary) -> int | slice:
        """How many leading components to keep, or a slice of them.

        `eigenvalues` descend, and `summary` is that of the `PCA`'s input. Whatever is returned, at
        least one component is kept, and no null direction is.
        """
        raise NotImplementedError(f"{type(self).__name__} must define keep(eigenvalues, summary).")

    def cutoff(self, eigenvalues: Array, summary: Summary) -> float | Array | None:
        """What `keep` compares the eigenvalues with, if anything, for `plot.scree` to draw.

        It is one number, or one for each of the first ranks.
        """
        return None

    def reach(self) -> int | Literal["all", "enough"]:
        """How much of the spectrum `keep` needs: "all", at least a count of it, or "enough".

        With "enough", `keep` is called with more and more of the largest eigenvalues, until it
        keeps fewer than it was given. A large fit can then skip most of the spectrum.
        """
        return "all"
