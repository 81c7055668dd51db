//! The general `f64` product on one thread, through the register-tile kernel.
//!
//! A result is one chain of multiply-adds however the output is cut, so that cut may follow the
//! number of threads.

use eigenpipe_simd::{Ahead, Buffer, DEPTH, Operand, Part, Store, arch, lanes, multiply, padded};
use ndarray::{ArrayView2, ArrayViewMut2, Axis, aview1, s};
use pulp::Simd;

use crate::data::Strided;
use crate::{Result, parallel};

/// The largest tile of the output. A block of the left factor then stays in L2.
pub const TILE: [usize; 2] = [240, 768];
/// Columns of the right factor that are packed at a time.
const SLIVER: usize = 96;

#[derive(Default)]
pub struct Workspace {
    left: Buffer,
    right: Buffer,
    transposed: Buffer,
    sums: Buffer,
}

/// A distance between rows of whole vectors that spreads them over the cache's sets.
pub fn row_stride(width: usize) -> usize {
    width.next_multiple_of(8) | 8
}

/// Vectors in a panel of this depth. The spare one keeps panels off the same cache sets.
pub fn capacity(depth: usize) -> usize {
    depth | 1
}

/// Lays out the first `width` entries of some rows as panels, whose lines are their columns.
#[pulp::with_simd(pack_rows = arch())]
#[inline(always)]
pub fn pack_rows_with<'a, S: Simd, R: Iterator<Item = &'a [f64]>>(
    simd: S,
    rows: R,
    width: usize,
    capacity: usize,
    panels: &'a mut [f64],
) {
    let panels = bytemuck::cast_slice_mut::<_, S::f64s>(panels);
    for (k, row) in rows.enumerate() {
        let (whole, rest) = S::as_simd_f64s(&row[..width]);
        for (panel, &vector) in whole.iter().enumerate() {
            panels[panel * capacity + k] = vector;
        }
        if !rest.is_empty() {
            panels[whole.len() * capacity + k] = simd.partial_load_f64s(rest);
        }
    }
}

/// Packs a matrix of any layout as panels, whose lines are its columns.
pub fn pack<'a>(
    matrix: ArrayView2<f64>,
    panels: &'a mut Buffer,
    transposed: &mut Buffer,
) -> Operand<'a, f64> {
    let (depth, width) = matrix.dim();
    let (capacity, lanes) = (capacity(depth), lanes::<f64>());
    let panels = panels.take(padded::<f64>(width) * capacity);
    if matrix.stride_of(Axis(1)) == 1 {
        let rows = matrix.rows().into_iter().map(|row| row.to_slice().expect("contiguous"));
        pack_rows(rows, width, capacity, panels);
    } else {
        let (source, stride) = (Strided::from_view(matrix), row_stride(width.min(SLIVER)));
        for columns in parallel::pieces(width, SLIVER) {
            let rows = transposed.take::<f64>(depth * stride);
            source.copy_into(0..depth, columns.clone(), rows, stride);
            let panels = &mut panels[columns.start / lanes * lanes * capacity..];
            pack_rows(rows.chunks(stride), columns.len(), capacity, panels);
        }
    }
    Operand::panels(panels, width, capacity)
}

/// `out += factor · a @ b`.
pub fn add_product(
    factor: f64,
    a: ArrayView2<f64>,
    b: ArrayView2<f64>,
    mut out: ArrayViewMut2<f64>,
    workspace: &mut Workspace,
) -> Result<()> {
    let Workspace { left, right, transposed, sums } = workspace;
    let depth = a.ncols();
    let step = depth.div_ceil(depth.div_ceil(DEPTH));
    for rows in parallel::pieces(out.nrows(), TILE[0]) {
        for columns in parallel::pieces(out.ncols(), TILE[1]) {
            let stride = row_stride(columns.len());
            let sums = sums.take::<f64>(rows.len() * stride);
            for terms in parallel::pieces(depth, step) {
                parallel::checkpoint()?;
                let block = a.slice(s![rows.clone(), terms.clone()]);
                let left = if block.stride_of(Axis(0)) == 1 {
                    pack(block.t(), left, transposed)
                } else {
                    let pitch = row_stride(terms.len());
                    let values = left.take::<f64>(rows.len() * pitch);
                    Strided::from_view(block).copy_into(
                        0..rows.len(),
                        0..terms.len(),
                        values,
                        pitch,
                    );
                    Operand::rows(values, rows.len(), pitch)
                };
                let block = b.slice(s![terms.clone(), columns.clone()]);
                for sliver in parallel::pieces(columns.len(), SLIVER) {
                    let next =
                        block.slice(s![.., sliver.end..columns.len().min(sliver.end + SLIVER)]);
                    let right = pack(block.slice(s![.., sliver.clone()]), right, transposed);
                    let values = &mut sums[sliver.start..];
                    let sink = Store { values, stride, resume: terms.start > 0 };
                    multiply(left, right, terms.len(), Part::All, ahead(next), sink);
                }
            }
            let sums = ArrayView2::from_shape((rows.len(), stride), sums).expect("whole rows");
            let mut tile = out.slice_mut(s![rows.clone(), columns.clone()]);
            tile.scaled_add(factor, &sums.slice(s![.., ..columns.len()]));
        }
    }
    Ok(())
}

/// Replaces `b` by `lower @ b`, for a row-major `lower` that is zero above its diagonal.
pub fn lower_times(
    lower: ArrayView2<f64>,
    mut b: ArrayViewMut2<f64>,
    workspace: &mut Workspace,
) -> Result<()> {
    let Workspace { right, transposed, sums, .. } = workspace;
    let ((size, width), entries) = (b.dim(), lower.to_slice().expect("row-major"));
    let (right, stride) = (pack(b.view(), right, transposed), row_stride(width));
    for rows in parallel::pieces(size, if size > DEPTH { 48 } else { 16 }) {
        parallel::checkpoint_after((rows.len() * rows.end * width) as f64 / 8.0)?;
        let values = sums.take::<f64>(rows.len() * stride);
        let left = Operand::rows(&entries[rows.start * size..], rows.len(), size);
        for terms in parallel::pieces(rows.end, DEPTH) {
            let (first, sink) = (terms.start, Store { values, stride, resume: terms.start > 0 });
            multiply(
                left.skip(first),
                right.skip(first),
                terms.len(),
                Part::All,
                Ahead::default(),
                sink,
            );
        }
        for (row, sums) in rows.zip(values.chunks(stride)) {
            b.row_mut(row).assign(&aview1(&sums[..width]));
        }
    }
    Ok(())
}

fn ahead(block: ArrayView2<f64>) -> Ahead<'static> {
    let block = if block.stride_of(Axis(1)) == 1 { block } else { block.reversed_axes() };
    let (runs, length) = block.dim();
    Ahead::spaced(block.as_ptr().addr(), runs, 8 * length, 8 * block.stride_of(Axis(0)))
}
