//! T² and Q of sparse rows, at the cost of their stored entries.

use std::ops::Range;

use eigenpipe_runtime::cholesky::add_multiple;
use eigenpipe_runtime::{Fused, Matrix};
use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::sum_of_squares;
use pulp::Simd;

use super::Distances;
use super::squares::{subtractable_ratio, weighted_squares};
use crate::data::Sparse;

/// The scores and the length of a row of zeros, and how each entry moves them.
pub struct ZeroRow {
    scale: Vec<f64>,
    deviations: Vec<f64>,
    length: f64,
    scores: Vec<f64>,
}

impl ZeroRow {
    /// `map` takes each column by itself to its deviation from the centre.
    pub fn new(map: Fused, axes: &Matrix) -> Self {
        let deviations =
            map.at_deviation(&map.center.iter().map(|center| -center).collect::<Vec<_>>());
        let mut scores = vec![0.0; axes.columns()];
        for (column, &deviation) in deviations.iter().enumerate() {
            add_multiple(&mut scores, deviation, axes.row(column));
        }
        let length = deviations.iter().map(|deviation| deviation * deviation).sum();
        Self { scale: map.scale, deviations, length, scores }
    }
}

/// Measures `rows`, with NaN for a result in which too much would cancel.
#[pulp::with_simd(measure_sparse = arch())]
#[inline(always)]
pub fn measure_sparse_with<'a, 'b, S: Simd>(
    simd: S,
    zero: &'a ZeroRow,
    axes: &'a Matrix,
    weights: &'a [f64],
    sparse: &'a Sparse,
    rows: Range<usize>,
    out: &'a mut Distances<'b>,
) {
    let (mut scores, mut widened) = (zero.scores.clone(), Vec::new());
    for (at, row) in rows.enumerate() {
        scores.copy_from_slice(&zero.scores);
        let mut length = zero.length;
        let (columns, values) = sparse.row(row, &mut widened);
        for (&column, value) in columns.iter().zip(values) {
            let column = column as usize;
            let moved = value * zero.scale[column];
            length += moved * (moved + 2.0 * zero.deviations[column]);
            add_multiple(&mut scores, moved, axes.row(column));
        }
        let least = subtractable_ratio::<f64>() * (length + zero.length);
        if let Some(q) = out.q.get_mut(at) {
            let left = length - sum_of_squares(simd, &scores);
            *q = if left >= least { left } else { f64::NAN };
        }
        match out.t2.get_mut(at..=at) {
            Some(t2) if length >= least => weighted_squares(&scores, weights, t2),
            Some(t2) => t2[0] = f64::NAN,
            None => {}
        }
    }
}
