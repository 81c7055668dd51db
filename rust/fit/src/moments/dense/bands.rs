//! The moments of single columns of wide rows, a band of columns at a time.
//!
//! A band's sums stay in cache, and threads share the bands however few the rows are.

use std::ops::Range;
use std::sync::Arc;

use super::{Blocking, Workspace};
use crate::data::{Floats, Rows, Source};
use crate::moments::Moments;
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

/// `None` unless the rows are wide, and for a bad value, which only whole rows locate.
pub fn by_column_bands(rows: &Rows, whole: &Blocking) -> Result<Option<Moments>> {
    let Blocking { length, width, .. } = *whole;
    let is_wide = width >= 2 * WIDTH.max(2 * length);
    if whole.comoments || !is_wide || !rows.source.splits_by_column() {
        return Ok(None);
    }
    let summarize = |columns: Range<usize>, workspace: &mut Workspace| {
        let shape = [length, columns.len()];
        let band = rows.with_source(Arc::new(Band { source: rows.source.clone(), columns }));
        Blocking::new(shape, false, whole.form, 1).summarize(&band, 0..length, workspace)
    };
    let fill = || {
        // The counts and the weights are those of any one column.
        let mut moments = summarize(0..1, &mut Workspace::default())?;
        let mut parts = moments.vectors().map(|all| {
            *all = vec![0.0; width];
            all.chunks_mut(WIDTH)
        });
        let bands = parallel::pieces(width, WIDTH)
            .map(|columns| (columns, parts.each_mut().map(|own| own.next().expect("a band"))));
        let cycles = whole.cycles() + 20.0 * width as f64;
        parallel::for_each(bands, cycles, |workspace, (columns, parts)| {
            let mut found = summarize(columns, workspace)?;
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
