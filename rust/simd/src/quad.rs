//! Exact products of bytes, four to a lane, through x86's VNNI.

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};

use super::{Accumulate, Sink, Term};
use crate::sealed::Sealed;

/// As a factor, four `i8` that are consecutive terms. As a sum, one `i32`.
///
/// VNNI wants one factor unsigned, so a product adds 128 to its right one. [`Unbiased`] undoes that.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Quad(pub i32);

impl Quad {
    /// Whether this machine has VNNI at the width of [`arch`](super::arch).
    pub fn is_fast() -> bool {
        has_vnni(super::lanes::<Self>())
    }
}

fn has_vnni(lanes: usize) -> bool {
    match lanes {
        #[cfg(target_arch = "x86_64")]
        8 => is_x86_feature_detected!("avxvnni"),
        #[cfg(target_arch = "x86_64")]
        16 => is_x86_feature_detected!("avx512vnni"),
        _ => false,
    }
}

#[cfg(target_arch = "x86_64")]
fn is<S: Simd, Wanted: Simd>() -> bool {
    std::any::TypeId::of::<S>() == std::any::TypeId::of::<Wanted>()
}

impl Sealed for Quad {}

impl Term for Quad {
    type Vector<S: Simd> = S::u32s;
    const IS_FUSED: bool = false;

    #[inline(always)]
    fn widen(self) -> f64 {
        self.0.into()
    }

    #[inline(always)]
    fn splat<S: Simd>(simd: S, value: Self) -> S::u32s {
        simd.splat_u32s(value.0 as u32)
    }

    #[inline(always)]
    fn vfma<S: Simd>(simd: S, a: S::u32s, b: S::u32s, c: S::u32s) -> S::u32s {
        let (a, b, mut sums) = ([a], [simd.xor_u32s(b, simd.splat_u32s(0x8080_8080))], [c]);
        let [a, b] = [&a, &b].map(|vector| bytemuck::cast_slice::<_, [u8; 4]>(vector));
        for ((sum, a), b) in bytemuck::cast_slice_mut::<_, i32>(&mut sums).iter_mut().zip(a).zip(b)
        {
            *sum += a.iter().zip(b).map(|(&a, &b)| i32::from(a as i8) * i32::from(b)).sum::<i32>();
        }
        sums[0]
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn tile_fma<S: Simd>(simd: S, a: S::u32s, b: S::u32s, c: S::u32s) -> S::u32s {
        use std::arch::x86_64::{_mm256_dpbusd_avx_epi32, _mm512_dpbusd_epi32};

        use bytemuck::cast;
        let unsigned = simd.xor_u32s(b, simd.splat_u32s(0x8080_8080));
        // SAFETY: the caller is inside `vectorize`, which has found the instruction.
        unsafe {
            if is::<S, pulp::x86::V4>() {
                cast(_mm512_dpbusd_epi32(cast(c), cast(unsigned), cast(a)))
            } else if is::<S, pulp::x86::V3>() {
                cast(_mm256_dpbusd_avx_epi32(cast(c), cast(unsigned), cast(a)))
            } else {
                Self::vfma(simd, a, b, c)
            }
        }
    }

    #[inline(always)]
    fn vectorize<S: Simd>(simd: S, work: impl WithSimd<Output = ()>) {
        #[cfg(target_arch = "x86_64")]
        if is::<S, pulp::x86::V4>() || is::<S, pulp::x86::V3>() {
            #[target_feature(enable = "avx512vnni,avx512bw,avx512dq,avx512vl,bmi2")]
            fn wide(simd: impl Simd, work: impl WithSimd<Output = ()>) {
                work.with_simd(simd);
            }
            #[target_feature(enable = "avxvnni,fma,bmi2")]
            fn narrow(simd: impl Simd, work: impl WithSimd<Output = ()>) {
                work.with_simd(simd);
            }
            assert!(has_vnni(S::U32_LANES), "callers ask `Quad::is_fast` first");
            // SAFETY: VNNI was just found, and `simd` vouches for the other features.
            return unsafe {
                if S::U32_LANES == 16 { wide(simd, work) } else { narrow(simd, work) }
            };
        }
        simd.vectorize(work);
    }
}

/// Adds a product of quads to `f64` totals.
pub struct Unbiased<'a> {
    pub totals: Accumulate<'a>,
    /// The sum of each line of the left factor.
    pub line_sums: &'a [f32],
}

impl Sealed for Unbiased<'_> {}

impl Sink<Quad> for Unbiased<'_> {
    type Entry = f64;

    #[inline(always)]
    fn matrix(&mut self) -> (&mut [f64], usize) {
        Sink::<Quad>::matrix(&mut self.totals)
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(&self, simd: S, place: *const f64, row: usize) -> S::u32s {
        super::prefetch(place.addr());
        Quad::splat(simd, Quad(-128 * self.line_sums[row] as i32))
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(place: *mut f64, sum: S::u32s) {
        // SAFETY: the caller's promise.
        unsafe { <Accumulate as Sink<Quad>>::finish::<S>(place, sum) }
    }
}
