//! Measures the errors of many axes at once, by one thin pass over random sums of them.
//!
//! With `W` the axes over their deviations, `E = WᵀCW − I` is what the promise bounds. For random
//! signs `z`, the mean of `(Ez)ᵢ²` is the squared length of row `i` of `E`. Bounds must allow for
//! rounding errors that all fall one way, and are often a hundred times larger.

use std::ops::Range;

use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, concatenate, s};

use super::data_matrix::exact_times;
use super::problem::{Problem, along};
use super::refine::Estimate;
use super::verify::{has_mixed_units, score_rounding};
use crate::Result;
use crate::linalg::{Eigen, multiply, random_vectors};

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

/// Random sums of the `axes` over their deviations, and their signs.
fn whitened_sums(eigen: &Eigen, axes: Range<usize>) -> Result<(Array2<f64>, Array2<f64>)> {
    let signs = probes(axes.len());
    let weights = &signs / &aview1(&eigen.values[axes.clone()]).sqrt();
    Ok((multiply(weights.view(), eigen.vectors.slice(s![axes, ..]))?, signs))
}

/// The `images` along the first `count` axes, over the deviations of those.
fn responses(eigen: &Eigen, count: usize, images: ArrayView2<f64>) -> Result<Array2<f64>> {
    let along = multiply(images, eigen.vectors.slice(s![..count, ..]).t())?;
    Ok(along / aview1(&eigen.values[..count]).sqrt())
}

/// Bounds on the rows of `E`, from the responses to sums with these `signs`.
fn row_lengths(mut responses: Array2<f64>, signs: &Array2<f64>) -> Array1<f64> {
    let first = responses.ncols() - signs.ncols();
    responses.slice_mut(s![.., first..]).scaled_add(-1.0, signs);
    responses.pow2().sum_axis(Axis(0)).sqrt() * MARGIN
}

/// Replaces the values of some `axes` by their Rayleigh quotients, where that is all they lack, and
/// their `lengths` by the errors that are left: a length squared, over the gap to the next value.
fn remeasure(
    estimate: &mut Estimate,
    axes: Range<usize>,
    lengths: &mut Array1<f64>,
    quotients: impl FnOnce(ArrayView2<f64>) -> Result<Array1<f64>>,
) -> Result<Vec<usize>> {
    let (Eigen { values, vectors }, allowed) = (&mut estimate.eigen, estimate.tolerance / 2.0);
    let left = |rank: usize| {
        // Beyond some leading values, the next one is not known.
        let below =
            values.get(rank + 1).or((values.len() < vectors.ncols()).then(|| &values[rank]));
        let neighbours = values[..rank].last().into_iter().chain(below);
        let gap = neighbours.map(|other| (other / values[rank] - 1.0).abs()).fold(1.0, f64::min);
        lengths[rank].powi(2) / gap
    };
    let stale: Vec<(usize, f64)> = (axes.filter(|&rank| lengths[rank] > allowed))
        .map(|rank| (rank, left(rank)))
        .take_while(|&(rank, left)| lengths[rank] <= estimate.whitening && left <= allowed)
        .collect();
    let ranks: Vec<usize> = stale.iter().map(|own| own.0).collect();
    if !ranks.is_empty() {
        let found = quotients(vectors.select(Axis(0), &ranks).view())?;
        for ((rank, left), value) in stale.into_iter().zip(found) {
            (values[rank], lengths[rank]) = (value, left);
        }
    }
    Ok(ranks)
}

/// Sharpens the eigensolver's errors in the `axes`, as eigenvectors of `matrix`.
pub fn on_matrix(
    estimate: &mut Estimate,
    axes: Range<usize>,
    matrix: ArrayView2<f64>,
) -> Result<()> {
    let (sums, signs) = whitened_sums(&estimate.eigen, axes.clone())?;
    let images = multiply(sums.view(), matrix)?;
    let mut lengths = row_lengths(responses(&estimate.eigen, axes.end, images.view())?, &signs);
    if lengths.iter().take(axes.start).all(|&length| length <= estimate.whitening) {
        remeasure(estimate, axes.clone(), &mut lengths, |vectors| {
            Ok((multiply(vectors, matrix)? * vectors).sum_axis(Axis(1)))
        })?;
        for rank in axes {
            let error = lengths[rank] * estimate.eigen.values[rank];
            estimate.solver_errors[rank] = estimate.solver_errors[rank].min(error);
        }
    }
    Ok(())
}

/// Sharpens the errors of the doubtful axes. Returns whether the lost ones, if any, are all null.
pub fn on_rows(estimate: &mut Estimate, problem: &Problem) -> Result<bool> {
    let (first, lost, count) = (estimate.first_doubtful(), estimate.first_lost(), estimate.count());
    let mut floors = aview1(&estimate.floors[lost..]).to_owned();
    if has_mixed_units(problem) {
        floors.fill(estimate.column_floors.fold(f64::INFINITY, |a, &b| a.min(b)));
    }
    let eigen = &estimate.eigen;
    let (real, signs) = whitened_sums(eigen, first..lost)?;
    let weights = probes(count - lost) / floors.sqrt();
    let null = multiply(weights.view(), eigen.vectors.slice(s![lost.., ..]))?;
    let images = exact_times(problem, concatenate![Axis(0), real, null].view())?;
    let (real_images, null_images) = images.view().split_at(Axis(0), real.nrows());
    let mut lengths = row_lengths(responses(eigen, lost, real_images)?, &signs);
    let leaning = responses(eigen, lost, null_images)?.pow2().sum_axis(Axis(0));

    let (most, highest) = (estimate.whitening, largest_magnitude(&floors));
    if lengths.iter().take(first).all(|&length| length <= most) {
        let quotients = |vectors: ArrayView2<f64>| problem.score_moments(vectors);
        let squares = problem.second_moments();
        for rank in remeasure(estimate, first..lost, &mut lengths, quotients)? {
            let Eigen { values, vectors } = &estimate.eigen;
            lengths[rank] += score_rounding(problem)
                * (along(vectors.row(rank), &squares) / values[rank]).sqrt();
        }
        for rank in first..lost {
            // Leaning on the lost axes shifts a value to the second order.
            let error = lengths[rank] * estimate.eigen.values[rank];
            estimate.measure(rank, error + MARGIN * leaning[rank] * highest);
        }
    }
    // The trace of the lost axes' Schur complement, in units of their floors.
    let sure_part = |rank: usize| 1.0 - estimate.error(rank) / estimate.eigen.values[rank];
    let explained: f64 = (0..lost).map(|rank| leaning[rank] * sure_part(rank)).sum();
    let trace = (&null * &null_images).sum() - explained;
    Ok(MARGIN * trace.abs() <= 1.0)
}
