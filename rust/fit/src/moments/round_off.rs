//! The one rule for what is round-off and not variance.
//!
//! Each column has a rank tolerance `tⱼ`, and a direction `v` is null when its variance is at most
//! `Σ vⱼ² tⱼ`. A constant column is the null direction of one axis. Steps carry the tolerances
//! along as they do variances, so the rule is the same at every stage.

use super::merge::Moments;
use crate::precision::Precision;
use crate::{Error, Result, parallel};

/// Variances that leave `f64` room for their reciprocals and for sums of them.
const VARIANCES: std::ops::Range<f64> = 1e-300..1e300;
/// The most of a varying column's variance that may count as round-off. Without this, a coarse
/// column would make null every direction that it has a part in.
pub const MOST_TOLERANCE: f64 = 1e-4;
/// The most that arithmetic along a row, such as centring it, may explain of a column's variance.
const MOST_ARITHMETIC: f64 = 1e-9;
/// Columns that are worked out as one task.
const BAND: usize = 1 << 14;

/// The variance that a few roundings at this `magnitude` can give.
pub fn round_off(epsilon: f64, magnitude: f64) -> f64 {
    (4.0 * epsilon * magnitude).powi(2)
}

/// Whether a column varies by no more than its own rounding, in the rows that still have weight.
#[inline]
fn is_constant(moments: &Moments, column: usize) -> bool {
    let (low, high) = (moments.minimum[column], moments.maximum[column]);
    let (epsilon, deviation) = (moments.epsilon[column], moments.squares[column].max(0.0).sqrt());
    // Extremes never decay, so a column that has gone quiet shows only in its moments. At 0 it has
    // no magnitude to round at; there the rows that vary carry under ε² of the weight.
    let quiet = f64::EPSILON * deviation.max(1e-200 * (high - low));
    high - low <= 4.0 * epsilon * low.abs().max(high.abs())
        || (deviation.is_normal() && deviation <= epsilon / 2.0 * moments.mean(column).abs())
        || (quiet.is_finite() && moments.absolute_deviation[column] <= quiet)
}

#[inline]
fn variance_and_tolerance(moments: &Moments, column: usize) -> Result<(f64, f64)> {
    let epsilon = moments.epsilon[column];
    let of_mean = round_off(epsilon, moments.mean(column));
    if is_constant(moments, column) {
        return Ok((0.0, of_mean));
    }
    let own = moments.squares[column] * moments.bessel();
    if !VARIANCES.contains(&own) {
        return Err(Error::Range { column });
    }
    let arithmetic = (round_off(epsilon, 1.0) * (moments.width() + 1) as f64).min(MOST_ARITHMETIC);
    Ok((own, (of_mean + arithmetic * own).min(MOST_TOLERANCE * own)))
}

/// What is known about each column of a table, and how far it can be trusted.
#[derive(Clone)]
pub struct Statistics {
    pub count: usize,
    /// (Σw)² / Σw².
    pub effective_count: f64,
    /// The mean is `origin + offset`.
    pub origin: Vec<f64>,
    pub offset: Vec<f64>,
    /// With divisor n − 1, and exactly 0 for a constant column.
    pub variance: Vec<f64>,
    pub rank_tolerance: Vec<f64>,
    /// The input's precision, which sets the accuracy that is promised.
    pub precision: Precision,
}

impl Statistics {
    /// # Errors
    /// Fewer than two rows, or a variance that `f64` cannot hold.
    pub fn new(moments: &Moments) -> Result<Self> {
        let (count, width) = (moments.count, moments.width());
        check_count(count, count)?;
        let mut figures = [(); 4].map(|()| vec![0.0; width]);
        let mut parts = figures.each_mut().map(|all| all.chunks_mut(BAND));
        let bands = parallel::pieces(width, BAND)
            .map(|columns| (columns, parts.each_mut().map(|own| own.next().expect("a band"))));
        parallel::for_each(bands, 20.0 * width as f64, |(): &mut (), (columns, parts)| {
            let [origin, offset, variance, tolerance] = parts;
            origin.copy_from_slice(&moments.origin[columns.clone()]);
            offset.copy_from_slice(&moments.offset[columns.clone()]);
            for ((column, variance), tolerance) in columns.zip(variance).zip(tolerance) {
                (*variance, *tolerance) = variance_and_tolerance(moments, column)?;
            }
            Ok(())
        })?;
        let [origin, offset, variance, rank_tolerance] = figures;
        let is_single = |&epsilon: &f64| epsilon > 0.99 * Precision::Single.epsilon();
        let single = moments.epsilon.iter().all(is_single);
        Ok(Self {
            count,
            effective_count: moments.effective_count(),
            origin,
            offset,
            variance,
            rank_tolerance,
            precision: if single { Precision::Single } else { Precision::Double },
        })
    }

    /// Takes on the tolerances that earlier steps have carried to these columns.
    pub fn inherit(&mut self, inherited: &[f64]) {
        let columns = self.variance.iter_mut().zip(&mut self.rank_tolerance);
        for ((variance, tolerance), &inherited) in columns.zip(inherited) {
            *tolerance = tolerance.max(inherited);
            if *variance <= inherited {
                *variance = 0.0;
            } else {
                *tolerance = tolerance.min(MOST_TOLERANCE * *variance);
            }
        }
    }

    /// `mean − center`, without the cancellation.
    pub fn mean_from(&self, center: &[f64]) -> Vec<f64> {
        let means = self.origin.iter().zip(&self.offset);
        means.zip(center).map(|((origin, offset), center)| (origin - center) + offset).collect()
    }
}

/// `count` of the `rows` have a weight above 0.
pub fn check_count(count: usize, rows: usize) -> Result<()> {
    let found = if count == 1 { "1 sample".into() } else { format!("{count} samples") };
    let weighted = if count < rows { " with a weight above zero" } else { "" };
    match count {
        2.. => Ok(()),
        _ => Err(Error::Invalid(format!(
            "X has {found}{weighted}, but a fit needs at least 2 rows."
        ))),
    }
}
