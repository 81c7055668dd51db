//! Rows whose indicator columns are known by the position of each 1, and are not formed.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::{Compact, Slot};
use eigenpipe_simd::Buffer;

use super::sparse::Data;
use super::{Source, Sparse};
use crate::{Result, memory, parallel};

const BLOCK_ROWS: usize = 192;

/// Up to this many columns, a table of co-occurrences is cheaper than iterating on `nnz` stored
/// entries, each of which costs about as much as ten entries of the table.
fn most_dense_columns(nnz: usize) -> usize {
    (10 * nnz).isqrt().clamp(500, 3000)
}

pub struct CompactRows<'a> {
    pub source: &'a dyn Source,
    pub model: Compact,
}

impl<'a> CompactRows<'a> {
    /// The compact form of `source`, if it ends by forming indicators.
    pub fn of(source: &'a dyn Source) -> Option<Self> {
        let (source, model) = source.mapping().filter(|(_, model)| model.has_lookup())?;
        Some(Self { source, model: model.compact()? })
    }

    /// Calls `visit` with each row's number and its slots, which bad input leaves not finite.
    pub fn for_each_row(
        &self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let (inputs, slots) = (self.source.n_columns(), self.model.slots.len());
        let (mut read, mut mapped) = (Buffer::default(), Buffer::default());
        for first in rows.clone().step_by(BLOCK_ROWS) {
            let block = first..rows.end.min(first + BLOCK_ROWS);
            let (values, out) = (read.take(block.len() * inputs), mapped.take(block.len() * slots));
            self.source.copy_rows(block.clone(), values)?;
            self.model.transform(block.len(), values, out);
            block.zip(out.chunks_exact(slots)).for_each(|(row, slots)| visit(row, slots));
        }
        Ok(())
    }

    /// Each slot with the position of its first output.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, usize)> {
        let slots = self.model.slots.iter();
        slots.scan(0, |end, &slot| Some((slot, std::mem::replace(end, *end + slot.width()))))
    }

    /// The rows as a sparse matrix, if they are wide and their indicators have not been shifted.
    pub fn to_sparse(&self) -> Result<Option<Sparse>> {
        let (map, slots) = (&self.model.map, self.slots().collect::<Vec<_>>());
        let is_shifted = |&(slot, first): &(Slot, usize)| {
            let mut columns = first..first + slot.width();
            slot != Slot::Value && columns.any(|at| map.center[at] != 0.0 || map.offset[at] != 0.0)
        };
        let (length, width) = (self.source.n_rows(), map.n_outputs());
        let nnz = length * slots.len();
        if width <= most_dense_columns(nnz).max(4 * slots.len()) || slots.iter().any(is_shifted) {
            return Ok(None);
        }
        memory::require(1.5 * nnz as f64, || format!("Encoding {length} rows"), "Use fewer rows.")?;
        let (mut indices, mut data) = (vec![0_i32; nnz], vec![0.0; nnz]);
        let size = 4096 * slots.len();
        let parts = indices.chunks_mut(size).zip(data.chunks_mut(size)).enumerate();
        parallel::for_each(parts, 50.0 * nnz as f64, |(): &mut (), (part, (indices, data))| {
            let rows = part * 4096..part * 4096 + data.len() / slots.len();
            let mut entries = indices.iter_mut().zip(data);
            self.for_each_row(rows, |_, values| {
                for ((&value, &(slot, first)), entry) in values.iter().zip(&slots).zip(&mut entries)
                {
                    let (at, value) = match slot {
                        Slot::Indicators(width) if value < width as f64 => {
                            (first + value as usize, 1.0)
                        }
                        Slot::Indicators(_) if value.is_finite() => (first, 0.0),
                        _ => (first, value),
                    };
                    (*entry.0, *entry.1) =
                        (at as i32, (value - map.center[at]) * map.scale[at] + map.offset[at]);
                }
            })
        })?;
        let indptr: Vec<i64> = (0..=length).map(|row| (row * slots.len()) as i64).collect();
        Sparse::new(width, Arc::new(indptr), Arc::new(indices), Data::Double(Arc::new(data)))
            .map(Some)
    }
}
