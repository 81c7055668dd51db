//! A kernel matrix, of which only one triangle is computed, held and read.

use std::ops::Range;

use eigenpipe_runtime::Kernel;
use eigenpipe_simd::{self as kernels, Ahead, Operand, Part, Store};
use ndarray::{Array2, ArrayView2, s};

use super::kernel_matrix;
use crate::parallel::pieces;
use crate::{Result, parallel};

const STRIP_COLUMNS: usize = 128;
/// The rows of a strip that stay in cache between their two uses.
const TILE_ROWS: usize = 32;

/// Strips of columns, each from the first row down to the end of its square on the diagonal.
pub struct Triangle {
    strips: Vec<(Range<usize>, Array2<f64>)>,
    size: usize,
}

impl Triangle {
    /// The number of `f64` held for a matrix of this size.
    pub fn values(size: usize) -> f64 {
        size as f64 * (size + STRIP_COLUMNS) as f64 / 2.0
    }

    pub fn new(kernel: Kernel, rows: ArrayView2<f64>) -> Result<Self> {
        let size = rows.nrows();
        let mut strips: Vec<_> =
            pieces(size, STRIP_COLUMNS).map(|columns| (columns, Array2::zeros((0, 0)))).collect();
        // The tallest first, so that the threads finish together.
        strips.reverse();
        let cycles = Self::values(size) * (8.0 + rows.ncols() as f64 / 8.0);
        parallel::for_each(strips.iter_mut(), cycles, |(): &mut (), (columns, strip)| {
            let landmarks = rows.slice(s![columns.clone(), ..]);
            *strip = kernel_matrix(kernel, rows.slice(s![..columns.end, ..]), landmarks)?;
            Ok(())
        })?;
        Ok(Self { strips, size })
    }

    /// `vectors @ matrix`.
    pub fn times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let count = vectors.nrows();
        let stride = kernels::padded::<f64>(count);
        let mut factors = Array2::zeros((self.size, stride));
        factors.slice_mut(s![.., ..count]).assign(&vectors.t());
        let factors = factors.as_slice().expect("row-major");

        let task = |(): &mut (), (columns, strip): &(Range<usize>, Array2<f64>)| {
            let (width, strip) = (columns.len(), strip.as_slice().expect("row-major"));
            let mut sums = vec![0.0; columns.end * stride];
            let mut add = |to: usize, left: Operand<f64>, from: Range<usize>, ahead| {
                let right = Operand::columns(&factors[from.start * stride..], count, stride);
                let sink = Store { values: &mut sums[to * stride..], stride, resume: true };
                kernels::multiply(left, right, from.len(), Part::All, ahead, sink);
            };
            for rows in pieces(columns.end, TILE_ROWS) {
                let (tile, rest) = strip[rows.start * width..].split_at(rows.len() * width);
                let ahead = Ahead::of(&rest[..rest.len().min(tile.len())]);
                let across = Operand::rows(tile, rows.len(), width);
                add(rows.start, across, columns.clone(), ahead.share(0, 2));
                if rows.start < columns.start {
                    let down = Operand::columns(tile, width, width);
                    add(columns.start, down, rows, ahead.share(1, 2));
                }
            }
            Ok(sums)
        };
        let cycles = Self::values(self.size) * stride as f64 / 4.0;
        let merge = |total: &mut Vec<f64>, sums: Vec<f64>| {
            total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        };
        let sums = parallel::reduce(self.strips.iter(), cycles, task, merge)?.expect("not empty");
        Ok(Array2::from_shape_fn((count, self.size), |(vector, at)| sums[at * stride + vector]))
    }

    /// The upper triangle of the matrix whose entries are `map(row, column, value)`.
    pub fn into_upper(self, map: impl Fn(usize, usize, f64) -> f64) -> Array2<f64> {
        let mut upper = Array2::zeros((self.size, self.size));
        for (columns, strip) in self.strips {
            for ((row, offset), &value) in strip.indexed_iter() {
                upper[(row, columns.start + offset)] = map(row, columns.start + offset, value);
            }
        }
        upper
    }
}
