//! Sweeps compiled for one float type. Each maps a block of packed rows to another.

mod categorical;
mod column_map;
mod dense;
mod kernel_features;
mod per_column;
mod piecewise;
mod quantize;
mod row_length;
mod stored;

use categorical::{Embed, Tables};
use column_map::ColumnOp;
use dense::Dense;
use kernel_features::KernelFeatures;
use per_column::Diagonal;
use quantize::Quantize;
pub use stored::StoredMap;

use crate::fuse::Sweep;
use crate::lower::Slot;
use crate::regression_fill::{self, Regression};
use crate::{Fused, Lookup, RowNorm, Step};
use eigenpipe_simd::elementwise::repeated;
use eigenpipe_simd::{Ahead, Buffer, Real};

pub enum Op<T> {
    Diagonal(Diagonal<T>),
    Dense(Dense<T>),
    Impute(Vec<T>),
    Regress(Regression),
    Log1p,
    Expm1,
    Normalize(usize),
    RowNorm(RowNorm, usize),
    Column(ColumnOp<T>),
    Kernel(KernelFeatures<T>),
    Tables(Tables),
    Encode(Lookup),
    Expand(Vec<Slot>),
    Embed(Embed<T>),
    Poison,
    Quantize(Quantize<T>),
}

/// Memory that an op may use while it runs.
#[derive(Default)]
pub struct Work {
    centred: Buffer,
    sums: Buffer,
}

impl<T: Real> Op<T> {
    /// The op for `sweep` on `inputs` columns, and its number of outputs.
    pub fn compile(sweep: &Sweep, inputs: usize) -> (Self, usize) {
        let step = match sweep {
            Sweep::Nonlinear(step) => step,
            Sweep::Affine(map) => {
                let op = match &map.matrix {
                    Some(matrix) => Self::Dense(Dense::new(map, matrix)),
                    None => Self::Diagonal(Diagonal::new(map)),
                };
                return (op, map.n_outputs());
            }
        };
        match step {
            Step::Affine(affine) => {
                Self::compile(&Sweep::Affine(Fused::new(affine, inputs).into()), inputs)
            }
            Step::Impute(fill) => (Self::Impute(repeated(fill.iter().copied())), inputs),
            Step::RegressionFill(model) => (Self::Regress(Regression::new(model)), inputs),
            Step::Log1p => (Self::Log1p, inputs),
            Step::Expm1 => (Self::Expm1, inputs),
            Step::Normalize => (Self::Normalize(inputs), inputs),
            Step::RowNorm(norm) => (Self::RowNorm(*norm, inputs), inputs),
            Step::Column(map) => (Self::Column(ColumnOp::new(map)), inputs),
            Step::Kernel(map) => (
                Self::Kernel(KernelFeatures::new(map.kernel, &map.landmarks)),
                map.landmarks.rows(),
            ),
            Step::Lookup(lookup) => {
                (Self::Tables(Tables::new(lookup)), step.check(inputs).expect("it was checked"))
            }
            Step::Quantize(own) => {
                (Self::Quantize(Quantize::new(own)), step.check(inputs).expect("it was checked"))
            }
            Step::Branches(_) => unreachable!("branches are lowered to programs"),
        }
    }

    /// The expansion of `slots` and then `map`, which has a matrix.
    pub fn embed(slots: &[Slot], map: &Fused) -> Self {
        Self::Embed(Embed::new(slots, map, map.matrix.as_ref().expect("it has a matrix")))
    }

    /// Whether it multiplies by a matrix, which needs blocks of many rows to repay reading it.
    pub fn multiplies(&self) -> bool {
        match self {
            Self::Dense(_) | Self::Kernel(_) | Self::Embed(_) => true,
            Self::Tables(_)
            | Self::Encode(_)
            | Self::Expand(_)
            | Self::Poison
            | Self::Quantize(_) => false,
            Self::Diagonal(_)
            | Self::Impute(_)
            | Self::Regress(_)
            | Self::Log1p
            | Self::Expm1
            | Self::RowNorm(..)
            | Self::Column(_)
            | Self::Normalize(_) => false,
        }
    }

    #[inline]
    pub fn apply(&self, rows: usize, values: &[T], out: &mut [T], ahead: Ahead, work: &mut Work) {
        match self {
            Self::Diagonal(diagonal) => per_column::diagonal(diagonal, values, out),
            Self::Dense(dense) => dense.apply(rows, values, out, ahead, work),
            Self::Impute(fill) => per_column::impute(fill, values, out),
            Self::Regress(model) => regression_fill::fill(model, values, out, &mut work.sums),
            Self::Log1p => per_column::log1p(values, out),
            Self::Expm1 => per_column::expm1(values, out),
            Self::Normalize(width) => row_length::normalize(*width, values, out),
            Self::RowNorm(norm, width) => row_length::divide_by_norm(*norm, *width, values, out),
            Self::Column(op) => op.apply(values, out),
            Self::Kernel(features) => features.apply(rows, values, out, ahead, work),
            Self::Tables(tables) => tables.apply(values, out),
            Self::Encode(lookup) => categorical::encode(lookup, values, out),
            Self::Expand(slots) => categorical::expand(slots, values, out),
            Self::Embed(embed) => embed.apply(rows, values, out, ahead, work),
            Self::Quantize(quantize) => quantize.apply(values, out),
            Self::Poison => per_column::impute(&[T::infinity(); 64], values, out),
        }
    }
}

/// The centre rounded to `T`, and an offset that makes up for the rounding.
fn rounded_center<T: Real>(map: &Fused) -> (Vec<T>, Vec<f64>) {
    let rounding: Vec<f64> =
        map.center.iter().map(|&center| T::of(center).widen() - center).collect();
    (repeated(map.center.iter().copied()), map.at_deviation(&rounding))
}
