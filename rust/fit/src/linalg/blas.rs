//! Matrix products, cut by shape and shared between threads.

use eigenpipe_runtime::Matrix;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};

use crate::{Result, parallel};

/// `out += factor · a @ b`.
pub fn multiply_add(
    factor: f64,
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
    mut out: ArrayViewMut2<f64>,
) -> Result<()> {
    let (rows, depth, columns) = (a.nrows(), a.ncols(), b.ncols());
    if rows < columns {
        return multiply_add(factor, b.t(), a.t(), out.reversed_axes());
    }
    if columns == 0 || depth == 0 {
        return Ok(());
    }
    let cycles = rows as f64 * depth as f64 * columns as f64 / 8.0;
    let tasks =
        ((cycles / parallel::PARALLEL_CYCLES) as usize).clamp(1, 16.max((cycles / 3e8) as usize));
    if depth > 8 * rows && tasks > 1 {
        let part = |(): &mut (), range: std::ops::Range<usize>| {
            Ok(a.slice(s![.., range.clone()]).dot(&b.slice(s![range, ..])))
        };
        let sum = parallel::reduce(
            parallel::pieces(depth, depth.div_ceil(tasks).max(256)),
            cycles,
            part,
            |sum, part| *sum += &part,
        )?;
        out.scaled_add(factor, &sum.expect("the depth is above 0"));
        return Ok(());
    }
    let height = rows.div_ceil(tasks).next_multiple_of(48);
    let bands = a.axis_chunks_iter(Axis(0), height).zip(out.axis_chunks_iter_mut(Axis(0), height));
    parallel::for_each(bands, cycles, |(): &mut (), (a, mut out)| {
        general_mat_mul(factor, &a, &b, 1.0, &mut out);
        Ok(())
    })
}

/// `a @ b`, row-major.
pub fn multiply(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Result<Array2<f64>> {
    let mut product = Array2::zeros((a.nrows(), b.ncols()));
    multiply_add(1.0, a, b, product.view_mut())?;
    Ok(product)
}

/// `vectors @ vectorsᵀ`. Only the bands that touch the upper triangle are multiplied.
pub fn gram(vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
    let count = vectors.nrows();
    let mut products = Array2::zeros((count, count));
    for band in parallel::pieces(count, triangle_band(count)) {
        let (own, later) =
            (vectors.slice(s![band.clone(), ..]), vectors.slice(s![band.start.., ..]));
        multiply_add(1.0, own, later.t(), products.slice_mut(s![band.clone(), band.start..]))?;
    }
    Ok(mirrored(products))
}

/// `lower @ b`, for a `lower` that is zero above its diagonal.
pub fn multiply_lower(lower: ArrayView2<f64>, b: ArrayView2<f64>) -> Result<Array2<f64>> {
    let mut product = Array2::zeros(b.dim());
    for band in parallel::pieces(lower.nrows(), triangle_band(lower.nrows())) {
        let (left, right) =
            (lower.slice(s![band.clone(), ..band.end]), b.slice(s![..band.end, ..]));
        multiply_add(1.0, left, right, product.slice_mut(s![band, ..]))?;
    }
    Ok(product)
}

/// Thinner bands would skip more of a triangle, but multiply more slowly.
fn triangle_band(size: usize) -> usize {
    size.div_ceil((size / 64).clamp(1, 8))
}

/// `matrix += left · rightᵀ`.
pub fn add_outer(matrix: &mut Array2<f64>, left: &Array1<f64>, right: &Array1<f64>) {
    matrix
        .rows_mut()
        .into_iter()
        .zip(left)
        .for_each(|(mut row, &entry)| row.scaled_add(entry, right));
}

/// Copies the upper triangle to the lower.
pub fn mirrored(mut matrix: Array2<f64>) -> Array2<f64> {
    const TILE: usize = 32;
    let size = matrix.nrows();
    let entries = matrix.as_slice_mut().expect("row-major");
    for first in (0..size).step_by(TILE) {
        for row in first..size {
            for column in first..row.min(first + TILE) {
                entries[row * size + column] = entries[column * size + row];
            }
        }
    }
    matrix
}

pub fn to_array(matrix: &Matrix) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((matrix.rows(), matrix.columns()), matrix.values())
        .expect("a matrix is full")
}

pub fn to_matrix(array: ArrayView2<f64>) -> Result<Matrix> {
    let mut values = vec![0.0; array.len()];
    // In bands, so that a transposed array is read a cache line at a time.
    let mut copy = ArrayViewMut2::from_shape(array.dim(), &mut values).expect("of equal size");
    let height = if array.is_standard_layout() { array.nrows().max(1) } else { 8 };
    for (mut to, from) in
        copy.axis_chunks_iter_mut(Axis(0), height).zip(array.axis_chunks_iter(Axis(0), height))
    {
        to.assign(&from);
    }
    Ok(Matrix::new(array.nrows(), array.ncols(), values)?)
}
