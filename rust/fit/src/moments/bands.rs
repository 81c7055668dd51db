//! The moments of single columns of wide rows, a band of columns at a time.
//!
//! A band's sums stay in cache, and threads share the bands however few the rows are.

use std::ops::Range;
use std::sync::Arc;

use super::dense::{Blocking, Workspace};
use super::{Moments, sparse};
use crate::data::{Floats, Rows, Source, Sparse};
use crate::precision::Precision;
use crate::{Error, Result, parallel};

const WIDTH: usize = 2048;

/// Neighbouring columns of a source.
struct Band {
    source: Arc<dyn Source>,
    columns: Range<usize>,
}

impl Source for Band {
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.columns.len()
    }

    fn precision(&self) -> Precision {
        self.source.precision()
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        let first = self.columns.start;
        self.source.copy(rows, first + columns.start..first + columns.end, out)
    }
}

/// `None` unless the rows are wide, and for a bad value.
pub fn of_dense(rows: &Rows, whole: &Blocking) -> Result<Option<Moments>> {
    let Blocking { length, width, .. } = *whole;
    let is_wide = width >= 2 * WIDTH.max(2 * length);
    if whole.comoments || !is_wide || !rows.source.splits_by_column() {
        return Ok(None);
    }
    joined(width, WIDTH, whole.cycles(), |workspace: &mut Workspace, columns| {
        let shape = [length, columns.len()];
        let band = rows.with_source(Arc::new(Band { source: rows.source.clone(), columns }));
        Blocking::new(shape, false, whole.form, 1).summarize(&band, 0..length, workspace)
    })
}

/// `None` unless the rows are wide and their columns hold few entries, and for a bad value.
pub fn of_sparse(stored: &Sparse, rows: &Rows) -> Result<Option<Moments>> {
    let (length, width, nnz) = (stored.n_rows(), stored.n_columns(), stored.nnz());
    // Each band is searched for in every row, which must stay a small part of the work.
    let bands = ((nnz + width) / (16 * length)).min(width / (2 * WIDTH));
    if bands < 4 || nnz > 32 * width {
        return Ok(None);
    }
    joined(width, width.div_ceil(bands), 30.0 * nnz as f64, |(): &mut (), columns| {
        sparse::column_moments(&stored.band(columns), rows)
    })
}

/// The moments of each `band` of columns side by side. A bad value gives `None`, since only whole
/// rows locate it.
fn joined<State: Default>(
    width: usize,
    band: usize,
    cycles: f64,
    summarize: impl Fn(&mut State, Range<usize>) -> Result<Moments> + Sync,
) -> Result<Option<Moments>> {
    let fill = || {
        // The counts and the weights are those of any one column.
        let mut moments = summarize(&mut State::default(), 0..1)?;
        let mut parts = moments.vectors().map(|all| {
            *all = vec![0.0; width];
            all.chunks_mut(band)
        });
        let bands = parallel::pieces(width, band)
            .map(|columns| (columns, parts.each_mut().map(|own| own.next().expect("a band"))));
        parallel::for_each(bands, cycles + 20.0 * width as f64, |state, (columns, parts)| {
            let mut found = summarize(state, columns)?;
            parts.into_iter().zip(found.vectors()).for_each(|(to, from)| to.copy_from_slice(from));
            Ok(())
        })?;
        Ok(moments)
    };
    match fill() {
        Err(Error::Runtime(_)) => Ok(None),
        found => found.map(Some),
    }
}
