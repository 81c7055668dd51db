//! Carries what is known about some columns through a step, without reading a row.

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Fused, Linear, Matrix, Step};
use eigenpipe_simd::arch;
use ndarray::{Array2, ArrayView1, Axis, aview1};
use pulp::Simd;

use super::table::{Known, Table};
use crate::linalg::{mirrored, multiply, to_array};
use crate::moments::{Covariance, MOST_TOLERANCE, Moments, Statistics, accumulate};
use crate::pca::verify::{product_error, tolerance};
use crate::precision::Precision;
use crate::{Result, memory};

/// A table after a per-column affine `map`.
pub struct Seen<'a> {
    pub table: &'a Table,
    pub map: &'a Fused,
    pub magnitudes: &'a Magnitudes,
}

/// The magnitudes at which `f32` arithmetic in the earlier steps rounds a table's columns.
#[derive(Clone)]
pub enum Magnitudes {
    /// Only what is left of each value after centring.
    Deviations,
    Values,
    Squared(Vec<f64>),
}

impl Magnitudes {
    pub fn squares(&self, statistics: &Statistics) -> Vec<f64> {
        let Statistics { variance, origin, .. } = statistics;
        match self {
            Self::Deviations => variance.clone(),
            Self::Values => {
                variance.iter().zip(origin).map(|(own, mean)| own + mean * mean).collect()
            }
            Self::Squared(squares) => squares.clone(),
        }
    }
}

pub fn scaled(squares: &[f64], scale: &[f64]) -> Vec<f64> {
    squares.iter().zip(scale).map(|(square, scale)| square * scale * scale).collect()
}

/// `scale`, with 0 for the constant columns.
pub fn live_scale(variance: &[f64], scale: &[f64]) -> Vec<f64> {
    variance.iter().zip(scale).map(|(&own, &scale)| if own > 0.0 { scale } else { 0.0 }).collect()
}

impl Seen<'_> {
    fn mean(&self, statistics: &Statistics) -> Vec<f64> {
        self.map.at_deviation(&statistics.mean_from(&self.map.center))
    }
}

/// A step that clears the constant columns of their round-off, which a later pass would otherwise
/// take for their variance. One whose value is itself round-off becomes 0.
pub fn pin_constants(seen: &Seen, statistics: &Statistics) -> Option<Step> {
    let variance = scaled(&statistics.variance, &seen.map.scale);
    variance.contains(&0.0).then(|| {
        let (mean, tolerance) =
            (seen.mean(statistics), scaled(&statistics.rank_tolerance, &seen.map.scale));
        let is_kept = |i: usize| variance[i] == 0.0 && mean[i] * mean[i] > tolerance[i];
        Step::Affine(Affine {
            scale: Some(live_scale(&variance, &vec![1.0; mean.len()])),
            offset: Some((0..mean.len()).map(|i| if is_kept(i) { mean[i] } else { 0.0 }).collect()),
            ..Affine::default()
        })
    })
}

