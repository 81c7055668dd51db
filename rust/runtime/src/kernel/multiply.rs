//! The register-tile product behind every covariance and every projection.
//!
//! Each result is one chain of multiply-adds in the order of the summed index, whatever tile it
//! falls in. That is why a row gives the same bits alone as in a batch.

use std::ops::Range;

use pulp::Simd;

use super::{Buffer, Term, arch, lanes};

/// Terms summed in one go: three panels of this depth stay in L1, and `f32` sums stay accurate.
pub const DEPTH: usize = 256;

/// A factor of a product, as `width` lines that each run along the summed index.
///
/// Lines come in panels, one vector's worth each. Entry `k` of line `i` is at
/// `i / lanes * panel + i % lanes * lane + k * step`.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    values: &'a [T],
    width: usize,
    lanes: usize,
    panel: usize,
    lane: usize,
    step: usize,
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

    #[inline(always)]
    fn offset<S: Simd>(&self, line: usize) -> usize {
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

/// Which entries of a product are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    All,
    /// Those on or above the diagonal. Some just below it are written too.
    Upper,
}

/// Memory that the caller reads next, fetched while the multipliers are busy.
#[derive(Clone, Copy, Default)]
pub struct Ahead {
    address: usize,
    bytes: usize,
}

impl Ahead {
    pub fn of<T>(values: &[T]) -> Self {
        Self { address: values.as_ptr().addr(), bytes: size_of_val(values) }
    }

    /// Piece `index` of `count` equal ones.
    pub fn share(self, index: usize, count: usize) -> Self {
        let bytes = self.bytes / count;
        Self { address: self.address + index * bytes, bytes }
    }
}

#[inline(always)]
fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address));
    }
    let _ = address;
}

/// A row-major matrix, with rows of whole vectors, that receives a product.
pub trait Sink<T: Term> {
    /// What the sum for the vector at `row`, `column` starts from.
    fn start<S: Simd>(&self, simd: S, row: usize, column: usize) -> T::Vector<S>;
    fn finish<S: Simd>(&mut self, row: usize, column: usize, sum: T::Vector<S>);
}

/// Writes the product, or with `resume` carries on the sums that are there.
pub struct Store<'a, T> {
    pub values: &'a mut [T],
    pub stride: usize,
    pub resume: bool,
}

impl<T: Term> Sink<T> for Store<'_, T> {
    #[inline(always)]
    fn start<S: Simd>(&self, simd: S, row: usize, column: usize) -> T::Vector<S> {
        if self.resume {
            let values = &self.values[row * self.stride + column..][..T::lanes::<S>()];
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(values))
        } else {
            T::splat(simd, T::zeroed())
        }
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, row: usize, column: usize, sum: T::Vector<S>) {
        self.values[row * self.stride + column..][..T::lanes::<S>()]
            .copy_from_slice(bytemuck::cast_slice(&[sum]));
    }
}

/// Adds the product to `f64` totals.
pub struct Accumulate<'a> {
    pub totals: &'a mut [f64],
    pub stride: usize,
}

impl<T: Term> Sink<T> for Accumulate<'_> {
    #[inline(always)]
    fn start<S: Simd>(&self, simd: S, row: usize, column: usize) -> T::Vector<S> {
        prefetch(self.totals.as_ptr().addr() + (row * self.stride + column) * size_of::<f64>());
        T::splat(simd, T::zeroed())
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, row: usize, column: usize, sum: T::Vector<S>) {
        let totals = &mut self.totals[row * self.stride + column..][..T::lanes::<S>()];
        for (total, term) in totals.iter_mut().zip(bytemuck::cast_slice::<_, T>(&[sum])) {
            *total += term.widen();
        }
    }
}

