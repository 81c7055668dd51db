//! The solver of last resort, for mixed units, wide spectra and collinear columns.
//!
//! It finds a factor `G` with `G Gᵀ` the problem's matrix, each direction right relative to its
//! own size, and takes the SVD of that.

use ndarray::{Array1, Array2, Axis, concatenate};
use ndarray_linalg::{CholeskyInto, UPLO};

use super::data_matrix::{Side, formed};
use super::problem::{Problem, Solver, along};
use super::verify::{has_mixed_units, product_error, score_error, tolerance};
use crate::linalg::Eigen;
use crate::linalg::{Eigh, graded_svd, multiply};
use crate::precision::Precision;
use crate::{Result, parallel};

pub struct JacobiSvd(Eigen);

struct Factor {
    /// One row for each live column.
    matrix: Array2<f64>,
    /// The variance, along each column, that the factor's own errors can account for.
    error: Array1<f64>,
}

impl JacobiSvd {
    pub fn new(problem: &Problem, side: Side) -> Result<Self> {
        let Factor { matrix, error } =
            if side == Side::Rows { from_rows(problem)? } else { from_covariance(problem)? };
        let floor = error + &problem.rank_tolerance;
        // How many times its own noise each direction's variance is; at most 1 for a null one.
        let decompose = |factor: Array2<f64>, floor: &Array1<f64>| -> Result<(Eigen, Vec<f64>)> {
            let eigen = graded_svd(factor, floor.fold(f64::INFINITY, |a, &b| a.min(b)) / 4.0)?;
            parallel::checkpoint()?;
            let pairs = eigen.vectors.rows().into_iter().zip(&eigen.values);
            let signal = |(vector, value)| value / along(vector, floor).max(f64::MIN_POSITIVE);
            let signals = pairs.map(signal).collect();
            Ok((eigen, signals))
        };
        parallel::checkpoint()?;
        let (mut eigen, signals) = decompose(matrix.t().to_owned(), &floor)?;

        // A small real column can lean on a large null direction and pass for noise, so the nulls
        // are counted with every column on one scale.
        let mut nulls = signals.iter().filter(|&&signal| signal <= 1.0).count();
        if nulls > 0 && has_mixed_units(problem) {
            let squares = matrix.map_axis(Axis(1), |row| row.dot(&row).max(f64::MIN_POSITIVE));
            let balanced = &matrix.t() / &squares.sqrt();
            let signals = decompose(balanced, &(&floor / &squares))?.1;
            nulls = signals.iter().filter(|&&signal| signal <= 1.0).count();
        }
        let mut weakest: Vec<usize> = (0..signals.len()).collect();
        weakest.sort_by(|&a, &b| signals[a].total_cmp(&signals[b]));
        weakest[..nulls.max(signals.len().saturating_sub(problem.rank_limit()))]
            .iter()
            .for_each(|&rank| eigen.values[rank] = 0.0);
        Ok(Self(eigen.sorted()))
    }
}

/// The centred rows are a factor as they stand.
fn from_rows(problem: &Problem) -> Result<Factor> {
    let (matrix, unit) = formed(problem)?;
    Ok(Factor {
        matrix: matrix.reversed_axes() * unit,
        error: &problem.variance * score_error(problem),
    })
}

fn from_covariance(problem: &Problem) -> Result<Factor> {
    let (upper, spread, products) = problem.covariance(Precision::Double)?;
    let size = upper.nrows();
    let deviations = problem.variance.mapv(f64::sqrt);
    let reciprocals =
        deviations.mapv(|deviation| if deviation > 0.0 { deviation.recip() } else { 0.0 });
    let mut correlations = upper * &reciprocals * reciprocals.view().insert_axis(Axis(1));
    // Only a constant column with a mean_term is live with no variance. It must not pass for a null.
    correlations.diag_mut().zip_mut_with(&deviations, |entry, &deviation| {
        *entry = if deviation > 0.0 { *entry } else { 1.0 }
    });
    let correlations = Eigh::new(correlations)?;
    let (values, axes) = (&correlations.values, correlations.vectors(size)?);
    let error = product_error(products, values[0]) + size as f64 * f64::EPSILON * values[0];

    let resolved = values[size - 1] * tolerance(problem.precision()) > error;
    let (mixes, error) = if resolved || !problem.input.has_rows() {
        // Rounding can leave a null direction at or below 0; a little variance keeps it apart.
        let roots: Array1<f64> =
            values.iter().map(|value| value.max(products.epsilon() * values[0]).sqrt()).collect();
        (&axes.t() * &roots, spread * error)
    } else {
        // The scores on these axes are nearly uncorrelated, so their covariance loses nothing.
        let mut scores = problem.score_covariance((&axes * &reciprocals).view())?;
        let least = f64::EPSILON.powi(2) * values[0];
        scores
            .diag_mut()
            .mapv_inplace(|variance| variance * (1.0 + 64.0 * size as f64 * f64::EPSILON) + least);
        (
            multiply(axes.t(), scores.cholesky_into(UPLO::Lower)?.view())?,
            &problem.variance * score_error(problem),
        )
    };
    let mut matrix = mixes * deviations.insert_axis(Axis(1));
    if let Some(mean_term) = &problem.mean_term {
        matrix = concatenate![Axis(1), mean_term.view().insert_axis(Axis(1)), matrix];
    }
    Ok(Factor { matrix, error })
}

impl Solver for JacobiSvd {
    fn pairs(&mut self, _problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        Ok(Some(self.0.leading(count)))
    }

    fn values(&mut self, _problem: &Problem, _count: usize) -> Result<Option<Vec<f64>>> {
        Ok(Some(self.0.values.clone()))
    }
}
