//! The summary of sparse rows, from their stored entries.

use std::ops::Range;

use eigenpipe_simd::Buffer;
use eigenpipe_simd::elementwise::all_finite;
use ndarray::Array2;

use crate::data::sparse::{each_entry, each_row, segments};
use crate::data::{Rows, Source, Sparse};
use crate::moments::Moments;
use crate::precision::Precision;
use crate::{Error, Result, parallel};

/// The most sums of products of which each thread may have its own.
const CACHED_SUMS: usize = 1 << 17;

/// A sum with its rounding error. The weight of a column's zeros is the difference of two of them.
#[derive(Clone, Copy, Default)]
struct Compensated(f64, f64);

impl Compensated {
    #[inline]
    fn add(&mut self, other: Self) {
        let sum = self.0 + other.0;
        let taken = sum - self.0;
        *self = Self(sum, self.1 + other.1 + ((self.0 - (sum - taken)) + (other.0 - taken)));
    }
}

/// Per column: sums over the stored entries about some shift.
#[derive(Clone, Copy)]
struct Sums {
    count: usize,
    weight: Compensated,
    first: f64,
    absolute: f64,
    second: f64,
    minimum: f64,
    maximum: f64,
}

/// Each column's `part(weight, column, value)`, summed by `add` over its stored entries.
fn column_sums<T: Copy + Send + Sync>(
    sparse: &Sparse,
    rows: &Rows,
    none: T,
    part: impl Fn(f64, usize, f64) -> T + Sync,
    add: impl Fn(&mut T, &T) + Sync,
) -> Result<Vec<T>> {
    let (width, work) = (sparse.n_columns(), sparse.nnz() as f64);
    let add_segment = |(): &mut (), range| {
        let mut all = vec![none; width];
        each_entry(sparse, rows, range, |weight, column, value| {
            add(&mut all[column], &part(weight, column, value));
        })?;
        Ok(all)
    };
    let merge = |ours: &mut Vec<T>, theirs: Vec<T>| {
        ours.iter_mut().zip(&theirs).for_each(|(ours, theirs)| add(ours, theirs));
    };
    let cycles = work * (2 + size_of::<T>() / 16) as f64;
    let sums = parallel::reduce(segments(sparse, work, width), cycles, add_segment, merge)?;
    Ok(sums.expect("there are rows"))
}

/// The means to a few roundings, which is near enough to sum about.
fn rough_means(sparse: &Sparse, rows: &Rows, total: f64) -> Result<Vec<f64>> {
    let part = |weight, _, value| weight * value;
    let mut sums = column_sums(sparse, rows, 0.0, part, |sum, part| *sum += part)?;
    // Finite values that overflow here show later, as a variance out of range.
    if !all_finite(&sums) {
        each_row(sparse, rows, 0..sparse.n_rows(), |row, _, columns, values| {
            let bad = values.iter().position(|value| !value.is_finite());
            bad.map_or(Ok(()), |at| Err(Error::non_finite(row, columns[at] as usize, values[at])))
        })?;
    }
    sums.iter_mut().for_each(|sum| *sum /= total);
    Ok(sums)
}

impl Sums {
    const NONE: Self = Self {
        count: 0,
        weight: Compensated(0.0, 0.0),
        first: 0.0,
        absolute: 0.0,
        second: 0.0,
        minimum: f64::INFINITY,
        maximum: f64::NEG_INFINITY,
    };

    #[inline]
    fn of(weight: f64, value: f64, shift: f64) -> Self {
        let deviation = value - shift;
        let first = weight * deviation;
        Self {
            count: 1,
            weight: Compensated(weight, 0.0),
            first,
            absolute: first.abs(),
            second: first * deviation,
            minimum: value,
            maximum: value,
        }
    }

    #[inline]
    fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.weight.add(other.weight);
        self.absolute += other.absolute;
        self.first += other.first;
        self.second += other.second;
        self.minimum = if other.minimum < self.minimum { other.minimum } else { self.minimum };
        self.maximum = if other.maximum > self.maximum { other.maximum } else { self.maximum };
    }
}

