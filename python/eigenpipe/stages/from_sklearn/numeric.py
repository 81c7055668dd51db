"""scikit-learn's scalers, transforms and decompositions."""

from typing import Any

import numpy as np

from ...steps import Affine, Bounds, NormalScores, Piecewise, YeoJohnson
from ..clipping import Clip
from ..nonlinear import NORMS, Normalize
from ..pca import PCA
from ..power import PowerTransform
from ..quantile import MARGIN, QuantileTransform
from ..scaling import Center, MinMaxScale, RobustScale, Scale, Standardize
from .chain import Chain, floats

#: A score this many times smaller than the terms that it sums is computed in float64.
MAX_CANCELLATION = 1e3


def _learn_count(chain: Chain, estimator: Any) -> int:
    """Scalers count each column by itself if values are missing, and sum any weights."""
    seen = getattr(estimator, "n_samples_", None) or estimator.n_samples_seen_
    count = max(1, round(float(np.max(seen))))
    # The last PCA's count of rows is the one that its singular values go by.
    if chain.input.count is None or hasattr(estimator, "components_"):
        chain.input.count = count
    return count


def _learn_moments(chain: Chain, estimator: Any) -> int:
    count = _learn_count(chain, estimator)
    chain.learn_mean(estimator.mean_)
    if getattr(estimator, "var_", None) is not None:
        chain.variance = floats(estimator.var_) * count / max(1, count - 1)
    return count


def _standardizing(chain: Chain, scaler: Any) -> Affine:
    scale = 1 / floats(scaler.scale_) if scaler.with_std else np.ones(scaler.n_features_in_)
    if scaler.var_ is not None:
        # A large mean magnifies the rounding of an earlier nonlinear step.
        is_mapped = not all(own.step.is_affine for own in chain.steps)
        is_far = (abs(scaler.mean_) > MAX_CANCELLATION * np.sqrt(scaler.var_)) & (scaler.var_ > 0)
        chain.input.needs_f64 |= is_mapped and bool(is_far.any())
    return Affine(scaler.mean_ if scaler.with_mean else None, scale)


def add_standard_scaler(chain: Chain, scaler: Any) -> None:
    _learn_moments(chain, scaler)
    unscaled = Center() if scaler.with_mean else Scale({})
    stage = Standardize(ddof=0, center=bool(scaler.with_mean)) if scaler.with_std else unscaled
    chain.add_stage(stage, _standardizing(chain, scaler), column_variance=chain.variance)


def add_min_max_scaler(chain: Chain, scaler: Any) -> None:
    _learn_count(chain, scaler)
    low, high = map(float, scaler.feature_range)
    center, scale = floats(scaler.data_min_), floats(scaler.scale_)
    stage, step = MinMaxScale(low, high), Affine(center, scale, offset=scaler.min_ + center * scale)
    if scaler.clip:
        bounds = Bounds(np.full(chain.width, low), np.full(chain.width, high))
        chain.add_sequence((stage, step), (Clip(low, high), bounds))
    else:
        chain.add_stage(stage, step, range=(low, high), data_range=scaler.data_range_)


def add_robust_scaler(chain: Chain, scaler: Any) -> None:
    scale = np.ones(chain.width) if scaler.scale_ is None else 1 / floats(scaler.scale_)
    chain.add_stage(RobustScale(), Affine(scaler.center_, scale))


def add_normalizer(chain: Chain, normalizer: Any) -> None:
    chain.add_stage(Normalize(normalizer.norm), NORMS[normalizer.norm]())


def add_power_transformer(chain: Chain, transformer: Any) -> None:
    if transformer.method != "yeo-johnson":
        raise ValueError(f"method={transformer.method!r} has no counterpart; use 'yeo-johnson'")
    stage, step = PowerTransform(), YeoJohnson(transformer.lambdas_)
    if not transformer.standardize:
        return chain.add_stage(stage, step)
    _learn_count(chain, scaler := transformer._scaler)
    chain.add_sequence((stage, step), (Standardize(ddof=0), _standardizing(chain, scaler)))
    # A negative power leaves little spread beside the mean.
    chain.input.needs_f64 |= bool((abs(scaler.mean_) > MAX_CANCELLATION * scaler.scale_).any())


def add_quantile_transformer(chain: Chain, transformer: Any) -> None:
    if transformer.n_quantiles_ < 2:
        raise ValueError("it has only one quantile")
    knots = np.maximum.accumulate(floats(transformer.quantiles_).T, axis=1)
    levels, output = transformer.references_, transformer.output_distribution
    step = Piecewise(knots, levels) if output == "uniform" else NormalScores(knots, levels, MARGIN)
    chain.add_stage(QuantileTransform(output, transformer.n_quantiles), step)


def _total_variance(decomposition: Any) -> float:
    values, ratios = decomposition.explained_variance_, decomposition.explained_variance_ratio_
    return float(floats(values).sum() / floats(ratios).sum()) if values.any() else 0.0


def add_truncated_svd(chain: Chain, svd: Any) -> None:
    chain.input.is_single |= svd.components_.dtype == np.float32
    chain.stages.append(PCA(svd.n_components, center=False))
    # Its variances are about the mean, and its axes about 0, so it is no PCA to the diagnostics.
    chain.add(
        Affine(matrix=svd.components_.T, orthonormal=True),
        type(svd).__name__,
        components=svd.components_,
        explained_variance=svd.explained_variance_,
        total_variance=_total_variance(svd),
        singular_values=svd.singular_values_,
    )


def add_pca(chain: Chain, pca: Any) -> None:
    count = _learn_moments(chain, pca)
    axes, values = floats(pca.components_), floats(pca.explained_variance_)
    if len(values) == 0:
        raise ValueError("it keeps no component")
    explained = values @ axes**2
    # The dropped components add at most the last kept eigenvalue to a column's variance.
    terms = axes**2 @ (explained + values[-1])
    chain.input.needs_f64 |= bool((terms > MAX_CANCELLATION**2 * values).any())
    chain.input.is_single |= pca.components_.dtype == np.float32

    chain.stages.append(PCA(pca.n_components, whiten=bool(pca.whiten)))
    chain.add(
        Affine(pca.mean_, matrix=axes.T, orthonormal=True),
        type(pca).__name__,
        "pca",
        column_variance=explained if len(values) >= min(count - 1, chain.width) else chain.variance,
        explained_variance=values,
        spectrum=values,
        ranks=np.arange(len(values)),
        total_variance=_total_variance(pca),
        noise_variance=max(0.0, float(pca.noise_variance_)),
    )
    chain.variance = values
    if pca.whiten:
        # scikit-learn divides a null component by epsilon, and the outputs must be its own.
        least = np.finfo(pca.explained_variance_.dtype).eps
        chain.add(Affine(scale=1 / np.maximum(np.sqrt(values), least)))
