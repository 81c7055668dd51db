//! The leading eigenpairs of a symmetric tridiagonal matrix whose largest entry is about 1.

use std::ops::Range;

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::Array2;
use pulp::Simd;

use crate::linalg::{gram, lapack, orthonormalize};
use crate::{Result, parallel};

/// Eigenvalues that are worked on side by side, in vector lanes.
const GROUP: usize = 16;
/// Stands in for a pivot of 0.
const LEAST_PIVOT: f64 = 1e-140;

pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// Entry `i` joins rows `i` and `i + 1`; the last is 0.
    pub off_diagonal: Vec<f64>,
}

impl Tridiagonal {
    fn size(&self) -> usize {
        self.diagonal.len()
    }

    /// Extends the descending `values` to at least `count`, and to all where that is as quick.
    pub fn extend_values(&self, values: &mut Vec<f64>, count: usize) -> Result<()> {
        let (size, known) = (self.size(), values.len());
        if size <= 128 || 2 * count > size {
            values.extend(
                lapack::tridiagonal_values(&self.diagonal, &self.off_diagonal)?
                    .into_iter()
                    .rev()
                    .skip(known),
            );
        } else {
            let groups = parallel::pieces(count - known, GROUP).map(|ranks| known + ranks.start);
            let find = |(): &mut (), first| Ok(bisect(self, first).to_vec());
            let found = parallel::reduce(
                groups,
                100.0 * (size * (count - known)) as f64,
                find,
                |all, more| all.extend(more),
            )?;
            values.extend(found.into_iter().flatten());
        }
        // Two methods can order equal values differently in the last bits.
        (1..values.len()).for_each(|rank| values[rank] = values[rank].min(values[rank - 1]));
        Ok(())
    }

    /// The vectors of the descending leading `values`.
    pub fn vectors(&self, values: &[f64]) -> Result<Array2<f64>> {
        let (size, count) = (self.size(), values.len());
        // A vector found by itself leans towards its neighbour by a rounding error over their gap.
        let apart = values.windows(2).all(|pair| pair[0] - pair[1] > 1e-11 * values[0]);
        if apart && (3 * count <= size || size <= 128) {
            let mut vectors = Array2::zeros((count, size));
            let each = vectors.as_slice_mut().expect("row-major").chunks_mut(size).zip(values);
            parallel::for_each(
                each,
                50.0 * (size * count) as f64,
                |pivots: &mut Vec<[f64; 2]>, (vector, &value)| {
                    self.twisted_vector(value, pivots, vector);
                    Ok(())
                },
            )?;
            let products = gram(vectors.view())?;
            let lean = products
                .indexed_iter()
                .map(|((i, j), product)| (product - f64::from(i == j)).abs())
                .sum::<f64>()
                / count as f64;
            let sound = vectors.rows().into_iter().zip(values).all(|(vector, &value)| {
                self.residual(value, vector.as_slice().expect("row-major")) <= 1e-13 * values[0]
            });
            if sound && lean < 1e-13 {
                return Ok(vectors);
            }
            if let Some((vectors, _)) =
                if sound && lean < 1e-3 { orthonormalize(vectors.view(), &products)? } else { None }
            {
                return Ok(vectors);
            }
        }
        let descending = lapack::tridiagonal_vectors(&self.diagonal, &self.off_diagonal)?
            .rchunks_exact(size)
            .take(count)
            .flatten()
            .copied()
            .collect();
        Ok(Array2::from_shape_vec((count, size), descending).expect("whole vectors"))
    }

    /// The largest entry of `(T − value) vector`.
    fn residual(&self, value: f64, vector: &[f64]) -> f64 {
        let (mut above, mut largest) = (0.0, 0.0f64);
        for (i, (diagonal, beside)) in self.diagonal.iter().zip(&self.off_diagonal).enumerate() {
            largest = largest.max(
                (above
                    + (diagonal - value) * vector[i]
                    + beside * vector.get(i + 1).unwrap_or(&0.0))
                .abs(),
            );
            above = beside * vector[i];
        }
        largest
    }

    /// Factors `T − value` from both ends, and solves outwards from the row where they meet best.
    fn twisted_vector(&self, value: f64, pivots: &mut Vec<[f64; 2]>, vector: &mut [f64]) {
        let (diagonal, beside, last) = (&self.diagonal, &self.off_diagonal, self.size() - 1);
        let guarded = |pivot: f64| if pivot.abs() < LEAST_PIVOT { LEAST_PIVOT } else { pivot };
        pivots.resize(last + 1, [0.0; 2]);
        let (mut down, mut up) = (guarded(diagonal[0] - value), guarded(diagonal[last] - value));
        (pivots[0][0], pivots[last][1]) = (down, up);
        for i in 1..=last {
            down = guarded(diagonal[i] - value - beside[i - 1] * beside[i - 1] / down);
            up = guarded(diagonal[last - i] - value - beside[last - i] * beside[last - i] / up);
            (pivots[i][0], pivots[last - i][1]) = (down, up);
        }
        let residual = |i: usize| (pivots[i][0] + pivots[i][1] - (diagonal[i] - value)).abs();
        let twist = (0..=last)
            .map(|i| (residual(i), i))
            .fold((f64::INFINITY, 0), |best, next| if next.0 < best.0 { next } else { best })
            .1;
        vector[twist] = 1.0;
        let mut solve = |rows: &mut dyn Iterator<Item = usize>, side: usize| {
            let mut entry = 1.0f64;
            for i in rows {
                // Entries decay fast away from the twist, and subnormal ones are slow.
                entry = if entry.abs() < 1e-290 {
                    0.0
                } else {
                    entry * (-beside[i - side] / pivots[i][side])
                };
                vector[i] = entry;
            }
        };
        solve(&mut (0..twist).rev(), 0);
        solve(&mut Range { start: twist + 1, end: last + 1 }, 1);
        let shrink = vector
            .iter()
            .filter(|entry| entry.abs() > 1e-100)
            .map(|entry| entry * entry)
            .sum::<f64>()
            .sqrt()
            .recip();
        vector
            .iter_mut()
            .for_each(|entry| *entry = if entry.abs() > 1e-100 { *entry * shrink } else { 0.0 });
    }
}

/// The eigenvalues of ranks `first..first + GROUP`, by bisection on counts of positive pivots.
#[pulp::with_simd(bisect = arch())]
#[inline(always)]
fn bisect_with<'a, S: Simd>(_simd: S, matrix: &'a Tridiagonal, first: usize) -> [f64; GROUP] {
    let bound = largest_magnitude(&matrix.diagonal) + 2.0 * largest_magnitude(&matrix.off_diagonal);
    let (mut middle, mut step) = ([0.0; GROUP], bound);
    for _ in 0..58 {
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
    middle
}
