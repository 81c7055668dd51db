//! The two definitions of a quantile, by NumPy's names and with NumPy's rounding.

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// Hyndman and Fan's type 7. A weighted value sits at the middle of its part of the total.
    Linear,
    /// Their type 2: the first value at which the cumulative weight reaches the level, or its mean
    /// with the next value if the level is met exactly.
    AveragedInvertedCdf,
}

/// A quantile that is asked for.
#[derive(Clone, Copy)]
pub struct Level {
    pub fraction: f64,
    pub method: Method,
}

impl Level {
    /// # Errors
    /// Unless the `fractions` ascend within 0 to 1, and the method is known.
    pub fn all(fractions: &[f64], method: &str) -> Result<Vec<Self>> {
        let method = match method {
            "linear" => Method::Linear,
            "averaged_inverted_cdf" => Method::AveragedInvertedCdf,
            _ => {
                return Err(Error::Invalid(format!(
                    "method must be 'linear' or 'averaged_inverted_cdf', not '{method}'"
                )));
            }
        };
        if !(fractions.is_sorted() && fractions.iter().all(|own| (0.0..=1.0).contains(own))) {
            return Err(Error::Invalid("quantiles need levels that ascend within 0 to 1".into()));
        }
        Ok(fractions.iter().map(|&fraction| Self { fraction, method }).collect())
    }

    /// The ranks on both sides of it among `count` values, and how far it lies between them.
    pub(super) fn locate(self, count: usize) -> (usize, usize, f64) {
        let last = count - 1;
        match self.method {
            Method::Linear => {
                let position = self.fraction * last as f64;
                (position as usize, last.min(position as usize + 1), position.fract())
            }
            Method::AveragedInvertedCdf => {
                let below = self.fraction * count as f64;
                ((below.ceil() as usize).saturating_sub(1), last.min(below as usize), 0.5)
            }
        }
    }
}

/// Measured from the nearer end, as in NumPy. Ties among quantiles depend on that.
pub(super) fn between(low: f64, high: f64, fraction: f64) -> f64 {
    match fraction {
        0.5.. => high - (high - low) * (1.0 - fraction),
        _ if fraction > 0.0 => low + (high - low) * fraction,
        _ => low,
    }
}

/// A weight from its fraction of `unit`, less the rounding of that division. Counts are then whole
/// again, so whether a level is met exactly does not depend on the order of their sum.
pub(super) fn restored(relative: f64, unit: f64) -> f64 {
    let weight = relative * unit;
    let rounded = f64::from_bits((weight.to_bits() + 4) & !7);
    if rounded.is_normal() { rounded } else { weight }
}
