//! A model compiled for one float type, run block by block in cache.

use crate::Step;
use crate::fuse::Sweep;
use crate::ops::{Op, Work};
use eigenpipe_simd::elementwise::largest_magnitude;
use eigenpipe_simd::{Ahead, Buffer, Real};

/// Magnitudes that leave `f32` room for products and sums.
const F32_RANGE: std::ops::Range<f64> = 1e-25..1e25;

pub struct Program<T> {
    /// Each op with its number of outputs.
    ops: Vec<(Op<T>, usize)>,
    pub block_rows: usize,
}

/// Memory for a program's intermediate blocks.
#[derive(Default)]
pub struct Scratch {
    current: Buffer,
    next: Buffer,
    work: Work,
}

/// Whether every number of the sweeps survives rounding to `f32`.
pub fn suits_f32(sweeps: &[Sweep]) -> bool {
    let fits = |value: f64| value == 0.0 || F32_RANGE.contains(&value.abs());
    sweeps.iter().all(|sweep| match sweep {
        Sweep::Affine(map) => {
            let rows_fit = map.matrix.iter().all(|matrix| {
                (0..matrix.rows()).all(|row| fits(largest_magnitude(matrix.row(row))))
            });
            rows_fit
                && map.scale.iter().copied().all(fits)
                && largest_magnitude(&map.center).max(largest_magnitude(&map.offset))
                    < F32_RANGE.end
        }
        Sweep::Nonlinear(step) => match step {
            Step::Impute(fill) => largest_magnitude(fill) < F32_RANGE.end,
            Step::Kernel(map) => fits(largest_magnitude(map.landmarks.values()).powi(2)),
            Step::Affine(_) | Step::Log1p | Step::Expm1 | Step::Normalize => true,
        },
    })
}

impl<T: Real> Program<T> {
    pub fn compile(sweeps: &[Sweep], inputs: usize) -> Self {
        let (mut width, mut widest) = (inputs, inputs);
        let mut ops = Vec::new();
        for sweep in sweeps {
            let op = Op::compile(sweep, width);
            (width, widest) = (op.1, widest.max(op.1));
            ops.push(op);
        }
        // Narrow blocks stay in L1. Wide ones need enough rows to repay reading a matrix.
        let in_cache = (8 << 10) / (widest * size_of::<T>());
        let multiplies = ops.iter().any(|(op, _)| op.multiplies());
        let block_rows = match widest {
            _ if !multiplies => in_cache.max(1),
            ..=256 => in_cache.next_multiple_of(24).max(24),
            257..=16384 => 96,
            16385..=65536 => 48,
            _ => 4,
        };
        Self { ops, block_rows }
    }

    /// Maps one block of packed rows.
    #[inline]
    pub fn run(
        &self,
        rows: usize,
        values: &[T],
        out: &mut [T],
        ahead: Ahead,
        scratch: &mut Scratch,
    ) {
        let Scratch { current, next, work } = scratch;
        let Some(last) = self.ops.len().checked_sub(1) else { return out.copy_from_slice(values) };
        let mut filled = 0;
        for (index, (op, width)) in self.ops.iter().enumerate() {
            let source = if index == 0 { values } else { &current.view()[..filled] };
            if index == last {
                return op.apply(rows, source, out, ahead, work);
            }
            filled = rows * width;
            op.apply(rows, source, next.take(filled), ahead, work);
            std::mem::swap(current, next);
        }
    }
}
