//! Moments that come, wholly or in part, from a covariance matrix and not from rows.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis, s};

use super::{Moments, StreamingMoments};
use crate::linalg::Eigh;
use crate::{Error, Result, memory};

/// Stands for the extremes of a column whose rows were never seen. It outlasts any merge.
pub const UNKNOWN_EXTREME: f64 = f64::MAX;
/// How far below 0, for each column, rounding may take an eigenvalue of the correlations.
const NEGATIVE: f64 = 1e-7;

fn check_shape(matrix: ArrayView2<f64>, width: usize) -> Result<()> {
    let job = || format!("The covariance of {width} columns");
    memory::require(4.0 * (width as f64).powi(2), job, "Use fewer columns.")?;
    if width > 0 && matrix.dim() == (width, width) && matrix.iter().all(|own| own.is_finite()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("the covariance must be {width} × {width} finite numbers")))
}

/// The moments of `count` rows with this `mean` and symmetric `covariance`, whose divisor is n − 1.
///
/// # Errors
/// If no rows could have that covariance.
pub fn of_covariance(
    covariance: ArrayView2<f64>,
    count: usize,
    mean: &[f64],
) -> Result<StreamingMoments> {
    let width = mean.len();
    check_shape(covariance, width)?;
    let scale = covariance.diag().mapv(|own| if own > 0.0 { own.sqrt().recip() } else { 1.0 });
    let correlations =
        &covariance.as_standard_layout() * &scale * scale.view().insert_axis(Axis(1));
    let least = Eigh::new(correlations)?.values[width - 1];
    if least < -NEGATIVE * width as f64 {
        return Err(Error::Invalid(format!(
            "matrix is not a covariance: its correlations have the negative eigenvalue {least:.3e}. \
             That comes of rounding its entries, or of taking each pair from other rows. If you \
             have the rows, fit them with Impute(\"em\")."
        )));
    }
    let mut moments = Moments::empty(width, false);
    (moments.count, moments.weight) = (count, count as f64);
    moments.concentration = moments.weight.recip();
    moments.origin.copy_from_slice(mean);
    moments.epsilon.fill(f64::EPSILON);
    for (column, &variance) in covariance.diag().iter().enumerate() {
        (moments.minimum[column], moments.maximum[column]) = if variance > 0.0 {
            (-UNKNOWN_EXTREME, UNKNOWN_EXTREME)
        } else {
            (mean[column], mean[column])
        };
    }
    let comoments = &covariance.as_standard_layout() / moments.bessel();
    Ok(with_comoments(moments, comoments))
}

/// The moments of filled rows, with the `lost` covariance of their missing values (with divisor n)
/// put back. Only the fraction `information` of the rows counts as effective.
///
/// # Errors
/// Unless `filled` has a covariance matrix of that size.
pub fn with_lost_covariance(
    filled: &StreamingMoments,
    lost: ArrayView2<f64>,
    information: f64,
) -> Result<StreamingMoments> {
    let (filled, width) = (filled.flushed()?, filled.moments().width());
    check_shape(lost, width)?;
    let Some(comoments) = &filled.moments().comoments else {
        return Err(Error::Invalid("the rows are fewer than their columns".into()));
    };
    let mut moments = filled.moments().of_columns();
    moments.concentration = (moments.concentration / information).clamp(moments.concentration, 1.0);
    Ok(with_comoments(moments, comoments.slice(s![.., ..width]).to_owned() + lost))
}

fn with_comoments(mut moments: Moments, comoments: Array2<f64>) -> StreamingMoments {
    moments.squares = comoments.diag().iter().map(|square| square.max(0.0)).collect();
    moments.absolute_deviation = moments.squares.iter().map(|square| square.sqrt()).collect();
    moments.comoments = Some(comoments.as_standard_layout().into_owned());
    Arc::new(moments).into()
}
