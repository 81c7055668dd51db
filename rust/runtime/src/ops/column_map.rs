//! Clipping, indicators and power transforms.

use pulp::Simd;

use super::piecewise::Pieces;
use crate::ColumnMap;
use eigenpipe_simd::elementwise::repeated;
use eigenpipe_simd::transcendental::{exp_m1, ln_1p_positive};
use eigenpipe_simd::{Real, arch};

pub enum ColumnOp<T> {
    Clip(Vec<T>, Vec<T>),
    IsMissing,
    YeoJohnson(Vec<T>),
    YeoJohnsonInverse(Vec<T>),
    Piecewise(Pieces),
}

/// The entry of each of `columns`.
pub fn gathered<T: Copy>(parameters: &[T], columns: &[i32]) -> Vec<T> {
    columns.iter().map(|&column| parameters[column as usize]).collect()
}

impl<T: Real> ColumnOp<T> {
    pub fn new(map: &ColumnMap) -> Self {
        let each = |values: &[f64]| repeated(values.iter().copied());
        match map {
            ColumnMap::Clip { lower, upper } => Self::Clip(each(lower), each(upper)),
            ColumnMap::IsMissing => Self::IsMissing,
            ColumnMap::YeoJohnson(lambdas) => Self::YeoJohnson(each(lambdas)),
            ColumnMap::YeoJohnsonInverse(lambdas) => Self::YeoJohnsonInverse(each(lambdas)),
            ColumnMap::Piecewise(map) => Self::Piecewise(Pieces::new(map)),
        }
    }

    pub fn apply(&self, values: &[T], out: &mut [T]) {
        match self {
            Self::Clip(lower, upper) => clip(lower, upper, values, out),
            Self::IsMissing => is_missing(values, out),
            Self::YeoJohnson(lambdas) => yeo_johnson(lambdas, values, out),
            Self::YeoJohnsonInverse(lambdas) => yeo_johnson_inverse(lambdas, values, out),
            Self::Piecewise(pieces) => pieces.apply(None, values, out),
        }
    }

    /// As [`ColumnOp::apply`], to one value or more that each come with their column.
    pub fn apply_stored(&self, columns: &[i32], values: &[T], out: &mut [T]) {
        let each = |parameters: &[T]| gathered(parameters, columns);
        let own = match self {
            Self::Clip(lower, upper) => Self::Clip(each(lower), each(upper)),
            Self::IsMissing => Self::IsMissing,
            Self::YeoJohnson(lambdas) => Self::YeoJohnson(each(lambdas)),
            Self::YeoJohnsonInverse(lambdas) => Self::YeoJohnsonInverse(each(lambdas)),
            Self::Piecewise(pieces) => return pieces.apply(Some(columns), values, out),
        };
        own.apply(values, out);
    }
}

/// `result`, unless `value` is NaN or infinite. Those must reach the output, which is checked.
#[inline(always)]
pub fn if_finite<T: Real>(value: T, result: T) -> T {
    if value.abs() < T::infinity() { result } else { value }
}

#[pulp::with_simd(clip = arch())]
#[inline(always)]
fn clip_with<'a, S: Simd, T: Real>(
    _simd: S,
    lower: &'a [T],
    upper: &'a [T],
    values: &'a [T],
    out: &'a mut [T],
) {
    for (values, out) in values.chunks(lower.len()).zip(out.chunks_mut(lower.len())) {
        for ((out, &value), (&lower, &upper)) in
            out.iter_mut().zip(values).zip(lower.iter().zip(upper))
        {
            let raised = if value < lower { lower } else { value };
            *out = if_finite(value, if raised > upper { upper } else { raised });
        }
    }
}

#[pulp::with_simd(is_missing = arch())]
#[inline(always)]
fn is_missing_with<'a, S: Simd, T: Real>(_simd: S, values: &'a [T], out: &'a mut [T]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = if value.is_nan() { T::one() } else { if_finite(value, T::zero()) };
    }
}

#[inline(always)]
fn power_at<T: Real>(value: T, lambda: T) -> T {
    if value < T::zero() { T::of(2.0) - lambda } else { lambda }
}

#[pulp::with_simd(yeo_johnson = arch())]
#[inline(always)]
fn yeo_johnson_with<'a, S: Simd, T: Real>(
    simd: S,
    lambdas: &'a [T],
    values: &'a [T],
    out: &'a mut [T],
) {
    for (values, out) in values.chunks(lambdas.len()).zip(out.chunks_mut(lambdas.len())) {
        for ((out, &value), &lambda) in out.iter_mut().zip(values).zip(lambdas) {
            let (power, log) = (power_at(value, lambda), ln_1p_positive(simd, value.abs()));
            let raised = exp_m1(simd, power * log) / power;
            let size = if (power * log).abs() < T::epsilon() { log } else { raised };
            *out = if_finite(value, size.copysign(value));
        }
    }
}

/// A negative power has a bounded range. Beyond it, the result is that of its last number.
fn yeo_johnson_inverse<T: Real>(lambdas: &[T], values: &[T], out: &mut [T]) {
    for ((out, &value), &lambda) in out.iter_mut().zip(values).zip(lambdas.iter().cycle()) {
        let (power, size) = (power_at(value, lambda), value.abs());
        let rise = (power * size).max(T::epsilon() - T::one());
        let log = if rise.abs() < T::epsilon() { size } else { rise.ln_1p() / power };
        *out = if_finite(value, log.exp_m1().copysign(value));
    }
}
