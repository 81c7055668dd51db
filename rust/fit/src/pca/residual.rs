//! The variance that some components leave, where it is too small to be found by subtraction.

use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Axis, Zip, aview1};

use super::data_matrix::Scaling;
use super::problem::{Problem, scatter, with_nulls};
use super::verify::{has_mixed_units, score_error};
use crate::data::Reader;
use crate::linalg::Eigen;
use crate::precision::Precision;
use crate::{Result, parallel};

/// Weighted sums over rows, of the residuals `r` and the scores `s`.
struct Sums {
    weight: f64,
    /// `Σ r²`, for each column.
    squares: Array1<f64>,
    /// `Σ sᵀr`.
    cross: Array2<f64>,
}

/// The variance that pairs with values above 0 leave in each live column, by one pass in `f64`.
///
/// The axes' own errors leave a little of each score in the residuals, and a regression on the
/// scores takes that out.
fn residuals(problem: &Problem, eigen: &Eigen) -> Result<Array1<f64>> {
    let (rows, center) = (problem.input.centrable_rows()?, problem.rounded_mean(Precision::Double));
    let Scaling { rows, center, scale, offset, unit, .. } =
        Scaling::new(problem, rows, center, Precision::Double);
    let (length, width, count) = (rows.source.n_rows(), rows.width(), eigen.values.len());
    let axes = scatter(eigen.vectors.view(), &problem.live, (count, width));
    let height = ((1 << 16) / width).clamp(16, 256);

    let add_segment = |(reader, block): &mut (Reader, Array2<f64>), segment: Range<usize>| {
        let mut sums = Sums {
            weight: 0.0,
            squares: Array1::zeros(width),
            cross: Array2::zeros((count, width)),
        };
        for first in segment.clone().step_by(height) {
            parallel::checkpoint()?;
            let read = rows.read::<f64>(first..segment.end.min(first + height), reader)?;
            if block.nrows() != read.rows {
                *block = Array2::zeros((read.rows, width));
            }
            if read.rows == 0 {
                continue;
            }
            for (index, (row, values)) in
                block.rows_mut().into_iter().zip(read.values.chunks(width)).enumerate()
            {
                let weight = read.weights.map_or(1.0, |weights| weights[index]);
                let root = weight.sqrt();
                sums.weight += weight;
                Zip::from(row).and(values).and(&center).and(&scale).and(&offset).for_each(
                    |out, value, center, scale, offset| {
                        *out = ((value - center) * scale + offset) * root
                    },
                );
            }
            let scores = block.dot(&axes.t());
            general_mat_mul(-1.0, &scores, &axes, 1.0, block);
            general_mat_mul(1.0, &scores.t(), block, 1.0, &mut sums.cross);
            for row in block.rows() {
                sums.squares.zip_mut_with(&row, |sum, residual| *sum += residual * residual);
            }
        }
        Ok(sums)
    };
    let segments = (length / (2 * height)).clamp(1, 32);
    let pieces = parallel::pieces(length, length.div_ceil(segments));
    let cycles = length as f64 * width as f64 * (2.0 + count as f64 / 2.0);
    let sums = parallel::reduce(pieces, cycles, add_segment, |sums, more| {
        sums.weight += more.weight;
        sums.squares += &more.squares;
        sums.cross += &more.cross;
    })?;
    problem.input.count_pass();
    let Sums { weight, squares, cross } = sums.expect("a fit has rows");

    // From here on in the problem's units.
    let factor = rows.count() as f64 / weight * unit * unit;
    let slopes = cross * (factor / aview1(&eigen.values).sqrt()).insert_axis(Axis(1));
    let variance = squares * factor - slopes.pow2().sum_axis(Axis(0));
    Ok(problem.live.iter().map(|&column| variance[column]).collect())
}

fn floors(problem: &Problem) -> Array1<f64> {
    &problem.second_moments() * score_error(problem) + &problem.rank_tolerance
}

/// Whether the residuals' sum is below the floor of an average direction outside the pairs.
fn is_negligible(problem: &Problem, eigen: &Eigen, variance: f64) -> bool {
    let outside = (1.0 - eigen.vectors.pow2().sum_axis(Axis(0))).mapv(|part| part.max(0.0));
    variance * outside.sum() <= outside.dot(&floors(problem))
}

/// The sum of the eigenvalues after the given ones, which are above 0.
pub fn residual_variance(problem: &Problem, eigen: &Eigen) -> Result<f64> {
    let variance = residuals(problem, eigen)?.sum();
    Ok(if is_negligible(problem, eigen, variance) { 0.0 } else { variance })
}

/// The `real` pairs, made up to `count` with null ones, if every other direction is null.
pub fn completed(problem: &Problem, real: Eigen, count: usize) -> Result<Option<Eigen>> {
    let residuals = residuals(problem, &real)?;
    // With each column in units of its floor, the trace bounds the variance along any direction.
    let are_null = (residuals.abs() / floors(problem)).sum() <= 1.0
        || !has_mixed_units(problem) && is_negligible(problem, &real, residuals.sum());
    are_null.then(|| with_nulls(real, count)).transpose()
}
