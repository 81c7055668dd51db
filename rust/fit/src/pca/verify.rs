//! Decides whether computed eigenpairs keep the promise: by an estimate where that is enough, and
//! otherwise by measuring the variance along them.

use std::sync::Arc;

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::{largest_magnitude, largest_of_many};
use ndarray::{Array1, ArrayView1, ArrayView2};
use pulp::Simd;

use super::data_matrix::Transpose;
use super::problem::Problem;
use crate::Result;
use crate::linalg::{Eigen, GramSchmidt, gram};
use crate::precision::Precision;

/// How far an eigenvalue may be off, relative to itself.
pub fn tolerance(input: Precision) -> f64 {
    match input {
        Precision::Single => 1e-3,
        Precision::Double => 1e-8,
    }
}

/// How far the covariance of whitened rows may be from the identity.
pub fn whitening_tolerance(input: Precision) -> f64 {
    match input {
        Precision::Single => 5e-3,
        Precision::Double => 1e-6,
    }
}

/// The error of a covariance on the correlation scale, given a bound on the correlation matrix's
/// largest eigenvalue.
pub fn product_error(products: Precision, correlation_norm: f64) -> f64 {
    products.epsilon() * (64.0 + 4.0 * correlation_norm)
}

/// The Frobenius norm of the correlations, which bounds their largest eigenvalue.
pub fn correlation_norm(upper: ArrayView2<f64>) -> f64 {
    let factors =
        upper.diag().mapv(|variance| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 });
    let factors = factors.as_slice().expect("contiguous");
    let row_sum = |(i, row): (usize, ArrayView1<f64>)| {
        sum_of_scaled_squares(&row.to_slice().expect("row-major")[i..], factors[i], &factors[i..])
    };
    (2.0 * upper.rows().into_iter().enumerate().map(row_sum).sum::<f64>()).sqrt()
}

#[pulp::with_simd(sum_of_scaled_squares = arch())]
#[inline(always)]
fn sum_of_scaled_squares_with<'a, S: Simd>(
    _simd: S,
    row: &'a [f64],
    own: f64,
    factors: &'a [f64],
) -> f64 {
    let ((entries, last), (others, last_factors)) =
        (row.as_chunks::<16>(), factors.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (entries, others) in entries.iter().zip(others) {
        for lane in 0..16 {
            sums[lane] += (entries[lane] * own * others[lane]).powi(2);
        }
    }
    let rest = last.iter().zip(last_factors).map(|(entry, other)| (entry * own * other).powi(2));
    sums.into_iter().chain(rest).sum()
}

/// Whether `measured` second moments are the diagonal matrix of `values`, well within tolerance.
///
/// An entry off the diagonal shifts two values by its square over their gap.
pub fn agrees(measured: ArrayView2<f64>, values: &[f64], input: Precision) -> bool {
    let roots: Vec<f64> = values.iter().map(|value| value.sqrt()).collect();
    let (least, most) = (tolerance(input) / 4.0, whitening_tolerance(input) / 4.0);
    measured.indexed_iter().all(|((i, j), entry)| {
        let error = (entry - if i == j { values[i] } else { 0.0 }).abs() / (roots[i] * roots[j]);
        let gap = || (values[i] - values[j]).abs() / values[i].max(values[j]);
        error < least || (error < most && error * error * (values.len() as f64) < least * gap())
    })
}

/// How wrong a solver's eigenvalues can be.
pub struct Errors {
    /// The error of the products along each column.
    pub per_column: Array1<f64>,
    /// The error in every direction, relative to the largest eigenvalue.
    pub of_largest: f64,
}

impl Errors {
    /// The error along the worst direction.
    pub fn worst(&self, values: &[f64]) -> f64 {
        largest_magnitude(&self.per_column) + self.of_largest * values[0]
    }

    /// The leading values that are accurate whatever their vectors, if at least `count` are.
    pub fn certain(
        &self,
        problem: &Problem,
        floors: &Array1<f64>,
        values: &[f64],
        count: usize,
    ) -> Option<Vec<f64>> {
        let least = (self.worst(values) / tolerance(problem.precision()))
            .max(largest_of_many(floors.as_slice().expect("contiguous")));
        let certain: Vec<f64> = values.iter().copied().take_while(|&value| value > least).collect();
        (certain.len() >= count).then_some(certain)
    }
}

/// Makes the problem's eigenpairs of those that a solver found, if they keep the promise.
pub struct Verifier {
    /// On the side of the rows, with one entry for each row.
    pub errors: Errors,
    /// What the solver's values are multiples of.
    pub unit: f64,
    /// There if the solver worked on the side of the rows.
    pub transpose: Option<Arc<dyn Transpose>>,
}

impl Verifier {
    pub fn in_units(&self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| value * self.unit).collect()
    }

    pub fn values(&self, problem: &Problem, values: &[f64], count: usize) -> Option<Vec<f64>> {
        self.errors.certain(problem, &problem.rank_tolerance, &self.in_units(values), count)
    }

    /// The problem's pairs, from those that were `found` on the side of the rows.
    pub fn pairs_from_rows(&self, problem: &Problem, found: &Eigen) -> Result<Option<Eigen>> {
        let values = self.in_units(&found.values);
        let transpose = self.transpose.as_ref().expect("the solver worked on the rows");
        // The smallest could be noise, or could have displaced a direction that is really larger.
        if self.errors.worst(&values) >= values[values.len() - 1] {
            return Ok(None);
        }
        // The images' own products measure the eigenvalues again, far more accurately.
        let mut images = transpose.times(found.vectors.view())?;
        problem.input.count_pass();
        let measured = gram(images.view())?;
        if !agrees(measured.view(), &found.values, problem.precision()) {
            return Ok(None);
        }
        let Some(factor) = GramSchmidt::new(&measured)? else { return Ok(None) };
        let values = factor.lengths().map(|length| length * length * self.unit).collect();
        factor.apply(images.view_mut())?;
        let eigen = Eigen { values, vectors: images };
        Ok(problem.are_real(&eigen).then(|| eigen.sorted()))
    }
}

/// What rounding leaves of a null direction's variance, on the correlation scale, when it is
/// computed from `f64` scores.
pub fn score_error(problem: &Problem) -> f64 {
    64.0 * (problem.live.len() as f64 * f64::EPSILON).powi(2)
}

/// Whether the columns' deviations are more than a thousand times apart.
pub fn has_mixed_units(problem: &Problem) -> bool {
    let least = largest_magnitude(&problem.variance) * 1e-6;
    problem.variance.iter().any(|&variance| variance < least)
}

/// The error of a variance from `f64` scores, over the deviations of the scores and of their terms.
/// Each score is wrong by a rounding error of those terms, which the rows average out.
pub fn score_rounding(problem: &Problem) -> f64 {
    let (rows, columns) = (problem.statistics.effective_count, problem.live.len() as f64);
    f64::EPSILON * (1.0 + (16.0 + columns.sqrt()) / rows.sqrt())
}
