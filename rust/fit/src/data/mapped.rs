use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::{Model, Real};
use eigenpipe_simd::{Ahead, Buffer};

use super::{Floats, Source, either_float};
use crate::precision::Precision;
use crate::{Error, Result};

/// A source as a model maps it, computed block by block. NaN and infinity flow through.
pub struct Mapped {
    pub source: Arc<dyn Source>,
    pub model: Model,
    pub precision: Precision,
}

impl Mapped {
    fn copy_as<T: Real>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        let outputs = self.model.n_outputs();
        if columns.len() < outputs {
            let mut whole = vec![T::zero(); rows.len() * outputs];
            self.copy_as(rows, 0..outputs, &mut whole)?;
            for (out, row) in out.chunks_exact_mut(columns.len()).zip(whole.chunks_exact(outputs)) {
                out.copy_from_slice(&row[columns.clone()]);
            }
            return Ok(());
        }
        map_rows(&self.model, &*self.source, rows.start, false, &mut Buffer::default(), out)
    }
}

/// Fills `out` with the images of the rows from `first` on. Unless `checked`, NaN and infinity
/// flow through.
pub fn map_rows<T: Real>(
    model: &Model,
    source: &dyn Source,
    first: usize,
    checked: bool,
    buffer: &mut Buffer,
    out: &mut [T],
) -> Result<()> {
    let (inputs, outputs) = (model.n_inputs(), model.n_outputs());
    if let Some(values) = source.packed_as::<T>() {
        let values = &values[first * inputs..][..out.len() / outputs * inputs];
        return model
            .transform_part(values, out, checked, None)
            .map_err(|error| Error::at_block(error, first));
    }
    let height = source.copy_height().next_multiple_of(model.block_rows::<T>());
    for (first, out) in (first..).step_by(height).zip(out.chunks_mut(height * outputs)) {
        let end = first + out.len() / outputs;
        let values = buffer.take((end - first) * inputs);
        source.copy_rows(first..end, values)?;
        let then = source.ahead(end..source.n_rows().min(end + height));
        model
            .transform_part(values, out, checked, Some(then))
            .map_err(|error| Error::at_block(error, first))?;
    }
    Ok(())
}

impl Source for Mapped {
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.model.n_outputs()
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn column_precision(&self, column: usize) -> Precision {
        let origin = self.model.origin(column);
        origin.map_or(self.source.precision(), |column| self.source.column_precision(column))
    }

    fn mapping(&self) -> Option<(&dyn Source, &Model)> {
        Some((&*self.source, &self.model))
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out))
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead<'_> {
        self.source.ahead(rows)
    }

    fn splits_by_column(&self) -> bool {
        false
    }
}
