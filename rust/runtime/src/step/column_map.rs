//! Nonlinear functions of each column by itself.

use super::{Piecewise, Properties, check_vector};
use crate::Result;
use crate::error::ensure;

#[derive(Clone, Debug, PartialEq)]
pub enum ColumnMap {
    /// Each value, or the bound that it passes. Its inverse changes nothing.
    Clip {
        lower: Vec<f64>,
        upper: Vec<f64>,
    },
    /// 1 for NaN, and otherwise 0. Its inverse changes nothing.
    IsMissing,
    /// `sign(x) · ((1 + |x|)^a − 1) / a`, where `a` is λ for `x ≥ 0` and otherwise 2 − λ.
    YeoJohnson(Vec<f64>),
    YeoJohnsonInverse(Vec<f64>),
    Piecewise(Box<Piecewise>),
}

impl ColumnMap {
    pub(super) fn check(&self, inputs: usize) -> Result<usize> {
        match self {
            Self::Clip { lower, upper } => {
                check_vector("lower", Some(lower), inputs)?;
                check_vector("upper", Some(upper), inputs)?;
                let is_ordered = lower.iter().zip(upper).all(|(lower, upper)| lower <= upper);
                ensure!(is_ordered, "a lower bound is above its upper bound");
            }
            Self::IsMissing => {}
            Self::YeoJohnson(lambdas) | Self::YeoJohnsonInverse(lambdas) => {
                check_vector("lambdas", Some(lambdas), inputs)?;
            }
            Self::Piecewise(map) => map.check(inputs)?,
        }
        Ok(inputs)
    }

    pub(super) fn properties(&self) -> Properties {
        let own = Properties { is_per_column: true, ..Properties::default() };
        match self {
            Self::Clip { .. } | Self::YeoJohnson(_) | Self::YeoJohnsonInverse(_) => own,
            Self::IsMissing => {
                Properties { fills_missing: true, loses_values: true, is_exact: true, ..own }
            }
            Self::Piecewise(map) => Properties { loses_values: !map.is_monotonic(), ..own },
        }
    }

    /// Whether `f32` arithmetic will do. A repeated knot is a jump, which no rounding may cross.
    pub(crate) fn suits_f32(&self, fits: impl Fn(f64) -> bool) -> bool {
        match self {
            Self::Clip { lower, upper } => {
                lower.iter().chain(upper).all(|&bound| fits(bound) || bound.abs() == f64::MAX)
            }
            Self::IsMissing => true,
            Self::YeoJohnson(lambdas) => lambdas.iter().all(|lambda| lambda.abs() <= 16.0),
            Self::YeoJohnsonInverse(_) | Self::Piecewise(_) => false,
        }
    }

    /// Where the slope depends on the sign, the lesser one, so that no variance is taken for noise.
    pub(super) fn slopes(&self, typical: &[f64]) -> Option<Vec<f64>> {
        match self {
            Self::Clip { .. } => Some(vec![1.0; typical.len()]),
            Self::YeoJohnson(lambdas) => {
                let slope = |(size, lambda): (&f64, &f64)| (1.0 + size).powf(-(lambda - 1.0).abs());
                Some(typical.iter().zip(lambdas).map(slope).collect())
            }
            Self::IsMissing | Self::YeoJohnsonInverse(_) | Self::Piecewise(_) => None,
        }
    }

    pub(super) fn size_and_work(&self, inputs: usize) -> (usize, usize) {
        match self {
            Self::Clip { .. } | Self::IsMissing => (2 * inputs, 8 * inputs),
            Self::YeoJohnson(_) | Self::YeoJohnsonInverse(_) => (inputs, 64 * inputs),
            Self::Piecewise(map) => (inputs + 2 * map.size(), 256 * inputs),
        }
    }

    pub(super) fn inverse(&self) -> Result<Option<Self>> {
        Ok(match self {
            Self::Clip { .. } | Self::IsMissing => None,
            Self::YeoJohnson(lambdas) => Some(Self::YeoJohnsonInverse(lambdas.clone())),
            Self::YeoJohnsonInverse(lambdas) => Some(Self::YeoJohnson(lambdas.clone())),
            Self::Piecewise(map) => Some(Self::Piecewise(Box::new(map.inverse()?))),
        })
    }
}
