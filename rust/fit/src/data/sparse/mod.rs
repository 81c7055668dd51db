//! Compressed sparse rows, and the passes that cost only their stored entries.
//!
//! Anything else reads them as a [`Source`], one dense block at a time.

mod columns;
mod products;
mod transpose;
mod visit;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use columns::SparseColumns;
use eigenpipe_runtime::{Affine, Real, Step, StoredMap};
pub(crate) use products::{LINE, SecondMoments, project, second_moment_product};
pub(crate) use visit::{each_entry, each_row, segments};

use crate::data::{Floats, Shared, Source, either_float};
use crate::precision::Precision;
use crate::{Error, Result, memory, parallel};
use eigenpipe_simd::elementwise::convert;

#[derive(Clone)]
pub enum Data {
    Single(Shared<f32>),
    Double(Shared<f64>),
}

#[derive(Clone)]
pub struct Sparse {
    width: usize,
    indptr: Shared<i64>,
    indices: Shared<i32>,
    data: Data,
    /// That of the input, whatever the entries have since been turned into.
    precision: Precision,
}

fn require_room(stored: usize) -> Result<()> {
    let what = || format!("A sparse matrix of {stored} entries");
    memory::require(1.5 * stored as f64, what, "Use fewer rows.")
}

/// Whether the columns of each row ascend and are below `width`.
///
/// A loop over each short row would mispredict its end, so all descents are counted at once, and
/// those between two rows must account for them.
fn is_sound(width: usize, bounds: &[i64], columns: &[i32]) -> bool {
    let used = bounds.last().and_then(|&end| columns.get(..end as usize));
    let Some(columns) = used.filter(|_| bounds[0] == 0 && bounds.is_sorted()) else { return false };
    let Some(last) = columns.len().checked_sub(1) else { return true };
    let descents = columns.iter().zip(&columns[1..]).filter(|(a, b)| a >= b).count();
    let starts_lower = |row: &&[i64]| {
        let first = (row[0] as usize).min(last);
        (row[0] < row[1]) & (first > 0) & (columns[first.saturating_sub(1)] >= columns[first])
    };
    // A negative column is a very large one here.
    let highest = columns.iter().fold(0, |highest, &column| highest.max(column as u32));
    (highest as usize) < width.min(1 << 31)
        && descents == bounds.windows(2).filter(starts_lower).count()
}

impl Sparse {
    /// Row `i` has the entries `indptr[i]..indptr[i + 1]`.
    ///
    /// # Errors
    /// Unless the columns of each row ascend and are below `width`.
    pub fn new(
        width: usize,
        indptr: Shared<i64>,
        indices: Shared<i32>,
        data: Data,
    ) -> Result<Self> {
        let (stored, precision) = match &data {
            Data::Single(entries) => ((**entries).as_ref().len(), Precision::Single),
            Data::Double(entries) => ((**entries).as_ref().len(), Precision::Double),
        };
        let (bounds, columns) = ((*indptr).as_ref(), (*indices).as_ref());
        if !is_sound(width, bounds, &columns[..stored.min(columns.len())]) {
            return Err(Error::Invalid(
                "the sparse matrix is corrupt: its indices are out of order or out of range".into(),
            ));
        }
        Ok(Self { width, indptr, indices, data, precision })
    }

    pub(crate) fn span(&self, rows: Range<usize>) -> Range<usize> {
        let indptr = (*self.indptr).as_ref();
        indptr[rows.start] as usize..indptr[rows.end] as usize
    }

    /// The entries of a row that lie in these `columns`.
    #[inline]
    fn span_within(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let span = self.span(row..row + 1);
        if columns.len() == self.width {
            return span;
        }
        let own = &(*self.indices).as_ref()[span.clone()];
        let place = |end| span.start + own.partition_point(|&column| (column as usize) < end);
        place(columns.start)..place(columns.end)
    }

    pub fn nnz(&self) -> usize {
        self.span(0..self.n_rows()).len()
    }

