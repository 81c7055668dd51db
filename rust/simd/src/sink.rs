//! Where a product goes.

use bytemuck::Pod;
use pulp::Simd;

use super::{Term, prefetch};
use crate::sealed::Sealed;

/// A row-major matrix, with rows of whole vectors, that receives a product.
pub trait Sink<T: Term>: Sealed {
    type Entry: Pod;

    /// The entries, and the distance between rows.
    fn matrix(&mut self) -> (&mut [Self::Entry], usize);

    /// What the sum for the vector at `place`, in `row`, starts from.
    ///
    /// # Safety
    /// A vector's worth of entries must be readable at `place`.
    unsafe fn start<S: Simd>(&self, simd: S, place: *const Self::Entry, row: usize)
    -> T::Vector<S>;

    /// # Safety
    /// A vector's worth of entries must be readable and writable at `place`.
    unsafe fn finish<S: Simd>(place: *mut Self::Entry, sum: T::Vector<S>);
}

/// Writes the product, or with `resume` carries on the sums that are there.
pub struct Store<'a, T> {
    pub values: &'a mut [T],
    pub stride: usize,
    pub resume: bool,
}

impl<T> Sealed for Store<'_, T> {}

impl<T: Term> Sink<T> for Store<'_, T> {
    type Entry = T;

    #[inline(always)]
    fn matrix(&mut self) -> (&mut [T], usize) {
        (self.values, self.stride)
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(&self, simd: S, place: *const T, _: usize) -> T::Vector<S> {
        if self.resume {
            // SAFETY: the caller's promise.
            unsafe { place.cast::<T::Vector<S>>().read_unaligned() }
        } else {
            T::splat(simd, T::zeroed())
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(place: *mut T, sum: T::Vector<S>) {
        // SAFETY: the caller's promise.
        unsafe { place.cast::<T::Vector<S>>().write_unaligned(sum) }
    }
}

/// Adds the product to `f64` totals.
pub struct Accumulate<'a> {
    pub totals: &'a mut [f64],
    pub stride: usize,
}

impl Sealed for Accumulate<'_> {}

impl<T: Term> Sink<T> for Accumulate<'_> {
    type Entry = f64;

    #[inline(always)]
    fn matrix(&mut self) -> (&mut [f64], usize) {
        (self.totals, self.stride)
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(&self, simd: S, place: *const f64, _: usize) -> T::Vector<S> {
        prefetch(place.addr());
        T::splat(simd, T::zeroed())
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(place: *mut f64, sum: T::Vector<S>) {
        // SAFETY: the caller's promise.
        let totals = unsafe { std::slice::from_raw_parts_mut(place, T::lanes::<S>()) };
        for (total, term) in totals.iter_mut().zip(bytemuck::cast_slice::<_, T>(&[sum])) {
            *total += term.widen();
        }
    }
}
