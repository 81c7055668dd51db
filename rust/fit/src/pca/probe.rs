//! Measures the errors of many axes at once, by one thin pass over random sums of them.
//!
//! With `W` the axes over their deviations, `E = WᵀCW − I` is what the promise bounds. For random
//! signs `z`, the mean of `(Ez)ᵢ²` is the squared length of row `i` of `E`. Bounds must allow for
//! rounding errors that all fall one way, and are often a hundred times larger.

use ndarray::{Array2, Axis, aview1, concatenate, s};

use super::data_matrix::exact_times;
use super::problem::Problem;
use super::refine::Estimate;
use super::verify::{has_mixed_units, whitening_tolerance};
use crate::Result;
use crate::linalg::{multiply, random_vectors};

pub const PROBES: usize = 12;
/// So many probes fall this far short of a length less than once in 10,000 times. The length in
/// turn is far above the error of a value, unless the error is on the diagonal, where it is exact.
const MARGIN: f64 = 3.0;

/// Rows `z` whose products `zᵀz` sum to the identity: exactly for few axes, else on average.
fn probes(axes: usize) -> Array2<f64> {
    match axes <= PROBES {
        true => Array2::eye(axes),
        false => random_vectors(PROBES, axes, 2).signum() / (PROBES as f64).sqrt(),
    }
}

/// Sharpens the errors of the doubtful axes. Returns whether the lost ones, if any, are all null.
pub fn measure(estimate: &mut Estimate, problem: &Problem) -> Result<bool> {
    let (first, lost, count) = (estimate.first_doubtful(), estimate.first_lost(), estimate.count());
    let vectors = estimate.eigen.vectors.view();
    let deviations = aview1(&estimate.eigen.values[..lost]).sqrt();
    let mut floors = aview1(&estimate.floors[lost..]).to_owned();
    if has_mixed_units(problem) {
        floors.fill(estimate.column_floors.fold(f64::INFINITY, |a, &b| a.min(b)));
    }
    let signs = probes(lost - first);
    let real = multiply(
        (&signs / &deviations.slice(s![first..])).view(),
        vectors.slice(s![first..lost, ..]),
    )?;
    let null =
        multiply((probes(count - lost) / floors.sqrt()).view(), vectors.slice(s![lost.., ..]))?;
    let images = exact_times(problem, concatenate![Axis(0), real, null].view())?;
    let mut responses = multiply(images.view(), vectors.slice(s![..lost, ..]).t())? / &deviations;
    let (mut errors, leaning) = responses.view_mut().split_at(Axis(0), real.nrows());
    errors.slice_mut(s![.., first..]).scaled_add(-1.0, &signs);

    let lengths = errors.pow2().sum_axis(Axis(0)).sqrt() * MARGIN;
    let most = whitening_tolerance(problem.precision());
    if lengths.iter().take(first).all(|&length| length <= most) {
        for rank in first..lost {
            estimate.measure(rank, lengths[rank] * estimate.eigen.values[rank]);
        }
    }
    // The trace of the lost axes' Schur complement, in units of their floors.
    let leaning = leaning.pow2().sum_axis(Axis(0));
    let sure_part = |rank: usize| 1.0 - estimate.error(rank) / estimate.eigen.values[rank];
    let explained: f64 = (0..lost).map(|rank| leaning[rank] * sure_part(rank)).sum();
    let trace = (&null * &images.slice(s![real.nrows().., ..])).sum() - explained;
    Ok(MARGIN * trace.abs() <= 1.0)
}
