//! Carries what is known about some columns through a matrix, without reading a row.

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Matrix};
use eigenpipe_simd::arch;
use ndarray::{Array2, ArrayView1, Axis};
use pulp::Simd;

use super::{Carried, StageInput};
use crate::Result;
use crate::linalg::{mirrored, multiply, to_array};
use crate::moments::{Covariance, Moments, Statistics};
use crate::pca::verify::{product_error, tolerance};
use crate::stage_input::table::Known;

/// `Σᵢ squaresᵢ · (scaleᵢ · matrixᵢⱼ)²` for each j: how independent errors add up.
#[pulp::with_simd(add_in_quadrature = arch())]
#[inline(always)]
fn add_in_quadrature_with<'a, S: Simd>(
    _simd: S,
    squares: &'a [f64],
    scale: &'a [f64],
    matrix: &'a Matrix,
) -> Vec<f64> {
    let mut totals = vec![0.0; matrix.columns()];
    for (row, (square, scale)) in squares.iter().zip(scale).enumerate() {
        let size = square.sqrt() * scale;
        for (total, entry) in totals.iter_mut().zip(matrix.row(row)) {
            *total += (size * entry) * (size * entry);
        }
    }
    totals
}

/// What is known after `affine`, which has a matrix.
pub(super) fn mix(
    view: &StageInput,
    affine: &Affine,
    spectrum: Option<Vec<f64>>,
) -> Result<(Known, Carried)> {
    let matrix = &affine.linear.as_ref().expect("the step mixes columns").matrix;
    let before = view.table.statistics()?;
    let own_scale = affine.scale.clone().unwrap_or_else(|| vec![1.0; view.width()]);
    let scale: Vec<f64> =
        view.live_scale()?.iter().zip(&own_scale).map(|(first, second)| first * second).collect();

    let mut off_center = view.mean()?;
    off_center
        .iter_mut()
        .zip(affine.center.iter().flatten())
        .for_each(|(mean, center)| *mean -= center);
    let mut carried = view.scaled_squares(&view.carried.squares(&before));
    carried.iter_mut().zip(&off_center).for_each(|(carried, mean)| *carried += mean * mean);
    let carried = Carried::Known(add_in_quadrature(&carried, &own_scale, matrix));

    let round_off = add_in_quadrature(&before.round_off, &scale, matrix);
    let offset = (&ArrayView1::from(&off_center) * &ArrayView1::from(&own_scale))
        .dot(&to_array(matrix))
        .to_vec();
    let origin = affine.offset.clone().unwrap_or_else(|| vec![0.0; matrix.columns()]);
    let mut after = Statistics {
        count: before.count,
        origin,
        offset,
        variance: Vec::new(),
        round_off,
        precision: before.precision,
    };

    if let Some(variance) = spectrum {
        after.variance = variance;
        return Ok((
            Known { statistics: Some(Arc::new(after)), uncorrelated: true, ..Known::default() },
            carried,
        ));
    }
    if let Some(covariance) = mixed_covariance(view, &before, &scale, matrix)? {
        let error = product_error(covariance.summary.products, view.width() as f64);
        let errors: Vec<f64> =
            covariance.spread.iter().flatten().map(|spread| error * spread).collect();
        after.variance = covariance
            .summary
            .squares
            .iter()
            .map(|square| square * covariance.summary.bessel())
            .collect();
        let accurate = errors
            .iter()
            .zip(&after.variance)
            .all(|(error, variance)| *error <= tolerance(before.precision) * variance);
        if accurate || !view.table.has_rows() {
            after.drop_noise(&errors);
            return Ok((
                Known {
                    statistics: Some(Arc::new(after)),
                    covariance: Some(covariance),
                    ..Known::default()
                },
                carried,
            ));
        }
    }
    Ok((Known { inherited_round_off: Some(after.round_off), ..Known::default() }, carried))
}

/// `Wᵀ C W`, if `C` is at hand.
fn mixed_covariance(
    view: &StageInput,
    before: &Statistics,
    scale: &[f64],
    matrix: &Matrix,
) -> Result<Option<Covariance>> {
    let (formed, uncorrelated) =
        view.table.peek(|known| (known.covariance.clone(), known.uncorrelated));
    let weights = to_array(matrix);
    let mut summary = Moments { count: before.count, ..Moments::empty(matrix.columns(), false) };
    let half: Array2<f64> = match &formed {
        // A map to more columns is cheaper to summarise from its rows, if that is ever wanted.
        _ if matrix.columns() > 2 * matrix.rows() && view.table.has_rows() => return Ok(None),
        _ if uncorrelated => {
            let variance: Vec<f64> = before
                .variance
                .iter()
                .zip(scale)
                .map(|(variance, scale)| variance * scale * scale)
                .collect();
            &weights * &ArrayView1::from(&variance).insert_axis(Axis(1))
        }
        Some(covariance) => {
            summary.products = covariance.summary.products;
            multiply(
                mirrored(covariance.upper(&(0..view.width()).collect::<Vec<_>>(), scale)).view(),
                weights,
            )?
        }
        None => return Ok(None),
    };
    let comoments = multiply(weights.t(), half.view())? / summary.bessel();
    summary.squares = comoments.diag().to_vec();
    summary.comoments = Some(comoments);
    let spread =
        formed.and_then(|covariance| covariance.spread).unwrap_or_else(|| before.variance.clone());
    Ok(Some(Covariance {
        summary: Arc::new(summary),
        spread: Some(add_in_quadrature(&spread, scale, matrix)),
    }))
}
