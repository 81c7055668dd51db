//! Streams of rows with gaps, whose fill is known only at the end.
//!
//! The rows are tallied with a provisional fill, beside the mask of their gaps. A change of fill
//! is then a linear map, `values + change · mask`, which the tally can follow.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;

use super::{Batch, StreamingMoments};
use crate::data::{Floats, Source, either_float};
use crate::moments::Moments;
use crate::precision::Precision;
use crate::{Error, Result};

/// The columns of `source` with their gaps filled, then as many columns of 1 for a gap and 0 elsewhere.
pub struct WithMask {
    pub source: Arc<dyn Source>,
    pub fill: Vec<f64>,
}

impl WithMask {
    fn copy_as<T: Real>(&self, rows: Range<usize>, out: &mut [T]) -> Result<()> {
        let width = self.fill.len();
        let mut values = vec![T::zero(); rows.len() * width];
        self.source.copy_rows(rows, &mut values)?;
        for (row, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(2 * width)) {
            let (filled, mask) = out.split_at_mut(width);
            for (((filled, mask), &value), &fill) in
                filled.iter_mut().zip(mask).zip(row).zip(&self.fill)
            {
                (*filled, *mask) =
                    if value.is_nan() { (T::of(fill), T::one()) } else { (value, T::zero()) };
            }
        }
        Ok(())
    }
}

impl Source for WithMask {
    fn n_rows(&self) -> usize {
        self.source.n_rows()
    }

    fn n_columns(&self) -> usize {
        2 * self.fill.len()
    }

    fn precision(&self) -> Precision {
        Precision::Double
    }

    fn column_precision(&self, column: usize) -> Precision {
        self.source.column_precision(column % self.fill.len())
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        assert_eq!(columns, 0..self.n_columns(), "only whole rows are read");
        either_float!(out, out => self.copy_as(rows, out))
    }

    fn splits_by_column(&self) -> bool {
        false
    }
}

impl StreamingMoments {
    /// The tally that [`WithMask`] would have given for these rows, which have no gaps.
    pub fn with_empty_mask(&self) -> Result<Self> {
        let width = self.summary.width();
        let mut summary = self.summary.select(&(0..width).chain(0..width).collect::<Vec<_>>());
        let Moments { origin, offset, minimum, maximum, squares, comoments, count, .. } =
            &mut summary;
        if *count > 0 {
            [origin, offset, minimum, maximum, squares]
                .into_iter()
                .for_each(|values| values[width..].fill(0.0));
        }
        comoments
            .iter_mut()
            .for_each(|comoments| comoments.slice_mut(ndarray::s![.., width..]).fill(0.0));
        self.with_batches(summary, |batch| {
            let values = batch
                .values
                .chunks_exact(width)
                .flat_map(|row| row.iter().copied().chain(std::iter::repeat_n(0.0, width)));
            Batch { values: values.collect(), weights: batch.weights.clone() }
        })
    }

    /// For a tally of [`WithMask`] rows: the same with `fill` replaced by `refill`.
    ///
    /// Where a column has values, the old and the new fill must both lie among them.
    pub fn refilled(&self, fill: &[f64], refill: &[f64]) -> Result<Self> {
        let (old, width) = (&*self.summary, fill.len());
        if old.width() != 2 * width || refill.len() != width {
            return Err(Error::Invalid(format!(
                "the summary is not that of {width} columns and their masks"
            )));
        }
        let change: Vec<f64> =
            refill.iter().zip(fill).map(|(refill, fill)| refill - fill).collect();
        let mut new = Moments::clone(old);
        for (column, change) in change.iter().enumerate() {
            let mask = width + column;
            let missing = old.origin[mask] + old.offset[mask];
            let with_mask = missing * (fill[column] - old.origin[column] - old.offset[column]);
            new.offset[column] += change * missing;
            new.squares[column] += change * (2.0 * with_mask + change * old.squares[mask]);
            if old.minimum[mask] == 1.0 {
                (new.origin[column], new.offset[column], new.squares[column]) =
                    (refill[column], 0.0, 0.0);
                (new.minimum[column], new.maximum[column]) =
                    (new.origin[column], new.origin[column]);
            }
        }
        if let (Some(before), Some(after)) = (&old.comoments, &mut new.comoments) {
            let at = |i: usize, j: usize| before[(i.min(j), i.max(j))];
            let moved = |i: usize, j: usize| at(i, j) + change[i] * at(width + i, j);
            for i in 0..width {
                for j in i..2 * width {
                    after[(i, j)] =
                        moved(i, j) + if j < width { change[j] * moved(i, width + j) } else { 0.0 };
                }
                new.squares[i] = after[(i, i)];
            }
        }
        self.with_batches(new, |batch| {
            let mut batch = Batch::clone(batch);
            for (values, mask) in
                batch.values.chunks_exact_mut(2 * width).map(|row| row.split_at_mut(width))
            {
                values
                    .iter_mut()
                    .zip(mask)
                    .zip(&change)
                    .for_each(|((value, mask), change)| *value += change * *mask);
            }
            batch
        })
    }
}
