//! Matrix products, cut by shape and shared between threads.

use std::ops::Range;

use eigenpipe_runtime::Matrix;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::gemm::{TILE, Workspace, add_product, lower_times};
use super::thin::{add_combinations, add_overlaps};
use crate::data::Strided;
use crate::{Result, parallel};

/// With a side below this, packing costs more than the register-tile kernel gains on OpenBLAS.
const THIN: usize = 32;

/// `out += factor · a @ b`.
pub fn multiply_add(
    factor: f64,
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
    mut out: ArrayViewMut2<f64>,
) -> Result<()> {
    let (rows, depth, columns) = (a.nrows(), a.ncols(), b.ncols());
    if out.is_empty() || depth == 0 {
        return Ok(());
    }
    if (4..THIN).contains(&rows) && depth.max(columns) >= 256 {
        if let Some(matrix) = b.as_slice().filter(|_| columns >= depth / 2) {
            return add_combinations(factor, a, matrix, out);
        }
        if let Some(matrix) = b.reversed_axes().to_slice().filter(|_| depth >= columns) {
            return add_overlaps(factor, a, matrix, out);
        }
    }
    let is_thin = rows.min(depth).min(columns) < THIN;
    let is_column_major = out.stride_of(Axis(0)) == 1 && out.stride_of(Axis(1)) != 1;
    if if is_thin { rows < columns } else { is_column_major } {
        return multiply_add(factor, b.t(), a.t(), out.reversed_axes());
    }
    let add = |workspace: &mut Workspace,
               factor,
               a: ArrayView2<f64>,
               b: ArrayView2<f64>,
               mut out: ArrayViewMut2<f64>| {
        if is_thin {
            general_mat_mul(factor, &a, &b, 1.0, &mut out);
            return Ok(());
        }
        add_product(factor, a, b, out, workspace)
    };
    let cycles = rows as f64 * depth as f64 * columns as f64 / 8.0;
    let worth = ((cycles / parallel::PARALLEL_CYCLES) as usize).max(1);
    let tasks = worth.min(worth.isqrt().max(16).max((cycles / 3e8) as usize));
    if depth > 8 * rows.max(columns) && tasks > 1 && rows * columns <= TILE[0] * TILE[1] {
        let part = |workspace: &mut Workspace, range: Range<usize>| {
            let (a, b) = (a.slice(s![.., range.clone()]), b.slice(s![range, ..]));
            let mut part = Array2::zeros((rows, columns));
            add(workspace, 1.0, a, b, part.view_mut()).map(|()| part)
        };
        let pieces = parallel::pieces(depth, depth.div_ceil(tasks).max(256));
        let sum = parallel::reduce(pieces, cycles, part, |sum, part| *sum += &part)?;
        out.scaled_add(factor, &sum.expect("the depth is above 0"));
        return Ok(());
    }
    let [height, width] = match is_thin {
        // OpenBLAS sums in an order that depends on the piece, so only the shape may decide.
        true => [rows.div_ceil(tasks).next_multiple_of(48), columns],
        false => tile([rows, columns], worth.min(4 * parallel::count() - 3)),
    };
    let mut tiles = Vec::new();
    for (a, mut band) in
        a.axis_chunks_iter(Axis(0), height).zip(out.axis_chunks_iter_mut(Axis(0), height))
    {
        for b in b.axis_chunks_iter(Axis(1), width) {
            let (tile, rest) = band.split_at(Axis(1), b.ncols());
            tiles.push((a, b, tile));
            band = rest;
        }
    }
    parallel::for_each(tiles.into_iter(), cycles, |workspace, (a, b, out)| {
        add(workspace, factor, a, b, out)
    })
}

/// The sides of the even tiles that cut an output into at least `count`, if it is large enough.
fn tile(shape: [usize; 2], count: usize) -> [usize; 2] {
    let mut cuts = [0, 1].map(|axis| shape[axis].div_ceil(TILE[axis]));
    loop {
        let sides = [0, 1].map(|axis| shape[axis].div_ceil(cuts[axis]).next_multiple_of(24));
        if cuts[0] * cuts[1] >= count || sides[0].max(sides[1]) <= 48 {
            return sides;
        }
        cuts[usize::from(sides[1] >= sides[0])] += 1;
    }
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

/// `lower @ b` in the place of `b`, for a row-major `lower` that is zero above its diagonal.
pub fn multiply_lower(lower: ArrayView2<f64>, mut b: ArrayViewMut2<f64>) -> Result<()> {
    let cycles = (b.len() * (lower.nrows() + 16)) as f64 / 16.0;
    // Each column is worked out by itself, so the cut may follow the threads.
    let most = if lower.nrows() < THIN { 768 } else { 192 };
    let width =
        b.ncols().div_ceil(b.ncols().div_ceil(most).next_multiple_of(parallel::count()).max(1));
    let bands = b.axis_chunks_iter_mut(Axis(1), width.next_multiple_of(24).max(48));
    parallel::for_each(bands, cycles, |workspace, band| lower_times(lower, band, workspace))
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
    let (mut values, source) = (vec![0.0; array.len()], Strided::from_view(array));
    source.copy_whole(&mut values)?;
    Ok(Matrix::new(array.nrows(), array.ncols(), values)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::{load, random_vectors};

    #[test]
    fn products_of_every_layout_equal_those_of_openblas() {
        load().unwrap();
        let laid_out = |rows, columns, layout| match layout {
            0 => random_vectors(rows, columns, 1),
            1 => random_vectors(columns, rows, 2).reversed_axes(),
            _ => random_vectors(rows, 2 * columns, 3).slice_move(s![..;-1, ..;2]),
        };
        for [rows, depth, columns] in [
            [33, 35, 37],
            [250, 300, 801],
            [40, 3000, 45],
            [5, 90, 70],
            [12, 50, 2001],
            [9, 1301, 21],
        ] {
            for layouts in 0..27 {
                let a = laid_out(rows, depth, layouts % 3);
                let b = laid_out(depth, columns, layouts / 3 % 3);
                let mut out = laid_out(rows, columns, layouts / 9);
                let expected = &out - a.dot(&b) * 0.5;
                multiply_add(-0.5, a.view(), b.view(), out.view_mut()).unwrap();
                assert!((out - expected).iter().all(|error| error.abs() < 1e-11));
            }
        }
    }
}
