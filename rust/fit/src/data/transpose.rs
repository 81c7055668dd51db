//! Transposes a small square in registers.

use eigenpipe_runtime::Real;
use pulp::Simd;

/// `N` is a power of two. Each round is a perfect shuffle, which rotates every entry's index a bit.
#[inline(always)]
pub fn transposed<S: Simd, T: Real, const N: usize>(
    simd: S,
    mut square: [[T; N]; N],
) -> [[T; N]; N] {
    for _ in 0..N.ilog2() {
        let before = square;
        for row in 0..N / 2 {
            [square[2 * row], square[2 * row + 1]] = zip(simd, before[row], before[row + N / 2]);
        }
    }
    square
}

/// The entries of `a` and `b` in turn.
#[inline(always)]
fn zip<S: Simd, T: Real, const N: usize>(simd: S, a: [T; N], b: [T; N]) -> [[T; N]; 2] {
    #[cfg(target_arch = "x86_64")]
    if let Some(zipped) = zip_by_name(&simd, a, b) {
        return zipped;
    }
    let _ = simd;
    let mut zipped = [a, b];
    for (pair, (a, b)) in
        zipped.as_flattened_mut().as_chunks_mut::<2>().0.iter_mut().zip(a.into_iter().zip(b))
    {
        pair.copy_from_slice(&[a, b]);
    }
    zipped
}

/// Left to itself the compiler moves one value at a time, so x86 gets its shuffles by name.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn zip_by_name<T: Real, const N: usize>(
    simd: &dyn std::any::Any,
    a: [T; N],
    b: [T; N],
) -> Option<[[T; N]; 2]> {
    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    let wide = simd.downcast_ref::<V4>();
    let V3 { sse, avx, .. } = wide.map(|wide| **wide).or(simd.downcast_ref().copied())?;
    let [low, high] = match (size_of::<[T; N]>(), T::IS_F32) {
        (16, true) => {
            let (a, b) = (cast(a), cast(b));
            return Some(cast([sse._mm_unpacklo_ps(a, b), sse._mm_unpackhi_ps(a, b)]));
        }
        (32, true) => {
            [avx._mm256_unpacklo_ps(cast(a), cast(b)), avx._mm256_unpackhi_ps(cast(a), cast(b))]
        }
        (32, false) => cast([
            avx._mm256_unpacklo_pd(cast(a), cast(b)),
            avx._mm256_unpackhi_pd(cast(a), cast(b)),
        ]),
        (64, _) => {
            let [low, high] = cast(const { zipped_words(size_of::<T>() / 4) });
            let avx512 = wide?.avx512f;
            return Some(cast([
                avx512._mm512_permutex2var_ps(cast(a), low, cast(b)),
                avx512._mm512_permutex2var_ps(cast(a), high, cast(b)),
            ]));
        }
        _ => return None,
    };
    // Those work within each half of a vector.
    Some(cast([
        avx._mm256_permute2f128_ps::<0x20>(low, high),
        avx._mm256_permute2f128_ps::<0x31>(low, high),
    ]))
}

/// Where each 32-bit word of two zipped 512-bit vectors comes from, for entries of `size` words.
#[cfg(target_arch = "x86_64")]
const fn zipped_words(size: usize) -> [u32; 32] {
    let (mut sources, mut word) = ([0; 32], 0);
    while word < 32 {
        let entry = word / size;
        sources[word] = (entry % 2 * 16 + entry / 2 * size + word % size) as u32;
        word += 1;
    }
    sources
}
