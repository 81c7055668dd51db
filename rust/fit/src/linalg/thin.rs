//! Products of a few vectors with a large row-major matrix, which is read once and in place.
//!
//! Lanczos iteration spends its time on these, and packing that matrix would double it.

use std::ops::Range;

use eigenpipe_simd::{Ahead, Buffer, Operand, Part, Store, lanes, multiply};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::gemm::{pack, row_stride};
use crate::{Result, parallel};

/// Rows of the matrix that are read side by side, each a stream to prefetch.
const STREAMS: usize = 24;
/// The most columns whose sums stay in cache.
const BAND: usize = 1536;

/// `out += factor · vectors @ matrix`, for a matrix with the columns of `out`.
pub fn add_combinations(
    factor: f64,
    vectors: ArrayView2<f64>,
    matrix: &[f64],
    mut out: ArrayViewMut2<f64>,
) -> Result<()> {
    let ((count, depth), width) = (vectors.dim(), out.ncols());
    let mut buffers = [Buffer::default(), Buffer::default()];
    let [panels, spare] = &mut buffers;
    let left = pack(vectors.t(), panels, spare);
    let cycles = (matrix.len() * count.max(8)) as f64 / 8.0;
    // A sum is one chain however the columns are cut, so the cut may follow the threads.
    let band = width.div_ceil(width.div_ceil(BAND).next_multiple_of(parallel::count()));
    let band = band.next_multiple_of(24).max(192);
    let bands = out.axis_chunks_iter_mut(Axis(1), band).enumerate();
    parallel::for_each(bands, cycles, |[sums, last]: &mut [Buffer; 2], (index, mut out)| {
        let (columns, stride) = (out.ncols(), row_stride(band));
        let sums = sums.take::<f64>(count * stride);
        for terms in parallel::pieces(depth, STREAMS) {
            let mut rows = &matrix[terms.start * width + index * band..];
            // A row's last vector runs into the next row, and after the last there is none.
            let reach = (terms.len() - 1) * width + columns.next_multiple_of(lanes::<f64>());
            let next = rows.as_ptr().addr() + 8 * STREAMS * width;
            if rows.len() < reach {
                last.take::<f64>(reach)[..rows.len()].copy_from_slice(rows);
                rows = last.view();
            }
            multiply(
                left.skip(terms.start),
                Operand::columns(rows, columns, width),
                terms.len(),
                Part::All,
                Ahead::spaced(
                    next,
                    STREAMS.min(depth - terms.end),
                    8 * columns,
                    8 * width as isize,
                ),
                Store { values: sums, stride, resume: terms.start > 0 },
            );
        }
        let sums = ArrayView2::from_shape((count, stride), sums).expect("whole rows");
        out.scaled_add(factor, &sums.slice(s![.., ..columns]));
        Ok(())
    })
}

/// `out += factor · vectors @ matrixᵀ`, for a matrix with the columns of `vectors`.
pub fn add_overlaps(
    factor: f64,
    vectors: ArrayView2<f64>,
    matrix: &[f64],
    mut out: ArrayViewMut2<f64>,
) -> Result<()> {
    let ((count, depth), height) = (vectors.dim(), out.ncols());
    let (stride, cycles) = (count.next_multiple_of(8), (matrix.len() * count.max(8)) as f64 / 8.0);
    let part = |[panels, spare]: &mut [Buffer; 2], terms: Range<usize>| {
        let right = pack(vectors.slice(s![.., terms.clone()]).reversed_axes(), panels, spare);
        let mut sums = Array2::zeros((height, stride));
        let bands = sums.as_slice_mut().expect("row-major").chunks_mut(8 * stride);
        for (values, rows) in bands.zip(parallel::pieces(height, 8)) {
            let start = &matrix[rows.start * depth + terms.start..];
            let next = start.as_ptr().addr() + 8 * 8 * depth;
            multiply(
                Operand::rows(start, rows.len(), depth),
                right,
                terms.len(),
                Part::All,
                Ahead::spaced(
                    next,
                    (height - rows.end).min(8),
                    8 * terms.len(),
                    8 * depth as isize,
                ),
                Store { values, stride, resume: false },
            );
        }
        Ok(sums)
    };
    let pieces = parallel::pieces(depth, depth.div_ceil(depth.div_ceil(512)));
    let sums = parallel::reduce(pieces, cycles, part, |sums, part| *sums += &part)?;
    out.scaled_add(factor, &sums.expect("the depth is above 0").slice(s![.., ..count]).t());
    Ok(())
}
