//! The register-tile product behind every covariance and every projection.
//!
//! Each result is one chain of multiply-adds in the order of the summed index, whatever tile it
//! falls in. That is why a row is bitwise identical alone and in a batch.

use std::ops::Range;

use bytemuck::Zeroable;
use pulp::{Simd, WithSimd};

use super::ahead::Fetching;
use super::{Ahead, Operand, Sink, Term, arch, has_32_registers, prefetch};

/// Terms summed in one go: three panels of this depth stay in L1, and `f32` sums stay accurate.
pub const DEPTH: usize = 256;

/// The lanes of the widest vector.
const MOST_LANES: usize = 16;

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
    mut sink: K,
) {
    let lanes = T::lanes::<S>();
    let (rows, vectors) = (left.width, right.width.div_ceil(lanes));
    if rows == 0 || vectors == 0 || depth == 0 {
        return;
    }
    assert!(left.lanes == lanes && right.lanes == lanes && right.lane == 1);
    assert!(left.offset::<S>(rows - 1) + (depth - 1) * left.step < left.values.len());
    assert!((vectors - 1) * right.panel + (depth - 1) * right.step + lanes <= right.values.len());

    let (entries, stride) = sink.matrix();
    assert!((rows - 1) * stride + vectors * lanes <= entries.len());

    let tiles = rows.div_ceil(if has_32_registers::<S>() { 8 } else { 4 }) * vectors.div_ceil(3);
    let fetching = Fetching::new(
        ahead,
        if part == Part::Upper { tiles / 2 } else { tiles },
        depth,
        left.values.as_ptr().addr(),
    );
    let mut product = Product { simd, left, right, depth, fetching, sink };

    if rows < 3 {
        let mut first = 0;
        while first < vectors {
            first += match vectors - first {
                1 => product.strips::<1, 1>(0..rows, first),
                2 => product.strips::<1, 2>(0..rows, first),
                3 => product.strips::<1, 3>(0..rows, first),
                4 | 5 => product.strips::<1, 4>(0..rows, first),
                6 => product.strips::<1, 6>(0..rows, first),
                7 => product.strips::<1, 7>(0..rows, first),
                _ => product.strips::<1, 8>(0..rows, first),
            };
        }
        return;
    }
    let mut first = 0;
    while first < vectors {
        // Groups of three vectors, but never a slow single one at the end.
        let most =
            if vectors - first == 4 || !(T::IS_FUSED || has_32_registers::<S>()) { 2 } else { 3 };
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
        match (vectors.len(), has_32_registers::<S>()) {
            (3, true) => self.strips::<8, 3>(rows, vectors.start),
            (2, true) => self.strips::<8, 2>(rows, vectors.start),
            (3, false) => self.strips::<4, 3>(rows, vectors.start),
            (2, false) if rows.len().is_multiple_of(6) || rows.len() > 64 => {
                self.strips::<6, 2>(rows, vectors.start)
            }
            (2, false) => self.strips::<4, 2>(rows, vectors.start),
            _ => self.strips::<8, 1>(rows, vectors.start),
        };
    }

    /// Covers `rows` of the `N` vectors from `first` on with tiles of `M` rows, and returns `N`.
    ///
    /// A tile needs every register, so each shape is a function of its own: inlined together they
    /// make the compiler spill sums, which halves the speed.
    #[inline(never)]
    fn strips<const M: usize, const N: usize>(
        &mut self,
        rows: Range<usize>,
        first: usize,
    ) -> usize {
        T::vectorize(self.simd, Strips::<_, M, N> { product: self, rows, first });
        N
    }
}

struct Strips<'a, P, const M: usize, const N: usize> {
    product: &'a mut P,
    rows: Range<usize>,
    first: usize,
}

impl<S: Simd, T: Term, K: Sink<T>, const M: usize, const N: usize> WithSimd
    for Strips<'_, Product<'_, S, T, K>, M, N>
{
    type Output = ();

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "indexed tiles stay in registers")]
    fn with_simd<Same: Simd>(self, _: Same) {
        let Self { product, rows, first } = self;
        let Product { simd, left, right, depth, .. } = *product;
        let lanes = T::lanes::<S>();
        let panels = right.values.as_ptr().wrapping_add(first * right.panel);
        let (entries, stride) = product.sink.matrix();
        let entries = entries.as_mut_ptr().wrapping_add(first * lanes);
        // A tile that overhangs repeats the last row, and leaves those sums here.
        let mut spare = [[K::Entry::zeroed(); MOST_LANES]; N];
        let spare = spare.as_mut_ptr().cast::<K::Entry>();
        let mut top = rows.start;
        while top < rows.end {
            let (mut lines, mut places) = ([left.values.as_ptr(); M], [spare; M]);
            let mut sums = [[T::splat(simd, T::zeroed()); N]; M];
            // SAFETY: `multiply_with` checked that both operands reach their last line's last term,
            // and the sink its last row's last vector. Offsets grow with the line and the term,
            // so these are no larger. `spare` has room for `N` vectors. Only `T::vectorize` runs this.
            unsafe {
                for i in 0..M {
                    let row = (top + i).min(rows.end - 1);
                    lines[i] = lines[i].add(left.offset::<S>(row));
                    places[i] =
                        if top + i < rows.end { entries.add((top + i) * stride) } else { spare };
                    for j in 0..N {
                        sums[i][j] = product.sink.start(simd, places[i].add(j * lanes), row);
                    }
                }
                let mut done = 0;
                loop {
                    let (mut next, steps) =
                        if M > 1 { product.fetching.take(depth - done) } else { (0, depth) };
                    let (pace, end) = (product.fetching.pace, done + steps);
                    loop {
                        let mut factors = [T::splat(simd, T::zeroed()); N];
                        for j in 0..N {
                            factors[j] = panels
                                .add(j * right.panel + done * right.step)
                                .cast::<T::Vector<S>>()
                                .read_unaligned();
                        }
                        for i in 0..M {
                            let value = T::splat(simd, *lines[i].add(done * left.step));
                            for j in 0..N {
                                sums[i][j] = T::tile_fma(simd, value, factors[j], sums[i][j]);
                            }
                        }
                        if M > 1 {
                            prefetch(next);
                            next = next.wrapping_add(pace);
                        }
                        done += 1;
                        if done == end {
                            break;
                        }
                    }
                    if done == depth {
                        break;
                    }
                }
                for i in 0..M {
                    for j in 0..N {
                        K::finish::<S>(places[i].add(j * lanes), sums[i][j]);
                    }
                }
            }
            top += M;
        }
    }
}

#[cfg(test)]
#[path = "multiply_tests.rs"]
mod tests;
