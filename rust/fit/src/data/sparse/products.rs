//! Products of sparse rows with dense matrices.

use eigenpipe_runtime::{Fused, Real};
use eigenpipe_simd::{Buffer, arch};
use ndarray::{Array2, ArrayView2};
use pulp::Simd;

use super::{Sparse, each_row, segments};
use crate::data::{Rows, Source};
use crate::{Result, parallel};

/// Vectors that are multiplied together: one cache line for each column.
pub const LINE: usize = 8;
type Line = [f64; LINE];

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
    let groups = vectors
        .axis_chunks_iter(ndarray::Axis(0), LINE)
        .zip(images.axis_chunks_iter_mut(ndarray::Axis(0), LINE));
    for (vectors, mut images) in groups {
        let mut packed = Buffer::default();
        let lines = packed.take::<Line>(width);
        vectors.indexed_iter().for_each(|((lane, column), &entry)| lines[column][lane] = entry);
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
            segments(sparse, work, 4 * width),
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
        let totals = totals.view::<Line>();
        images
            .indexed_iter_mut()
            .for_each(|((lane, column), image)| *image = totals[column][lane] / weight);
    }
    Ok(images)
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
