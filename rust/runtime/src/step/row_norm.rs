//! Scalings of each row by itself, other than to unit length.

use super::{Properties, reciprocal};

/// A row whose divisor would be 0 gives zeros. The inverse changes nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowNorm {
    /// Divides by the sum of the magnitudes.
    L1,
    /// Divides by the largest magnitude.
    Max,
    /// Subtracts the row's mean, and divides by its deviation with divisor p − 1.
    Standard,
}

impl RowNorm {
    pub(super) fn properties(self) -> Properties {
        Properties { keeps_zeros: self != Self::Standard, ..Properties::default() }
    }

    pub(super) fn slopes(self, typical: &[f64]) -> Vec<f64> {
        let sizes = typical.iter().copied();
        let divisor = match self {
            Self::L1 => sizes.sum(),
            Self::Max => sizes.fold(0.0, f64::max),
            Self::Standard => sizes.fold(0.0, f64::hypot) / (typical.len() as f64).sqrt(),
        };
        vec![reciprocal(divisor); typical.len()]
    }
}
