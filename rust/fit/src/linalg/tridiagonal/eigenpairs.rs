//! The leading eigenpairs of a symmetric tridiagonal matrix whose largest entry is about 1.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::Array2;
use pulp::Simd;

use super::{divide, twisted};
use crate::{Result, parallel};

/// Eigenvalues that are worked on side by side, in vector lanes.
const GROUP: usize = 32;
/// Stands in for a pivot of 0.
pub const LEAST_PIVOT: f64 = 1e-140;

pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Entry `i` joins rows `i` and `i + 1`; the last is 0.
    pub off_diagonal: Vec<f64>,
}

impl Tridiagonal {
    fn size(&self) -> usize {
        self.diagonal.len()
    }

    /// At least the largest magnitude of an eigenvalue.
    fn bound(&self) -> f64 {
        largest_magnitude(&self.diagonal) + 2.0 * largest_magnitude(&self.off_diagonal)
    }

    /// Whether so many vectors are found more quickly together than one by one.
    pub fn are_many(&self, count: usize) -> bool {
        3 * count > self.size() && self.size() < 450
    }

    /// Extends the descending `values` to all of them, and returns the first `count` vectors.
    pub fn complete(&self, values: &mut Vec<f64>, count: usize) -> Result<Array2<f64>> {
        let (all, vectors) = divide::eigenpairs(self, count)?;
        let error = 64.0 * f64::EPSILON * self.bound();
        let is_accurate = |value: &&f64| error <= 1e-9 * value.abs();
        values.extend(all[values.len()..].iter().take_while(is_accurate));
        // The first step would round a tiny estimate away, and with it an end of the bracket.
        let start = |&value: &f64| if value.abs() > 4.0 * error { value } else { 0.0 };
        let estimates: Vec<f64> = all[values.len()..].iter().map(start).collect();
        self.sharpen(values, &estimates, 8.0 * error)?;
        Ok(vectors)
    }

    /// Extends the descending `values` to at least `count`, and to all where that is as quick.
    pub fn extend_values(&self, values: &mut Vec<f64>, count: usize) -> Result<()> {
        let (size, known) = (self.size(), values.len());
        let more = (count - known).next_multiple_of(GROUP).min(size - known);
        // The cycles that each row takes in either method.
        if 40 * more > 4000 + 10 * size {
            return self.complete(values, 0).map(drop);
        }
        self.sharpen(values, &vec![0.0; more], self.bound())
    }

    /// Extends `values` by the next ones, given estimates and how far off they can be.
    fn sharpen(&self, values: &mut Vec<f64>, estimates: &[f64], error: f64) -> Result<()> {
        let (size, bound) = (self.size(), self.bound());
        let first = values.len();
        values.extend(estimates);
        let cycles = 50.0 * (size * (values.len() - first)) as f64;
        let groups = values[first..].chunks_mut(GROUP).enumerate();
        parallel::for_each(groups, cycles, |(): &mut (), (index, group)| {
            bisect(self, first + index * GROUP, group, error, bound);
            Ok(())
        })?;
        // Two methods can order equal values differently in the last bits.
        (1..values.len()).for_each(|rank| values[rank] = values[rank].min(values[rank - 1]));
        Ok(())
    }

    /// The vectors of the descending leading `values`.
    pub fn vectors(&self, values: &[f64]) -> Result<Array2<f64>> {
        let apart = values.windows(2).all(|pair| pair[0] - pair[1] > 1e-13 * values[0]);
        if apart
            && !self.are_many(values.len())
            && let Some(vectors) = twisted::vectors(self, values)?
        {
            return Ok(vectors);
        }
        Ok(divide::eigenpairs(self, values.len())?.1)
    }
}

/// Sharpens the `values` from rank `first` on, which are within `error`, by bisection on counts of
/// positive pivots. Small ones get their own relative accuracy, where a graded matrix defines it.
#[pulp::with_simd(bisect = arch())]
#[inline(always)]
fn bisect_with<'a, S: Simd>(
    _simd: S,
    matrix: &'a Tridiagonal,
    first: usize,
    values: &'a mut [f64],
    error: f64,
    bound: f64,
) {
    let (mut middle, mut step) = ([0.0; GROUP], error);
    middle[..values.len()].copy_from_slice(values);
    let is_settled = |value: &f64, step: f64| {
        step <= (1e-13 * value.abs()).clamp(1e-40 * bound, f64::EPSILON / 64.0 * bound)
    };
    while !middle[..values.len()].iter().all(|value| is_settled(value, step)) {
        let (mut pivots, mut above, mut square) = ([1.0; GROUP], [0.0; GROUP], 0.0);
        for (diagonal, beside) in matrix.diagonal.iter().zip(&matrix.off_diagonal) {
            for lane in 0..GROUP {
                // A pivot of 0 makes the next one infinite, which counts rightly and then clears.
                pivots[lane] = diagonal - middle[lane] - square / pivots[lane];
                above[lane] += if pivots[lane] >= 0.0 { 1.0 } else { 0.0 };
            }
            square = (beside * beside).max(LEAST_PIVOT);
        }
        step /= 2.0;
        for lane in 0..GROUP {
            middle[lane] += if above[lane] > (first + lane) as f64 { step } else { -step };
        }
    }
    values.copy_from_slice(&middle[..values.len()]);
}
