//! Applies the Householder reflectors to eigenvectors.

use std::ops::Range;

use eigenpipe_simd::elementwise::dot;
use eigenpipe_simd::{Accumulate, Ahead, Buffer, DEPTH, Operand, Part, Store, arch, multiply};
use ndarray::{Array2, ArrayViewMut2, Axis, s};
use pulp::Simd;

use super::Tridiagonalization;
use crate::linalg::gemm::{capacity, pack, row_stride};
use crate::{Result, parallel};

/// The most vectors that one thread transforms together.
const GROUP: usize = 128;

#[pulp::with_simd(back_transform_one_by_one = arch())]
#[inline(always)]
fn back_transform_one_by_one_with<'a, S: Simd>(
    simd: S,
    reduction: &'a Tridiagonalization,
    mut vectors: ArrayViewMut2<'a, f64>,
) {
    let size = vectors.ncols();
    let (reflectors, vectors) = (
        reduction.reflectors.as_slice().expect("row-major"),
        vectors.as_slice_mut().expect("row-major"),
    );
    for (index, &factor) in reduction.factors.iter().enumerate().rev() {
        let reflector = &reflectors[index * size + index + 1..(index + 1) * size];
        for vector in vectors.chunks_exact_mut(size) {
            let amount = factor * dot(simd, &vector[index + 1..], reflector);
            for (entry, direction) in vector[index + 1..].iter_mut().zip(reflector) {
                *entry -= amount * direction;
            }
        }
    }
}

/// Turns eigenvectors of `T` into those of `Q T Qᵀ`.
///
/// LAPACK's `dormtr` scribbles on the reflectors while it runs, so threads could not share them.
pub fn back_transform(reduction: &Tridiagonalization, vectors: &mut Array2<f64>) -> Result<()> {
    let (count, size) = vectors.dim();
    if count <= 24 {
        let groups = vectors.axis_chunks_iter_mut(
            Axis(0),
            if size < 128 { count.max(1) } else { count.div_ceil(parallel::count()).clamp(1, 6) },
        );
        return parallel::for_each(
            groups,
            (size * size * count) as f64 / 2.0,
            |(): &mut (), group| {
                back_transform_one_by_one(reduction, group);
                Ok(())
            },
        );
    }
    // A longer block multiplies faster, but costs more to prepare.
    let length = match count.min(size / 2) {
        ..128 => 24,
        128..512 => 48,
        _ => 96,
    };
    let ranges = parallel::pieces(size - 1, length);
    let mut blocks: Vec<Block> = ranges.clone().map(|_| Block::default()).collect();
    let cycles = (size * size) as f64 / 8.0;
    parallel::for_each(
        blocks.iter_mut().zip(ranges),
        cycles * length as f64,
        |buffers, (block, range)| block.prepare(reduction, range, buffers),
    )?;
    // Each vector is transformed by itself, so the cut may follow the number of threads.
    let groups = count.div_ceil(GROUP).next_multiple_of(parallel::count());
    let (height, stride) = (count.div_ceil(groups).next_multiple_of(8), row_stride(size));
    let groups = vectors.as_slice_mut().expect("row-major").chunks_mut(height * size);
    let transform = |[rows, amounts]: &mut [Buffer; 2], group: &mut [f64]| {
        let rows = rows.take::<f64>(group.len() / size * stride);
        for (row, vector) in rows.chunks_mut(stride).zip(group.chunks(size)) {
            row[..size].copy_from_slice(vector);
        }
        for block in blocks.iter().rev() {
            parallel::checkpoint_after((rows.len() * length) as f64 / 8.0)?;
            block.apply(rows, stride, amounts);
        }
        for (row, vector) in rows.chunks(stride).zip(group.chunks_mut(size)) {
            vector.copy_from_slice(&row[..size]);
        }
        Ok(())
    };
    parallel::for_each(groups, cycles * count as f64, transform)
}

/// Consecutive reflectors as `I + Vᵀ F V`, the compact WY form, packed for multiplying.
#[derive(Default)]
struct Block {
    count: usize,
    /// The entries of a vector that they change, from the start of a panel on.
    columns: Range<usize>,
    directions: Buffer,
    transposed: Buffer,
    /// `F`, which is lower triangular.
    mixing: Buffer,
}

impl Block {
    fn prepare(
        &mut self,
        reduction: &Tridiagonalization,
        range: Range<usize>,
        [products, spare]: &mut [Buffer; 2],
    ) -> Result<()> {
        (self.count, self.columns) = (range.len(), range.start..reduction.factors.len());
        let (count, width) = (self.count, self.columns.len());
        let factors = &reduction.factors[range.clone()];
        let mut directions =
            reduction.reflectors.slice(s![range.clone(), range.start..]).to_owned();
        for (row, mut direction) in directions.rows_mut().into_iter().enumerate() {
            direction.slice_mut(s![..=row]).fill(0.0);
        }
        pack(directions.view(), &mut self.directions, spare);
        let lines = pack(directions.t(), &mut self.transposed, spare);
        let stride = row_stride(count);
        let products = products.take::<f64>(count * stride);
        for terms in parallel::pieces(width, DEPTH) {
            let sink = Store { values: products, stride, resume: terms.start > 0 };
            let lines = lines.skip(terms.start);
            multiply(lines, lines, terms.len(), Part::Upper, Ahead::default(), sink);
        }
        // Row j is −factorⱼ (eⱼ + Σᵢ (vᵢ · vⱼ) rowᵢ), over the earlier i.
        let mut mixing = Array2::zeros((count, count));
        let entries = mixing.as_slice_mut().expect("row-major");
        for (j, factor) in factors.iter().enumerate() {
            let (earlier, row) = entries.split_at_mut(j * count);
            row[j] = -factor;
            for (i, earlier) in earlier.chunks(count).enumerate() {
                let amount = factor * products[i * stride + j];
                row.iter_mut().zip(&earlier[..=i]).for_each(|(out, entry)| *out -= amount * entry);
            }
        }
        pack(mixing.view(), &mut self.mixing, spare);
        Ok(())
    }

    /// `rows += rows Vᵀ F V`.
    fn apply(&self, rows: &mut [f64], stride: usize, amounts: &mut Buffer) {
        let (count, width, height) = (self.count, self.columns.len(), rows.len() / stride);
        let (rows, pitch) = (&mut rows[self.columns.start..], row_stride(count));
        let (along, mixed) = amounts.take::<f64>(2 * height * pitch).split_at_mut(height * pitch);
        let transposed = Operand::panels(self.transposed.view(), count, capacity(width));
        for terms in parallel::pieces(width, DEPTH) {
            let (left, sink) = (
                Operand::rows(&rows[terms.start..], height, stride),
                Store { values: along, stride: pitch, resume: terms.start > 0 },
            );
            let next = rows[terms.end..].as_ptr().addr();
            let ahead =
                Ahead::spaced(next, height, 8 * DEPTH.min(width - terms.end), 8 * stride as isize);
            multiply(left, transposed.skip(terms.start), terms.len(), Part::All, ahead, sink);
        }
        let mixing = Operand::panels(self.mixing.view(), count, capacity(count));
        let sink = Store { values: mixed, stride: pitch, resume: false };
        multiply(
            Operand::rows(along, height, pitch),
            mixing,
            count,
            Part::All,
            Ahead::default(),
            sink,
        );
        let directions = self.directions.view::<f64>();
        multiply(
            Operand::rows(mixed, height, pitch),
            Operand::panels(directions, width, capacity(count)),
            count,
            Part::All,
            Ahead::of(directions),
            Accumulate { totals: rows, stride },
        );
    }
}