/// `sink[i, j] ← Σₖ left[i, k] · right[j, k]` over `depth` terms.
#[pulp::with_simd(multiply = arch())]
#[inline(always)]
pub fn multiply_with<'a, S: Simd, T: Term, K: Sink<T>>(
    simd: S,
    left: Operand<'a, T>,
    right: Operand<'a, T>,
    depth: usize,
    part: Part,
    ahead: Ahead,
    sink: K,
) {
    let lanes = T::lanes::<S>();
    let (rows, vectors) = (left.width, right.width.div_ceil(lanes));
    if rows == 0 || vectors == 0 || depth == 0 {
        return;
    }
    assert!(left.lanes == lanes && right.lanes == lanes && right.lane == 1);
    assert!(left.offset::<S>(rows - 1) + (depth - 1) * left.step < left.values.len());
    assert!((vectors - 1) * right.panel + (depth - 1) * right.step + lanes <= right.values.len());

    let tile_size = if S::REGISTER_COUNT >= 32 { 24 } else { 12 };
    let wanted = rows * vectors.max(2) / if part == Part::Upper { 2 } else { 1 };
    let pace = match ahead.bytes {
        0 => 0,
        bytes => (bytes * tile_size).div_ceil(wanted.max(1) * depth).min(64),
    };
    let next = if pace == 0 { left.values.as_ptr().addr() } else { ahead.address };
    let mut product = Product { simd, left, right, depth, next, pace, sink };

    if rows < 3 {
        for first in (0..vectors).step_by(8) {
            let group = first..vectors.min(first + 8);
            match group.len() {
                ..=2 => product.strips::<1, 2>(0..rows, group),
                3..=4 => product.strips::<1, 4>(0..rows, group),
                _ => product.strips::<1, 8>(0..rows, group),
            }
        }
        return;
    }
    let mut first = 0;
    while first < vectors {
        // Groups of three vectors, but never a slow single one at the end.
        let most =
            if vectors - first == 4 || !(T::IS_FUSED || S::REGISTER_COUNT >= 32) { 2 } else { 3 };
        let end = vectors.min(first + most);
        let (mut row, mut vector) = (0, first);
        while row < rows && vector < end {
            let stop = match part {
                Part::All => rows,
                Part::Upper => rows.min((vector + 1) * lanes),
            };
            product.group(row..stop, vector..end);
            (row, vector) = (stop, vector + 1);
        }
        first = end;
    }
}

/// A product whose operands `multiply_with` has checked.
struct Product<'a, S, T, K> {
    simd: S,
    left: Operand<'a, T>,
    right: Operand<'a, T>,
    depth: usize,
    next: usize,
    pace: usize,
    sink: K,
}

impl<S: Simd, T: Term, K: Sink<T>> Product<'_, S, T, K> {
    /// Picks the tile that fills the registers for up to three vectors.
    #[inline(always)]
    fn group(&mut self, rows: Range<usize>, vectors: Range<usize>) {
        match (vectors.len(), S::REGISTER_COUNT >= 32) {
            (3, true) => self.strips::<8, 3>(rows, vectors),
            (2, true) => self.strips::<8, 2>(rows, vectors),
            (3, false) => self.strips::<4, 3>(rows, vectors),
            (2, false) if rows.len().is_multiple_of(6) => self.strips::<6, 2>(rows, vectors),
            (2, false) => self.strips::<4, 2>(rows, vectors),
            _ => self.strips::<8, 1>(rows, vectors),
        }
    }

    /// Tiles of `M` rows by `N` vectors. One that overhangs repeats its last row or vector.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "indexed tiles stay in registers")]
    fn strips<const M: usize, const N: usize>(
        &mut self,
        rows: Range<usize>,
        vectors: Range<usize>,
    ) {
        let Self { simd, left, right, depth, pace, .. } = *self;
        let lanes = T::lanes::<S>();
        let mut panels = [right.values.as_ptr(); N];
        let mut columns = [0; N];
        for j in 0..N {
            let vector = (vectors.start + j).min(vectors.end - 1);
            panels[j] = panels[j].wrapping_add(vector * right.panel);
            columns[j] = vector * lanes;
        }
        for first in rows.clone().step_by(M) {
            let mut lines = [left.values.as_ptr(); M];
            let mut sums = [[T::splat(simd, T::zeroed()); N]; M];
            for i in 0..M {
                let row = (first + i).min(rows.end - 1);
                lines[i] = lines[i].wrapping_add(left.offset::<S>(row));
                for j in 0..N {
                    sums[i][j] = self.sink.start(simd, row, columns[j]);
                }
            }
            let mut next = self.next;
            for k in 0..depth {
                let mut factors = [T::splat(simd, T::zeroed()); N];
                for j in 0..N {
                    // SAFETY: `multiply_with` checked that the last vector of the last panel, at
                    // the last term, lies inside `right.values`; this offset is no larger.
                    factors[j] = unsafe {
                        panels[j].add(k * right.step).cast::<T::Vector<S>>().read_unaligned()
                    };
                }
                for i in 0..M {
                    // SAFETY: likewise for `left.values`: every constructor of `Operand` makes
                    // offsets that grow with the line.
                    let value = T::splat(simd, unsafe { *lines[i].add(k * left.step) });
                    for j in 0..N {
                        sums[i][j] = T::vfma(simd, value, factors[j], sums[i][j]);
                    }
                }
                if M > 1 {
                    prefetch(next);
                    next += pace;
                }
            }
            self.next = next;
            for i in 0..M {
                for j in 0..N {
                    if first + i < rows.end && j < vectors.len() {
                        self.sink.finish::<S>(first + i, columns[j], sums[i][j]);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
#[path = "multiply_tests.rs"]
mod tests;
