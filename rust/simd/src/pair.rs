//! Exact products of small integers, two to a lane.

use bytemuck::{Pod, Zeroable};
use pulp::Simd;

use super::Term;
use crate::sealed::Sealed;

/// As a factor, two `i16` that are consecutive terms. As a sum, one `i32`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Pair(pub i32);

impl Pair {
    /// Whether this machine multiplies pairs faster than floats.
    pub fn is_fast() -> bool {
        cfg!(target_arch = "x86_64") && super::lanes::<Self>() > 1
    }
}

/// `a.low · b.low + a.high · b.high` in each lane.
#[inline(always)]
fn products<S: Simd>(simd: S, a: S::u32s, b: S::u32s) -> S::u32s {
    #[cfg(target_arch = "x86_64")]
    {
        use bytemuck::cast;
        let simd: &dyn std::any::Any = &simd;
        if let Some(simd) = simd.downcast_ref::<pulp::x86::V3>() {
            return cast(simd.avx2._mm256_madd_epi16(cast(a), cast(b)));
        }
        if let Some(simd) = simd.downcast_ref::<pulp::x86::V4>() {
            return cast(simd.avx512bw._mm512_madd_epi16(cast(a), cast(b)));
        }
    }
    let mut sums = [simd.splat_u32s(0)];
    let ([a, b], lanes) = ([[a], [b]], bytemuck::cast_slice_mut::<_, i32>(&mut sums));
    let [a, b] = [&a, &b].map(|vector| bytemuck::cast_slice::<_, [i16; 2]>(vector));
    for ((sum, a), b) in lanes.iter_mut().zip(a).zip(b) {
        *sum = i32::from(a[0]) * i32::from(b[0]) + i32::from(a[1]) * i32::from(b[1]);
    }
    sums[0]
}

impl Sealed for Pair {}

impl Term for Pair {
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
        simd.add_u32s(products(simd, a, b), c)
    }
}
