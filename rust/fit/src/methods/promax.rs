//! The oblique rotation of Hendrickson and White (1964), as R's `promax` has it.

use ndarray::{Array2, ArrayView2, Axis};

use super::{largest_magnitude, varimax};
use crate::linalg::{Svd, multiply, pseudo_inverse};
use crate::{Error, Result};

/// Factors whose rotation has a worse condition number than this cannot be told apart.
const MOST_CONDITION: f64 = 1e8;

/// The k × k matrix `T` that takes p × k `loadings` to the pattern, and `T⁻ᵀ`, which takes
/// whitened scores to the factors.
///
/// The pattern is the least-squares fit to the varimax loadings raised to `power`, with their
/// signs, scaled so that each factor has unit variance.
///
/// # Errors
/// Those of [`varimax`], or if factors fall together.
pub fn promax(loadings: ArrayView2<f64>, power: f64) -> Result<(Array2<f64>, Array2<f64>)> {
    let orthogonal = varimax(loadings)?;
    let rotated = multiply(loadings, orthogonal.view())?;
    // The scale of a column of the target cancels, and this one keeps its powers in range.
    let largest = rotated.map_axis(Axis(0), largest_magnitude);
    let target = (&rotated / &largest).mapv(|entry| entry.abs().powf(power).copysign(entry));
    let fitted = multiply(pseudo_inverse((&rotated / &largest).view())?.view(), target.view())?;
    let spread = Svd::new(fitted.view())?.values;
    if spread[spread.len() - 1] * MOST_CONDITION <= spread[0] {
        return Err(Error::Invalid(format!(
            "Promax with power={power} makes some of the {} factors the same. Lower the power, \
             keep fewer components, or standardize the columns.",
            spread.len()
        )));
    }
    let inverse = pseudo_inverse(fitted.view())? * &largest;
    let lengths = inverse.map_axis(Axis(1), |row| row.dot(&row).sqrt());
    let oblique = fitted / largest.insert_axis(Axis(1)) * &lengths;
    Ok((
        multiply(orthogonal.view(), oblique.view())?,
        multiply(orthogonal.view(), (&inverse.t() / &lengths).view())?,
    ))
}
