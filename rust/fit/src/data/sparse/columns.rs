//! Sparse rows read column by column, for figures of single columns.

use eigenpipe_simd::Buffer;

use super::Sparse;
use crate::Result;
use crate::data::Rows;

/// The rows whose weight is above 0, by column.
pub struct SparseColumns {
    transposed: Sparse,
    /// The value of each column's entries that are not stored.
    pub implicit: Vec<f64>,
    /// The relative weight of each row.
    pub weights: Vec<f64>,
}

impl SparseColumns {
    /// `None` unless `rows` are sparse, or were so before steps that map each column by itself.
    pub fn of(rows: &Rows) -> Result<Option<Self>> {
        let Some((sparse, implicit)) = rows.stored()? else { return Ok(None) };
        let (length, width, mut buffer) = (rows.source.n_rows(), rows.width(), Buffer::default());
        let all = rows.weights(0..length, &mut buffer)?;
        let (kept, weights): (Vec<_>, _) = (0..length)
            .map(|row| ((row, 1.0), all.as_ref().map_or(1.0, |all| all[row])))
            .filter(|(_, weight)| *weight > 0.0)
            .unzip();
        let columns: Vec<usize> = (0..width).collect();
        let transposed = sparse.transposed(&kept, &columns, &vec![1.0; width])?;
        Ok(Some(Self { transposed, implicit, weights }))
    }

    pub fn nnz(&self) -> usize {
        self.transposed.nnz()
    }

    /// The positions in `weights`, and the values, of a column's stored entries.
    pub fn column<'a>(&'a self, at: usize, spare: &'a mut Vec<f64>) -> (&'a [i32], &'a [f64]) {
        self.transposed.row(at, spare)
    }
}