/// The moments of single columns in relative weights, of which at least one is above 0.
pub fn column_moments(sparse: &Sparse, rows: &Rows) -> Result<Moments> {
    let (count, length) = (rows.count(), sparse.n_rows() as f64);
    let mut moments = Moments::empty(sparse.n_columns(), false);
    let (mut total, mut squares) = (Compensated(length, 0.0), length);
    if let Some(weights) = rows.weights(0..sparse.n_rows(), &mut Buffer::default())? {
        total = Compensated::default();
        weights.iter().for_each(|&weight| total.add(Compensated(weight, 0.0)));
        squares = weights.iter().map(|weight| weight * weight).sum();
    }
    let weight = total.0 + total.1;
    moments.origin = rough_means(sparse, rows, weight)?;
    let part = |weight, column: usize, value| Sums::of(weight, value, moments.origin[column]);
    let stored = column_sums(sparse, rows, Sums::NONE, part, Sums::add)?;
    for (column, mut sums) in stored.into_iter().enumerate() {
        if sums.count < count {
            let rest = ((total.0 - sums.weight.0) + (total.1 - sums.weight.1)).max(0.0);
            sums.add(&Sums::of(rest, 0.0, moments.origin[column]));
        }
        moments.offset[column] = sums.first / weight;
        moments.absolute_deviation[column] = sums.absolute / weight;
        moments.squares[column] = sums.second / weight - moments.offset[column].powi(2);
        (moments.minimum[column], moments.maximum[column]) = (sums.minimum, sums.maximum);
    }
    (moments.count, moments.weight, moments.products) = (count, weight, Precision::Double);
    moments.concentration = squares / (weight * weight);
    Ok(moments)
}

/// The same with the co-moments, or `None` if dense blocks are the quicker way to them.
pub fn with_comoments(sparse: &Sparse, rows: &Rows) -> Result<Option<Moments>> {
    let width = sparse.n_columns();
    let pairs: f64 = (0..sparse.n_rows())
        .map(|row| (sparse.span(row..row + 1).len() as f64).powi(2) / 2.0)
        .sum();
    // In multiply-adds of dense blocks. Three passes over the entries cost each row something too.
    let (length, from_dense) = (sparse.n_rows() as f64, (width as f64).powi(2) / 2.0);
    if 32.0 * pairs + 1500.0 * length > length * from_dense {
        return Ok(None);
    }
    let moments = column_moments(sparse, rows)?;
    let (shifted, shift) = sparse.shifted(&moments.origin, &moments.squares)?;
    let mut totals = Moments::zero_comoments(width);
    add_pairs(&shifted, rows, pairs, &mut totals)?;
    let mean: Vec<f64> = (0..width)
        .map(|column| moments.origin[column] - shift[column] + moments.offset[column])
        .collect();
    for (i, row) in totals.rows_mut().into_iter().enumerate() {
        let row = &mut row.into_slice().expect("row-major")[i..width];
        row.iter_mut()
            .zip(&mean[i..])
            .for_each(|(total, other)| *total = *total / moments.weight - mean[i] * other);
        row[0] = moments.squares[i];
    }
    Ok(Some(Moments { comoments: Some(totals), ..moments }))
}

/// Adds `Σ w xᵀx` to the upper triangle.
fn add_pairs(sparse: &Sparse, rows: &Rows, pairs: f64, totals: &mut Array2<f64>) -> Result<()> {
    let ((width, stride), length) = (totals.dim(), sparse.n_rows());
    let totals = totals.as_slice_mut().expect("row-major");
    let sum_band = |band: Range<usize>, range| -> Result<Vec<f64>> {
        let mut sums = vec![0.0; band.len() * stride];
        each_row(sparse, rows, range, |_, weight, columns, values| {
            let first = match band.start {
                0 => 0,
                start => columns.partition_point(|&column| (column as usize) < start),
            };
            for at in (first..columns.len()).take_while(|&at| (columns[at] as usize) < band.end) {
                let line = &mut sums[(columns[at] as usize - band.start) * stride..];
                let factor = weight * values[at];
                for (&column, value) in columns[at..].iter().zip(&values[at..]) {
                    line[column as usize] += factor * value;
                }
            }
            Ok(())
        })?;
        Ok(sums)
    };
    let add = |totals: &mut [f64], sums: Vec<f64>| {
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    };
    // Sums over many rows are taken in two levels, which keeps their rounding small.
    let each = 2.0 * pairs / length as f64 + 40.0;
    let run = ((32.0 * totals.len() as f64 / each) as usize).max(4096);
    if totals.len() <= CACHED_SUMS && length >= 2 * run {
        let whole = |(): &mut (), range| sum_band(0..width, range);
        let (runs, cycles) = (parallel::pieces(length, run), each * length as f64);
        let sums = parallel::reduce(runs, cycles, whole, |sums, more| add(sums, more))?;
        add(totals, sums.expect("there are rows"));
        return Ok(());
    }
    // Otherwise each thread owns a band of the triangle and reads every row.
    let height = width.div_ceil(((pairs / sparse.nnz().max(1) as f64 / 4.0) as usize).clamp(2, 32));
    for range in parallel::pieces(length, run) {
        let bands = parallel::pieces(width, height).zip(totals.chunks_mut(height * stride));
        parallel::for_each(bands, each * range.len() as f64, |(): &mut (), (band, totals)| {
            sum_band(band, range.clone()).map(|sums| add(totals, sums))
        })?;
    }
    Ok(())
}
