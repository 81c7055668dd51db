//! Vector kernels, written once for every float type and instruction set.
//!
//! Shared by `eigenpipe-runtime` and `eigenpipe-fit`; not a stable interface.

mod ahead;
mod buffer;
pub mod elementwise;
mod multiply;
mod operand;
mod pair;
mod quad;
mod real;
mod sealed;
mod sink;
mod slabs;
pub mod transcendental;

pub use ahead::{Ahead, prefetch};
pub use buffer::Buffer;
pub use multiply::{DEPTH, Part, multiply};
use once_cell::race::OnceBox;
pub use operand::{Operand, pack_panels};
pub use pair::Pair;
use pulp::{Arch, Simd};
pub use quad::{Quad, Unbiased};
pub use real::{Real, Term};
pub use sink::{Accumulate, Sink, Store};
pub use slabs::{SLAB_STRIDE, Slabs};

/// The widest instruction set of this machine, or the narrower one that `EIGENPIPE_SIMD` names.
#[inline(always)]
pub fn arch() -> Arch {
    // A constant lets the compiler drop the scalar copy of every kernel.
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    // SAFETY: the whole module is built for this instruction set.
    return Arch::Simd128(unsafe { pulp::wasm::Simd128::new_unchecked() });
    #[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
    detected().0
}

/// Whether a kernel may keep 32 vectors in registers. WebAssembly's may end up in x86's 16.
#[inline(always)]
pub const fn has_32_registers<S: Simd>() -> bool {
    S::REGISTER_COUNT >= 32 && !cfg!(target_arch = "wasm32")
}

/// The instruction set, and its number of `f32` lanes.
#[inline]
fn detected() -> &'static (Arch, usize) {
    static DETECTED: OnceBox<(Arch, usize)> = OnceBox::new();
    DETECTED.get_or_init(|| {
        let arch = match std::env::var("EIGENPIPE_SIMD").as_deref() {
            Ok("scalar") => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        };
        Box::new((arch, arch.dispatch(F32Lanes)))
    })
}

struct F32Lanes;

impl pulp::WithSimd for F32Lanes {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F32_LANES
    }
}

/// How many `T` fit in one vector of [`arch`].
#[inline]
pub fn lanes<T: Term>() -> usize {
    (detected().1 * size_of::<f32>()).div_ceil(size_of::<T>())
}

/// `width` rounded up to whole vectors.
#[inline]
pub fn padded<T: Term>(width: usize) -> usize {
    let mask = lanes::<T>() - 1;
    (width + mask) & !mask
}
