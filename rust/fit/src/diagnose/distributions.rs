//! The quantiles that control limits are made of.

use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Normal};

use crate::{Error, Result};

/// Past this many degrees of freedom, a limiting form is closer than the series can get.
const MANY_DEGREES: f64 = 1e8;

fn check(level: f64, degrees: &[f64]) -> Result<()> {
    if 0.0 < level && level < 1.0 && degrees.iter().all(|&degrees| degrees > 0.0) {
        return Ok(());
    }
    Err(Error::Invalid(format!("no quantile at {level} has {degrees:?} degrees of freedom")))
}

/// The least positive number at which an ascending `cdf` reaches `level`.
///
/// Bisecting the bits takes 63 steps, and unlike Newton's method cannot stray at extreme shapes.
fn invert(cdf: impl Fn(f64) -> f64, level: f64) -> f64 {
    let (mut low, mut high) = (1e-100f64.to_bits(), 1e100f64.to_bits());
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if cdf(f64::from_bits(middle)) < level { &mut low } else { &mut high }) = middle;
    }
    f64::from_bits(high)
}

/// The quantile of χ², whose `degrees` of freedom need not be whole.
///
/// # Errors
/// Unless `level` is in (0, 1) and `degrees` is above 0.
pub fn chi_squared_quantile(level: f64, degrees: f64) -> Result<f64> {
    check(level, &[degrees])?;
    if degrees > MANY_DEGREES {
        // Wilson and Hilferty: the cube root is normal.
        let variance = 2.0 / (9.0 * degrees);
        let root = 1.0 - variance + Normal::standard().inverse_cdf(level) * variance.sqrt();
        return Ok(degrees * root.powi(3));
    }
    let distribution = ChiSquared::new(degrees).expect("the degrees were checked");
    Ok(invert(|value| distribution.cdf(value), level))
}

/// The quantile of F with these degrees of freedom.
///
/// # Errors
/// Unless `level` is in (0, 1) and both degrees are above 0.
pub fn f_quantile(level: f64, numerator: f64, denominator: f64) -> Result<f64> {
    check(level, &[numerator, denominator])?;
    if denominator > MANY_DEGREES {
        return Ok(chi_squared_quantile(level, numerator)? / numerator);
    }
    if numerator > denominator {
        // This way round, the beta function's argument does not round to 1.
        return Ok(f_quantile(1.0 - level, denominator, numerator)?.recip());
    }
    let distribution = FisherSnedecor::new(numerator, denominator)
        .map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(invert(|value| distribution.cdf(value), level))
}
