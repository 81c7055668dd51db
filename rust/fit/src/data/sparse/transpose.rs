//! The transpose of a sparse matrix.

use std::sync::Arc;

use super::{Data, Sparse, require_room};
use crate::Result;
use crate::precision::Precision;

impl Sparse {
    /// A row for each of `columns` and a column for each of `rows`. Each entry is multiplied by
    /// the factor that comes with its row, and by the `scale` of its column.
    pub(crate) fn transposed(
        &self,
        rows: &[(usize, f64)],
        columns: &[usize],
        scale: &[f64],
    ) -> Result<Self> {
        require_room(self.nnz())?;
        let mut counts = vec![0; self.width];
        for &(row, _) in rows {
            for &column in &(*self.indices).as_ref()[self.span(row..row + 1)] {
                counts[column as usize] += 1;
            }
        }
        // Where the next entry of each wanted column goes.
        let (mut places, mut indptr, mut stored) = (vec![None; self.width], vec![0], 0);
        for &column in columns {
            places[column] = Some(stored);
            stored += counts[column];
            indptr.push(stored as i64);
        }
        let (mut indices, mut entries, mut widened) =
            (vec![0; stored], vec![0.0; stored], Vec::new());
        for (index, &(row, factor)) in rows.iter().enumerate() {
            let (columns, values) = self.row(row, &mut widened);
            for (&column, value) in columns.iter().zip(values) {
                if let Some(place) = &mut places[column as usize] {
                    indices[*place] = index as i32;
                    entries[*place] = value * scale[column as usize] * factor;
                    *place += 1;
                }
            }
        }
        Ok(Self {
            width: rows.len(),
            indptr: Arc::new(indptr),
            indices: Arc::new(indices),
            data: Data::Double(Arc::new(entries)),
            precision: Precision::Double,
        })
    }
}
