//! Codes as floats. Like every op, these pass NaN and infinity on, as NaN.

use eigenpipe_simd::elementwise::all_finite;
use eigenpipe_simd::{Real, arch};
use pulp::Simd;

use crate::{Code, Quantizer};

pub struct Quantize<T> {
    code: Code,
    decodes: bool,
    /// The units, or their reciprocals to encode with.
    factors: Vec<T>,
}

impl<T: Real> Quantize<T> {
    pub fn new(step: &Quantizer) -> Self {
        let factor = |&unit: &f64| T::of(if step.decodes { unit } else { unit.recip() });
        let factors = step.unit.iter().map(factor).collect();
        Self { code: step.code, decodes: step.decodes, factors }
    }

    #[inline(never)]
    pub fn apply(&self, values: &[T], out: &mut [T]) {
        let width = self.factors.len();
        match (self.code, self.decodes) {
            (Code::Int8, false) => round(&self.factors, values, out),
            (Code::Int8, true) => {
                let factors = self.factors.iter().cycle();
                for ((out, &value), &unit) in out.iter_mut().zip(values).zip(factors) {
                    *out = value * unit;
                }
            }
            (Code::Binary, false) => pack(width, values, out),
            (Code::Binary, true) => {
                let rows = values.chunks_exact(width.div_ceil(8));
                for (bytes, out) in rows.zip(out.chunks_exact_mut(width)) {
                    for (column, (out, &unit)) in out.iter_mut().zip(&self.factors).enumerate() {
                        let value = bytes[column / 8].widen();
                        let sign =
                            if value as u8 & 0x80 >> (column % 8) == 0 { -unit } else { unit };
                        *out = if f64::from(value as u8) == value { sign } else { T::nan() };
                    }
                }
            }
        }
    }
}

#[pulp::with_simd(round = arch())]
#[inline(always)]
fn round_with<'a, S: Simd, T: Real>(_simd: S, factors: &'a [T], values: &'a [T], out: &'a mut [T]) {
    // Past this, floats are whole numbers, so adding it rounds. That needs no instruction of its own.
    let (whole, most) = (T::of(1.5) / T::epsilon(), T::of(127.0));
    let width = factors.len();
    for (row, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        for ((out, &value), &factor) in out.iter_mut().zip(row).zip(factors) {
            let scaled = value * factor;
            let below = if scaled > most { most } else { scaled };
            let within = if below < -most { -most } else { below };
            *out = (within + whole) - whole + value * T::zero();
        }
    }
}

#[pulp::with_simd(pack = arch())]
#[inline(always)]
fn pack_with<'a, S: Simd, T: Real>(_simd: S, width: usize, values: &'a [T], out: &'a mut [T]) {
    let byte = |values: &[T]| {
        let bits = values.iter().enumerate();
        let byte = bits.fold(0, |byte, (at, &own)| byte | u8::from(own > T::zero()) << at);
        T::of(f64::from(byte.reverse_bits()))
    };
    let is_finite = all_finite(values);
    for (row, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(width.div_ceil(8))) {
        let (eights, rest) = row.as_chunks::<8>();
        out.iter_mut().zip(eights).for_each(|(out, eight)| *out = byte(eight));
        out[eights.len()..].fill(byte(rest));
        if !(is_finite || all_finite(row)) {
            out.fill(T::nan());
        }
    }
}