    /// The columns and values of a row's stored entries.
    #[inline]
    pub(crate) fn row<'a>(
        &'a self,
        row: usize,
        widened: &'a mut Vec<f64>,
    ) -> (&'a [i32], &'a [f64]) {
        self.entries(self.span(row..row + 1), widened)
    }

    #[inline]
    fn entries<'a>(
        &'a self,
        span: Range<usize>,
        widened: &'a mut Vec<f64>,
    ) -> (&'a [i32], &'a [f64]) {
        let values = match &self.data {
            Data::Double(entries) => &(**entries).as_ref()[span.clone()],
            Data::Single(entries) => {
                widened.clear();
                widened.extend(
                    (**entries).as_ref()[span.clone()].iter().map(|&value| f64::from(value)),
                );
                widened
            }
        };
        (&(*self.indices).as_ref()[span], values)
    }

    /// A copy in which `rebuild(columns, values, new_columns, new_values)` has appended each row.
    fn rebuilt(
        &self,
        stored: usize,
        rebuild: impl Fn(&[i32], &[f64], &mut Vec<i32>, &mut Vec<f64>),
    ) -> Result<Self> {
        require_room(stored)?;
        let (mut indptr, mut columns, mut values) =
            (vec![0], Vec::with_capacity(stored), Vec::with_capacity(stored));
        let mut widened = Vec::new();
        for row in 0..self.n_rows() {
            let (old_columns, old_values) = self.row(row, &mut widened);
            rebuild(old_columns, old_values, &mut columns, &mut values);
            indptr.push(values.len() as i64);
        }
        Ok(Self {
            indptr: Arc::new(indptr),
            indices: Arc::new(columns),
            data: Data::Double(Arc::new(values)),
            ..self.clone()
        })
    }

    /// Subtracts, entry by entry, the means that are too large to take off after multiplying.
    /// Such columns are mostly stored already. Returns the matrix and what was subtracted.
    pub(crate) fn shifted(&self, mean: &[f64], variance: &[f64]) -> Result<(Self, Vec<f64>)> {
        let shift: Vec<f64> = mean
            .iter()
            .zip(variance)
            .map(|(&mean, variance)| if mean * mean > 4.0 * variance { mean } else { 0.0 })
            .collect();
        Ok((self.less(&shift)?, shift))
    }

    /// The matrix with `shift` taken off each row, which stores every column that it moves.
    pub(crate) fn less(&self, shift: &[f64]) -> Result<Self> {
        let heavy: Vec<i32> =
            (0..self.width as i32).filter(|&column| shift[column as usize] != 0.0).collect();
        if heavy.is_empty() {
            return Ok(self.clone());
        }
        let stored = self.nnz() + heavy.len() * self.n_rows() / 4;
        self.rebuilt(stored, |old_columns, old_values, columns, values| {
            let mut at = 0;
            for &column in &heavy {
                let end = at + old_columns[at..].iter().take_while(|&&old| old < column).count();
                columns.extend_from_slice(&old_columns[at..end]);
                values.extend_from_slice(&old_values[at..end]);
                let is_stored = old_columns.get(end) == Some(&column);
                columns.push(column);
                values.push(if is_stored { old_values[end] } else { 0.0 } - shift[column as usize]);
                at = end + usize::from(is_stored);
            }
            columns.extend_from_slice(&old_columns[at..]);
            values.extend_from_slice(&old_values[at..]);
        })
    }

    /// A copy of neighbouring `columns`.
    pub(crate) fn band(&self, columns: Range<usize>) -> Self {
        let (mut indptr, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut widened = Vec::new();
        for row in 0..self.n_rows() {
            let (own, entries) = self.entries(self.span_within(row, &columns), &mut widened);
            indices.extend(own.iter().map(|column| column - columns.start as i32));
            values.extend_from_slice(entries);
            indptr.push(values.len() as i64);
        }
        Self {
            width: columns.len(),
            indptr: Arc::new(indptr),
            indices: Arc::new(indices),
            data: Data::Double(Arc::new(values)),
            precision: self.precision,
        }
    }

    /// The same entries as `map` makes them. With `less_implicit`, less what it makes of zeros.
    pub(crate) fn mapped(&self, map: &StoredMap, less_implicit: bool) -> Result<Self> {
        require_room(self.nnz())?;
        let (indptr, indices) = ((*self.indptr).as_ref(), (*self.indices).as_ref());
        let mut data = vec![0.0; self.nnz()];
        let (mut rest, height) = (&mut data[..], (2048 * self.n_rows() / self.nnz().max(1)).max(1));
        let runs = parallel::pieces(self.n_rows(), 16 * height).map(|rows| {
            let out = rest.split_off_mut(..self.span(rows.clone()).len());
            (rows, out.expect("the rows share out the entries"))
        });
        let less_implicit = less_implicit && !map.keeps_zeros();
        parallel::for_each(runs, 20.0 * self.nnz() as f64, |(): &mut (), (run, mut out)| {
            for first in run.clone().step_by(height) {
                let end = run.end.min(first + height);
                let span = self.span(first..end);
                let out = out.split_off_mut(..span.len()).expect("the run holds these rows");
                match &self.data {
                    Data::Single(entries) => convert(&(**entries).as_ref()[span.clone()], out),
                    Data::Double(entries) => convert(&(**entries).as_ref()[span.clone()], out),
                }
                map.apply(&indptr[first..=end], &indices[span.clone()], out);
                if less_implicit {
                    let entries = out.iter_mut().zip(&indices[span]);
                    entries.for_each(|(out, &column)| *out -= map.implicit[column as usize]);
                }
            }
            Ok(())
        })?;
        Ok(Self { data: Data::Double(Arc::new(data)), ..self.clone() })
    }

    /// Applies the leading `steps` that together leave zeros as they are. Returns the others.
    pub(crate) fn through<'a>(&self, steps: &'a [Arc<Step>]) -> Result<(Self, &'a [Arc<Step>])> {
        let is_undone = |count: usize, map: &StoredMap| {
            let shift = Affine { center: Some(map.implicit.clone()), ..Affine::default() };
            steps.get(count).and_then(|step| step.as_affine()) == Some(&shift)
        };
        let suits = |count, map: &StoredMap| map.keeps_zeros() || is_undone(count, map);
        let Some((count, map)) = StoredMap::leading(steps, self.width, suits) else {
            return Ok((self.clone(), steps));
        };
        Ok((self.mapped(&map, true)?, &steps[count + usize::from(!map.keeps_zeros())..]))
    }

    fn copy_as<T: Real>(&self, rows: Range<usize>, wanted: Range<usize>, out: &mut [T]) {
        out.fill(T::zero());
        let all_columns = (*self.indices).as_ref();
        for (row, out) in rows.zip(out.chunks_exact_mut(wanted.len())) {
            for at in self.span_within(row, &wanted) {
                out[all_columns[at] as usize - wanted.start] = match &self.data {
                    Data::Single(entries) => T::of((**entries).as_ref()[at].into()),
                    Data::Double(entries) => T::of((**entries).as_ref()[at]),
                };
            }
        }
    }
}

