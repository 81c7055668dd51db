//! The eigenpairs of a diagonal matrix plus one of rank one, from the secular equation
//! `1 + Σ weightᵢ / (poleᵢ − λ) = 0`.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::sum_of_squares;
use pulp::Simd;

/// Rational steps that are tried before bisection takes over.
const PATIENCE: usize = 30;

/// A root as its nearest pole and the rest, so that its distance to every pole is accurate.
#[derive(Clone, Copy, Default)]
pub struct Root {
    pub origin: f64,
    pub offset: f64,
}

impl Root {
    #[inline(always)]
    fn to(self, pole: f64) -> f64 {
        (pole - self.origin) - self.offset
    }
}

/// Some poles' terms at `root`, and their derivative.
#[inline(always)]
fn terms<S: Simd>(simd: S, poles: &[f64], weights: &[f64], root: Root) -> [f64; 2] {
    let ((poles, last_poles), (weights, last_weights)) =
        (S::as_simd_f64s(poles), S::as_simd_f64s(weights));
    let [origin, offset, one] = [root.origin, root.offset, 1.0].map(|value| simd.splat_f64s(value));
    let [mut sum, mut slope] = [simd.splat_f64s(0.0); 2];
    for (&pole, &weight) in poles.iter().zip(weights) {
        let inverse = simd.div_f64s(one, simd.sub_f64s(simd.sub_f64s(pole, origin), offset));
        let term = simd.mul_f64s(weight, inverse);
        (sum, slope) = (simd.add_f64s(sum, term), simd.mul_add_e_f64s(term, inverse, slope));
    }
    let (mut sum, mut slope) = (simd.reduce_sum_f64s(sum), simd.reduce_sum_f64s(slope));
    for (&pole, &weight) in last_poles.iter().zip(last_weights) {
        let inverse = root.to(pole).recip();
        (sum, slope) = (sum + weight * inverse, slope + weight * inverse * inverse);
    }
    [sum, slope]
}

/// The root above pole `index`. The poles must ascend strictly, and the weights be above 0.
///
/// Each step solves a model with two poles, the origin and its neighbour. They share the slope
/// either by side, or with the origin keeping its own weight (Li's middle way and fixed weight).
#[pulp::with_simd(root = arch())]
#[inline(always)]
pub fn root_with<'a, S: Simd>(simd: S, poles: &'a [f64], weights: &'a [f64], index: usize) -> Root {
    if let [origin] = *poles {
        return Root { origin, offset: weights[0] };
    }
    let is_last = index + 1 == poles.len();
    let split = index + usize::from(!is_last);
    let reach =
        if is_last { 2.0 * weights.iter().sum::<f64>() } else { poles[split] - poles[index] };
    let mut root = Root { origin: poles[index], offset: reach / 2.0 };
    let (mut own, mut other) = if is_last { (index, index - 1) } else { (index, split) };
    // The size of the offset lies between these.
    let (mut low, mut high) = (1e-120, reach);
    let (mut is_fixed, mut before) = (false, 0.0f64);
    for step in 0.. {
        let below = terms(simd, &poles[..split], &weights[..split], root);
        let above = terms(simd, &poles[split..], &weights[split..], root);
        let value = 1.0 + below[0] + above[0];
        if step == 0 && !is_last && value < 0.0 {
            (own, other, root) = (other, own, Root { origin: poles[split], offset: -root.offset });
        }
        if value.abs() <= 2.0 * f64::EPSILON * (1.0 + below[0].abs() + above[0].abs()) {
            break;
        }
        let (sign, size) = (root.offset.signum(), root.offset.abs());
        *(if value * sign > 0.0 { &mut high } else { &mut low }) = size;
        is_fixed ^= step > 1 && value * before > 0.0 && value.abs() > 0.1 * before.abs();
        before = value;

        let (gap, distance) = (poles[other] - root.origin, root.to(poles[other]));
        let slopes = if own < other { [below[1], above[1]] } else { [above[1], below[1]] };
        let (near, far) = if step == 0 {
            (weights[own], weights[other])
        } else if is_fixed {
            let rest = (slopes[0] - weights[own] / (size * size)).max(0.0);
            (weights[own], (slopes[1] + rest) * distance * distance)
        } else {
            (slopes[0] * size * size, slopes[1] * distance * distance)
        };
        let constant = value + near / root.offset - far / distance;
        // constant · x² − linear · x + near · gap = 0
        let linear = constant * gap + near + far;
        let radical = (linear * linear - 4.0 * constant * near * gap).abs().sqrt();
        let radical = if is_last { -radical } else { radical };
        let next = sign
            * match linear * radical > 0.0 {
                true => 2.0 * near * gap / (linear + radical),
                false => (linear - radical) / (2.0 * constant),
            };
        // The model has the right value and slope, and no pole is nearer than the origin, so the
        // relative error after a step is about that step's square.
        if step > 0 && (next - size).abs() <= 2e-9 * size {
            root.offset = sign * next;
            break;
        }
        if high - low <= 2.0 * f64::EPSILON * high || value.is_nan() {
            break;
        }
        root.offset = sign
            * if step < PATIENCE && low < next && next < high {
                next
            } else if step < PATIENCE {
                low.midpoint(high)
            } else {
                f64::from_bits(low.to_bits().midpoint(high.to_bits()))
            };
    }
    root
}

/// The weights for which the computed roots are exact, which is what makes the vectors orthogonal
/// (Gu and Eisenstat). `out` receives those of the poles from `first` on.
#[pulp::with_simd(exact_weights = arch())]
#[inline(always)]
pub fn exact_weights_with<'a, S: Simd>(
    _simd: S,
    poles: &'a [f64],
    roots: &'a [Root],
    first: usize,
    out: &'a mut [f64],
) {
    let own = &poles[first..first + out.len()];
    out.fill(1.0);
    for (root, &theirs) in roots.iter().zip(poles) {
        for (product, &pole) in out.iter_mut().zip(own) {
            *product *= root.to(pole) / if pole == theirs { -1.0 } else { pole - theirs };
        }
    }
}

/// The unit eigenvector of `root`, given the rank-one vector.
#[pulp::with_simd(vector = arch())]
#[inline(always)]
pub fn vector_with<'a, S: Simd>(
    simd: S,
    poles: &'a [f64],
    update: &'a [f64],
    root: Root,
    out: &'a mut [f64],
) {
    for ((out, &pole), &entry) in out.iter_mut().zip(poles).zip(update) {
        *out = entry / root.to(pole);
    }
    let shrink = sum_of_squares(simd, out).sqrt().recip();
    out.iter_mut().for_each(|entry| *entry *= shrink);
}
