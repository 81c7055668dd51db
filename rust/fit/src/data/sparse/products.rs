//! Products of sparse rows with dense matrices.

use std::sync::Mutex;

use eigenpipe_runtime::{Fused, Real};
use eigenpipe_simd::{Buffer, arch};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use pulp::Simd;

use super::{Sparse, each_row, segments};
use crate::data::{Rows, Source};
use crate::{Result, memory, parallel};

/// Vectors that are multiplied together: one cache line for each column.
pub const LINE: usize = 8;
type Line = [f64; LINE];
/// What the sums of one column cost to clear and merge, in entries.
const SUMS_COST: usize = 2;

/// `Σ valuesᵢ · lines[columnsᵢ]`.
#[inline(always)]
fn combine(columns: &[i32], values: &[f64], lines: &[Line]) -> Line {
    let mut sums = [[0.0; LINE]; 2];
    let add = |sum: &mut Line, column: i32, value: f64| {
        let line = &lines[column as usize];
        for lane in 0..LINE {
            sum[lane] += value * line[lane];
        }
    };
    let ((column_pairs, last_column), (value_pairs, last_value)) =
        (columns.as_chunks::<2>(), values.as_chunks::<2>());
    for (columns, values) in column_pairs.iter().zip(value_pairs) {
        add(&mut sums[0], columns[0], values[0]);
        add(&mut sums[1], columns[1], values[1]);
    }
    for (&column, &value) in last_column.iter().zip(last_value) {
        add(&mut sums[0], column, value);
    }
    std::array::from_fn(|lane| sums[0][lane] + sums[1][lane])
}

/// Adds one row's `w · xᵀ (x @ vectors)` to `totals`.
#[pulp::with_simd(add_row = arch())]
#[inline(always)]
fn add_row_with<'a, S: Simd>(
    _simd: S,
    weight: f64,
    columns: &'a [i32],
    values: &'a [f64],
    vectors: &'a [Line],
    totals: &'a mut [Line],
) {
    let scores = combine(columns, values, vectors).map(|score| score * weight);
    for (&column, &value) in columns.iter().zip(values) {
        let total = &mut totals[column as usize];
        for lane in 0..LINE {
            total[lane] += value * scores[lane];
        }
    }
}

/// `vectors @ Σ w xᵀx / Σ w`, with the weights of `rows`.
pub fn second_moment_product(
    sparse: &Sparse,
    rows: &Rows,
    vectors: ArrayView2<f64>,
) -> Result<Array2<f64>> {
    let mut images = Array2::zeros(vectors.dim());
    let (width, work) = (sparse.width, sparse.nnz() as f64);
    let groups =
        vectors.axis_chunks_iter(Axis(0), LINE).zip(images.axis_chunks_iter_mut(Axis(0), LINE));
    for (vectors, images) in groups {
        let mut packed = Buffer::default();
        let lines = packed.take::<Line>(width);
        pack(vectors, lines)?;
        let add_segment = |(): &mut (), range| {
            let (mut sums, mut total) = (Buffer::default(), 0.0);
            let totals = sums.take::<Line>(width);
            each_row(sparse, rows, range, |_, weight, columns, values| {
                total += weight;
                add_row(weight, columns, values, lines, totals);
                Ok(())
            })?;
            Ok((sums, total))
        };
        let sum = parallel::reduce(
            segments(sparse, work, SUMS_COST * width),
            10.0 * work,
            add_segment,
            |ours, theirs| {
                ours.0
                    .take::<f64>(width * LINE)
                    .iter_mut()
                    .zip(theirs.0.view::<f64>())
                    .for_each(|(ours, theirs)| *ours += theirs);
                ours.1 += theirs.1;
            },
        )?;
        let (totals, weight) = sum.expect("a fit has rows");
        unpack(totals.view::<Line>(), weight.recip(), images)?;
    }
    Ok(images)
}

/// The products with `lines` of the rows from `first` on.
#[pulp::with_simd(combine_rows = arch())]
#[inline(always)]
fn combine_rows_with<'a, S: Simd>(
    _simd: S,
    sparse: &'a Sparse,
    first: usize,
    lines: &'a [Line],
    out: &'a mut [Line],
) {
    let mut widened = Vec::new();
    for (row, out) in (first..).zip(out) {
        let (columns, values) = sparse.row(row, &mut widened);
        *out = combine(columns, values, lines);
    }
}

/// `out = sparse @ lines`, in tasks of about as many entries each.
fn times_lines(sparse: &Sparse, lines: &[Line], mut out: &mut [Line]) -> Result<()> {
    let (indptr, mut tasks, mut first) = ((*sparse.indptr).as_ref(), Vec::new(), 0);
    while !out.is_empty() {
        let starts = &indptr[first..sparse.n_rows().min(first + 4096)];
        let length = starts.partition_point(|&start| start < indptr[first] + 30_000);
        tasks.push((first, out.split_off_mut(..length).expect("a line for each row")));
        first += length;
    }
    let cycles = 5.0 * sparse.nnz() as f64 + 20.0 * sparse.n_rows() as f64;
    parallel::for_each(tasks.into_iter(), cycles, |(): &mut (), (first, out)| {
        combine_rows(sparse, first, lines, out);
        Ok(())
    })
}

