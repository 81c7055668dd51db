use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;

use super::{Floats, Source, either_float};
use crate::Result;
use crate::precision::Precision;

/// `values`, with a missing value wherever `mask`, of the same shape, is not zero.
pub struct Masked {
    pub values: Arc<dyn Source>,
    pub mask: Arc<dyn Source>,
}

impl Masked {
    fn copy_as<T: Real>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        let mut mask = vec![0f32; out.len()];
        self.mask.copy(rows.clone(), columns.clone(), Floats::Single(&mut mask))?;
        self.values.copy(rows, columns, Floats::of(out))?;
        for (out, hidden) in out.iter_mut().zip(mask) {
            *out = if hidden == 0.0 { *out } else { T::nan() };
        }
        Ok(())
    }
}

impl Source for Masked {
    fn n_rows(&self) -> usize {
        self.values.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.values.n_columns()
    }

    fn precision(&self) -> Precision {
        self.values.precision()
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out))
    }
}
