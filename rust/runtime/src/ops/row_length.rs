//! Scaling rows to unit length.

use pulp::Simd;

use eigenpipe_simd::elementwise::sum_of_squares;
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
