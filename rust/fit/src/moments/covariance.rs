//! A covariance matrix, with the size of its rounding errors.

use eigenpipe_simd::arch;
use ndarray::Array2;
use pulp::Simd;

use super::merge::Moments;
use crate::{Result, parallel};

#[derive(Clone)]
pub struct Covariance {
    /// Holds the co-moments, before Bessel's correction.
    pub moments: std::sync::Arc<Moments>,
    /// Entry (i, j) is wrong by about `ε · √(spreadᵢ · spreadⱼ)`. Absent where that is the variance.
    pub spread: Option<Vec<f64>>,
}

impl Covariance {
    /// The upper triangle for some `columns`, each multiplied by its `scale`.
    pub fn upper(&self, columns: &[usize], scale: &[f64]) -> Result<Array2<f64>> {
        let size = columns.len();
        let comoments = self.moments.comoments.as_ref().expect("a covariance has co-moments");
        let factors: Vec<f64> = columns.iter().map(|&column| scale[column]).collect();
        let mut upper = Array2::zeros((size, size));
        let is_run = columns.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let rows = upper.as_slice_mut().expect("row-major").chunks_mut(size.max(1)).enumerate();
        parallel::for_each(rows, (size * size) as f64, |(): &mut (), (i, row)| {
            let (row, source) =
                (&mut row[i..], comoments.row(columns[i]).to_slice().expect("row-major"));
            if is_run {
                row.copy_from_slice(&source[columns[i]..][..size - i]);
            } else {
                row.iter_mut()
                    .zip(&columns[i..])
                    .for_each(|(entry, &column)| *entry = source[column]);
            }
            rescale(row, factors[i] * self.moments.bessel(), &factors[i..]);
            Ok(())
        })?;
        Ok(upper)
    }
}

/// A factor of 0 clears an entry even if that is not finite.
#[pulp::with_simd(rescale = arch())]
#[inline(always)]
fn rescale_with<'a, S: Simd>(_simd: S, row: &'a mut [f64], own: f64, factors: &'a [f64]) {
    for (entry, &factor) in row.iter_mut().zip(factors) {
        *entry = if own == 0.0 || factor == 0.0 { 0.0 } else { *entry * own * factor };
    }
}
