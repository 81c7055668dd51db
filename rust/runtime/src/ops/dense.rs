//! `(x - center) @ matrix + offset`, with the matrix packed once.

use pulp::Simd;

use super::{Work, rounded_center};
use crate::kernel::elementwise::{load, store, subtract};
use crate::kernel::{self, Ahead, Buffer, DEPTH, Operand, Part, Real, Store, arch};
use crate::{Fused, Matrix};

/// The distance between centred rows; a power of two would crowd them into a few cache sets.
const CENTRED_STRIDE: usize = DEPTH + 16;

pub struct Dense<T> {
    inputs: usize,
    outputs: usize,
    center: Vec<T>,
    weights: Buffer,
    /// Padded to whole vectors.
    offset: Vec<T>,
}

impl<T: Real> Dense<T> {
    pub fn new(map: &Fused, matrix: &Matrix) -> Self {
        let (inputs, outputs) = (matrix.rows(), matrix.columns());
        let (center, offset) = rounded_center(map);
        let mut offset: Vec<T> = offset.into_iter().map(T::of).collect();
        offset.resize(kernel::padded::<T>(outputs), T::zero());
        let weights = kernel::pack_panels(inputs, outputs, |input, output| {
            // Subnormal weights are rounding noise, and slow on some processors.
            Some(T::of(matrix.at(input, output)))
                .filter(|weight| !weight.is_subnormal())
                .unwrap_or(T::zero())
        });
        Self { inputs, outputs, center, weights, offset }
    }

    #[inline]
    pub fn apply(&self, rows: usize, values: &[T], out: &mut [T], ahead: Ahead, work: &mut Work) {
        let stride = self.offset.len();
        let sums = work.sums.take::<T>(rows * stride);
        let weights = Operand::panels(self.weights.view(), self.outputs, self.inputs);
        if self.inputs <= DEPTH || rows < 3 {
            let centred = work.centred.take(values.len());
            subtract(values, &self.center, centred);
            let sink = Store { values: sums, stride, resume: false };
            kernel::multiply(
                Operand::rows(centred, rows, self.inputs),
                weights,
                self.inputs,
                Part::All,
                ahead,
                sink,
            );
        } else {
            let centred = work.centred.take(rows * CENTRED_STRIDE);
            let slabs = self.inputs.div_ceil(DEPTH);
            let depth = self.inputs.div_ceil(slabs).next_multiple_of(16);
            for (slab, center) in self.center[..self.inputs].chunks(depth).enumerate() {
                let start = slab * depth;
                for (row, centred) in
                    values.chunks_exact(self.inputs).zip(centred.chunks_exact_mut(CENTRED_STRIDE))
                {
                    subtract(&row[start..][..center.len()], center, centred);
                }
                let left = Operand::rows(centred, rows, CENTRED_STRIDE);
                let sink = Store { values: sums, stride, resume: slab > 0 };
                kernel::multiply(
                    left,
                    weights.skip(start),
                    center.len(),
                    Part::All,
                    ahead.share(slab, slabs),
                    sink,
                );
            }
        }
        unpad(sums, &self.offset, self.outputs, out);
    }
}

/// Adds the offset and closes the gaps between rows. What a row's last vector spills, the next
/// row overwrites.
#[pulp::with_simd(unpad = arch())]
#[inline(always)]
fn unpad_with<'a, S: Simd, T: Real>(
    simd: S,
    sums: &'a [T],
    offset: &'a [T],
    width: usize,
    out: &'a mut [T],
) {
    let lanes = T::lanes::<S>();
    let (mut from, mut to) = (0, 0);
    while from < sums.len() {
        for (vector, offset) in offset.chunks_exact(lanes).enumerate() {
            let sum = load::<S, T>(&sums[from + vector * lanes..][..lanes]);
            store::<S, T>(
                &mut out[to + vector * lanes..],
                T::vadd(simd, sum, load::<S, T>(offset)),
            );
        }
        (from, to) = (from + offset.len(), to + width);
    }
}