/// [`second_moment_product`], for many products with the same rows.
///
/// Where threads would each need sums for more columns than they have entries to add, a transposed
/// copy lets them split the output instead.
pub struct SecondMoments {
    sparse: Sparse,
    rows: Rows,
    /// With each row's share of the weight.
    transposed: Option<Sparse>,
    /// Kept between products, since one thread would otherwise clear them each time.
    buffers: Mutex<[Buffer; 2]>,
}

impl SecondMoments {
    pub fn new(sparse: Sparse, rows: Rows) -> Result<Self> {
        let (length, width, work) = (sparse.n_rows(), sparse.width, sparse.nnz() as f64);
        let is_crowded = work > 3e5 && segments(&sparse, work, SUMS_COST * width).len() < 12;
        // A row of weight 0 may hold NaN, which no product with its weight would clear.
        if !is_crowded || rows.count() < length || !memory::fits(1.5 * work + 10.0 * length as f64)
        {
            return Ok(Self { sparse, rows, transposed: None, buffers: Mutex::default() });
        }
        let mut buffer = Buffer::default();
        let weights = rows
            .weights(0..length, &mut buffer)?
            .map_or_else(|| vec![1.0; length], |all| all.to_vec());
        let total: f64 = weights.iter().sum();
        let shares: Vec<_> = weights.iter().map(|weight| weight / total).enumerate().collect();
        let transposed =
            sparse.transposed(&shares, &Vec::from_iter(0..width), &vec![1.0; width])?;
        Ok(Self { sparse, rows, transposed: Some(transposed), buffers: Mutex::default() })
    }

    pub fn times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let Some(transposed) = &self.transposed else {
            return second_moment_product(&self.sparse, &self.rows, vectors);
        };
        let mut images = Array2::zeros(vectors.dim());
        let mut buffers = std::mem::take(&mut *parallel::lock(&self.buffers));
        let [lines, scores] = &mut buffers;
        let (lines, scores) =
            (lines.take::<Line>(self.sparse.width), scores.take::<Line>(transposed.width));
        let groups = vectors.axis_chunks_iter(Axis(0), LINE);
        for (vectors, images) in groups.zip(images.axis_chunks_iter_mut(Axis(0), LINE)) {
            pack(vectors, lines)?;
            times_lines(&self.sparse, lines, scores)?;
            times_lines(transposed, scores, lines)?;
            unpack(lines, 1.0, images)?;
        }
        *parallel::lock(&self.buffers) = buffers;
        Ok(images)
    }
}

/// Columns that are packed or unpacked as one task.
const STRIP: usize = 1024;

/// Writes each vector to its lane of `lines`.
fn pack(vectors: ArrayView2<f64>, lines: &mut [Line]) -> Result<()> {
    let strips = vectors.axis_chunks_iter(Axis(1), STRIP).zip(lines.chunks_mut(STRIP));
    parallel::for_each(strips, 3.0 * vectors.len() as f64, |(): &mut (), (strip, lines)| {
        for (lane, vector) in strip.rows().into_iter().enumerate() {
            lines.iter_mut().zip(vector).for_each(|(line, &entry)| line[lane] = entry);
        }
        Ok(())
    })
}

/// Reads each of the `images` from its lane of `lines`, times `factor`.
fn unpack(lines: &[Line], factor: f64, mut images: ArrayViewMut2<f64>) -> Result<()> {
    let cycles = 3.0 * images.len() as f64;
    let strips = images.axis_chunks_iter_mut(Axis(1), STRIP).zip(lines.chunks(STRIP));
    parallel::for_each(strips, cycles, |(): &mut (), (mut strip, lines)| {
        for (lane, mut image) in strip.rows_mut().into_iter().enumerate() {
            image.iter_mut().zip(lines).for_each(|(entry, line)| *entry = line[lane] * factor);
        }
        Ok(())
    })
}

#[pulp::with_simd(project_row = arch())]
#[inline(always)]
fn project_row_with<'a, S: Simd>(
    _simd: S,
    columns: &'a [i32],
    values: &'a [f64],
    matrix: &'a [f64],
    sums: &'a mut [f64],
) {
    let outputs = sums.len();
    for (&column, &value) in columns.iter().zip(values) {
        for (sum, weight) in sums.iter_mut().zip(&matrix[column as usize * outputs..][..outputs]) {
            *sum += value * weight;
        }
    }
}

/// Applies `map`, which has a matrix, to rows from which its centre has been taken.
pub fn project<T: Real>(sparse: &Sparse, map: &Fused, out: &mut [T]) -> Result<()> {
    let (matrix, outputs) =
        (map.matrix.as_ref().expect("the map mixes columns").values(), map.n_outputs());
    let row_cycles = (sparse.nnz() / sparse.n_rows().max(1) + 8) as f64 * outputs as f64 / 3.0;
    let task_rows = ((1e6 / row_cycles) as usize).max(1);
    let tasks = out.chunks_mut(task_rows * outputs).enumerate();
    parallel::for_each(
        tasks,
        row_cycles * sparse.n_rows() as f64,
        |(widened, sums): &mut (Vec<f64>, Vec<f64>), (task, out)| {
            for (row, out) in (task * task_rows..).zip(out.chunks_exact_mut(outputs)) {
                let (columns, values) = sparse.row(row, widened);
                sums.clone_from(&map.offset);
                project_row(columns, values, matrix, sums);
                out.iter_mut().zip(&*sums).for_each(|(out, &sum)| *out = T::of(sum));
            }
            Ok(())
        },
    )
}
