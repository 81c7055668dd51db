//! The passes over the rows. Weights are taken relative to `unit`, the largest among all parts.

use std::ops::Range;

use eigenpipe_runtime::cholesky::{add_multiple, dot, invert, triangle};
use eigenpipe_runtime::{Dependence, Matrix, Regression, RegressionFill, Solved, unrolled};
use eigenpipe_simd::{Buffer, arch};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2};
use pulp::Simd;

use crate::data::{Block, Reader, Rows};
use crate::{Error, Result, parallel};

#[derive(Default)]
struct Scratch {
    reader: Reader,
    solving: Buffer,
    filled: Buffer,
    factors: Buffer,
}

/// Adds up `length` sums over blocks of rows, which are cut by the shape alone.
fn sum_blocks(
    rows: &Rows,
    length: usize,
    row_cycles: f64,
    add: impl Fn(&Block<f64>, &mut [f64], [&mut Buffer; 3]) + Sync,
) -> Result<Vec<f64>> {
    let count = rows.source.n_rows();
    let height = ((1 << 18) / rows.width()).clamp(8, 128);
    let segment = |scratch: &mut Scratch, range: Range<usize>| {
        let (Scratch { reader, solving, filled, factors }, mut sums) = (scratch, vec![0.0; length]);
        for piece in parallel::pieces(range.len(), height) {
            let block = rows.read(range.start + piece.start..range.start + piece.end, reader)?;
            add(&block, &mut sums, [&mut *solving, &mut *filled, &mut *factors]);
            parallel::checkpoint()?;
        }
        Ok(sums)
    };
    let segments = parallel::pieces(count, count.div_ceil(64).next_multiple_of(height));
    let merge = |total: &mut Vec<f64>, part: Vec<f64>| add_multiple(total, 1.0, &part);
    let sums = parallel::reduce(segments, count as f64 * row_cycles, segment, merge)?;
    Ok(sums.unwrap_or_else(|| vec![0.0; length]))
}

fn check_width(rows: &Rows, width: usize) -> Result<()> {
    if rows.width() == width {
        return Ok(());
    }
    Err(Error::Invalid("the rows do not fit the model".into()))
}

#[inline(always)]
fn weighted_rows<'a>(
    block: &'a Block<f64>,
    width: usize,
    factor: f64,
) -> impl Iterator<Item = (&'a [f64], f64)> {
    let rows = block.values.chunks_exact(width).take(block.rows).enumerate();
    rows.map(move |(at, row)| (row, factor * block.weights.map_or(1.0, |weights| weights[at])))
}

/// For each column the weight of its observed values, and then their squares about `mean`; then
/// Σw, Σw² and the weight of the complete rows.
pub fn survey(rows: &Rows, mean: &[f64], unit: f64) -> Result<Vec<f64>> {
    let (width, factor) = (mean.len(), rows.weight_unit() / unit);
    check_width(rows, width)?;
    sum_blocks(rows, 2 * width + 3, 2.0 * width as f64, |block, sums, _| {
        let (weights, rest) = sums.split_at_mut(width);
        let (squares, totals) = rest.split_at_mut(width);
        for (row, weight) in weighted_rows(block, width, factor) {
            let mut is_complete = true;
            let columns = weights.iter_mut().zip(&mut *squares).zip(mean);
            for (((seen, square), mean), value) in columns.zip(row) {
                let (own, deviation) =
                    if value.is_nan() { (0.0, 0.0) } else { (weight, value - mean) };
                (*seen, *square) = (*seen + own, *square + own * deviation * deviation);
                is_complete &= !value.is_nan();
            }
            add_multiple(totals, weight, &[1.0, weight, f64::from(is_complete)]);
        }
    })
}

/// The expected sums of the rows' `z` under `model`.
///
/// For a precision they are the products of the filled `[z, 1]`, and then the triangle of the
/// conditional covariances, and last the logarithms of their determinants. For factors they are E[z [f, 1]ᵀ], E[[f, 1] [f, 1]ᵀ], and for each
/// column the squares of the filled values and then the conditional variances.
pub fn expect(rows: &Rows, model: &RegressionFill, unit: f64) -> Result<Vec<f64>> {
    let (width, factor) = (model.mean.len(), rows.weight_unit() / unit);
    check_width(rows, width)?;
    let regression = Regression::new(model);
    match &model.dependence {
        Dependence::Precision(_) => {
            let length = (width + 1).pow(2) + triangle(width) + 1;
            sum_blocks(rows, length, 200.0 + (width * width) as f64, |block, sums, buffers| {
                add_full(&regression, block, factor, sums, buffers);
            })
        }
        Dependence::Factors { loadings, noise } => {
            let count = loadings.columns() + 1;
            let length = (width + count) * count + 2 * width;
            sum_blocks(rows, length, (width * count * count) as f64, |block, sums, buffers| {
                add_factors(&regression, (loadings, noise), block, factor, sums, buffers);
            })
        }
    }
}

