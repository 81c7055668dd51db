//! A table whose columns are stored apart, each with its own type, chunks and nulls.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use eigenpipe_simd::Ahead;
use ndarray::ArrayView2;

use super::convert::{BAND, TILE, bands, transpose};
use super::{Element, Floats, Shared, Source, Strided, either_float};
use crate::precision::Precision;
use crate::{Error, Result};

/// Packed bits, lowest first, starting at bit `offset`.
pub struct Bits {
    pub bytes: Shared<u8>,
    pub offset: usize,
}

pub enum Values {
    /// One column.
    Numbers(Strided<'static>),
    Flags(Bits),
    /// Indices into a table of values. One that is null or out of range is a missing value.
    Coded(Box<Chunk>, Vec<f64>),
}

/// Consecutive entries of one column.
pub struct Chunk {
    pub length: usize,
    pub values: Values,
    /// Which entries are there, if any is not.
    pub valid: Option<Bits>,
}

struct Column {
    chunks: Vec<Chunk>,
    /// The row after each chunk.
    ends: Vec<usize>,
    precision: Precision,
    /// Its address, if it is one run of numbers with no nulls. That spares each block the search.
    whole: Option<(*const u8, Element)>,
}

// SAFETY: `whole` points into `chunks`, which are `Send` and `Sync`, and is only read.
unsafe impl Send for Column {}
// SAFETY: as above.
unsafe impl Sync for Column {}

pub struct Columns {
    columns: Vec<Arc<Column>>,
    rows: usize,
    precision: Precision,
    /// For prefetching: where the columns of the widest type are at the start of each chunk.
    starts: Vec<(usize, Vec<usize>)>,
}

impl Bits {
    fn each<T>(&self, first: usize, out: &mut [T], set: impl Fn(&mut T, bool)) {
        let bytes = (*self.bytes).as_ref();
        for (bit, out) in (self.offset + first..).zip(out) {
            set(out, bytes[bit / 8] >> (bit % 8) & 1 == 1);
        }
    }
}

impl Chunk {
    pub(super) fn copy<T: Real>(&self, first: usize, out: &mut [T]) -> Result<()> {
        match &self.values {
            Values::Numbers(numbers) => {
                numbers.copy(first..first + out.len(), 0..1, Floats::of(out))?
            }
            Values::Flags(flags) => {
                flags.each(first, out, |out, flag| *out = if flag { T::one() } else { T::zero() });
            }
            Values::Coded(indices, table) => {
                indices.copy(first, out)?;
                for out in &mut *out {
                    let value =
                        table.get(out.widen() as u32 as usize).filter(|_| *out >= T::zero());
                    *out = value.map_or(T::nan(), |&value| T::of(value));
                }
            }
        }
        if let Some(valid) = &self.valid {
            valid.each(first, out, |out, valid| *out = if valid { *out } else { T::nan() });
        }
        Ok(())
    }
}

impl Column {
    /// Where `rows` are, if they are adjacent numbers. With `nulls`, some of them may be missing.
    fn address(&self, rows: Range<usize>, nullable: bool) -> Option<(*const u8, Element)> {
        let index = self.ends.partition_point(|&end| end <= rows.start);
        let (chunk, end) = (self.chunks.get(index)?, self.ends[index]);
        let Values::Numbers(numbers) = &chunk.values else { return None };
        let is_whole = rows.end <= end
            && numbers.n_rows() == chunk.length
            && (nullable || chunk.valid.is_none());
        numbers.column_from(rows.start + chunk.length - end).filter(|_| is_whole)
    }

    fn copy<T: Real>(&self, rows: Range<usize>, out: &mut [T]) -> Result<()> {
        let (mut row, mut index) =
            (rows.start, self.ends.partition_point(|&end| end <= rows.start));
        while row < rows.end {
            let (chunk, end) = (&self.chunks[index], self.ends[index].min(rows.end));
            let (first, out) = (
                row + chunk.length - self.ends[index],
                &mut out[row - rows.start..end - rows.start],
            );
            chunk.copy(first, out)?;
            (row, index) = (end, index + 1);
        }
        Ok(())
    }
}

impl Columns {
    /// The columns as a source: one array, if they turn out to be evenly spaced parts of one.
    ///
    /// # Errors
    /// If a column does not have `rows` entries.
    pub fn source(columns: Vec<Vec<Chunk>>, rows: usize) -> Result<Arc<dyn Source>> {
        let column = |chunks: Vec<Chunk>| {
            let ends: Vec<usize> = chunks
                .iter()
                .scan(0, |end, chunk| Some(*end + chunk.length).inspect(|next| *end = *next))
                .collect();
            if ends.last().unwrap_or(&0) != &rows {
                return Err(Error::Invalid(format!(
                    "the columns differ in length: not all have {rows} entries"
                )));
            }
            let precision = match chunks.first().map(|chunk| &chunk.values) {
                Some(Values::Numbers(numbers)) => numbers.precision(),
                Some(Values::Coded(..)) => Precision::Double,
                _ => Precision::Single,
            };
            let column = Column { chunks, ends, precision, whole: None };
            Ok(Arc::new(Column { whole: column.address(0..rows, false), ..column }))
        };
        Ok(Self::joined(columns.into_iter().map(column).collect::<Result<_>>()?, rows))
    }