impl Source for Sparse {
    fn n_rows(&self) -> usize {
        (*self.indptr).as_ref().len() - 1
    }

    fn n_columns(&self) -> usize {
        self.width
    }

    fn precision(&self) -> Precision {
        if matches!(self.data, Data::Single(_)) { Precision::Single } else { Precision::Double }
    }

    fn column_precision(&self, _column: usize) -> Precision {
        self.precision
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_as(rows, columns, out));
        Ok(())
    }

    fn sparse(&self) -> Option<&Sparse> {
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn soundness_is_that_of_each_row() {
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..100_000 {
            let columns: Vec<i32> = (0..random.usize(..5)).map(|_| random.i32(-1..5)).collect();
            let bounds: Vec<i64> = (0..random.usize(..5)).map(|_| random.i64(-1..6)).collect();
            let is_sound_row = |row: &[i64]| {
                columns.get(row[0] as usize..row[1] as usize).is_some_and(|own| {
                    own.is_sorted_by(|a, b| a < b) && own.iter().all(|at| (0..4).contains(at))
                })
            };
            let expected = bounds.first() == Some(&0) && bounds.windows(2).all(is_sound_row);
            assert_eq!(is_sound(4, &bounds, &columns), expected, "{bounds:?} {columns:?}");
        }
    }
}
