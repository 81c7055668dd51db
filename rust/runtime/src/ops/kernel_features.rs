//! Each row's kernel value with every landmark.

use pulp::Simd;

use super::dense::Dense;
use super::{Work, row_length};
use crate::{Fused, Kernel, Matrix};
use eigenpipe_simd::elementwise::sum_of_squares;
use eigenpipe_simd::transcendental::exp_negative;
use eigenpipe_simd::{Ahead, Real, arch};

/// Past this `gamma · |x − origin|²`, the expansion of a distance cancels too many digits.
const FAR: f64 = 1e3;

pub struct KernelFeatures<T> {
    kernel: Kernel,
    /// The part of the kernel's argument that is affine in the row.
    products: Dense<T>,
    /// The landmarks' median for distances, which do not depend on the origin; otherwise 0.
    origin: Vec<T>,
    /// For distances that must be measured directly.
    landmarks: Vec<T>,
}

impl<T: Real> KernelFeatures<T> {
    pub fn new(kernel: Kernel, landmarks: &Matrix) -> Self {
        let (count, width) = (landmarks.rows(), landmarks.columns());
        let mut center = vec![0.0; width];
        let (matrix, offset) = match kernel {
            Kernel::Rbf { gamma } => {
                for (column, center) in center.iter_mut().enumerate() {
                    let mut values: Vec<f64> =
                        (0..count).map(|row| landmarks.at(row, column)).collect();
                    *center =
                        T::of(*values.select_nth_unstable_by(count / 2, f64::total_cmp).1).widen();
                }
                let centred =
                    |column: usize, landmark| landmarks.at(landmark, column) - center[column];
                let square = |landmark| {
                    (0..width).map(|column| centred(column, landmark).powi(2)).sum::<f64>()
                };
                let offset = (0..count).map(|landmark| -gamma * square(landmark)).collect();
                (
                    Matrix::from_fn(width, count, |column, landmark| {
                        2.0 * gamma * centred(column, landmark)
                    }),
                    offset,
                )
            }
            Kernel::Polynomial { gamma, coef0, .. } => (
                Matrix::from_fn(width, count, |column, landmark| {
                    gamma * landmarks.at(landmark, column)
                }),
                vec![coef0; count],
            ),
            Kernel::Cosine => {
                let mut units = vec![0.0; count * width];
                row_length::normalize(width, landmarks.values(), &mut units);
                (
                    Matrix::from_fn(width, count, |column, landmark| {
                        units[landmark * width + column]
                    }),
                    vec![0.0; count],
                )
            }
        };
        let origin = center.iter().copied().map(T::of).collect();
        let map = Fused { center, scale: vec![1.0; width], matrix: Some(matrix.clone()), offset };
        let landmarks = landmarks.values().iter().copied().map(T::of).collect();
        Self { kernel, products: Dense::new(&map, &matrix), origin, landmarks }
    }

    pub fn apply(&self, rows: usize, values: &[T], out: &mut [T], ahead: Ahead, work: &mut Work) {
        self.products.apply(rows, values, out, ahead, work);
        finish(self, values, out, work.centred.take(self.origin.len()));
    }
}

/// Turns the affine parts in `out` into kernel values.
#[pulp::with_simd(finish = arch())]
#[inline(always)]
fn finish_with<'a, S: Simd, T: Real>(
    simd: S,
    features: &'a KernelFeatures<T>,
    values: &'a [T],
    out: &'a mut [T],
    spare: &'a mut [T],
) {
    let width = features.origin.len();
    let count = out.len() / (values.len() / width);
    for (row, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(count)) {
        for ((spare, &value), &origin) in spare.iter_mut().zip(row).zip(&features.origin) {
            *spare = value - origin;
        }
        let square = sum_of_squares(simd, spare);
        if !square.is_finite() {
            // An infinite distance would otherwise pass for a kernel value of 0.
            out.fill(T::nan());
            continue;
        }
        match features.kernel {
            Kernel::Rbf { gamma } => {
                let own = T::of(gamma) * square;
                if own.widen() > FAR {
                    let least = own * (T::one() - T::epsilon().sqrt()) - T::of(FAR);
                    for (out, landmark) in
                        out.iter_mut().zip(features.landmarks.chunks_exact(width))
                    {
                        let squares = row.iter().zip(landmark).map(|(&x, &l)| (x - l) * (x - l));
                        *out = if *out < least {
                            T::zero()
                        } else {
                            (-T::of(gamma) * squares.sum()).exp()
                        };
                    }
                    continue;
                }
                for out in out {
                    *out = exp_negative(simd, if *out > own { T::zero() } else { *out - own });
                }
            }
            Kernel::Polynomial { degree, .. } => raise(out, degree),
            Kernel::Cosine => {
                let length = if square > T::zero() { square.sqrt() } else { T::one() };
                for out in out {
                    *out /= length;
                }
            }
        }
    }
}

/// Raises to a power of at least 1 by repeated squaring. Unlike `powi`, it vectorises.
#[inline(always)]
fn raise<T: Real>(values: &mut [T], degree: u32) {
    let mut bases = [T::zero(); 128];
    for powers in values.chunks_mut(bases.len()) {
        bases[..powers.len()].copy_from_slice(powers);
        for bit in (0..degree.ilog2()).rev() {
            let is_set = degree >> bit & 1 == 1;
            for (power, &base) in powers.iter_mut().zip(&bases) {
                *power = *power * *power * if is_set { base } else { T::one() };
            }
        }
    }
}
