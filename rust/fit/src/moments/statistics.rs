//! What is known about each column of a table, and how far it can be trusted.

use ndarray::Array2;

use crate::moments::Moments;
use crate::precision::Precision;
use crate::{Error, Result};

/// Variances that leave `f64` room for their reciprocals and for sums of them.
const VARIANCES: std::ops::Range<f64> = 1e-300..1e300;

/// A direction with no more than this many grains of variance holds only rounding.
pub const NULL_GRAINS: f64 = 16.0;

#[derive(Clone)]
pub struct Statistics {
    pub count: usize,
    /// The mean is `origin + offset`.
    pub origin: Vec<f64>,
    pub offset: Vec<f64>,
    /// With divisor n − 1, and exactly 0 for a constant column.
    pub variance: Vec<f64>,
    /// The variance that the rounding of the input can account for.
    pub round_off: Vec<f64>,
    /// The input's precision, which sets the accuracy that is promised.
    pub precision: Precision,
}

impl Statistics {
    /// # Errors
    /// Fewer than two rows, or a variance that `f64` cannot hold.
    pub fn new(summary: &Moments) -> Result<Self> {
        let (count, width) = (summary.count, summary.width());
        check_count(count)?;
        let (mut variance, mut round_off) = (vec![0.0; width], vec![0.0; width]);
        for column in 0..width {
            if !summary.is_constant(column) {
                variance[column] = summary.squares[column] * summary.bessel();
                if !VARIANCES.contains(&variance[column]) {
                    return Err(Error::Range { column });
                }
                let (epsilon, mean) =
                    (summary.epsilon[column], summary.origin[column] + summary.offset[column]);
                round_off[column] = epsilon * epsilon * variance[column] + (epsilon * mean).powi(2);
            }
        }
        let single = summary.epsilon.iter().all(|&epsilon| epsilon > f64::EPSILON);
        let precision = if single { Precision::Single } else { Precision::Double };
        Ok(Self {
            count,
            origin: summary.origin.clone(),
            offset: summary.offset.clone(),
            variance,
            round_off,
            precision,
        })
    }

    /// Marks as constant the mixed columns whose variance is within their round_off and `error`.
    pub fn drop_noise(&mut self, error: &[f64]) {
        for ((variance, round_off), error) in
            self.variance.iter_mut().zip(&self.round_off).zip(error)
        {
            if *variance <= NULL_GRAINS * round_off + error {
                *variance = 0.0;
            }
        }
    }

    /// `mean − center`, without the cancellation.
    pub fn mean_from(&self, center: &[f64]) -> Vec<f64> {
        (0..center.len()).map(|i| (self.origin[i] - center[i]) + self.offset[i]).collect()
    }
}

pub fn check_count(count: usize) -> Result<()> {
    match count {
        0 => Err(Error::Invalid(
            "X has 0 samples with a weight above zero, but a fit needs at least 2 rows.".into(),
        )),
        1 => Err(Error::Invalid("X has 1 sample, but a fit needs at least 2 rows.".into())),
        _ => Ok(()),
    }
}

/// A covariance matrix, with the size of its rounding errors.
#[derive(Clone)]
pub struct Covariance {
    /// Holds the co-moments, before Bessel's correction.
    pub summary: std::sync::Arc<Moments>,
    /// Entry (i, j) is wrong by about `ε · √(spreadᵢ · spreadⱼ)`. Absent where that is the variance.
    pub spread: Option<Vec<f64>>,
}

impl Covariance {
    /// The upper triangle for some `columns`, each multiplied by its `scale`.
    pub fn upper(&self, columns: &[usize], scale: &[f64]) -> Array2<f64> {
        let size = columns.len();
        let comoments = self.summary.comoments.as_ref().expect("a covariance has co-moments");
        let factors: Vec<f64> = columns.iter().map(|&column| scale[column]).collect();
        let mut upper = Array2::zeros((size, size));
        for (i, row) in upper.rows_mut().into_iter().enumerate() {
            let (row, source) = (
                row.into_slice().expect("row-major"),
                comoments.row(columns[i]).to_slice().expect("row-major"),
            );
            let own = factors[i] * self.summary.bessel();
            for ((entry, &column), &factor) in
                row[i..].iter_mut().zip(&columns[i..]).zip(&factors[i..])
            {
                *entry =
                    if own == 0.0 || factor == 0.0 { 0.0 } else { source[column] * own * factor };
            }
        }
        upper
    }
}