/// The rank tolerances after a step that is not affine, by its slopes at a typical row.
pub fn through_nonlinear(seen: &Seen, statistics: &Statistics, step: &Step) -> Option<Vec<f64>> {
    let variance = scaled(&statistics.variance, &seen.map.scale);
    let typical =
        variance.iter().zip(seen.mean(statistics)).map(|(own, mean)| own.sqrt().hypot(mean));
    let slopes = step.slopes(&typical.collect::<Vec<_>>())?;
    Some(scaled(
        &scaled(&statistics.rank_tolerance, &live_scale(&variance, &seen.map.scale)),
        &slopes,
    ))
}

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
pub fn through_matrix(
    seen: &Seen,
    affine: &Affine,
    spectrum: Option<Vec<f64>>,
) -> Result<(Known, Magnitudes)> {
    let matrix = &affine.linear.as_ref().expect("the step mixes columns").matrix;
    let (table, before) = (seen.table, seen.table.statistics()?);
    let job = || format!("A stage with {} outputs", matrix.columns());
    let products = if spectrum.is_some() {
        0
    } else {
        3 * matrix.values().len() + 2 * matrix.columns().min(2 * matrix.rows()).pow(2)
    };
    let formed = table.peek(|known| known.covariance.is_some() && spectrum.is_none());
    memory::require(
        (products + usize::from(formed) * table.width.pow(2)) as f64,
        job,
        memory::RAISE,
    )?;
    let own_scale = affine.scale.clone().unwrap_or_else(|| vec![1.0; table.width]);
    let scale =
        (&aview1(&live_scale(&before.variance, &seen.map.scale)) * &aview1(&own_scale)).to_vec();

    let mut off_center = seen.mean(&before);
    off_center
        .iter_mut()
        .zip(affine.center.iter().flatten())
        .for_each(|(mean, center)| *mean -= center);
    let mut squares = scaled(&seen.magnitudes.squares(&before), &seen.map.scale);
    squares.iter_mut().zip(&off_center).for_each(|(square, mean)| *square += mean * mean);
    let magnitudes = Magnitudes::Squared(add_in_quadrature(&squares, &own_scale, matrix));

    let mut inherited = add_in_quadrature(&before.rank_tolerance, &scale, matrix);
    // A solver has already told its null directions from its real ones, and more finely.
    for (tolerance, &own) in inherited.iter_mut().zip(spectrum.iter().flatten()) {
        *tolerance = if own > 0.0 { tolerance.min(MOST_TOLERANCE * own) } else { *tolerance };
    }
    let mut known = Known { uncorrelated: spectrum.is_some(), ..Known::default() };
    let mut variance = spectrum;
    if let (None, Some(rows)) = (&variance, table.peek(|known| known.centred_rows.clone())) {
        let linear = Some(Linear { matrix: matrix.clone(), inverse: None });
        let step = Step::Affine(Affine { scale: Some(scale.clone()), linear, ..Affine::default() });
        let rows = known.centred_rows.insert(rows.after(&[Arc::new(step)])?);
        variance = Some(accumulate(rows, false, Precision::Double)?.variance());
    }
    if variance.is_none()
        && let Some(covariance) = mixed_covariance(table, &before, &scale, matrix)?
    {
        let error = product_error(covariance.moments.products, table.width as f64);
        let errors = covariance.spread.iter().flatten().map(|spread| error * spread);
        let found = covariance.moments.variance();
        let is_accurate = |(error, own): (f64, &f64)| error <= tolerance(before.precision) * own;
        let is_accurate = errors.clone().zip(&found).all(is_accurate);
        if !is_accurate && table.input_rows().is_none() {
            inherited.iter_mut().zip(errors).for_each(|(tolerance, error)| *tolerance += error);
        }
        if is_accurate || table.input_rows().is_none() {
            (variance, known.covariance) = (Some(found), Some(covariance));
        }
    }
    known.statistics = variance.map(|variance| {
        let mut after = Statistics {
            origin: affine.offset.clone().unwrap_or_else(|| vec![0.0; matrix.columns()]),
            offset: (&aview1(&off_center) * &aview1(&own_scale)).dot(&to_array(matrix)).to_vec(),
            variance,
            rank_tolerance: vec![0.0; matrix.columns()],
            ..*before
        };
        after.inherit(&inherited);
        Arc::new(after)
    });
    Ok((Known { inherited: Some(inherited), ..known }, magnitudes))
}

/// `Wᵀ C W`, if `C` is at hand.
fn mixed_covariance(
    table: &Table,
    before: &Statistics,
    scale: &[f64],
    matrix: &Matrix,
) -> Result<Option<Covariance>> {
    let (formed, uncorrelated) = table.peek(|known| (known.covariance.clone(), known.uncorrelated));
    let weights = to_array(matrix);
    let mut moments = Moments { count: before.count, ..Moments::empty(matrix.columns(), false) };
    let half: Array2<f64> = match &formed {
        // A map to more columns is cheaper to summarise from its rows, if that is ever wanted.
        _ if matrix.columns() > 2 * matrix.rows() && table.input_rows().is_some() => {
            return Ok(None);
        }
        _ if uncorrelated => {
            let variance = scaled(&before.variance, scale);
            &weights * &ArrayView1::from(&variance).insert_axis(Axis(1))
        }
        Some(covariance) => {
            moments.products = covariance.moments.products;
            multiply(
                mirrored(covariance.upper(&(0..table.width).collect::<Vec<_>>(), scale)).view(),
                weights,
            )?
        }
        None => return Ok(None),
    };
    let comoments = multiply(weights.t(), half.view())? / moments.bessel();
    moments.squares = comoments.diag().to_vec();
    moments.comoments = Some(comoments);
    let spread =
        formed.and_then(|covariance| covariance.spread).unwrap_or_else(|| before.variance.clone());
    Ok(Some(Covariance {
        moments: Arc::new(moments),
        spread: Some(add_in_quadrature(&spread, scale, matrix)),
    }))
}
