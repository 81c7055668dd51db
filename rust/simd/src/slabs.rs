//! Centres wide rows a slab of columns at a time, and multiplies each slab while it is in cache.

use std::ops::Range;

use pulp::Simd;

use super::elementwise::subtract_with;
use super::{Ahead, DEPTH, Operand, Part, Real, Store, arch, multiply};

/// The distance between the rows of a slab; a power of two would crowd them into a few cache sets.
pub const SLAB_STRIDE: usize = DEPTH + 16;

/// Packed rows, and the centre to take off each.
pub struct Slabs<'a, T> {
    pub values: &'a [T],
    pub center: &'a [T],
    /// What will be read after these rows.
    pub ahead: Ahead<'a>,
}

impl<T: Real> Slabs<'_, T> {
    /// The columns of each slab: nearly equal numbers, in whole vectors.
    pub fn ranges(width: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let depth = width.div_ceil(width.div_ceil(DEPTH)).next_multiple_of(16);
        (0..width).step_by(depth).map(move |start| start..width.min(start + depth))
    }

    /// `sums = (values − center) @ weights`. Each slab is centred into the next piece of `centred`,
    /// which holds either one of them or all.
    pub fn project(&self, weights: Operand<T>, centred: &mut [T], sums: &mut [T]) {
        let width = self.center.len();
        let rows = self.values.len() / width;
        let (size, stride, slabs) = (rows * SLAB_STRIDE, sums.len() / rows, Self::ranges(width));
        let count = slabs.len();
        for (index, columns) in slabs.enumerate() {
            let start = if centred.len() > size { index * size } else { 0 };
            let centred = &mut centred[start..][..size];
            centre(&self.values[columns.start..], width, &self.center[columns.clone()], centred);
            let ahead = if self.ahead.continues(self.values) {
                // A whole block fetched ahead would fall out of L2 again; the next slab does not.
                let next = if index + 1 < count { columns.end } else { self.values.len() };
                let bytes = |count: usize| count * size_of::<T>();
                Ahead::spaced(
                    self.values.as_ptr().addr() + bytes(next),
                    rows,
                    bytes(width.div_ceil(count)),
                    bytes(width) as isize,
                )
            } else {
                self.ahead.share(index, count)
            };
            let sink = Store { values: sums, stride, resume: index > 0 };
            multiply(
                Operand::rows(centred, rows, SLAB_STRIDE),
                weights.skip(columns.start),
                columns.len(),
                Part::All,
                ahead,
                sink,
            );
        }
    }
}

#[pulp::with_simd(centre = arch())]
#[inline(always)]
fn centre_with<'a, S: Simd, T: Real>(
    simd: S,
    values: &'a [T],
    width: usize,
    center: &'a [T],
    out: &'a mut [T],
) {
    for (row, out) in values.chunks(width).zip(out.as_chunks_mut::<SLAB_STRIDE>().0) {
        subtract_with(simd, &row[..center.len()], center, out);
    }
}
