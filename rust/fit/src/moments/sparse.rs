//! The summary of sparse rows, from their stored entries.

use eigenpipe_simd::Buffer;
use ndarray::Array2;

use crate::data::sparse::{each_row, segments};
use crate::data::{Rows, Source, Sparse};
use crate::moments::Moments;
use crate::precision::Precision;
use crate::{Error, Result, parallel};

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

/// Each column's sums about `shift`, and the total weight.
fn column_sums(sparse: &Sparse, rows: &Rows, shift: &[f64]) -> Result<(Vec<Sums>, Compensated)> {
    let none = Sums {
        count: 0,
        weight: Compensated::default(),
        first: 0.0,
        absolute: 0.0,
        second: 0.0,
        minimum: f64::INFINITY,
        maximum: f64::NEG_INFINITY,
    };
    let add_segment = |(): &mut (), range| {
        let (mut all, mut total) = (vec![none; sparse.n_columns()], Compensated::default());
        each_row(sparse, rows, range, |row, weight, columns, values| {
            total.add(Compensated(weight, 0.0));
            for (&column, &value) in columns.iter().zip(values) {
                if !value.is_finite() {
                    return Err(Error::non_finite(row, column as usize, value));
                }
                let deviation = value - shift[column as usize];
                let first = weight * deviation;
                all[column as usize].add(&Sums {
                    count: 1,
                    weight: Compensated(weight, 0.0),
                    first,
                    absolute: first.abs(),
                    second: first * deviation,
                    minimum: value,
                    maximum: value,
                });
            }
            Ok(())
        })?;
        Ok((all, total))
    };
    let work = sparse.nnz() as f64;
    let sums = parallel::reduce(
        segments(sparse, work, sparse.n_columns()),
        6.0 * work,
        add_segment,
        |ours, theirs| {
            ours.0.iter_mut().zip(&theirs.0).for_each(|(ours, theirs)| ours.add(theirs));
            ours.1.add(theirs.1);
        },
    )?;
    Ok(sums.unwrap_or((vec![none; sparse.n_columns()], Compensated::default())))
}

impl Sums {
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

/// The summary in relative weights, or `None` if dense blocks are the quicker way to it.
pub fn accumulate(sparse: &Sparse, rows: &Rows, comoments: bool) -> Result<Option<Moments>> {
    let width = sparse.n_columns();
    let pairs: f64 = (0..sparse.n_rows())
        .map(|row| (sparse.span(row..row + 1).len() as f64).powi(2) / 2.0)
        .sum();
    // In multiply-adds of dense blocks. Three passes over the entries cost each row something too.
    let (length, from_dense) = (sparse.n_rows() as f64, (width as f64).powi(2) / 2.0);
    if rows.count() == 0 || (comoments && 32.0 * pairs + 1500.0 * length > length * from_dense) {
        return Ok(None);
    }
    let mut moments = Moments::empty(width, comoments);
    let (rough, total) = column_sums(sparse, rows, &moments.origin)?;
    let weight = total.0 + total.1;
    moments.origin = rough.iter().map(|sums| sums.first / weight).collect();
    for (column, mut sums) in column_sums(sparse, rows, &moments.origin)?.0.into_iter().enumerate()
    {
        if sums.count < rows.count() {
            let (rest, deviation) = (
                ((total.0 - sums.weight.0) + (total.1 - sums.weight.1)).max(0.0),
                -moments.origin[column],
            );
            sums.add(&Sums {
                count: 0,
                weight: Compensated(rest, 0.0),
                absolute: rest * deviation.abs(),
                first: rest * deviation,
                second: rest * deviation * deviation,
                minimum: 0.0,
                maximum: 0.0,
            });
        }
        moments.offset[column] = sums.first / weight;
        moments.absolute_deviation[column] = sums.absolute / weight;
        moments.squares[column] = sums.second / weight - moments.offset[column].powi(2);
        (moments.minimum[column], moments.maximum[column]) = (sums.minimum, sums.maximum);
    }
    (moments.count, moments.weight, moments.products) = (rows.count(), weight, Precision::Double);
    let mut buffer = Buffer::default();
    let squares = rows
        .weights(0..sparse.n_rows(), &mut buffer)?
        .map(|all| all.iter().map(|weight| weight * weight).sum());
    moments.concentration = squares.unwrap_or(weight) / (weight * weight);
    if let Some(totals) = &mut moments.comoments {
        let (shifted, shift) = sparse.shifted(&moments.origin, &moments.squares)?;
        add_pairs(&shifted, rows, pairs, totals)?;
        let mean: Vec<f64> = (0..width)
            .map(|column| moments.origin[column] - shift[column] + moments.offset[column])
            .collect();
        for (i, row) in totals.rows_mut().into_iter().enumerate() {
            let row = &mut row.into_slice().expect("row-major")[i..width];
            row.iter_mut()
                .zip(&mean[i..])
                .for_each(|(total, other)| *total = *total / weight - mean[i] * other);
            row[0] = moments.squares[i];
        }
    }
    Ok(Some(moments))
}

/// Adds `Σ w xᵀx` to the upper triangle. Each thread owns a band of it and reads every row.
fn add_pairs(sparse: &Sparse, rows: &Rows, pairs: f64, totals: &mut Array2<f64>) -> Result<()> {
    // Sums over many rows are taken in two levels, which keeps their rounding small.
    let stride = totals.ncols();
    let height = sparse
        .n_columns()
        .div_ceil(((pairs / sparse.nnz().max(1) as f64 / 4.0) as usize).clamp(2, 32));
    let run = ((16.0 * (sparse.n_columns() * stride) as f64 / pairs.max(1.0)
        * sparse.n_rows() as f64) as usize)
        .clamp(4096, 1 << 40);
    for range in parallel::pieces(sparse.n_rows(), run) {
        let bands =
            totals.as_slice_mut().expect("row-major").chunks_mut(height * stride).enumerate();
        let cycles = 2.0 * pairs * range.len() as f64 / sparse.n_rows() as f64;
        parallel::for_each(bands, cycles, |partial: &mut Vec<f64>, (band, totals)| {
            partial.clear();
            partial.resize(totals.len(), 0.0);
            each_row(sparse, rows, range.clone(), |_, weight, columns, values| {
                let first = columns.partition_point(|&column| (column as usize) < band * height);
                for at in (first..columns.len())
                    .take_while(|&at| (columns[at] as usize) < (band + 1) * height)
                {
                    let (line, factor) = (
                        &mut partial[(columns[at] as usize - band * height) * stride..],
                        weight * values[at],
                    );
                    columns[at..]
                        .iter()
                        .zip(&values[at..])
                        .for_each(|(&column, value)| line[column as usize] += factor * value);
                }
                Ok(())
            })?;
            totals.iter_mut().zip(&*partial).for_each(|(total, part)| *total += part);
            Ok(())
        })?;
    }
    Ok(())
}
