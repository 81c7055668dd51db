//! Branch-free `exp` and `ln(1 + x)`, right to a few units in the last place.
//!
//! Unlike the C library's, they vectorise when inlined into a loop.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

use super::Real;

/// ln 2 in two parts; the first has few enough bits to multiply by any exponent exactly.
const LN_2_HIGH: f64 = 0.693359375;
const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;

/// `2^FRACTION_BITS · 1.5`: adding it leaves a small number, rounded, in the low bits.
#[inline(always)]
fn rounder<T: Real>() -> T {
    T::of(1.5 * (1u64 << T::FRACTION_BITS) as f64)
}

/// `a * b + c`. Only the vector instruction sets are sure to fuse it without a slow library call.
#[inline(always)]
fn multiply_add<S: Simd, T: Real>(a: T, b: T, c: T) -> T {
    if T::lanes::<S>() > 1 { a.mul_add(b, c) } else { a * b + c }
}

/// `1 / (n + 1)!` for each n.
const EXP_SERIES: [f64; 13] = {
    let (mut series, mut factorial, mut n) = ([0.0; 13], 1.0, 0);
    while n < series.len() {
        factorial *= (n + 1) as f64;
        series[n] = 1.0 / factorial;
        n += 1;
    }
    series
};

/// The polynomial with these `coefficients`, constant term first.
#[inline(always)]
pub fn polynomial<S: Simd, T: Real>(_simd: S, coefficients: &[f64], x: T) -> T {
    // An iterator that is not inlined would keep the caller's loop from vectorising.
    let mut at = coefficients.len() - 1;
    let mut sum = T::of(coefficients[at]);
    while at > 0 {
        at -= 1;
        sum = multiply_add::<S, T>(sum, x, T::of(coefficients[at]));
    }
    sum
}

/// `(scale, rest, series)` such that `eˣ = scale · (1 + rest · series)`, if `scale` is normal.
#[inline(always)]
fn exp_parts<S: Simd, T: Real>(simd: S, x: T) -> (T, T, T) {
    let shifted = x * T::of(LOG2_E) + rounder();
    let exponent = shifted - rounder();
    let rest = x - exponent * T::of(LN_2_HIGH) - exponent * T::of(LN_2_LOW);
    let scale = shifted.map_bits(|bits| (bits << T::FRACTION_BITS).wrapping_add(T::one().bits()));
    (scale, rest, polynomial(simd, &EXP_SERIES[..if T::IS_F32 { 7 } else { 13 }], rest))
}

/// `eˣ` for `x ≤ 0`. Results near the smallest normal number become 0.
#[inline(always)]
pub fn exp_negative<S: Simd, T: Real>(simd: S, x: T) -> T {
    let lowest = T::of(if T::IS_F32 { -80.0 } else { -700.0 });
    let (scale, rest, series) = exp_parts(simd, if x < lowest { lowest } else { x });
    if x < lowest { T::zero() } else { multiply_add::<S, T>(series, rest, T::one()) * scale }
}

/// `eˣ − 1`. NaN passes through, and results near the largest number become infinity.
#[inline(always)]
pub fn exp_m1<S: Simd, T: Real>(simd: S, x: T) -> T {
    let (lowest, highest) = (T::of(-50.0), T::of(if T::IS_F32 { 88.0 } else { 709.0 }));
    let (scale, rest, series) = exp_parts(simd, if x < lowest { lowest } else { x });
    let result = multiply_add::<S, T>(series * rest, scale, scale - T::one());
    if x > highest { T::infinity() } else { result }
}

/// `ln(1 + x)` for `x ≥ 0`. NaN and infinity pass through.
#[inline(always)]
pub fn ln_1p_positive<S: Simd, T: Real>(_simd: S, x: T) -> T {
    let sum = T::one() + x;
    // Split `sum` into 2^exponent · fraction, with the fraction in [√½, √2).
    let low_end = T::of(FRAC_1_SQRT_2).bits();
    let power = sum.map_bits(|bits| bits.wrapping_sub(low_end) >> T::FRACTION_BITS).bits();
    let fraction = sum.map_bits(|bits| bits.wrapping_sub(power << T::FRACTION_BITS));
    let exponent = rounder::<T>().map_bits(|bits| bits.wrapping_add(power)) - rounder();

    // ln f = 2 atanh((f − 1) / (f + 1)). Near 1, x is that numerator without the rounding.
    let excess = if exponent == T::zero() { x } else { fraction - T::one() };
    let ratio = excess / (T::of(2.0) + excess);
    let square = ratio * ratio;
    let terms = if T::IS_F32 { 4 } else { 9 };
    let coefficient = |term: u32| T::of(2.0 / f64::from(2 * term + 1));
    let mut series = coefficient(terms);
    for term in (1..terms).rev() {
        series = multiply_add::<S, T>(series, square, coefficient(term));
    }
    let logarithm = exponent * T::of(LN_2) + (excess - ratio * (excess - series * square));
    if x < T::infinity() { logarithm } else { x }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Real>(simd: impl Simd, decades: i32) {
        for step in -decades * 50..=decades * 50 {
            let x = T::of(10f64.powf(f64::from(step) / 50.0));
            let close = |ours: T, exact: f64| {
                (ours.widen() - exact).abs() <= 4.0 * T::epsilon().widen() * exact
            };
            assert!(close(ln_1p_positive(simd, x), x.widen().ln_1p()), "ln_1p({x:?})");
            if x < T::of(80.0) {
                assert!(close(exp_negative(simd, -x), (-x.widen()).exp()), "exp(-{x:?})");
                assert!(close(exp_m1(simd, x), x.widen().exp_m1()), "exp_m1({x:?})");
                assert!(close(-exp_m1(simd, -x), -(-x.widen()).exp_m1()), "exp_m1(-{x:?})");
            }
        }
        assert!(ln_1p_positive(simd, T::nan()).is_nan() && exp_negative(simd, T::nan()).is_nan());
        assert_eq!(ln_1p_positive(simd, T::infinity()), T::infinity());
        assert_eq!(exp_negative(simd, T::neg_infinity()), T::zero());
    }

    #[test]
    fn agree_with_the_c_library() {
        check::<f32>(pulp::Scalar, 37);
        check::<f64>(pulp::Scalar, 300);
        check::<f32>(pulp::Scalar256b, 37);
        check::<f64>(pulp::Scalar256b, 300);
    }
}
