//! Sums of squares along rows, and when each way of finding Q can be trusted.

use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::sum_of_squares;
use pulp::Simd;

/// Magnitudes that `f32` can sum without overflow, and without losing terms to underflow.
pub const F32_RANGE: Range<f64> = 1e-24..1e30;
/// Below this fraction of a row's squared length, Q is lost in the rounding of `f32` residuals.
const F32_LEAST_RATIO: f64 = 1e-5;

/// From this fraction of a row's squared length on, Q is safely that length less the scores'.
pub fn subtractable_ratio<T: Real>() -> f64 {
    if T::IS_F32 { 1.0 / 16.0 } else { 1e-3 }
}

/// `out[i] = Σⱼ (rows[i, j] · weights[j])²`.
#[pulp::with_simd(weighted_squares = arch())]
#[inline(always)]
pub fn weighted_squares_with<'a, S: Simd, T: Real>(
    _simd: S,
    rows: &'a [T],
    weights: &'a [f64],
    out: &'a mut [f64],
) {
    let square = |value: T, weight: f64| (value.widen() * weight).powi(2);
    let (weights, last_weights) = weights.as_chunks::<4>();
    for (out, row) in out.iter_mut().zip(rows.chunks_exact(4 * weights.len() + last_weights.len()))
    {
        let (values, last_values) = row.as_chunks::<4>();
        let mut sums = [0.0; 4];
        for (values, weights) in values.iter().zip(weights) {
            sums = std::array::from_fn(|lane| sums[lane] + square(values[lane], weights[lane]));
        }
        let last =
            last_values.iter().zip(last_weights).map(|(&value, &weight)| square(value, weight));
        *out = sums.into_iter().chain(last).sum();
    }
}

/// Q as each row's squared length less that of its scores, and whether that served every row.
///
/// Where too much would cancel, `q` gets the squared length negated, for [`by_residuals`].
#[pulp::with_simd(by_subtraction = arch())]
#[inline(always)]
pub fn by_subtraction_with<'a, S: Simd, T: Real>(
    simd: S,
    deviations: &'a [T],
    scores: &'a [T],
    q: &'a mut [f64],
) -> bool {
    let (width, count) = (deviations.len() / q.len(), scores.len() / q.len());
    let mut served = true;
    for (q, (deviations, scores)) in
        q.iter_mut().zip(deviations.chunks_exact(width).zip(scores.chunks_exact(count)))
    {
        let length = sum_of_squares(simd, deviations).widen();
        *q = length - sum_of_squares(simd, scores).widen();
        if T::IS_F32 && !F32_RANGE.contains(&length) {
            *q = f64::NAN;
        } else if *q < subtractable_ratio::<T>() * length {
            (*q, served) = (-length, false);
        }
    }
    served
}

/// Fills in what [`by_subtraction`] left, with NaN where `f32` is too coarse even for this.
#[pulp::with_simd(by_residuals = arch())]
#[inline(always)]
pub fn by_residuals_with<'a, S: Simd, T: Real>(simd: S, residuals: &'a [T], q: &'a mut [f64]) {
    let rows = residuals.chunks_exact(residuals.len() / q.len());
    for (q, residuals) in q.iter_mut().zip(rows) {
        if *q < 0.0 {
            let sum = sum_of_squares(simd, residuals).widen();
            *q = if T::IS_F32 && sum < F32_LEAST_RATIO * -*q { f64::NAN } else { sum };
        }
    }
}
