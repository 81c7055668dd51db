//! Ops in which each value depends on itself alone.

use pulp::Simd;

use super::column_map::gathered;
use super::rounded_center;
use crate::Fused;
use eigenpipe_simd::elementwise::repeated;
use eigenpipe_simd::transcendental::ln_1p_positive;
use eigenpipe_simd::{Real, arch};

pub struct Diagonal<T> {
    center: Vec<T>,
    scale: Vec<T>,
    offset: Vec<T>,
}

/// A scale that was rounded up could take the largest value of a range past its upper end.
fn towards_zero<T: Real>(value: f64) -> f64 {
    let nearest = T::of(value);
    if nearest.widen().abs() > value.abs() { nearest.map_bits(|bits| bits - 1) } else { nearest }
        .widen()
}

impl<T: Real> Diagonal<T> {
    pub fn new(map: &Fused) -> Self {
        let (center, offset) = rounded_center(map);
        Self {
            center,
            scale: repeated(map.scale.iter().map(|&scale| towards_zero::<T>(scale))),
            offset: repeated(offset.into_iter()),
        }
    }

    /// The map of a row that has these columns.
    pub fn gathered(&self, columns: &[i32]) -> Self {
        let [center, scale, offset] =
            [&self.center, &self.scale, &self.offset].map(|all| gathered(all, columns));
        Self { center, scale, offset }
    }
}

#[pulp::with_simd(diagonal = arch())]
#[inline(always)]
pub fn diagonal_with<'a, S: Simd, T: Real>(
    _simd: S,
    map: &'a Diagonal<T>,
    values: &'a [T],
    out: &'a mut [T],
) {
    let period = map.center.len();
    for (values, out) in values.chunks(period).zip(out.chunks_mut(period)) {
        let parameters = map.center.iter().zip(&map.scale).zip(&map.offset);
        for ((out, &value), ((&center, &scale), &offset)) in
            out.iter_mut().zip(values).zip(parameters)
        {
            *out = (value - center) * scale + offset;
        }
    }
}

#[pulp::with_simd(impute = arch())]
#[inline(always)]
pub fn impute_with<'a, S: Simd, T: Real>(
    _simd: S,
    fill: &'a [T],
    values: &'a [T],
    out: &'a mut [T],
) {
    for (values, out) in values.chunks(fill.len()).zip(out.chunks_mut(fill.len())) {
        for ((out, &value), &fill) in out.iter_mut().zip(values).zip(fill) {
            *out = if value.is_nan() { fill } else { value };
        }
    }
}

#[pulp::with_simd(log1p = arch())]
#[inline(always)]
pub fn log1p_with<'a, S: Simd, T: Real>(simd: S, values: &'a [T], out: &'a mut [T]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = ln_1p_positive(simd, value.abs()).copysign(value);
    }
}

pub fn expm1<T: Real>(values: &[T], out: &mut [T]) {
    for (out, &value) in out.iter_mut().zip(values) {
        *out = value.abs().exp_m1().copysign(value);
    }
}
