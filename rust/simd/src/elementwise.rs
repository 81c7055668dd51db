//! Loops that the compiler vectorises once they are built for the right instruction set.

use pulp::Simd;

use super::{Real, arch};

/// Repeats per-column values so that a narrow table can be swept as a few long lines.
pub fn repeated<T: Real>(values: impl Iterator<Item = f64>) -> Vec<T> {
    let once: Vec<T> = values.map(T::of).collect();
    once.repeat(512usize.div_ceil(once.len()))
}

/// `out = values - center`, with `center` cycled.
#[pulp::with_simd(subtract = arch())]
#[inline(always)]
pub fn subtract_with<'a, S: Simd, T: Real>(
    _simd: S,
    values: &'a [T],
    center: &'a [T],
    out: &'a mut [T],
) {
    for (values, out) in values.chunks(center.len()).zip(out.chunks_mut(center.len())) {
        for ((out, &value), &center) in out.iter_mut().zip(values).zip(center) {
            *out = value - center;
        }
    }
}

#[pulp::with_simd(convert = arch())]
#[inline(always)]
pub fn convert_with<'a, S: Simd, T: Real, U: Real>(_simd: S, values: &'a [T], out: &'a mut [U]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = U::of(value.widen());
    }
}

#[pulp::with_simd(all_finite = arch())]
#[inline(always)]
pub fn all_finite_with<'a, S: Simd, T: Real>(_simd: S, values: &'a [T]) -> bool {
    let mut finite = true;
    for value in values {
        finite &= value.abs() < T::infinity();
    }
    finite
}

/// One vector from the front of `values`, filled up with zeros if they run out.
#[inline(always)]
pub fn load<S: Simd, T: Real>(values: &[T]) -> T::Vector<S> {
    match values.get(..T::lanes::<S>()) {
        Some(whole) => bytemuck::pod_read_unaligned(bytemuck::cast_slice(whole)),
        None => {
            let mut vector = [bytemuck::Zeroable::zeroed()];
            bytemuck::cast_slice_mut(&mut vector)[..values.len()].copy_from_slice(values);
            vector[0]
        }
    }
}

/// Writes one vector to the front of `out`, or as much of it as fits.
#[inline(always)]
pub fn store<S: Simd, T: Real>(out: &mut [T], vector: T::Vector<S>) {
    let vector = [vector];
    let values = bytemuck::cast_slice(&vector);
    match out.get_mut(..values.len()) {
        Some(whole) => whole.copy_from_slice(values),
        None => out.copy_from_slice(&values[..out.len()]),
    }
}

/// `Σ values`, in an order that depends on the length alone.
#[inline(always)]
pub fn sum<S: Simd, T: Real>(simd: S, values: &[T]) -> T {
    let mut sum = T::splat(simd, T::zero());
    for chunk in values.chunks(T::lanes::<S>()) {
        sum = T::vadd(simd, sum, load::<S, T>(chunk));
    }
    T::vsum(simd, sum)
}

/// `Σ aᵢ·bᵢ` over slices of one length, in an order that depends on that length alone.
#[inline(always)]
pub fn dot<S: Simd, T: Real>(simd: S, a: &[T], b: &[T]) -> T {
    let lanes = T::lanes::<S>();
    let mut sums = [T::splat(simd, T::zero()); 4];
    let (a_groups, b_groups) = (a.chunks_exact(4 * lanes), b.chunks_exact(4 * lanes));
    let (a_rest, b_rest) =
        (a_groups.remainder().chunks_exact(lanes), b_groups.remainder().chunks_exact(lanes));
    let mut total = T::zero();
    for (&a, &b) in a_rest.remainder().iter().zip(b_rest.remainder()) {
        total += a * b;
    }
    for (a, b) in a_groups.zip(b_groups) {
        for ((sum, a), b) in sums.iter_mut().zip(a.chunks_exact(lanes)).zip(b.chunks_exact(lanes)) {
            *sum = T::vfma(simd, load::<S, T>(a), load::<S, T>(b), *sum);
        }
    }
    let mut sum = T::vadd(simd, T::vadd(simd, sums[0], sums[1]), T::vadd(simd, sums[2], sums[3]));
    for (a, b) in a_rest.zip(b_rest) {
        sum = T::vfma(simd, load::<S, T>(a), load::<S, T>(b), sum);
    }
    total + T::vsum(simd, sum)
}

#[inline(always)]
pub fn sum_of_squares<S: Simd, T: Real>(simd: S, values: &[T]) -> T {
    dot(simd, values, values)
}

/// [`largest_magnitude`] of finite values, where they are enough to repay a dispatch.
#[pulp::with_simd(largest_of_many = arch())]
#[inline(always)]
pub fn largest_of_many_with<'a, S: Simd>(simd: S, values: &'a [f64]) -> f64 {
    let (vectors, rest) = S::as_simd_f64s(values);
    let mut largest = [simd.splat_f64s(0.0); 2];
    for pair in vectors.chunks(2) {
        largest[0] = simd.max_f64s(simd.abs_f64s(pair[0]), largest[0]);
        largest[1] = simd.max_f64s(simd.abs_f64s(pair[pair.len() - 1]), largest[1]);
    }
    simd.reduce_max_f64s(simd.max_f64s(largest[0], largest[1])).max(largest_magnitude(rest))
}

/// The largest absolute value, or 0. NaN is passed over.
#[inline]
pub fn largest_magnitude<'a>(values: impl IntoIterator<Item = &'a f64>) -> f64 {
    // Unlike a comparison of floats, that of their bits does not wait long for the one before.
    let bits = |value: &f64| if value.is_nan() { 0 } else { value.abs().to_bits() };
    f64::from_bits(values.into_iter().map(bits).fold(0, u64::max))
}
