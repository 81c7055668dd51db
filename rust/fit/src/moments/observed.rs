//! Column means of rows that have gaps.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::all_finite;
use pulp::Simd;

use crate::data::{Block, Reader, Rows};
use crate::{Result, parallel};

/// Per column: the weight of the values seen, and their weighted sum about one of them.
struct Observed {
    origin: Vec<f64>,
    sum: Vec<f64>,
    weight: Vec<f64>,
}

/// The weighted mean of each column's values other than NaN, or NaN if it has none, and their weight.
///
/// # Errors
/// Infinity in a row whose weight is above 0.
pub fn observed(rows: &Rows) -> Result<(Vec<f64>, Vec<f64>)> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let block_rows = (2048 / width).max(1);
    let observe = |reader: &mut Reader, range: std::ops::Range<usize>| {
        let mut seen = Observed {
            origin: vec![f64::NAN; width],
            sum: vec![0.0; width],
            weight: vec![0.0; width],
        };
        for first in range.clone().step_by(block_rows) {
            add(&mut seen, &rows.read(first..range.end.min(first + block_rows), reader)?);
        }
        if !all_finite(&seen.sum) {
            rows.refuse(range, f64::is_infinite)?;
        }
        Ok(seen)
    };
    let merge = |total: &mut Observed, part: Observed| {
        for i in (0..width).filter(|&i| part.weight[i] > 0.0) {
            if total.weight[i] == 0.0 {
                total.origin[i] = part.origin[i];
            }
            total.sum[i] += part.sum[i] + part.weight[i] * (part.origin[i] - total.origin[i]);
            total.weight[i] += part.weight[i];
        }
    };
    let segments = parallel::pieces(length, ((1 << 19) / width).max(64));
    let seen = parallel::reduce(segments, length as f64 * width as f64, observe, merge)?;
    let column = |seen: &Observed, i: usize| {
        (seen.origin[i] + seen.sum[i] / seen.weight[i], seen.weight[i] * rows.weight_unit())
    };
    Ok((0..width).map(|i| seen.as_ref().map_or((f64::NAN, 0.0), |seen| column(seen, i))).unzip())
}

#[pulp::with_simd(add = arch())]
#[inline(always)]
fn add_with<'a, S: Simd>(_simd: S, seen: &'a mut Observed, block: &'a Block<'a, f64>) {
    let width = seen.origin.len();
    for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
        let row_weight = block.weights.map_or(1.0, |weights| weights[index]);
        let columns = seen.origin.iter_mut().zip(&mut seen.sum).zip(&mut seen.weight);
        for (((origin, sum), weight), &value) in columns.zip(row) {
            *origin = if origin.is_nan() { value } else { *origin };
            *sum += if value.is_nan() { 0.0 } else { row_weight * (value - *origin) };
            *weight += if value.is_nan() { 0.0 } else { row_weight };
        }
    }
}
