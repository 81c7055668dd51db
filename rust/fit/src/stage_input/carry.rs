//! Carries what is known about some columns through a step, without reading a row.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::{Affine, Fused, Linear, Matrix, Step};
use eigenpipe_simd::arch;
use ndarray::{Array2, ArrayView1, Axis};
use pulp::Simd;

use super::table::{Known, Table};
use crate::linalg::{mirrored, multiply, to_array};
use crate::moments::{Covariance, MOST_TOLERANCE, Moments, Statistics, accumulate};
use crate::pca::verify::{product_error, tolerance};
use crate::precision::Precision;
use crate::{Result, memory, parallel};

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
    #[inline]
    pub fn square(&self, statistics: &Statistics, column: usize) -> f64 {
        match self {
            Self::Deviations => statistics.variance[column],
            Self::Values => statistics.variance[column] + statistics.origin[column].powi(2),
            Self::Squared(squares) => squares[column],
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

/// The mean after a per-column `map`.
pub fn mean_after(map: &Fused, statistics: &Statistics) -> Vec<f64> {
    let (means, Fused { center, scale, offset, .. }) =
        (statistics.origin.iter().zip(&statistics.offset), map);
    (means.zip(center.iter().zip(scale).zip(offset)))
        .map(|((origin, rest), ((center, scale), offset))| {
            offset + ((origin - center) + rest) * scale
        })
        .collect()
}

/// As [`mean_after`], but 0 for a constant column whose value is itself round-off.
pub fn pinned_mean(map: &Fused, statistics: &Statistics) -> Vec<f64> {
    let mut mean = mean_after(map, statistics);
    for (i, (mean, scale)) in mean.iter_mut().zip(&map.scale).enumerate() {
        let is_constant = statistics.variance[i] * scale * scale == 0.0;
        if is_constant && *mean * *mean <= statistics.rank_tolerance[i] * scale * scale {
            *mean = 0.0;
        }
    }
    mean
}

/// A step that clears the constant columns of their round-off, which a later pass would otherwise
/// take for their variance.
pub fn pin_constants(seen: &Seen, statistics: &Statistics) -> Option<Step> {
    let variance = scaled(&statistics.variance, &seen.map.scale);
    variance.contains(&0.0).then(|| {
        let mean = pinned_mean(seen.map, statistics).into_iter().zip(&variance);
        Step::Affine(Affine {
            scale: Some(live_scale(&variance, &vec![1.0; variance.len()])),
            offset: Some(mean.map(|(mean, &own)| if own == 0.0 { mean } else { 0.0 }).collect()),
            ..Affine::default()
        })
    })
}

/// The rank tolerances after a step that is not affine, by its slopes at a typical row.
pub fn through_nonlinear(seen: &Seen, statistics: &Statistics, step: &Step) -> Option<Vec<f64>> {
    let variance = scaled(&statistics.variance, &seen.map.scale);
    let typical = variance
        .iter()
        .zip(mean_after(seen.map, statistics))
        .map(|(own, mean)| own.sqrt().hypot(mean));
    let slopes = step.slopes(&typical.collect::<Vec<_>>())?;
    Some(scaled(
        &scaled(&statistics.rank_tolerance, &live_scale(&variance, &seen.map.scale)),
        &slopes,
    ))
}

/// For each column j of the matrix, and the `amounts` a, b and c of each row i: `Σ aᵢ · matrixᵢⱼ`,
/// `Σ (bᵢ · matrixᵢⱼ)²`, which is how independent errors add up, and the same for c.
fn through_rows(
    matrix: &Matrix,
    amounts: impl Fn(usize) -> [f64; 3] + Sync,
) -> Result<[Vec<f64>; 3]> {
    let add_piece = |(): &mut (), rows: Range<usize>| {
        let values = &matrix.values()[rows.start * matrix.columns()..];
        Ok(add_rows(&rows.map(&amounts).collect::<Vec<_>>(), values, matrix.columns()))
    };
    let pieces = parallel::pieces(matrix.rows(), ((1 << 16) / matrix.columns()).clamp(64, 4096));
    let cycles = (matrix.rows() * (20 + matrix.columns())) as f64;
    let sums = parallel::reduce(pieces, cycles, add_piece, |sums, more| {
        let pairs = sums.iter_mut().flatten().zip(more.iter().flatten());
        pairs.for_each(|(sum, more)| *sum += more);
    })?;
    Ok(sums.expect("a matrix has rows"))
}

#[pulp::with_simd(add_rows = arch())]
#[inline(always)]
fn add_rows_with<'a, S: Simd>(
    _simd: S,
    amounts: &'a [[f64; 3]],
    values: &'a [f64],
    width: usize,
) -> [Vec<f64>; 3] {
    let [mut plain, mut first, mut second] = [(); 3].map(|()| vec![0.0; width]);
    // Few outputs cannot fill a vector, so each keeps its sums in registers.
    if width < 8 {
        for column in 0..width {
            let mut sums = [0.0; 3];
            for ([a, b, c], entry) in amounts.iter().zip(values[column..].iter().step_by(width)) {
                sums = [
                    sums[0] + a * entry,
                    sums[1] + (b * entry).powi(2),
                    sums[2] + (c * entry).powi(2),
                ];
            }
            [plain[column], first[column], second[column]] = sums;
        }
        return [plain, first, second];
    }
    for ([a, b, c], row) in amounts.iter().zip(values.chunks_exact(width)) {
        for (((plain, first), second), entry) in
            plain.iter_mut().zip(&mut first).zip(&mut second).zip(row)
        {
            *plain += a * entry;
            *first += (b * entry) * (b * entry);
            *second += (c * entry) * (c * entry);
        }
    }
    [plain, first, second]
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
    let own_scale = |i: usize| affine.scale.as_ref().map_or(1.0, |scale| scale[i]);
    let Fused { center, scale: earlier, offset, .. } = seen.map;
    let scale_of =
        |i: usize| if before.variance[i] > 0.0 { earlier[i] * own_scale(i) } else { 0.0 };
    let [mean, squares, mut inherited] = through_rows(matrix, |i| {
        let mean = offset[i] + ((before.origin[i] - center[i]) + before.offset[i]) * earlier[i];
        let mean = mean - affine.center.as_ref().map_or(0.0, |center| center[i]);
        let square = seen.magnitudes.square(&before, i) * earlier[i] * earlier[i] + mean * mean;
        // A null component still holds its round-off, where any other constant adds no noise.
        let is_null = (before.origin[i] + before.offset[i]).powi(2) <= before.rank_tolerance[i];
        let is_noisy = is_null | (before.variance[i] > 0.0);
        let noise_scale = select_unpredictable(is_noisy, earlier[i] * own_scale(i), 0.0);
        [
            mean * own_scale(i),
            square.sqrt() * own_scale(i),
            before.rank_tolerance[i].sqrt() * noise_scale,
        ]
    })?;
    let magnitudes = Magnitudes::Squared(squares);
    let scale = || (0..table.width).map(scale_of).collect::<Vec<_>>();

    // A solver has already told its null directions from its real ones, and more finely.
    for (tolerance, &own) in inherited.iter_mut().zip(spectrum.iter().flatten()) {
        *tolerance = if own > 0.0 { tolerance.min(MOST_TOLERANCE * own) } else { *tolerance };
    }
    let mut known = Known { uncorrelated: spectrum.is_some(), ..Known::default() };
    let mut variance = spectrum;
    if let (None, Some(rows)) = (&variance, table.peek(|known| known.centred_rows.clone())) {
        let linear = Some(Linear { matrix: matrix.clone(), inverse: None });
        let step = Step::Affine(Affine { scale: Some(scale()), linear, ..Affine::default() });
        let rows = known.centred_rows.insert(rows.after(&[Arc::new(step)])?);
        variance = Some(accumulate(rows, false, Precision::Double)?.variance());
    }
    if variance.is_none()
        && let Some(covariance) = mixed_covariance(table, &before, &scale(), matrix)?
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
            offset: mean,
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
                mirrored(covariance.upper(&(0..table.width).collect::<Vec<_>>(), scale)?).view(),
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
    let [_, spread, _] = through_rows(matrix, |i| [0.0, spread[i].sqrt() * scale[i], 0.0])?;
    Ok(Some(Covariance { moments: Arc::new(moments), spread: Some(spread) }))
}
