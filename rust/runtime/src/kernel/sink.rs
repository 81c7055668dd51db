//! Where a product goes.

use pulp::Simd;

use super::{Term, prefetch};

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
