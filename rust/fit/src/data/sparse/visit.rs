//! Loops over the stored entries of weighted rows.

use std::ops::Range;

use eigenpipe_simd::Buffer;

use super::Sparse;
use crate::data::{Rows, Source};
use crate::{Result, parallel};

/// Entries that are widened to `f64` at a time.
const CHUNK: usize = 2048;

/// Calls `visit(row, weight, columns, values)` for each row of `range` whose weight is above 0.
pub(crate) fn each_row(
    sparse: &Sparse,
    rows: &Rows,
    range: Range<usize>,
    mut visit: impl FnMut(usize, f64, &[i32], &[f64]) -> Result<()>,
) -> Result<()> {
    let (mut buffer, mut widened) = (Buffer::default(), Vec::new());
    let weights = rows.weights(range.clone(), &mut buffer)?;
    let indptr = (*sparse.indptr).as_ref();
    let height = (CHUNK * range.len() / sparse.span(range.clone()).len().max(1)).max(1);
    for first in range.clone().step_by(height) {
        let chunk = first..range.end.min(first + height);
        let (mut columns, mut values) = sparse.entries(sparse.span(chunk.clone()), &mut widened);
        for row in chunk {
            let length = ..(indptr[row + 1] - indptr[row]) as usize;
            let own = columns.split_off(length).zip(values.split_off(length));
            let (columns, values) = own.expect("the chunk holds this row");
            let weight = weights.as_ref().map_or(1.0, |weights| weights[row - range.start]);
            if weight > 0.0 {
                visit(row, weight, columns, values)?;
            }
        }
    }
    Ok(())
}

/// Calls `visit(weight, column, value)` for the same entries, in one loop if there are no weights.
pub(crate) fn each_entry(
    sparse: &Sparse,
    rows: &Rows,
    range: Range<usize>,
    mut visit: impl FnMut(f64, usize, f64),
) -> Result<()> {
    let mut visit_all = |weight, columns: &[i32], values: &[f64]| {
        columns
            .iter()
            .zip(values)
            .for_each(|(&column, &value)| visit(weight, column as usize, value));
        Ok(())
    };
    if rows.is_weighted() {
        return each_row(sparse, rows, range, |_, weight, columns, values| {
            visit_all(weight, columns, values)
        });
    }
    let (span, mut widened) = (sparse.span(range), Vec::new());
    span.clone().step_by(CHUNK).try_for_each(|first| {
        let (columns, values) = sparse.entries(first..span.end.min(first + CHUNK), &mut widened);
        visit_all(1.0, columns, values)
    })
}

/// Runs of rows, each with enough `work` to repay a partial result of `size` values.
pub(crate) fn segments(
    sparse: &Sparse,
    work: f64,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let count =
        ((work / (16.0 * size as f64 + 1e5)) as usize).clamp(1, 16.max((work / 1e8) as usize));
    parallel::pieces(
        sparse.n_rows(),
        sparse.n_rows().div_ceil(if count > 1 { count & !1 } else { 1 }),
    )
}