/// `sums += leftᵀ right`, for two blocks of `rows` packed rows.
fn add_products(rows: usize, left: &[f64], right: &[f64], sums: &mut [f64]) {
    if rows > 0 {
        let [left, right] = [left, right]
            .map(|all| ArrayView2::from_shape((rows, all.len() / rows), all).expect("whole rows"));
        let shape = (left.ncols(), right.ncols());
        let mut sums = ArrayViewMut2::from_shape(shape, sums).expect("one for each pair");
        general_mat_mul(1.0, &left.t(), &right, 1.0, &mut sums);
    }
}

/// `out = root · [values, 1]`, where `out` has room for the 1.
#[inline(always)]
fn store(out: &mut [f64], root: f64, values: &[f64]) {
    out[values.len()..].fill(root);
    out.iter_mut().zip(values).for_each(|(out, value)| *out = root * value);
}

#[inline(always)]
fn add_conditional_covariance(lost: &mut [f64], weight: f64, solved: &mut Solved, count: usize) {
    let (system, missing) = (&mut solved.system[..triangle(count)], &solved.missing[..count]);
    // In products short enough to stay in range, to spare most of the logarithms.
    for first in (0..count).step_by(16) {
        let deviations = (first..count.min(first + 16)).map(|at| system[triangle(at + 1) - 1]);
        lost[lost.len() - 1] += 2.0 * weight * deviations.product::<f64>().ln();
    }
    invert(system, &mut solved.solution[..count]);
    for (at, &column) in missing.iter().enumerate() {
        let lost = &mut lost[triangle(column as usize)..];
        let entries = system[triangle(at)..triangle(at + 1)].iter().zip(missing);
        entries.for_each(|(own, &other)| lost[other as usize] += weight * own);
    }
}

#[pulp::with_simd(add_full = arch())]
#[inline(always)]
fn add_full_with<'a, S: Simd>(
    _simd: S,
    regression: &'a Regression,
    block: &'a Block<'a, f64>,
    factor: f64,
    sums: &'a mut [f64],
    buffers: [&'a mut Buffer; 3],
) {
    let ([solving, filled, _], width) = (buffers, regression.model.mean.len());
    let (mut solved, filled) = (regression.memory(solving), filled.take(block.rows * (width + 1)));
    let (products, lost) = sums.split_at_mut((width + 1).pow(2));
    let outputs = filled.chunks_exact_mut(width + 1);
    for ((row, weight), out) in weighted_rows(block, width, factor).zip(outputs) {
        let count = regression.solve(row, &mut solved);
        store(out, weight.sqrt(), solved.z);
        unrolled!(count => add_conditional_covariance(lost, weight, &mut solved, count));
    }
    add_products(block.rows, filled, filled, products);
}

#[pulp::with_simd(add_factors = arch())]
#[inline(always)]
fn add_factors_with<'a, S: Simd>(
    _simd: S,
    regression: &'a Regression,
    model: (&'a Matrix, &'a [f64]),
    block: &'a Block<'a, f64>,
    factor: f64,
    sums: &'a mut [f64],
    buffers: [&'a mut Buffer; 3],
) {
    let ([solving, filled, factors], (loadings, noise)) = (buffers, model);
    let (width, rank) = (loadings.rows(), loadings.columns());
    let (mut solved, filled) = (regression.memory(solving), filled.take(block.rows * width));
    let factors = factors.take(block.rows * (rank + 1) + rank * rank);
    let (factors, covariance) = factors.split_at_mut(block.rows * (rank + 1));
    let (cross, rest) = sums.split_at_mut(width * (rank + 1));
    let (products, rest) = rest.split_at_mut((rank + 1).pow(2));
    let (squares, lost) = rest.split_at_mut(width);
    let outputs = filled.chunks_exact_mut(width).zip(factors.chunks_exact_mut(rank + 1));
    for ((row, weight), (filled, factors)) in weighted_rows(block, width, factor).zip(outputs) {
        let count = regression.solve(row, &mut solved);
        store(filled, weight.sqrt(), solved.z);
        store(factors, weight.sqrt(), solved.solution);
        squares.iter_mut().zip(&*filled).for_each(|(sum, value)| *sum += value * value);
        invert(solved.system, solved.solution);
        for (i, own) in covariance.chunks_exact_mut(rank).enumerate() {
            for (j, entry) in own.iter_mut().enumerate() {
                *entry = weight * solved.system[triangle(i.max(j)) + i.min(j)];
            }
            add_multiple(&mut products[i * (rank + 1)..], 1.0, own);
        }
        for column in solved.missing[..count].iter().map(|&column| column as usize) {
            let (own, image) = (loadings.row(column), &mut *solved.solution);
            image.fill(0.0);
            for (&loading, row) in own.iter().zip(covariance.chunks_exact(rank)) {
                add_multiple(image, loading, row);
            }
            add_multiple(&mut cross[column * (rank + 1)..], 1.0, image);
            lost[column] += dot(own, image) + weight * noise[column];
        }
    }
    add_products(block.rows, filled, factors, cross);
    add_products(block.rows, factors, factors, products);
}
