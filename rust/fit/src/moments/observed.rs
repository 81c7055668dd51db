//! Column means of rows that have missing values.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::all_finite;
use pulp::Simd;

use super::merge::Moments;
use crate::data::{Block, Reader, Rows};
use crate::{Result, parallel};

/// Each column's mean without its missing values, or NaN if it has none, and the weight behind it.
#[derive(Clone)]
pub struct Observed {
    pub mean: Vec<f64>,
    pub weight: Vec<f64>,
}

impl Observed {
    /// # Errors
    /// Infinity in a row whose weight is above 0.
    pub fn of(rows: &Rows) -> Result<Self> {
        let (length, width) = (rows.source.n_rows(), rows.width());
        let none = || Self { mean: vec![f64::NAN; width], weight: vec![0.0; width] };
        let observe = |reader: &mut Reader, range: std::ops::Range<usize>| {
            // Until the end, each mean is the column's first value, which `sums` are taken about.
            let (mut seen, mut sums) = (none(), vec![0.0; width]);
            for block in parallel::pieces(range.len(), 2048 / width) {
                let block = range.start + block.start..range.start + block.end;
                add(&mut seen, &mut sums, &rows.read(block, reader)?);
            }
            if !all_finite(&sums) {
                rows.refuse(range, f64::is_infinite)?;
            }
            for ((mean, weight), sum) in seen.mean.iter_mut().zip(&mut seen.weight).zip(sums) {
                (*mean, *weight) = (*mean + sum / *weight, *weight * rows.weight_unit());
            }
            Ok(seen)
        };
        let segments = parallel::pieces(length, ((1 << 19) / width).max(64));
        let merge = |total: &mut Self, part: Self| total.merge_from(&part);
        let cycles = length as f64 * width as f64;
        Ok(parallel::reduce(segments, cycles, observe, merge)?.unwrap_or_else(none))
    }

    /// Of rows in which nothing was missing.
    pub fn of_complete(moments: &Moments) -> Self {
        let mean = |column| if moments.count > 0 { moments.mean(column) } else { f64::NAN };
        let width = moments.width();
        Self { mean: (0..width).map(mean).collect(), weight: vec![moments.weight; width] }
    }

    pub fn merge_from(&mut self, other: &Self) {
        let theirs = other.mean.iter().copied().zip(other.weight.iter().copied());
        for ((mean, weight), theirs) in self.mean.iter_mut().zip(&mut self.weight).zip(theirs) {
            // Moving from the heavier side keeps the digits of the mean, and passes over an empty side.
            let ours = (*mean, *weight);
            let (heavy, light) = if theirs.1 > ours.1 { (theirs, ours) } else { (ours, theirs) };
            *weight += theirs.1;
            *mean = heavy.0
                + if light.1 > 0.0 { (light.0 - heavy.0) * (light.1 / *weight) } else { 0.0 };
        }
    }
}

#[pulp::with_simd(add = arch())]
#[inline(always)]
fn add_with<'a, S: Simd>(
    _simd: S,
    seen: &'a mut Observed,
    sums: &'a mut [f64],
    block: &'a Block<'a, f64>,
) {
    for (index, row) in block.values.chunks_exact(sums.len()).take(block.rows).enumerate() {
        let row_weight = block.weights.map_or(1.0, |weights| weights[index]);
        let columns = seen.mean.iter_mut().zip(&mut *sums).zip(&mut seen.weight);
        for (((origin, sum), weight), &value) in columns.zip(row) {
            *origin = if origin.is_nan() { value } else { *origin };
            *sum += if value.is_nan() { 0.0 } else { row_weight * (value - *origin) };
            *weight += if value.is_nan() { 0.0 } else { row_weight };
        }
    }
}
