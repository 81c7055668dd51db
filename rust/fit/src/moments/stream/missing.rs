//! Streams of rows with missing values, whose fill is known only at the end.
//!
//! The rows are accumulated with a provisional fill, beside the mask of what is missing. A change
//! of fill is then a linear map, `values + change · mask`, which the moments can follow.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use ndarray::{Array2, Axis, aview1, s};

use super::StreamingMoments;
use crate::data::Rows;
use crate::data::{Floats, Source, either_float};
use crate::moments::merge::Moments;
use crate::moments::observed::Observed;
use crate::precision::Precision;
use crate::{Error, Result};

/// The columns of `source` with their missing values filled, then as many columns of their mask.
struct WithMask {
    source: Arc<dyn Source>,
    fill: Vec<f64>,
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

fn known(fill: &[f64]) -> Vec<f64> {
    fill.iter().map(|&value| if value.is_nan() { 0.0 } else { value }).collect()
}

impl StreamingMoments {
    /// Adds `rows` to a stream, and returns it with its provisional fill.
    ///
    /// There is no fill, and no mask, until a value is missing, since a mask quadruples the work.
    /// A column that has had no value yet has NaN in the fill, and 0 in the moments.
    pub fn extended(
        mut stream: Option<Self>,
        fill: Option<Vec<f64>>,
        rows: &Rows,
        covariance: bool,
    ) -> Result<(Self, Option<Vec<f64>>)> {
        let add = |stream: &Option<Self>, rows: &Rows| {
            let batch = Self::of(rows, covariance)?;
            stream.as_ref().map_or(Ok(batch.clone()), |stream| stream.merged(&batch))
        };
        let mut fill = match fill {
            Some(fill) => fill,
            None => match add(&stream, rows) {
                Err(Error::Runtime(eigenpipe_runtime::Error::NonFinite { .. })) => {
                    let means =
                        stream.as_ref().map(|so_far| Observed::of_complete(&so_far.moments).mean);
                    stream = stream.map(|stream| stream.with_empty_mask()).transpose()?;
                    means.unwrap_or_else(|| vec![f64::NAN; rows.width()])
                }
                complete => return Ok((complete?, None)),
            },
        };
        if fill.iter().any(|value| value.is_nan()) {
            let means = fill.iter().zip(Observed::of(rows)?.mean);
            let refill: Vec<f64> =
                means.map(|(&old, new)| if old.is_nan() { new } else { old }).collect();
            stream = stream.map(|stream| stream.refilled(&fill, &refill)).transpose()?;
            fill = refill;
        }
        let masked = WithMask { source: rows.source.clone(), fill: known(&fill) };
        Ok((add(&stream, &rows.with_source(Arc::new(masked)))?, Some(fill)))
    }

    /// Merges two streams as [`extended`](Self::extended) gives them, under one provisional fill.
    pub fn merged_with_mask(
        &self,
        fill: &[f64],
        other: &Self,
        other_fill: Option<Vec<f64>>,
    ) -> Result<(Self, Vec<f64>)> {
        let (other, other_fill) = match other_fill {
            Some(other_fill) => (other.clone(), other_fill),
            None => (other.with_empty_mask()?, Observed::of_complete(&other.moments).mean),
        };
        let either = |(&ours, &theirs): (&f64, &f64)| if ours.is_nan() { theirs } else { ours };
        let common: Vec<f64> = fill.iter().zip(&other_fill).map(either).collect();
        let merged =
            self.refilled(fill, &common)?.merged(&other.refilled(&other_fill, &common)?)?;
        Ok((merged, common))
    }

    /// The moments of the columns alone, with the provisional `fill` replaced by the final one.
    pub fn filled(&self, fill: &[f64], refill: &[f64]) -> Result<Self> {
        let mut filled =
            self.refilled(fill, refill)?.select(&(0..fill.len()).collect::<Vec<_>>())?;
        // A constant fill may lie outside a column's values.
        let moments = Arc::make_mut(&mut filled.moments);
        for (column, &value) in refill.iter().enumerate() {
            if self.moments.maximum[fill.len() + column] > 0.0 {
                moments.minimum[column] = moments.minimum[column].min(value);
                moments.maximum[column] = moments.maximum[column].max(value);
            }
        }
        Ok(filled)
    }

    /// What [`WithMask`] would have given for these rows, in which nothing is missing.
    fn with_empty_mask(&self) -> Result<Self> {
        let width = self.moments.width();
        let of_moments = |moments: &Moments| {
            let mut both = moments.select(&(0..width).chain(0..width).collect::<Vec<_>>());
            both.vectors().into_iter().for_each(|values| values[width..].fill(0.0));
            both.epsilon.copy_within(..width, width);
            both.comoments.iter_mut().for_each(|all| all.slice_mut(s![.., width..]).fill(0.0));
            both
        };
        self.mapped(of_moments, |block| {
            let mut both = Array2::zeros((block.nrows(), 2 * width));
            both.slice_mut(s![.., ..width]).assign(&block);
            both
        })
    }

    /// Where a column has values, the extremes hold only if both fills lie among them.
    fn refilled(&self, fill: &[f64], refill: &[f64]) -> Result<Self> {
        let (fill, refill, width) = (known(fill), known(refill), fill.len());
        if self.moments.width() != 2 * width || refill.len() != width {
            return Err(Error::Invalid(format!(
                "the summary is not that of {width} columns and their masks"
            )));
        }
        let change = &aview1(&refill) - &aview1(&fill);
        let of_moments = |old: &Moments| {
            let mut new = old.clone();
            for (column, change) in change.iter().enumerate() {
                let mask = width + column;
                let missing = old.mean(mask);
                let with_mask = missing * (fill[column] - old.origin[column] - old.offset[column]);
                new.offset[column] += change * missing;
                new.squares[column] += change * (2.0 * with_mask + change * old.squares[mask]);
                new.absolute_deviation[column] += change.abs() * old.absolute_deviation[mask];
                if old.minimum[mask] == 1.0 {
                    let [origin, offset, minimum, maximum, squares, ..] = new.vectors();
                    [origin, minimum, maximum]
                        .into_iter()
                        .for_each(|all| all[column] = refill[column]);
                    (offset[column], squares[column]) = (0.0, 0.0);
                }
            }
            if let (Some(before), Some(after)) = (&old.comoments, &mut new.comoments) {
                let at = |i: usize, j: usize| before[(i.min(j), i.max(j))];
                let moved = |i: usize, j: usize| at(i, j) + change[i] * at(width + i, j);
                for i in 0..width {
                    for j in i..2 * width {
                        after[(i, j)] = moved(i, j)
                            + if j < width { change[j] * moved(i, width + j) } else { 0.0 };
                    }
                    new.squares[i] = after[(i, i)];
                }
            }
            new
        };
        self.mapped(of_moments, |block| {
            let mut block = block.to_owned();
            let (mut values, mask) = block.view_mut().split_at(Axis(1), width);
            values += &(&mask * &change);
            block
        })
    }
}
