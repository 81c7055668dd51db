//! The layouts that the factors of a product can have.

use std::ops::Range;

use pulp::Simd;

use super::{Ahead, Buffer, Term, lanes};

/// A factor of a product, as `width` lines that each run along the summed index.
///
/// Lines come in panels, one vector's worth each. Entry `k` of line `i` is at
/// `i / lanes * panel + i % lanes * lane + k * step`.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    pub(super) values: &'a [T],
    pub(super) width: usize,
    pub(super) lanes: usize,
    pub(super) panel: usize,
    pub(super) lane: usize,
    pub(super) step: usize,
}

impl<'a, T: Term> Operand<'a, T> {
    /// The rows of a row-major matrix. Only for the left factor.
    #[inline]
    pub fn rows(values: &'a [T], rows: usize, stride: usize) -> Self {
        let lanes = lanes::<T>();
        Self { values, width: rows, lanes, panel: lanes * stride, lane: stride, step: 1 }
    }

    /// The columns of a row-major matrix. As the right factor, its rows must hold whole vectors.
    #[inline]
    pub fn columns(values: &'a [T], columns: usize, stride: usize) -> Self {
        let lanes = lanes::<T>();
        Self { values, width: columns, lanes, panel: lanes, lane: 1, step: stride }
    }

    /// Columns stored as panels of `capacity` consecutive vectors.
    #[inline]
    pub fn panels(values: &'a [T], columns: usize, capacity: usize) -> Self {
        let lanes = lanes::<T>();
        Self { values, width: columns, lanes, panel: lanes * capacity, lane: 1, step: lanes }
    }

    /// Some of the lines. The range must start on a panel.
    #[inline]
    pub fn lines(self, range: Range<usize>) -> Self {
        assert!(range.start.is_multiple_of(self.lanes) && range.end <= self.width);
        let values = &self.values[range.start / self.lanes * self.panel..];
        Self { values, width: range.len(), ..self }
    }

    /// Drops the first `terms` entries of every line.
    #[inline]
    pub fn skip(self, terms: usize) -> Self {
        Self { values: &self.values[terms * self.step..], ..self }
    }

    /// The memory that holds some `terms` of lines that are stored as panels.
    #[inline]
    pub fn ahead(self, terms: Range<usize>) -> Ahead<'static> {
        let bytes = |count: usize| count * size_of::<T>();
        let first = self.values.as_ptr().addr() + bytes(terms.start * self.step);
        let panels = self.width.div_ceil(self.lanes);
        Ahead::spaced(first, panels, bytes(terms.len() * self.step), bytes(self.panel) as isize)
    }

    #[inline(always)]
    pub(super) fn offset<S: Simd>(&self, line: usize) -> usize {
        line / T::lanes::<S>() * self.panel + line % T::lanes::<S>() * self.lane
    }
}

/// Lays out `entry(k, column)` for [`Operand::panels`] with capacity `depth`.
pub fn pack_panels<T: Term>(
    depth: usize,
    columns: usize,
    entry: impl Fn(usize, usize) -> T,
) -> Buffer {
    let lanes = lanes::<T>();
    let mut buffer = Buffer::default();
    let values = buffer.take::<T>(depth * columns.next_multiple_of(lanes));
    for (panel, vectors) in values.chunks_exact_mut(depth * lanes).enumerate() {
        for (k, vector) in vectors.chunks_exact_mut(lanes).enumerate() {
            for (value, column) in vector.iter_mut().zip(panel * lanes..columns) {
                *value = entry(k, column);
            }
        }
    }
    buffer
}
