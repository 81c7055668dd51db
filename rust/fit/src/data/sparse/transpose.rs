//! The transpose of a sparse matrix.

use std::sync::Arc;

use super::{Data, Sparse, require_room};
use crate::precision::Precision;
use crate::{Result, parallel};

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
        let (mut places, mut indptr, mut stored) = (vec![usize::MAX; self.width], vec![0], 0);
        for &column in columns {
            places[column] = stored;
            stored += counts[column];
            indptr.push(stored as i64);
        }
        let (mut indices, mut entries) = (vec![0; stored], vec![0.0; stored]);

        // Each thread fills the rows of a band of columns, and looks for that band in every row.
        let worth = if columns.is_sorted() { stored / (3 * rows.len() + 1) } else { 1 };
        let band_size = stored.div_ceil(worth.clamp(1, parallel::count())).max(1);
        let (mut bands, mut line) = (Vec::new(), 0);
        let (mut rest, mut low) = ((&mut indices[..], &mut entries[..], &mut places[..]), 0);
        while line < columns.len() {
            let start = indptr[line] as usize;
            line += indptr[line..columns.len()]
                .partition_point(|&at| (at as usize) < start + band_size);
            line = if indptr[line] as usize == stored { columns.len() } else { line };
            let high = columns.get(line).copied().unwrap_or(self.width);
            let length = indptr[line] as usize - start;
            let (indices, entries) =
                (rest.0.split_off_mut(..length), rest.1.split_off_mut(..length));
            let parts = indices.zip(entries).zip(rest.2.split_off_mut(..high - low));
            bands.push((start, low..high, parts.expect("the bands share out the whole")));
            low = high;
        }
        let (single, double): (Option<&[f32]>, &[f64]) = match &self.data {
            Data::Single(values) => (Some((**values).as_ref()), &[]),
            Data::Double(values) => (None, (**values).as_ref()),
        };
        parallel::for_each(
            bands.into_iter(),
            12.0 * stored as f64,
            |(): &mut (), (start, band, ((indices, entries), places))| {
                let all = (*self.indices).as_ref();
                for (index, &(row, factor)) in rows.iter().enumerate() {
                    for at in self.span_within(row, &band) {
                        let (column, place) =
                            (all[at] as usize, &mut places[all[at] as usize - band.start]);
                        if *place != usize::MAX {
                            let value = match (single, double) {
                                (Some(values), _) => f64::from(values[at]),
                                (_, values) => values[at],
                            };
                            indices[*place - start] = index as i32;
                            entries[*place - start] = value * scale[column] * factor;
                            *place += 1;
                        }
                    }
                }
                Ok(())
            },
        )?;
        Ok(Self {
            width: rows.len(),
            indptr: Arc::new(indptr),
            indices: Arc::new(indices),
            data: Data::Double(Arc::new(entries)),
            precision: Precision::Double,
        })
    }
}
