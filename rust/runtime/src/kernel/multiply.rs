//! The register-tile product behind every covariance and every projection.
//!
//! Each result is one chain of multiply-adds in the order of the summed index, whatever tile it
//! falls in. That is why a row gives the same bits alone as in a batch.

use std::ops::Range;

use pulp::Simd;

use super::ahead::Fetching;
use super::{Ahead, Operand, Sink, Term, arch, prefetch};

/// Terms summed in one go: three panels of this depth stay in L1, and `f32` sums stay accurate.
pub const DEPTH: usize = 256;

/// Which entries of a product are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    All,
    /// Those on or above the diagonal. Some just below it are written too.
    Upper,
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
    ahead: Ahead<'a>,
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

    let tiles = rows.div_ceil(if S::REGISTER_COUNT >= 32 { 8 } else { 4 }) * vectors.div_ceil(3);
    let fetching = Fetching::new(
        ahead,
        if part == Part::Upper { tiles / 2 } else { tiles },
        depth,
        left.values.as_ptr().addr(),
    );
    let mut product = Product { simd, left, right, depth, fetching, sink };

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
    fetching: Fetching<'a>,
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
        let Self { simd, left, right, depth, .. } = *self;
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
            let mut done = 0;
            while done < depth {
                let (mut next, steps) =
                    if M > 1 { self.fetching.take(depth - done) } else { (0, depth) };
                let pace = self.fetching.pace;
                for k in done..done + steps {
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
                        next = next.wrapping_add(pace);
                    }
                }
                done += steps;
            }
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
