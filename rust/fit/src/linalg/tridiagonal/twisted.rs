//! Eigenvectors of a tridiagonal matrix by twisted factorizations, each in linear time.
//!
//! A vector found by itself leans towards another by a rounding error over their gap. So neighbours
//! are orthogonalized, and random probes check the rest.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use eigenpipe_simd::{Buffer, arch};
use ndarray::{Array2, ArrayView2, Axis, s};
use pulp::Simd;

use super::eigenpairs::{LEAST_PIVOT, Tridiagonal};
use crate::data::Strided;
use crate::linalg::{GramSchmidt, gram, multiply, random_vectors};
use crate::{Result, parallel};

/// Vectors that are worked on side by side, in vector lanes.
const GROUP: usize = 16;
type Lanes = [f64; GROUP];
/// Vectors that are orthogonalized together. Windows overlap by half.
const WINDOW: usize = 96;
const PROBES: usize = 8;

/// The vectors of the descending `values`, unless they do not come out accurate and orthonormal.
pub fn vectors(matrix: &Tridiagonal, values: &[f64]) -> Result<Option<Array2<f64>>> {
    let (size, count) = (matrix.diagonal.len(), values.len());
    let (mut vectors, is_sound) = (Array2::zeros((count, size)), AtomicBool::new(true));
    let groups = vectors.as_slice_mut().expect("row-major").chunks_mut(GROUP * size);
    let cycles = 10.0 * (size * count) as f64;
    parallel::for_each(
        groups.zip(values.chunks(GROUP)),
        cycles,
        |buffer: &mut Buffer, (out, own)| {
            let (entries, factors) = buffer.take::<Lanes>(2 * size).split_at_mut(size);
            let shifts = std::array::from_fn(|lane| own[lane.min(own.len() - 1)]);
            is_sound.fetch_and(solve(matrix, shifts, 1e-13 * values[0], entries, factors), Relaxed);
            let columns = ArrayView2::from(&*entries).reversed_axes();
            Strided::from_view(columns).copy_into(0..own.len(), 0..size, out, size);
            Ok(())
        },
    )?;
    for first in [0, WINDOW / 2].into_iter().take(count.div_ceil(WINDOW)) {
        let mut later = vectors.slice_mut(s![first.., ..]);
        let windows = later.axis_chunks_iter_mut(Axis(0), WINDOW);
        let cycles = (count * size * WINDOW.min(count)) as f64 / 4.0;
        parallel::for_each(windows, cycles, |(): &mut (), mut window| {
            if !is_sound.load(Relaxed) {
                return Ok(());
            }
            let products = gram(window.view())?;
            let lean = (&products - Array2::<f64>::eye(window.nrows())).abs().sum()
                / window.nrows() as f64;
            if lean < 1e-13 {
                return Ok(());
            }
            match GramSchmidt::new(&products)?.filter(|_| lean < 1e-3) {
                Some(factor) => factor.apply(window.view_mut())?,
                None => is_sound.store(false, Relaxed),
            }
            Ok(())
        })?;
    }
    let is_sound = is_sound.into_inner() && (count <= WINDOW || are_orthonormal(&vectors)?);
    Ok(is_sound.then_some(vectors))
}

/// For random signs `z`, the mean of `(Ez)ᵢ²` is the squared length of row `i` of `E = VVᵀ − I`.
fn are_orthonormal(vectors: &Array2<f64>) -> Result<bool> {
    let signs = random_vectors(PROBES, vectors.nrows(), 4).signum();
    let sums = multiply(signs.view(), vectors.view())?;
    let errors = multiply(sums.view(), vectors.t())? - signs;
    Ok(errors.pow2().sum_axis(Axis(0)).iter().all(|&squares| squares < PROBES as f64 * 1e-23))
}

#[inline(always)]
fn guarded(pivot: f64) -> f64 {
    if pivot.abs() < LEAST_PIVOT { LEAST_PIVOT } else { pivot }
}

