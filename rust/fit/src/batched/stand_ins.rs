//! A second pass for what a covariance cannot resolve: directions under 1e-14 of the largest.

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Linear, Step};
use ndarray::{Array2, Axis, concatenate};
use ndarray_linalg::{CholeskyInto, UPLO};

use crate::Result;
use crate::data::{Rows, Strided};
use crate::linalg::{Eigh, mirrored, multiply, to_matrix};
use crate::moments::{Covariance, StreamingMoments};
use crate::pca::Input;
use crate::precision::Precision;

/// A few rows with mean 0 whose covariance is the table's, each direction right relative to its
/// own size, or `None` if the covariance at hand is as good. `pass` summarises the rows after a step.
pub fn stand_ins(
    table: &dyn Input,
    pass: &mut dyn FnMut(Step) -> Result<StreamingMoments>,
) -> Result<Option<Rows>> {
    if table.has_rows() || table.is_uncorrelated() {
        return Ok(None);
    }
    let statistics = table.centrable_statistics()?;
    let (variance, width) = (&statistics.variance, statistics.variance.len());
    let live: Vec<usize> = (0..width).filter(|&column| variance[column] > 0.0).collect();
    let (size, all) = (live.len(), (0..live.len()).collect::<Vec<_>>());
    if size < 2 {
        return Ok(None);
    }
    let scale: Vec<f64> =
        variance.iter().map(|&own| if own > 0.0 { own.sqrt().recip() } else { 0.0 }).collect();
    let correlations = Eigh::new(table.covariance(Precision::Double)?.upper(&live, &scale)?)?;
    let (largest, least) = (correlations.values[0], correlations.values[size - 1]);
    if least > largest * if statistics.precision == Precision::Single { 1e-10 } else { 1e-5 } {
        return Ok(None);
    }
    let mut axes = Array2::zeros((size, width));
    for (&column, entries) in live.iter().zip(correlations.vectors(size)?.columns()) {
        axes.column_mut(column).assign(&entries);
    }
    // The scores on these axes are nearly uncorrelated, so their covariance loses nothing.
    let scores = pass(Step::Affine(Affine {
        center: Some(statistics.mean_from(&vec![0.0; width])),
        scale: Some(scale),
        linear: Some(Linear { matrix: to_matrix(axes.t())?, inverse: None }),
        offset: None,
    }))?;
    let moments = scores.flushed()?.moments().clone();
    if moments.comoments.is_none() {
        return Ok(None);
    }
    let mut scores = mirrored(Covariance { moments, spread: None }.upper(&all, &vec![1.0; size])?);
    let (slack, floor) = (64.0 * size as f64 * f64::EPSILON, f64::EPSILON.powi(2) * largest);
    scores.diag_mut().mapv_inplace(|variance| variance * (1.0 + slack) + floor);
    let factor = multiply(scores.cholesky_into(UPLO::Lower)?.t(), axes.view())?
        * ndarray::aview1(variance).mapv(|own| (own * (size as f64 - 0.5)).sqrt());
    let rows = concatenate![Axis(0), factor, -&factor].iter().copied().collect::<Vec<f64>>();
    Ok(Some(Rows::new(Arc::new(Strided::from_vec(rows, width)))))
}
