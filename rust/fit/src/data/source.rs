//! A table of numbers that is read block by block.

use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_simd::Ahead;

use crate::Result;
use crate::data::Sparse;
use crate::precision::Precision;

/// A slice that keeps its owner alive.
pub type Shared<T> = std::sync::Arc<dyn AsRef<[T]> + Send + Sync>;

/// A block of either float type to be filled.
pub enum Floats<'a> {
    Single(&'a mut [f32]),
    Double(&'a mut [f64]),
}

impl<'a> Floats<'a> {
    pub fn of<T: Real>(values: &'a mut [T]) -> Self {
        if T::IS_F32 {
            Self::Single(bytemuck::cast_slice_mut(values))
        } else {
            Self::Double(bytemuck::cast_slice_mut(values))
        }
    }
}

/// Evaluates one expression for whichever slice a [`Floats`] holds.
macro_rules! either_float {
    ($floats:expr, $out:ident => $body:expr) => {
        match $floats {
            $crate::data::Floats::Single($out) => $body,
            $crate::data::Floats::Double($out) => $body,
        }
    };
}
pub(crate) use either_float;

/// A table of numbers, with NaN for a missing value.
pub trait Source: Send + Sync {
    fn n_rows(&self) -> usize;
    fn n_columns(&self) -> usize;
    fn precision(&self) -> Precision;

    /// The precision that one column's values were rounded to.
    fn column_precision(&self, _column: usize) -> Precision {
        self.precision()
    }

    /// Writes a block to `out`, row after row with no padding.
    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()>;

    /// All the values, if they are aligned row-major floats of [`Source::precision`].
    fn packed(&self) -> Option<&[u8]> {
        None
    }

    /// Whether every value is an 8-bit integer.
    fn holds_bytes(&self) -> bool {
        false
    }

    /// The stored entries, if the source is sparse.
    fn sparse(&self) -> Option<&Sparse> {
        None
    }

    /// Some of the columns, if they can be read with no cost for the others.
    fn select(&self, _columns: &[usize]) -> Option<std::sync::Arc<dyn Source>> {
        None
    }

    /// The source and the model that these rows come from, if they are mapped.
    fn mapping(&self) -> Option<(&dyn Source, &eigenpipe_runtime::Model)> {
        None
    }

    /// The memory that holds `rows`, as far as that is worth prefetching.
    fn ahead(&self, _rows: Range<usize>) -> Ahead<'_> {
        Ahead::default()
    }

    /// The fewest rows that are worth copying at a time.
    fn copy_height(&self) -> usize {
        1
    }

    /// Whether some of the columns can be read for less than all of them.
    fn splits_by_column(&self) -> bool {
        true
    }
}

impl dyn Source + '_ {
    /// All the values, if they can be read as `T` in place.
    pub fn packed_as<T: Real>(&self) -> Option<&[T]> {
        let matches = T::IS_F32 == (self.precision() == Precision::Single);
        self.packed().filter(|_| matches).map(bytemuck::cast_slice)
    }

    /// Copies whole rows.
    pub fn copy_rows<T: Real>(&self, rows: Range<usize>, out: &mut [T]) -> Result<()> {
        self.copy(rows, 0..self.n_columns(), Floats::of(out))
    }
}
