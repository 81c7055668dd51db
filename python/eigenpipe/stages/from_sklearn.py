"""Fitted scikit-learn estimators as fitted stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import not_fitted
from .._fit.state import State
from .._model.fitted import Fit, FittedStep, Training, chain, run
from .._types import Array
from ..pipeline import Pipeline
from ..stage import Stage
from ..steps import Affine
from .pca import PCA
from .scaling import Center, MinMaxScale, Scale, Standardize

#: A score this many times smaller than the terms that it sums is computed in float64.
MAX_CANCELLATION = 1e3


def _floats(values: Any) -> Array:
    return np.array(values, np.float64)


def _check_finite(estimator: Any) -> None:
    for name in ("mean_", "scale_", "explained_variance_"):
        values = getattr(estimator, name, None)
        if values is not None and not np.isfinite(values).all():
            raise ValueError(f"its {name} holds NaN or infinity")


def _count(estimator: Any) -> int:
    """Scalers count each column by itself if values are missing, and sum any weights."""
    seen = getattr(estimator, "n_samples_", None) or estimator.n_samples_seen_
    return max(1, round(float(np.max(seen))))


class _Conversion:
    """The stages and steps so far, and what the estimators tell of the training data."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.stages: list[Stage] = []
        self.steps: list[FittedStep] = []
        self.attributes: dict[str, Any] = {}
        self.needs_f64 = False
        #: That of each column that the next estimator sees, if it is known.
        self.variance: Array | None = None

    def model(self) -> _core.Model:
        return chain(self.width, self.steps, self.needs_f64)

    def _append(
        self, step: Affine, name: str = "", role: str | None = None, **attributes: Any
    ) -> None:
        known = {key: _floats(values) for key, values in attributes.items() if values is not None}
        path = (len(self.stages) - 1,)
        self.steps.append(FittedStep(step._compile(), name, path, role, known))
        if self.variance is not None and step.scale is not None:
            self.variance = self.variance * np.square(step.scale)

    def _learn_mean(self, mean: Any) -> None:
        """Takes the input's mean from the first estimator that knows the mean of its own input."""
        if "mean" not in self.attributes and mean is not None:
            self.attributes["mean"] = run(self.model().inverse(), _floats(mean))

    def _learn_variance(self, estimator: Any) -> None:
        if getattr(estimator, "var_", None) is not None:
            count = _count(estimator)
            self.variance = _floats(estimator.var_) * count / max(1, count - 1)

    def add_standard_scaler(self, scaler: Any) -> None:
        self._learn_mean(scaler.mean_)
        self._learn_variance(scaler)
        if scaler.with_std:
            self.stages.append(Standardize(ddof=0, center=bool(scaler.with_mean)))
        else:
            self.stages.append(Center() if scaler.with_mean else Scale({}))
        center = scaler.mean_ if scaler.with_mean else None
        scale = 1 / _floats(scaler.scale_) if scaler.with_std else np.ones(scaler.n_features_in_)
        self._append(Affine(center, scale), column_variance=self.variance)

    def add_min_max_scaler(self, scaler: Any) -> None:
        if scaler.clip:
            raise ValueError("clip=True is not an affine map")
        low, high = map(float, scaler.feature_range)
        self.stages.append(MinMaxScale(low, high))
        center, scale = _floats(scaler.data_min_), _floats(scaler.scale_)
        self._append(
            Affine(center, scale, offset=scaler.min_ + center * scale),
            range=(low, high),
            data_range=scaler.data_range_,
        )

    def add_pca(self, pca: Any) -> None:
        self._learn_mean(pca.mean_)
        self._learn_variance(pca)
        axes, values = _floats(pca.components_), _floats(pca.explained_variance_)
        if len(values) == 0:
            raise ValueError("it keeps no component")
        total = values.sum() / _floats(pca.explained_variance_ratio_).sum() if values.any() else 0.0
        explained = values @ axes**2
        if len(values) >= min(_count(pca) - 1, axes.shape[1]):
            self.variance = explained
        attributes = {
            "column_variance": self.variance,
            "explained_variance": values,
            "spectrum": values,
            "ranks": np.arange(len(values)),
            "total_variance": total,
            "noise_variance": max(0.0, float(pca.noise_variance_)),
        }
        # The dropped components add at most the last kept eigenvalue to a column's variance.
        terms = axes**2 @ (explained + values[-1])
        self.needs_f64 |= bool((terms > MAX_CANCELLATION**2 * values).any())

        self.variance = values
        self.stages.append(PCA(pca.n_components, whiten=bool(pca.whiten)))
        self._append(
            Affine(pca.mean_, matrix=axes.T, orthonormal=True),
            type(pca).__name__,
            "pca",
            **attributes,
        )
        if pca.whiten:
            # scikit-learn divides a null component by epsilon, and the outputs must be its own.
            least = np.finfo(pca.explained_variance_.dtype).eps
            self._append(Affine(scale=1 / np.maximum(np.sqrt(values), least)))