    fn joined(columns: Vec<Arc<Column>>, rows: usize) -> Arc<dyn Source> {
        let precision =
            columns.iter().map(|column| column.precision).max().unwrap_or(Precision::Double);
        let plain = columns.iter().map(|column| match &column.chunks[..] {
            [Chunk { values: Values::Numbers(numbers), valid: None, .. }] => Some(numbers),
            _ => None,
        });
        match plain.collect::<Option<Vec<_>>>().and_then(|plain| Strided::side_by_side(&plain)) {
            // SAFETY: the layout covers the columns' entries and no others, and they keep them alive.
            Some(layout) => Arc::new(unsafe { Strided::new(layout, Box::new(columns)) }),
            None => Arc::new(Self {
                starts: chunk_starts(&columns, precision),
                columns,
                rows,
                precision,
            }),
        }
    }

    fn copy_as<T: Real>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        const HEIGHT: usize = 256;
        let (columns, width) = (&self.columns[columns.clone()], columns.len());
        // Columns that cannot be transposed where they are pass through here.
        let mut staged = Vec::new();
        for (top, out) in rows.clone().step_by(HEIGHT).zip(out.chunks_mut(HEIGHT * width)) {
            let rows = top..top + out.len() / width;
            for band in bands(width) {
                let (group, out) = (&columns[band.clone()], &mut out[band.start..]);
                let mut starts = [std::ptr::null(); BAND];
                if let Some(element) =
                    alike(group, rows.clone(), &mut starts).filter(|_| group.len() >= TILE)
                {
                    // SAFETY: `alike` found that many adjacent entries at each address.
                    unsafe { transpose(&starts[..group.len()], element, rows.len(), out, width) };
                    continue;
                }
                staged.resize(group.len() * rows.len(), T::zero());
                for (column, staged) in group.iter().zip(staged.chunks_exact_mut(rows.len())) {
                    column.copy(rows.clone(), staged)?;
                }
                let view = ArrayView2::from_shape((group.len(), rows.len()), &staged)
                    .expect("resized to fit");
                Strided::from_view(view.reversed_axes()).copy_into(
                    0..rows.len(),
                    0..group.len(),
                    out,
                    width,
                );
            }
        }
        Ok(())
    }
}

/// The type of the columns if they share one and their `rows` can be read in place, at `starts`.
fn alike(columns: &[Arc<Column>], rows: Range<usize>, starts: &mut [*const u8]) -> Option<Element> {
    let mut shared = None;
    for (column, start) in columns.iter().zip(starts) {
        let (address, element) = match column.whole {
            Some((start, element)) => (start.wrapping_add(rows.start * element.size()), element),
            None => column.address(rows.clone(), false)?,
        };
        *start = (*shared.get_or_insert(element) == element).then_some(address)?;
    }
    shared
}

fn chunk_starts(columns: &[Arc<Column>], precision: Precision) -> Vec<(usize, Vec<usize>)> {
    let at = |row: usize| {
        let places = columns.iter().filter_map(|column| column.address(row..row, true));
        (
            row,
            places
                .filter(|(_, element)| element.size() == precision.size())
                .map(|(start, _)| start.addr())
                .collect(),
        )
    };
    std::iter::once(&0)
        .chain(columns.iter().take(1).flat_map(|column| &column.ends))
        .copied()
        .map(at)
        .collect()
}

impl Source for Columns {
    fn n_rows(&self) -> usize {
        self.rows
    }

    fn n_columns(&self) -> usize {
        self.columns.len()
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn column_precision(&self, column: usize) -> Precision {
        self.columns[column].precision
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out))
    }

    fn select(&self, columns: &[usize]) -> Option<Arc<dyn Source>> {
        Some(Self::joined(columns.iter().map(|&at| self.columns[at].clone()).collect(), self.rows))
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead<'_> {
        let (first, starts) =
            &self.starts[self.starts.partition_point(|(first, _)| *first <= rows.start) - 1];
        Ahead::scattered(
            starts,
            (rows.start - first) * self.precision.size(),
            rows.len() * self.precision.size(),
        )
    }

    fn copy_height(&self) -> usize {
        ((1 << 15) / self.columns.len().max(1)).clamp(96, 240)
    }
}
