//! Rank-two updates that wait, to be applied together as one matrix product.
//!
//! In between, a matrix too large for the cache is only read, which halves its traffic.

use eigenpipe_runtime::Real;
use eigenpipe_simd::{Ahead, Buffer, Operand, Part, Store, arch, lanes, multiply};
use pulp::Simd;

/// The most vectors that wait: two for each update.
const TERMS: usize = 32;
/// Vectors in a panel. The spare one keeps panels off the same cache sets.
const CAPACITY: usize = TERMS + 1;
/// Rows that are multiplied by the reflector together.
pub const ROWS: usize = 4;

/// The updates `− v wᵀ − w vᵀ` that the matrix lacks, as panels of `v` and `w` in turn.
#[derive(Default)]
pub struct Deferred {
    panels: Buffer,
    width: usize,
    terms: usize,
}

impl Deferred {
    pub fn is_full(&self) -> bool {
        self.terms == TERMS
    }

    pub fn clear(&mut self) {
        self.terms = 0;
    }

    /// Takes over an update, whose entries before `first` no longer matter, and leaves zeros.
    pub fn push<T: Real>(&mut self, pair: [&mut [T]; 2], first: usize) {
        for vector in pair {
            self.width = vector.len();
            scatter(vector, first, self.terms, self.panels.take(self.width * CAPACITY));
            self.terms += 1;
        }
    }

    /// `out += amounts @ vectors` from column `first` on, for some rows of amounts.
    fn add<T: Real>(&self, amounts: &[[T; TERMS]], first: usize, out: &mut [T], ahead: Ahead) {
        if self.terms > 0 {
            let left = Operand::rows(amounts.as_flattened(), amounts.len(), TERMS);
            let right = Operand::panels(self.panels.view(), self.width, CAPACITY);
            let sink = Store { values: out, stride: self.width - first, resume: true };
            multiply(left, right.lines(first..self.width), self.terms, Part::All, ahead, sink);
        }
    }

    /// Updates `count` rows from `row` on, which start at column `first`.
    pub fn update<T: Real>(
        &self,
        row: usize,
        count: usize,
        first: usize,
        rows: &mut [T],
        ahead: Ahead,
    ) {
        let (panels, lanes) = (self.panels.view::<T>(), lanes::<T>());
        let mut amounts = [[T::zero(); TERMS]; 16];
        for (amounts, row) in amounts[..count].iter_mut().zip(row..) {
            let start = row / lanes * lanes * CAPACITY + row % lanes;
            for (term, amount) in amounts[..self.terms].iter_mut().enumerate() {
                *amount = -panels[start + (term ^ 1) * lanes];
            }
        }
        self.add(&amounts[..count], first, rows, ahead);
    }

    /// What the updates add to the matrix's product with `reflector`, from column `first` on.
    pub fn times<T: Real>(&self, reflector: &[T], first: usize, out: &mut [T]) {
        out[first..].fill(T::zero());
        if self.terms > 0 {
            let amounts = amounts(self, reflector, first);
            self.add(&[amounts], first, &mut out[first..], Ahead::default());
        }
    }
}

#[pulp::with_simd(scatter = arch())]
#[inline(always)]
fn scatter_with<'a, S: Simd, T: Real>(
    simd: S,
    vector: &'a mut [T],
    first: usize,
    term: usize,
    panels: &'a mut [T],
) {
    let [vector, panels] = [vector, panels].map(bytemuck::cast_slice_mut::<T, T::Vector<S>>);
    for (part, panel) in
        vector.iter_mut().zip(panels.as_chunks_mut::<CAPACITY>().0).skip(first / T::lanes::<S>())
    {
        panel[term] = std::mem::replace(part, T::splat(simd, T::zero()));
    }
}

/// Minus the product of each vector's partner with the reflector.
#[pulp::with_simd(amounts = arch())]
#[inline(always)]
fn amounts_with<'a, S: Simd, T: Real>(
    simd: S,
    deferred: &'a Deferred,
    reflector: &'a [T],
    first: usize,
) -> [T; TERMS] {
    let panels = &deferred.panels.view::<T::Vector<S>>()[first / T::lanes::<S>() * CAPACITY..];
    let reflector = bytemuck::cast_slice::<T, T::Vector<S>>(&reflector[first..]);
    let mut amounts = [T::zero(); TERMS];
    for start in (0..deferred.terms).step_by(8) {
        let mut sums = [T::splat(simd, T::zero()); 8];
        for (panel, &part) in panels.as_chunks::<CAPACITY>().0.iter().zip(reflector) {
            for (sum, &vector) in sums.iter_mut().zip(&panel[start..start + 8]) {
                *sum = T::vfma(simd, vector, part, *sum);
            }
        }
        for (term, sum) in (start..).zip(sums) {
            amounts[term ^ 1] = -T::vsum(simd, sum);
        }
    }
    amounts
}

/// Adds to `product` what a band of `rows` gives when it is multiplied by `reflector`. All three
/// start at the band's square on the diagonal, and the rest stands for its mirror image too.
#[pulp::with_simd(multiply_band = arch())]
#[inline(always)]
pub fn multiply_band_with<'a, S: Simd, T: Real>(
    simd: S,
    rows: &'a [T],
    reflector: &'a [T],
    product: &'a mut [T],
) {
    let (count, square) =
        (reflector.len() / T::lanes::<S>(), rows.len() / reflector.len() / T::lanes::<S>());
    let parts = &bytemuck::cast_slice::<T, T::Vector<S>>(reflector)[..count];
    let rows = bytemuck::cast_slice::<T, T::Vector<S>>(rows);
    for (group, first) in rows.chunks_exact(ROWS * count).zip((0..).step_by(ROWS)) {
        let lines: [_; ROWS] = std::array::from_fn(|row| &group[row * count..][..count]);
        let columns = &mut bytemuck::cast_slice_mut::<T, T::Vector<S>>(product)[..count];
        let mut sums = [T::splat(simd, T::zero()); ROWS];
        let mut own = sums;
        for row in 0..ROWS {
            own[row] = T::splat(simd, reflector[first + row]);
            for j in 0..square {
                sums[row] = T::vfma(simd, lines[row][j], parts[j], sums[row]);
            }
        }
        for j in square..count {
            let mut column = columns[j];
            for row in 0..ROWS {
                sums[row] = T::vfma(simd, lines[row][j], parts[j], sums[row]);
                column = T::vfma(simd, lines[row][j], own[row], column);
            }
            columns[j] = column;
        }
        for (product, sum) in product[first..].iter_mut().zip(sums) {
            *product += T::vsum(simd, sum);
        }
    }
}
