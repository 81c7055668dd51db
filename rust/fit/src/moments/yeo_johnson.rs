//! The sums from which the Yeo–Johnson likelihood of each column has its first two derivatives.
//!
//! With `s` the sign of a value, `d = ln(1 + |x|) − origin` and `a` the power on its side of 0, the
//! transformed value is `y = s · (exp(a · d) − 1) / a`. In a column of one sign, any origin gives
//! the transform up to a shift and a scale, and one among the values keeps their digits.

use std::ops::Range;

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::{dot, sum};
use eigenpipe_simd::transcendental::{exp_m1, ln_1p_positive};
use pulp::Simd;

use crate::data::sparse::SparseColumns;
use crate::data::{Reader, Rows};
use crate::{Error, Result, parallel};

/// The weighted sums of `1, s·d, y, y′, y″, y², y·y′` and `y′² + y·y″`, with derivatives in λ.
pub type Sums = [f64; 8];

const RUN: usize = 256;
/// Below this `|a · d|` the derivatives cancel, and come from their series.
const SMALL: f64 = 0.01;

/// Adds at most [`RUN`] values. The sign of `origin`, unless it is 0, is that of them all.
#[pulp::with_simd(add = arch())]
#[inline(always)]
fn add_with<'a, S: Simd>(
    simd: S,
    values: &'a [f64],
    weights: &'a [f64],
    parameters: (f64, f64),
    sums: &'a mut Sums,
) {
    let ((lambda, origin), count) = (parameters, values.len().min(weights.len()).min(RUN));
    let [mut w, mut logs, mut y, mut y1, mut y2, mut wy, mut wy1] = [[0.0; RUN]; 7];
    for i in 0..count {
        logs[i] = ln_1p_positive(simd, values[i].abs()) - origin.abs();
    }
    for i in 0..count {
        let value = values[i];
        let is_negative = if origin == 0.0 { value < 0.0 } else { origin < 0.0 };
        let (sign, power) = if is_negative { (-1.0, 2.0 - lambda) } else { (1.0, lambda) };
        let (weight, d) = if value.is_nan() { (0.0, 0.0) } else { (weights[i], logs[i]) };
        // (eᵗ − 1) / t and its derivatives.
        let t = power * d;
        let (rise, inverse) = (exp_m1(simd, t), 1.0 / t);
        let e0 = rise * inverse;
        let e1 = (rise + 1.0 - e0) * inverse;
        let e2 = (rise + 1.0 - 2.0 * e1) * inverse;
        let tail = 1.0 / 30.0 + t * (1.0 / 144.0 + t * (1.0 / 840.0));
        let near = 0.5 + t * (1.0 / 3.0 + t * (0.125 + t * tail));
        let is_small = t.abs() < SMALL;
        (w[i], logs[i]) = (weight, sign * d);
        y[i] = sign * d * if is_small { rise + 1.0 - t * near } else { e0 };
        y1[i] = d * d * if is_small { near } else { e1 };
        y2[i] = sign * d * d * d * if is_small { 1.0 / 3.0 + t * (0.25 + t * 0.1) } else { e2 };
        (wy[i], wy1[i]) = (weight * y[i], weight * y1[i]);
    }
    let (w, logs, y, y1, y2) =
        (&w[..count], &logs[..count], &y[..count], &y1[..count], &y2[..count]);
    let (wy, wy1) = (&wy[..count], &wy1[..count]);
    sums[0] += sum(simd, w);
    sums[1] += dot(simd, w, logs);
    sums[2] += sum(simd, wy);
    sums[3] += sum(simd, wy1);
    sums[4] += dot(simd, w, y2);
    sums[5] += dot(simd, wy, y);
    sums[6] += dot(simd, wy, y1);
    sums[7] += dot(simd, wy1, y1) + dot(simd, wy, y2);
}

/// Each column's sums over its observed values. One whose λ is NaN is passed over.
///
/// # Errors
/// Unless there is a λ and an origin for each column.
pub fn yeo_johnson_sums(rows: &Rows, lambdas: &[f64], origins: &[f64]) -> Result<Vec<Sums>> {
    if lambdas.len() != rows.width() || origins.len() != rows.width() {
        return Err(Error::Invalid("every column needs a λ and an origin".into()));
    }
    let parameters: Vec<(f64, f64)> =
        lambdas.iter().copied().zip(origins.iter().copied()).collect();
    let mut all = match SparseColumns::of(rows)? {
        Some(columns) => of_sparse(&columns, &parameters)?,
        None => of_dense(rows, &parameters)?,
    };
    all.as_flattened_mut().iter_mut().for_each(|sum| *sum *= rows.weight_unit());
    Ok(all)
}

fn of_dense(rows: &Rows, parameters: &[(f64, f64)]) -> Result<Vec<Sums>> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let height = ((1 << 18) / width).clamp(16, RUN);
    let add_segment = |reader: &mut Reader, segment: Range<usize>| {
        let (mut all, mut column) = (vec![[0.0; 8]; width], [0.0; RUN]);
        for first in segment.clone().step_by(height) {
            let block = rows.read::<f64>(first..segment.end.min(first + height), reader)?;
            let column = &mut column[..block.rows];
            for at in (0..width).filter(|&at| !parameters[at].0.is_nan()) {
                for (value, row) in column.iter_mut().zip(block.values.chunks_exact(width)) {
                    *value = row[at];
                }
                add(column, block.weights.unwrap_or(&[1.0; RUN]), parameters[at], &mut all[at]);
            }
        }
        Ok(all)
    };
    let merge = |ours: &mut Vec<Sums>, theirs: Vec<Sums>| {
        let pairs = ours.as_flattened_mut().iter_mut().zip(theirs.as_flattened());
        pairs.for_each(|(ours, theirs)| *ours += theirs);
    };
    let segments = parallel::pieces(length, ((1 << 17) / width).max(1).next_multiple_of(height));
    let all = parallel::reduce(segments, 12.0 * length as f64 * width as f64, add_segment, merge)?;
    Ok(all.unwrap_or_else(|| vec![[0.0; 8]; width]))
}

fn of_sparse(columns: &SparseColumns, parameters: &[(f64, f64)]) -> Result<Vec<Sums>> {
    let (mut all, total) = (vec![[0.0; 8]; parameters.len()], columns.weights.iter().sum::<f64>());
    let cycles = 12.0 * columns.nnz() as f64;
    parallel::for_each(all.iter_mut().enumerate(), cycles, |spare: &mut Vec<f64>, (at, sums)| {
        if parameters[at].0.is_nan() {
            return Ok(());
        }
        let ((rows, values), mut stored) = (columns.column(at, spare), 0.0);
        for (rows, values) in rows.chunks(RUN).zip(values.chunks(RUN)) {
            let weights: Vec<f64> = rows.iter().map(|&row| columns.weights[row as usize]).collect();
            stored += weights.iter().sum::<f64>();
            add(values, &weights, parameters[at], sums);
        }
        if rows.len() < columns.weights.len() {
            add(&[columns.implicit[at]], &[(total - stored).max(0.0)], parameters[at], sums);
        }
        Ok(())
    })?;
    Ok(all)
}
