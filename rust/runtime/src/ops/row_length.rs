//! Scaling rows to unit length, or to another unit norm.

use pulp::Simd;

use crate::RowNorm;
use eigenpipe_simd::elementwise::{sum, sum_of_squares};
use eigenpipe_simd::{Real, arch};

#[pulp::with_simd(normalize = arch())]
#[inline(always)]
pub fn normalize_with<'a, S: Simd, T: Real>(
    simd: S,
    width: usize,
    values: &'a [T],
    out: &'a mut [T],
) {
    let safe = T::min_positive_value() / T::epsilon()..T::infinity();
    for (row, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        let square = sum_of_squares(simd, row);
        if safe.contains(&square) {
            let factor = square.sqrt().recip();
            for (out, &value) in out.iter_mut().zip(row) {
                *out = value * factor;
            }
        } else {
            normalize_extreme(row, out);
        }
    }
}

/// For rows whose squares overflow or vanish. NaN and infinity come out as NaN.
#[cold]
fn normalize_extreme<T: Real>(row: &[T], out: &mut [T]) {
    let largest = row.iter().fold(T::zero(), |largest, value| largest.max(value.abs()));
    if largest == T::zero() {
        return out.copy_from_slice(row);
    }
    let length = row.iter().map(|&value| (value / largest).powi(2)).sum::<T>().sqrt();
    for (out, &value) in out.iter_mut().zip(row) {
        *out = value / largest / length;
    }
}

#[pulp::with_simd(divide_by_norm = arch())]
#[inline(always)]
pub fn divide_by_norm_with<'a, S: Simd, T: Real>(
    simd: S,
    norm: RowNorm,
    width: usize,
    values: &'a [T],
    out: &'a mut [T],
) {
    let safe = T::min_positive_value() / T::epsilon()..T::infinity();
    for (row, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        let mut divisor = measure(simd, norm, row, T::one(), out);
        if !safe.contains(&divisor) {
            // The sum or the squares may have overflowed or vanished.
            let largest = largest(row);
            let unit = if largest > T::zero() { largest } else { T::one() };
            divisor = measure(simd, norm, row, unit, out);
        }
        if norm == RowNorm::Standard {
            divisor = (divisor / T::of((width - 1).max(1) as f64)).sqrt();
        }
        let divisor = if divisor == T::zero() { T::one() } else { divisor };
        out.iter_mut().for_each(|out| *out /= divisor);
    }
}

/// Magnitudes ascend with their bits, and NaN is above them all.
#[inline(always)]
fn largest<T: Real>(row: &[T]) -> T {
    let bits = row.iter().fold(0, |largest, value| value.abs().bits().max(largest));
    T::zero().map_bits(|_| bits)
}

/// Writes what is to be divided, in this `unit`. Returns its norm, or its sum of squares.
#[inline(always)]
fn measure<S: Simd, T: Real>(simd: S, norm: RowNorm, row: &[T], unit: T, out: &mut [T]) -> T {
    if unit == T::one() {
        out.copy_from_slice(row);
    } else {
        out.iter_mut().zip(row).for_each(|(out, &value)| *out = value / unit);
    }
    match norm {
        RowNorm::Max => largest(out),
        RowNorm::L1 => {
            out.iter_mut().for_each(|out| *out = out.abs());
            let total = sum(simd, out);
            out.iter_mut().zip(row).for_each(|(out, &value)| *out = out.copysign(value));
            total
        }
        RowNorm::Standard => {
            // About one of its own values, a constant row is exactly 0.
            let first = out[0];
            out.iter_mut().for_each(|out| *out -= first);
            let mean = sum(simd, out) / T::of(row.len() as f64);
            out.iter_mut().for_each(|out| *out -= mean);
            sum_of_squares(simd, out)
        }
    }
}
