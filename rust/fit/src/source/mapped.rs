use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::kernel::Ahead;
use eigenpipe_runtime::{Model, Real};

use super::{Floats, Precision, Source, either_float};
use crate::Result;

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
        let (inputs, outputs) = (self.model.n_inputs(), self.model.n_outputs());
        if columns.len() < outputs {
            let mut whole = vec![T::zero(); rows.len() * outputs];
            self.copy_as(rows, 0..outputs, &mut whole)?;
            for (out, row) in out.chunks_exact_mut(columns.len()).zip(whole.chunks_exact(outputs)) {
                out.copy_from_slice(&row[columns.clone()]);
            }
        } else if let Some(values) = self.source.packed_as::<T>() {
            self.model.transform_unchecked(&values[rows.start * inputs..rows.end * inputs], out)?;
        } else {
            let step = self.model.block_rows::<T>().max(16).min(rows.len().max(1));
            let mut block = vec![T::zero(); step * inputs];
            for (first, out) in rows.step_by(step).zip(out.chunks_mut(step * outputs)) {
                let count = out.len() / outputs;
                self.source.copy_rows(first..first + count, &mut block[..count * inputs])?;
                self.model.transform_unchecked(&block[..count * inputs], out)?;
            }
        }
        Ok(())
    }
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
        if self.model.steps().iter().all(|step| step.is_per_column()) {
            self.source.column_precision(column)
        } else {
            self.source.precision()
        }
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out))
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead {
        self.source.ahead(rows)
    }

    fn splits_by_column(&self) -> bool {
        false
    }
}
