//! Where rows come from. A source converts blocks as they are read and is never copied whole.

mod columns;
mod convert;
mod element;
mod mapped;
mod masked;
mod strided;
mod transpose;

use std::ops::Range;

pub use columns::{Bits, Chunk, Columns, Values};
use eigenpipe_runtime::Real;
use eigenpipe_runtime::kernel::Ahead;
pub use element::Element;
pub use mapped::{Mapped, map_rows};
pub use masked::Masked;
pub use strided::{Layout, Strided};

use crate::Result;
use crate::sparse::Sparse;

/// A slice that keeps its owner alive.
pub type Shared<T> = std::sync::Arc<dyn AsRef<[T]> + Send + Sync>;

/// The narrower float type that holds some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        }
    }

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    /// Multiply-adds a cycle on one core, for estimates of cost.
    pub(crate) fn throughput(self) -> f64 {
        match self {
            Self::Single => 16.0,
            Self::Double => 8.0,
        }
    }
}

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
            $crate::source::Floats::Single($out) => $body,
            $crate::source::Floats::Double($out) => $body,
        }
    };
}
pub(crate) use either_float;

/// A table of numbers, with NaN for a gap.
pub trait Source: Send + Sync {
    fn n_rows(&self) -> usize;
    fn n_columns(&self) -> usize;
    fn precision(&self) -> Precision;

    /// The precision that one column's values were rounded to.
    fn column_precision(&self, _column: usize) -> Precision {
        self.precision()
    }

    /// Writes a block to `out`, row after row with no gaps.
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
