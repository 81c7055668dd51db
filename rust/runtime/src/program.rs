//! A model compiled for one float type, run block by block in cache.

use crate::fuse::{Sweep, fuse};
use crate::lower::{Lowered, lower};
use crate::ops::{Op, Work};
use crate::{Step, Table};
use eigenpipe_simd::elementwise::largest_magnitude;
use eigenpipe_simd::{Ahead, Buffer, Real};

/// Magnitudes that leave `f32` room for products and sums.
const F32_RANGE: std::ops::Range<f64> = 1e-25..1e25;

pub struct Program<T> {
    /// Each with its number of outputs.
    ops: Vec<(Instruction<T>, usize)>,
    outputs: usize,
    /// Of the rows at any point, in branches too.
    widest: usize,
    pub block_rows: usize,
}

enum Instruction<T> {
    Op(Op<T>),
    /// Each branch's columns and program.
    Branches(Vec<(Vec<usize>, Program<T>)>),
}

/// Memory for a program's intermediate blocks.
#[derive(Default)]
pub struct Scratch {
    current: Buffer,
    next: Buffer,
    work: Work,
    branch: Option<Box<BranchScratch>>,
}

#[derive(Default)]
struct BranchScratch {
    columns: Buffer,
    outputs: Buffer,
    scratch: Scratch,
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
            Step::RegressionFill(model) => largest_magnitude(&model.mean) < F32_RANGE.end,
            Step::Kernel(map) => fits(largest_magnitude(map.landmarks.values()).powi(2)),
            Step::Lookup(lookup) => lookup.columns.iter().all(|column| match &column.table {
                Table::Indicators(_) => true,
                Table::Dense(table) => fits(largest_magnitude(table.values())),
            }),
            Step::Quantize(step) => step.unit.iter().copied().all(fits),
            Step::Branches(step) => {
                step.branches.iter().all(|own| suits_f32(&fuse(&own.steps, own.columns.len())))
            }
            Step::Affine(_) | Step::Log1p | Step::Expm1 | Step::Normalize | Step::RowNorm(_) => {
                true
            }
            Step::Column(map) => map.suits_f32(fits),
        },
    })
}

impl<T: Real> Program<T> {
    pub fn compile(sweeps: Vec<Sweep>, inputs: usize) -> Self {
        Self::of_lowered(&lower(sweeps).0, inputs)
    }

    pub fn of_lowered(mut lowered: &[Lowered], inputs: usize) -> Self {
        let (mut width, mut widest) = (inputs, inputs);
        let mut ops = Vec::new();
        while let Some(next) = lowered.split_off_first() {
            let (op, outputs) = match (next, lowered.first()) {
                (Lowered::Expand(slots), Some(Lowered::Sweep(Sweep::Affine(map))))
                    if map.matrix.is_some() =>
                {
                    lowered = &lowered[1..];
                    (Op::embed(slots, map), map.n_outputs())
                }
                (Lowered::Expand(slots), _) => {
                    (Op::Expand(slots.clone()), slots.iter().map(|slot| slot.width()).sum())
                }
                (Lowered::Sweep(sweep), _) => Op::compile(sweep, width),
                (Lowered::Encode(lookup), _) => (Op::Encode((*lookup).clone()), width),
                (Lowered::Poison, _) => (Op::Poison, width),
                (Lowered::Branches(branches), _) => {
                    let compile = |(columns, own): &(&[usize], Vec<Lowered>)| {
                        (columns.to_vec(), Self::of_lowered(own, columns.len()))
                    };
                    let branches: Vec<_> = branches.iter().map(compile).collect();
                    width = branches.iter().map(|(_, own)| own.outputs).sum();
                    widest = branches
                        .iter()
                        .map(|(_, own)| own.widest)
                        .fold(widest.max(width), usize::max);
                    ops.push((Instruction::Branches(branches), width));
                    continue;
                }
            };
            (width, widest) = (outputs, widest.max(outputs));
            ops.push((Instruction::Op(op), width));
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
        Self { ops, outputs: width, widest, block_rows }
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
        let Scratch { current, next, work, branch } = scratch;
        let Some(last) = self.ops.len().checked_sub(1) else { return out.copy_from_slice(values) };
        let mut filled = 0;
        for (index, (op, width)) in self.ops.iter().enumerate() {
            let source = if index == 0 { values } else { &current.view()[..filled] };
            if index == last {
                return op.apply(rows, source, out, ahead, work, branch);
            }
            filled = rows * width;
            op.apply(rows, source, next.take(filled), ahead, work, branch);
            std::mem::swap(current, next);
        }
    }
}

impl<T: Real> Instruction<T> {
    fn multiplies(&self) -> bool {
        match self {
            Self::Op(op) => op.multiplies(),
            Self::Branches(all) => {
                all.iter().flat_map(|own| &own.1.ops).any(|own| own.0.multiplies())
            }
        }
    }

    #[inline]
    fn apply(
        &self,
        rows: usize,
        values: &[T],
        out: &mut [T],
        ahead: Ahead,
        work: &mut Work,
        branch: &mut Option<Box<BranchScratch>>,
    ) {
        match self {
            Self::Op(op) => op.apply(rows, values, out, ahead, work),
            Self::Branches(all) => {
                run_branches(all, rows, values, out, branch.get_or_insert_default())
            }
        }
    }
}

#[inline(never)]
fn run_branches<T: Real>(
    branches: &[(Vec<usize>, Program<T>)],
    rows: usize,
    values: &[T],
    out: &mut [T],
    scratch: &mut BranchScratch,
) {
    let (inputs, outputs, mut first) = (values.len() / rows, out.len() / rows, 0);
    for (columns, program) in branches {
        let picked = scratch.columns.take::<T>(rows * columns.len());
        for (picked, values) in
            picked.chunks_exact_mut(columns.len()).zip(values.chunks_exact(inputs))
        {
            picked.iter_mut().zip(columns).for_each(|(picked, &column)| *picked = values[column]);
        }
        let results = scratch.outputs.take::<T>(rows * program.outputs);
        program.run(rows, picked, results, Ahead::default(), &mut scratch.scratch);
        for (out, own) in out.chunks_exact_mut(outputs).zip(results.chunks_exact(program.outputs)) {
            out[first..first + own.len()].copy_from_slice(own);
        }
        first += program.outputs;
    }
}
