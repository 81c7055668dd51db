"""The fitted attributes, under scikit-learn's names."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from .._errors import not_fitted
from .._inputs.schema import is_positional, levels_of
from .._model.basis import Basis
from .._model.fitted import Fit, read_only
from .._model.lookup import read_lookup
from .._types import AnyArray, Array
from ..steps import Step, decompile
from .state import State


class FittedAttributes:
    """Those that every stage has. Arrays are float64 and read-only."""

    _state = State()

    @property
    def _fit(self) -> Fit:
        fit = self._state.fit
        if fit is None:
            raise not_fitted(self)
        return fit

    def _lacks(self, name: str) -> AttributeError:
        return AttributeError(
            f"This {type(self).__name__} has no {name}_: none of its stages gives one."
        )

    def _attribute(self, name: str) -> Array:
        if name not in self._fit.attributes:
            raise self._lacks(name)
        return self._fit.attributes[name]

    @property
    def steps_(self) -> list[Step]:
        """Copies of what the stages learnt, in order, such as an `Affine`."""
        return [
            read_lookup(own.step, levels_of(self._fit.labels_before(at)))
            if own.step.is_lookup
            else decompile(own.step)
            for at, own in enumerate(self._fit.steps)
        ]

    @property
    def attributes_(self) -> Mapping[str, Array]:
        """Every stored attribute by name, those of plugins included."""
        return MappingProxyType(self._fit.attributes)

    @property
    def metadata_(self) -> dict[str, Any]:
        """A copy of the `metadata` that a loaded model was saved with, or an empty dict."""
        from .._model.metadata import decode

        return decode(self._fit.metadata or "{}")

    @property
    def mean_(self) -> Array:
        """The mean of each input column, leaving out missing values."""
        return self._attribute("mean")

    @property
    def n_samples_(self) -> int:
        """The number of rows, with a weight above 0, that have been fitted."""
        stream = self._state.stream
        return self._fit.training.n_samples if stream is None else stream.count

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        stream = self._state.stream
        return (stream and stream.width) or self._fit.model.n_inputs

    @property
    def feature_names_in_(self) -> AnyArray:
        """The labels of the input columns, after a fit on labelled data."""
        labels = (self._state.stream or self._fit).labels
        if labels is None or is_positional(labels):
            raise AttributeError("feature_names_in_ exists only after a fit on labelled columns.")
        return np.array([name if type(name) is int else str(name) for name in labels], object)


class VarianceAttributes(FittedAttributes):
    """Those of a stage whose outputs are components."""

    @property
    def n_components_(self) -> int:
        """The number of kept components."""
        variance = self._fit.attributes.get("explained_variance")
        return len(self._attribute("components") if variance is None else variance)

    @property
    def explained_variance_(self) -> Array:
        """The variance along each kept component, with divisor n − 1."""
        return self._attribute("explained_variance")

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each kept component's fraction of the total variance, kept or not."""
        return self.explained_variance_ / (float(self._attribute("total_variance")) or 1.0)


class LinearAttributes(VarianceAttributes):
    """Those of a stage whose components are linear."""

    @property
    def components_(self) -> Array:
        """The kept axes of the last `PCA` as orthonormal rows, k × p, in the space that it sees."""
        components = self._fit.components
        if components is None:
            raise self._lacks("components")
        return components

    @property
    def loadings_(self) -> Array:
        """The covariance of each column with each component at unit variance, p × k.

        For a `PCA` those are the components times the roots of their eigenvalues. In a pipeline
        of several decompositions, the rows are the input columns of the first, and the columns are
        the components of the last.
        """
        if (basis := Basis.of(self._fit.steps)) is None:
            raise self._lacks("loadings")
        if basis.own.role == "pca":
            self._attribute("explained_variance")
        return basis.loadings.copy()


class ComponentAttributes(LinearAttributes):
    """Those of a PCA."""

    @property
    def singular_values_(self) -> Array:
        """The singular value of the centred data along each kept component."""
        if "singular_values" in self._fit.attributes:
            return self._attribute("singular_values")
        return np.sqrt(self.explained_variance_) * (self._fit.training.n_samples - 1.0) ** 0.5  # type: ignore[no-any-return]

    @property
    def noise_variance_(self) -> float:
        """The mean eigenvalue of the components that were dropped, or 0 if none was."""
        return float(self._attribute("noise_variance"))


class MixingAttributes(FittedAttributes):
    @property
    def mixing_(self) -> Array:
        """After `ICA`, the p × k matrix that maps sources back to the centred columns."""
        basis = Basis.of(self._fit.steps)
        if basis is None or "mixing" not in self._fit.attributes:
            raise self._lacks("mixing")
        return read_only(basis.covariances)


class FactorAttributes(FittedAttributes):
    @property
    def factor_correlations_(self) -> Array:
        """After `Promax`, the k × k correlations of the factors."""
        return self._attribute("factor_correlations")


class IterationAttributes(FittedAttributes):
    @property
    def n_iter_(self) -> int:
        """The number of iterations that the last iterative stage took."""
        return int(self._attribute("n_iter"))


class PluginAttributes(ComponentAttributes, MixingAttributes, IterationAttributes):
    """What a plugin's fit may hold, which is known only once it has been fitted."""

    def __init__(self, stage: FittedAttributes) -> None:
        self._state = stage._state


def plugin_attribute(stage: FittedAttributes, name: str) -> object:
    """The `__getattr__` of plugins: `stage.name_` reads the stored attribute `name`."""
    if name.endswith("_") and not name.startswith("_"):
        if stage._state.config is None:
            raise not_fitted(stage)
        if hasattr(PluginAttributes, name):
            return getattr(PluginAttributes(stage), name)
        if name[:-1] in stage._fit.attributes:
            return stage._fit.attributes[name[:-1]]
    return object.__getattribute__(stage, name)