/// Entries decay fast away from the twist, and subnormal ones are slow.
#[inline(always)]
fn flushed(entry: f64, least: f64) -> f64 {
    if entry.abs() < least { 0.0 } else { entry }
}

/// Leaves a unit vector for each of the `shifts` in its lane of `entries`. Returns whether every
/// entry of their residuals is within `tolerance`.
///
/// `T − shift` is factored from both ends, and solved outwards from the row where they meet best.
/// The first round only sharpens the shifts, to their Rayleigh quotients.
#[pulp::with_simd(solve = arch())]
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indexed lanes are vectorised")]
fn solve_with<'a, S: Simd>(
    _simd: S,
    matrix: &'a Tridiagonal,
    values: Lanes,
    tolerance: f64,
    entries: &'a mut [Lanes],
    factors: &'a mut [Lanes],
) -> bool {
    let (diagonal, beside, size) = (&matrix.diagonal, &matrix.off_diagonal, entries.len());
    let above = |row: usize| if row > 0 { beside[row - 1] } else { 0.0 };
    let (mut shifts, mut squares) = (values, [0.0; GROUP]);
    for _ in 0..2 {
        // Each entry as a multiple of the one below it, for the rows above the twist.
        let mut ratios = [0.0; GROUP];
        for row in 0..size {
            let (own, before, after) = (diagonal[row], above(row), beside[row]);
            for lane in 0..GROUP {
                ratios[lane] = -after / guarded(own - shifts[lane] + before * ratios[lane]);
            }
            entries[row] = ratios;
        }
        // And of the one above it, for the rows below.
        let (mut ratios, mut least, mut twists) =
            ([0.0; GROUP], [f64::INFINITY; GROUP], [0.0; GROUP]);
        for row in (0..size).rev() {
            let (own, before, after) = (diagonal[row], above(row), beside[row]);
            let upper = entries[row.saturating_sub(1)];
            for lane in 0..GROUP {
                let pivot = own - shifts[lane] + after * ratios[lane];
                let residual = pivot + before * upper[lane];
                let is_less = residual.abs() < least[lane].abs();
                least[lane] = if is_less { residual } else { least[lane] };
                twists[lane] = if is_less { row as f64 } else { twists[lane] };
                ratios[lane] = -before / guarded(pivot);
            }
            factors[row] = ratios;
        }
        let mut last = [0.0; GROUP];
        for (row, entries) in entries.iter_mut().enumerate().rev() {
            for lane in 0..GROUP {
                let next = flushed(last[lane] * entries[lane], 1e-290);
                last[lane] = if twists[lane] == row as f64 { 1.0 } else { next };
            }
            *entries = last;
        }
        (last, squares) = ([0.0; GROUP], [0.0; GROUP]);
        for (row, (entries, factors)) in entries.iter_mut().zip(&*factors).enumerate() {
            for lane in 0..GROUP {
                let next = flushed(last[lane] * factors[lane], 1e-290);
                last[lane] = if twists[lane] < row as f64 { next } else { entries[lane] };
                squares[lane] += flushed(last[lane], 1e-100).powi(2);
            }
            *entries = last;
        }
        (0..GROUP).for_each(|lane| shifts[lane] += least[lane] / squares[lane]);
    }
    let shrink = squares.map(|square| square.sqrt().recip());
    for entries in entries.iter_mut() {
        (0..GROUP).for_each(|lane| entries[lane] = flushed(entries[lane], 1e-100) * shrink[lane]);
    }
    let mut is_sound = true;
    for row in 0..size {
        let (own, before, after) = (diagonal[row], above(row), beside[row]);
        let [upper, middle, lower] =
            [row.saturating_sub(1), row, (row + 1).min(size - 1)].map(|at| entries[at]);
        for lane in 0..GROUP {
            let residual =
                before * upper[lane] + (own - values[lane]) * middle[lane] + after * lower[lane];
            is_sound &= residual.abs() <= tolerance;
        }
    }
    is_sound
}
