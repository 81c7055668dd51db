use std::fmt::Debug;
use std::iter::Sum;

use bytemuck::Pod;
use num_traits::{Float, NumAssign};
use pulp::{Simd, WithSimd};

use crate::sealed::Sealed;

/// What [`multiply`](super::multiply()) can multiply and add up.
pub trait Term: Sealed + Pod + Debug + Send + Sync {
    type Vector<S: Simd>: Pod;
    /// Whether a multiply-add needs no register beyond its operands.
    const IS_FUSED: bool = true;

    fn widen(self) -> f64;
    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    /// `a * b + c`, fused where the instruction set can.
    fn vfma<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// Runs a tile's `work` with the instructions that [`Term::tile_fma`] needs.
    #[doc(hidden)]
    #[inline(always)]
    fn vectorize<S: Simd>(simd: S, work: impl WithSimd<Output = ()>) {
        simd.vectorize(work);
    }

    /// [`Term::vfma`], perhaps by an instruction that `S` does not vouch for.
    ///
    /// # Safety
    /// It must be called inside [`Term::vectorize`].
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn tile_fma<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S> {
        Self::vfma(simd, a, b, c)
    }

    #[inline(always)]
    fn lanes<S: Simd>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }
}

/// `f32` or `f64`: the types that a model reads and writes.
pub trait Real: Term + Float + NumAssign + Sum {
    #[doc(hidden)]
    const IS_F32: bool = size_of::<Self>() == 4;
    /// Bits in the stored part of the significand.
    #[doc(hidden)]
    const FRACTION_BITS: u32;

    #[doc(hidden)]
    fn of(value: f64) -> Self;
    /// Replaces the bit pattern, which is cut to the type's own width.
    #[doc(hidden)]
    fn map_bits(self, map: impl Fn(u64) -> u64) -> Self;
    #[doc(hidden)]
    fn bits(self) -> u64;

    #[doc(hidden)]
    fn vadd<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    #[doc(hidden)]
    fn vsub<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    #[doc(hidden)]
    fn vmul<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    #[doc(hidden)]
    fn vmin<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    #[doc(hidden)]
    fn vmax<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    #[doc(hidden)]
    fn vsum<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
}

macro_rules! real {
    ($float:ty, $vector:ident, $splat:ident, $fma:ident, $sum:ident, $($ours:ident = $pulps:ident),+) => {
        impl Sealed for $float {}

        impl Term for $float {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn vfma<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fma(a, b, c)
            }
        }

        impl Real for $float {
            const FRACTION_BITS: u32 = <$float>::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn map_bits(self, map: impl Fn(u64) -> u64) -> Self {
                Self::from_bits(map(self.bits()) as _)
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits() as u64
            }
            #[inline(always)]
            fn vsum<S: Simd>(simd: S, a: S::$vector) -> Self {
                simd.$sum(a)
            }
            $(
                #[inline(always)]
                fn $ours<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                    simd.$pulps(a, b)
                }
            )+
        }
    };
}

real!(
    f32,
    f32s,
    splat_f32s,
    mul_add_e_f32s,
    reduce_sum_f32s,
    vadd = add_f32s,
    vsub = sub_f32s,
    vmul = mul_f32s,
    vmin = min_f32s,
    vmax = max_f32s
);
real!(
    f64,
    f64s,
    splat_f64s,
    mul_add_e_f64s,
    reduce_sum_f64s,
    vadd = add_f64s,
    vsub = sub_f64s,
    vmul = mul_f64s,
    vmin = min_f64s,
    vmax = max_f64s
);
