//! A table that is put together from others, which stay where they are.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use eigenpipe_simd::Ahead;

use super::{Floats, Source, Strided, either_float};
use crate::precision::Precision;
use crate::{Error, Result};

/// Arrays of one width, one below the other, such as the chunks of a column of vectors.
pub struct Stacked {
    blocks: Vec<Strided<'static>>,
    /// The row after each block.
    ends: Vec<usize>,
    precision: Precision,
    /// For prefetching, if each block is one row: where each is, and the bytes of the first.
    lone_rows: Option<(Vec<usize>, usize)>,
}

impl Stacked {
    /// # Errors
    /// Unless there is a block, and all have one width.
    pub fn source(mut blocks: Vec<Strided<'static>>) -> Result<Arc<dyn Source>> {
        let width = blocks.first().map(Source::n_columns);
        if width.is_none() || blocks.iter().any(|block| Some(block.n_columns()) != width) {
            return Err(Error::Invalid("the blocks of rows differ in width".into()));
        }
        if blocks.len() == 1 {
            return Ok(Arc::new(blocks.remove(0)));
        }
        let precision = blocks.iter().map(Source::precision).max().expect("there is a block");
        let ends = blocks.iter().scan(0, |end, block| {
            *end += block.n_rows();
            Some(*end)
        });
        let lone = |block: &Strided| {
            block.bytes(0..1).filter(|_| block.n_rows() == 1).map(|row| row.as_ptr().addr())
        };
        let starts = blocks.iter().map(lone).collect::<Option<Vec<_>>>();
        let lone_rows = starts.zip(blocks[0].bytes(0..1).map(<[u8]>::len));
        Ok(Arc::new(Self { ends: ends.collect(), blocks, precision, lone_rows }))
    }

    /// Each block that has some of `rows`, with its own numbers for those.
    fn parts(&self, rows: Range<usize>) -> impl Iterator<Item = (&Strided<'static>, Range<usize>)> {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        self.blocks[first..].iter().zip(&self.ends[first..]).map_while(move |(block, &end)| {
            let start = end - block.n_rows();
            (start < rows.end)
                .then(|| (block, rows.start.max(start) - start..rows.end.min(end) - start))
        })
    }

    fn copy_as<T: Real>(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [T]) {
        let (mut at, width) = (0, columns.len());
        for (block, rows) in self.parts(rows) {
            block.copy_into(rows.clone(), columns.clone(), &mut out[at..], width);
            at += rows.len() * width;
        }
    }
}

impl Source for Stacked {
    fn n_rows(&self) -> usize {
        self.ends[self.ends.len() - 1]
    }

    fn n_columns(&self) -> usize {
        self.blocks[0].n_columns()
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out));
        Ok(())
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead<'_> {
        if let Some((starts, bytes)) = &self.lone_rows {
            return Ahead::scattered(starts.get(rows).unwrap_or_default(), 0, *bytes);
        }
        self.parts(rows).next().map_or_else(Ahead::default, |(block, rows)| block.ahead(rows))
    }
}

/// Ranges of the columns of several tables, side by side.
pub struct Joined(Vec<(Arc<dyn Source>, Range<usize>)>);

impl Joined {
    /// # Errors
    /// Unless there is a part, all have one length, and each has its columns.
    pub fn source(parts: Vec<(Arc<dyn Source>, Range<usize>)>) -> Result<Arc<dyn Source>> {
        let rows = parts.first().map(|(source, _)| source.n_rows());
        let fits = |(source, columns): &(Arc<dyn Source>, Range<usize>)| {
            Some(source.n_rows()) == rows
                && !columns.is_empty()
                && columns.end <= source.n_columns()
        };
        if rows.is_none() || !parts.iter().all(fits) {
            return Err(Error::Invalid("the columns differ in length".into()));
        }
        Ok(match &parts[..] {
            [(source, columns)] if columns.len() == source.n_columns() => source.clone(),
            _ => Arc::new(Self(parts)),
        })
    }

    fn copy_as<T: Real>(
        &self,
        rows: Range<usize>,
        wanted: Range<usize>,
        out: &mut [T],
    ) -> Result<()> {
        /// The values that pass through the staging block at a time, so that it stays in cache.
        const STAGED: usize = 1 << 12;
        let (width, mut first, mut staged) = (wanted.len(), 0, Vec::new());
        for (source, columns) in &self.0 {
            let shared = wanted.start.max(first)..wanted.end.min(first + columns.len());
            let own = columns.start + shared.start - first
                ..columns.start + shared.end.max(shared.start) - first;
            first += columns.len();
            if own.is_empty() {
                continue;
            }
            let height = (STAGED / own.len()).max(source.copy_height());
            for (top, out) in rows.clone().step_by(height).zip(out.chunks_mut(height * width)) {
                staged.resize(out.len() / width * own.len(), T::zero());
                source.copy(top..top + out.len() / width, own.clone(), Floats::of(&mut staged))?;
                for (out, row) in out.chunks_exact_mut(width).zip(staged.chunks_exact(own.len())) {
                    out[shared.start - wanted.start..][..own.len()].copy_from_slice(row);
                }
            }
        }
        Ok(())
    }
}

impl Source for Joined {
    fn n_rows(&self) -> usize {
        self.0[0].0.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.0.iter().map(|(_, columns)| columns.len()).sum()
    }

    fn precision(&self) -> Precision {
        self.0.iter().map(|(source, _)| source.precision()).max().expect("there is a part")
    }

    fn column_precision(&self, mut column: usize) -> Precision {
        for (source, columns) in &self.0 {
            if column < columns.len() {
                return source.column_precision(columns.start + column);
            }
            column -= columns.len();
        }
        self.precision()
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out))
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead<'_> {
        let widest = self.0.iter().max_by_key(|(_, columns)| columns.len());
        widest.expect("there is a part").0.ahead(rows)
    }
}
