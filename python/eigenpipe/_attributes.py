"""The fitted attributes, under scikit-learn's names."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from ._errors import not_fitted
from ._fit.state import State
from ._model.fitted import Fitted
from ._types import AnyArray, Array


class FittedAttributes:
    """Reads a stage's state. Arrays are float64 and read-only."""

    _state = State()

    @property
    def _fitted(self) -> Fitted:
        fitted = self._state.fitted
        if fitted is None:
            raise not_fitted(self)
        return fitted

    def _lacks(self, name: str) -> AttributeError:
        return AttributeError(
            f"This {type(self).__name__} has no {name}_: none of its stages gives one."
        )

    def _attribute(self, name: str) -> Array:
        if name not in self._fitted.attributes:
            raise self._lacks(name)
        return self._fitted.attributes[name]

    @property
    def attributes_(self) -> Mapping[str, Array]:
        """Every stored attribute by name, those of plugins included."""
        return MappingProxyType(self._fitted.attributes)

    @property
    def mean_(self) -> Array:
        """The mean of each input column, leaving out gaps."""
        return self._attribute("mean")

    @property
    def n_samples_(self) -> int:
        """The number of rows, with a weight above 0, that have been fitted."""
        stream = self._state.stream
        return self._fitted.n_samples if stream is None else stream.count

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        stream = self._state.stream
        return (stream and stream.width) or self._fitted.model.n_inputs

    @property
    def feature_names_in_(self) -> AnyArray:
        """The labels of the input columns, after a fit on labelled data."""
        labels = (self._state.stream or self._fitted).labels
        if labels is None:
            raise AttributeError("feature_names_in_ exists only after a fit on labelled columns.")
        return np.array(labels, dtype=object)

    @property
    def components_(self) -> Array:
        """The kept axes of the last `PCA` as orthonormal rows, k × p, in the space that it sees."""
        components = self._fitted.components
        if components is None:
            raise self._lacks("components")
        return components

    @property
    def n_components_(self) -> int:
        """The number of kept components."""
        variance = self._fitted.attributes.get("explained_variance")
        return len(self.components_ if variance is None else variance)

    @property
    def explained_variance_(self) -> Array:
        """The variance along each kept component, with divisor n − 1."""
        return self._attribute("explained_variance")

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each kept component's share of the total variance, kept or not."""
        return self.explained_variance_ / (float(self._attribute("total_variance")) or 1.0)

    @property
    def singular_values_(self) -> Array:
        """The singular value of the centred data along each kept component."""
        return np.sqrt(self.explained_variance_) * (self._fitted.n_samples - 1.0) ** 0.5  # type: ignore[no-any-return]

    @property
    def noise_variance_(self) -> float:
        """The mean eigenvalue of the components that were dropped, or 0 if none was."""
        return float(self._attribute("noise_variance"))

    @property
    def mixing_(self) -> Array:
        """After `ICA`, the p × k matrix that turns sources back into centred columns."""
        return self._attribute("mixing")

    @property
    def n_iter_(self) -> int:
        """The number of iterations that the last iterative stage took."""
        return int(self._attribute("n_iter"))

    @property
    def loadings_(self) -> Array:
        """Components times the roots of their eigenvalues, p × k; after `Varimax`, rotated."""
        loadings = self._fitted.attributes.get("loadings")
        return (
            self.components_.T * np.sqrt(self.explained_variance_) if loadings is None else loadings
        )
