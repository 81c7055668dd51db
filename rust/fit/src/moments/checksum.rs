//! Sums by which two passes over a source can be compared, in whatever order they saw its rows.

use ndarray::Array2;

use crate::data::{Reader, Rows};
use crate::{Result, parallel};

/// For each column, `Σ w x` in the first row and `Σ w |x|` in the second, over finite values.
pub fn checksum(rows: &Rows) -> Result<Array2<f64>> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
    let sum = |reader: &mut Reader, range: std::ops::Range<usize>| {
        let mut totals = Array2::zeros((2, width));
        let (sums, sizes) = totals.as_slice_mut().expect("row-major").split_at_mut(width);
        if let Some(sparse) = rows.source.sparse() {
            let (mut buffer, mut widened) = (Default::default(), Vec::new());
            let weights = rows.weights(range.clone(), &mut buffer)?;
            for (index, row) in range.enumerate() {
                let weight = weights.as_ref().map_or(1.0, |weights| weights[index]);
                let (columns, values) = sparse.row(row, &mut widened);
                for (&column, &value) in columns.iter().zip(values) {
                    sums[column as usize] += weight * finite(value);
                    sizes[column as usize] += weight * finite(value).abs();
                }
            }
            return Ok(totals);
        }
        for piece in parallel::pieces(range.len(), 2048 / width) {
            let block = rows.read(range.start + piece.start..range.start + piece.end, reader)?;
            for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
                let weight = block.weights.map_or(1.0, |weights| weights[index]);
                for ((sum, size), &value) in sums.iter_mut().zip(&mut *sizes).zip(row) {
                    *sum += weight * finite(value);
                    *size += weight * finite(value).abs();
                }
            }
        }
        Ok(totals)
    };
    let entries = rows.source.sparse().map_or(length * width, |sparse| sparse.nnz());
    let segments = (entries / (64 * width).max(1 << 19)).max(1);
    let pieces = parallel::pieces(length, length.div_ceil(segments));
    let totals = parallel::reduce(pieces, entries as f64, sum, |ours, theirs| *ours += &theirs)?;
    Ok(totals.map_or_else(|| Array2::zeros((2, width)), |totals| totals * rows.weight_unit()))
}