def _leaves(estimator: Any, path: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each estimator that does something, in order, with its name for a message."""
    from sklearn import pipeline

    if type(estimator) is pipeline.Pipeline:
        for name, step in estimator.steps:
            if step is not None and not (isinstance(step, str) and step == "passthrough"):
                yield from _leaves(step, [*path, name])
    else:
        kind = type(estimator).__name__
        yield f"step {'__'.join(path)!r} ({kind})" if path else kind, estimator


def from_sklearn(fitted: Any) -> Stage:
    """A fitted stage with the outputs of a fitted scikit-learn estimator, without a refit.

    It takes `StandardScaler`, `MinMaxScaler`, `PCA`, `IncrementalPCA` and pipelines of them, nested
    or with "passthrough" steps. Anything else, subclasses included, is a `ValueError` that names
    the step. The axes keep scikit-learn's signs, and columns are matched by their fitted labels.
    """
    from sklearn import decomposition, preprocessing

    converters = {
        preprocessing.StandardScaler: _Conversion.add_standard_scaler,
        preprocessing.MinMaxScaler: _Conversion.add_min_max_scaler,
        decomposition.PCA: _Conversion.add_pca,
        decomposition.IncrementalPCA: _Conversion.add_pca,
    }
    leaves = list(_leaves(fitted, ()))
    if not leaves:
        raise ValueError("Cannot convert a pipeline whose steps are all 'passthrough'.")
    for name, estimator in leaves:
        if type(estimator) not in converters:
            raise ValueError(
                f"Cannot convert {name}: from_sklearn takes scikit-learn's StandardScaler, "
                "MinMaxScaler, PCA, IncrementalPCA and pipelines of them."
            )
    for name, estimator in leaves:
        if not hasattr(estimator, "n_features_in_"):
            raise type(not_fitted(estimator))(f"Cannot convert {name}: it is not fitted yet.")

    first = leaves[0][1]
    conversion = _Conversion(first.n_features_in_)
    for name, estimator in leaves:
        try:
            _check_finite(estimator)
            converters[type(estimator)](conversion, estimator)
            conversion.model()
        except ValueError as error:
            raise ValueError(f"Cannot convert {name}: {error}.") from None

    names = getattr(first, "feature_names_in_", None)
    # The last PCA's count of rows is the one that its singular values go by.
    counted = [estimator for _, estimator in leaves if hasattr(estimator, "components_")] or [first]
    count = _count(counted[-1])
    result = Fit(
        conversion.width,
        [own._replace(path=()) for own in conversion.steps]
        if fitted is first
        else conversion.steps,
        None if names is None else tuple(map(str, names)),
        Training(
            count,
            count,
            any(getattr(own, "components_", _floats(0)).dtype == np.float32 for own in counted),
        ),
        conversion.attributes,
        conversion.needs_f64,
    )
    stage = conversion.stages[0] if fitted is first else Pipeline(conversion.stages)
    stage._swap(State(stage._snapshot(), result))
    container = getattr(leaves[-1][1], "_sklearn_output_config", {}).get("transform")
    return stage.set_output(transform=container)
