//! Vector kernels, written once for every float type and instruction set.
//!
//! Shared by `eigenpipe-runtime` and `eigenpipe-fit`; not a stable interface.

mod ahead;
mod buffer;
pub mod elementwise;
mod multiply;
mod operand;
mod pair;
mod real;
mod sink;
mod slabs;
pub mod transcendental;

use std::sync::LazyLock;

pub use ahead::{Ahead, prefetch};
pub use buffer::Buffer;
pub use multiply::{DEPTH, Part, multiply};
pub use operand::{Operand, pack_panels};
pub use pair::Pair;
use pulp::{Arch, Simd};
pub use real::{Real, Term};
pub use sink::{Accumulate, Sink, Store};
pub use slabs::{SLAB_STRIDE, Slabs};

/// The widest instruction set of this machine, or the narrower one that `EIGENPIPE_SIMD` names.
#[inline]
pub fn arch() -> Arch {
    static ARCH: LazyLock<Arch> =
        LazyLock::new(|| match std::env::var("EIGENPIPE_SIMD").as_deref() {
            Ok("scalar") => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        });
    *ARCH
}

#[pulp::with_simd(f32_lanes = arch())]
#[inline(always)]
fn f32_lanes_with<S: Simd>(_simd: S) -> usize {
    S::F32_LANES
}

/// How many `T` fit in one vector of [`arch`].
#[inline]
pub fn lanes<T: Term>() -> usize {
    static F32_LANES: LazyLock<usize> = LazyLock::new(f32_lanes);
    (*F32_LANES * size_of::<f32>()).div_ceil(size_of::<T>())
}

/// `width` rounded up to whole vectors.
#[inline]
pub fn padded<T: Term>(width: usize) -> usize {
    let mask = lanes::<T>() - 1;
    (width + mask) & !mask
}
