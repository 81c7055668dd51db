//! The normal distribution of rows that have missing values, by expectation maximization.
//!
//! The caller makes the passes, so that the rows may be anywhere: first [`survey`], then [`expect`]
//! under each [`Em::model`]. The sums of a pass over parts of the rows add up to those of all.

mod anderson;
mod factors;
mod full;
mod pass;

use eigenpipe_runtime::{Dependence, RegressionFill};
use factors::FactorModel;
use full::FullModel;
use ndarray::{Array2, Axis, aview1};
pub use pass::{expect, survey};

use crate::moments::round_off;
use crate::{Error, Result, memory};

/// A free covariance needs this many rows for each column, counted over pairs of observed values.
/// With fewer, its regressions fit noise, and its likelihood climbs towards a singular matrix.
const ROWS_PER_COLUMN: f64 = 6.0;
/// Up to this many columns, it is enough that the likelihood has a maximum.
const FEW_COLUMNS: usize = 10;
/// The least variance, on the correlation scale, that the model gives any direction.
const FLOOR: f64 = 1e-9;

/// What the first pass tells about the columns.
struct Columns {
    /// The mean and the deviation of the observed values. The model works in these units.
    origin: Vec<f64>,
    deviation: Vec<f64>,
    /// The fraction of the weight in which each column is observed.
    observed: Vec<f64>,
    /// The effective number of rows.
    rows: f64,
}

impl Columns {
    /// The columns that vary.
    fn live(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.origin.len()).filter(|&column| self.deviation[column] > 0.0)
    }

    fn observed_fraction(&self) -> f64 {
        let count = self.live().count();
        let total: f64 = self.live().map(|column| self.observed[column]).sum();
        if count == 0 { 1.0 } else { total / count as f64 }
    }

    /// The mean in the input's units.
    fn mean(&self, shift: &[f64]) -> Vec<f64> {
        (0..shift.len()).map(|at| self.origin[at] + shift[at] * self.deviation[at]).collect()
    }

    /// `shift` as it is once the mean has been rounded.
    fn rounded(&self, shift: &[f64]) -> Vec<f64> {
        let (mean, mut rounded) = (self.mean(shift), vec![0.0; shift.len()]);
        self.live().for_each(|at| rounded[at] = (mean[at] - self.origin[at]) / self.deviation[at]);
        rounded
    }
}

enum Model {
    Full(Box<FullModel>),
    Factors(FactorModel),
}

pub struct Em {
    columns: Columns,
    model: Model,
    tolerance: f64,
}

impl Em {
    /// Starts from the observed `mean` and the sums of a [`survey`] about it.
    ///
    /// # Errors
    /// A variance that `f64` cannot hold, or no room.
    pub fn new(mean: Vec<f64>, sums: &[f64], tolerance: f64) -> Result<Self> {
        let width = mean.len();
        check_length(sums, 2 * width + 3)?;
        let (weights, squares) = (&sums[..width], &sums[width..2 * width]);
        let [total, squared_weights, complete] = [0, 1, 2].map(|at| sums[2 * width + at]);
        let mut deviation = vec![0.0; width];
        for column in (0..width).filter(|&column| weights[column] > 0.0) {
            let variance = squares[column] / weights[column];
            if variance >= 1e300 {
                return Err(Error::Range { column });
            } else if variance > round_off(f64::EPSILON, mean[column]).max(1e-300) {
                deviation[column] = variance.sqrt();
            }
        }
        let observed = weights.iter().map(|weight| weight / total).collect();
        let rows = total * total / squared_weights;
        let columns = Columns { origin: mean, deviation, observed, rows };

        let live = columns.live().count();
        let is_bounded = live <= FEW_COLUMNS && rows * complete / total > live as f64 + 0.5;
        let is_tall = rows * columns.observed_fraction().powi(2) >= ROWS_PER_COLUMN * live as f64;
        let job = || format!("Impute(\"em\") on {width} columns");
        let advice = "Use fewer columns, or the mean.";
        let model = if is_bounded || is_tall || live < 2 {
            memory::require(32.0 * (width as f64).powi(2), job, advice)?;
            Model::Full(Box::new(FullModel::new(&columns, is_bounded)))
        } else {
            memory::require(16.0 * (width * factors::most(&columns)) as f64, job, advice)?;
            Model::Factors(FactorModel::new(&columns))
        };
        Ok(Self { columns, model, tolerance })
    }

    /// The distribution that the next pass takes its expectations under.
    pub fn model(&self) -> Result<RegressionFill> {
        let (shift, dependence): (&[f64], Dependence) = match &self.model {
            Model::Full(full) => (full.shift(), full.dependence()?),
            Model::Factors(factors) => (&factors.shift, factors.dependence()?),
        };
        let (mean, deviation) = (self.columns.mean(shift), self.columns.deviation.clone());
        Ok(RegressionFill { mean, deviation, dependence })
    }

    /// Takes the sums of a pass under [`Em::model`]. Returns whether that model had converged.
    pub fn update(&mut self, sums: &[f64]) -> Result<bool> {
        if !sums.iter().all(|sum| sum.is_finite()) {
            return Err(Error::Solver("the expected moments are not finite".into()));
        }
        match &mut self.model {
            Model::Full(full) => full.update(&self.columns, sums, self.tolerance),
            Model::Factors(factors) => factors.update(&self.columns, sums, self.tolerance),
        }
    }

    /// What the covariance of the last pass's filled rows lacks, with divisor n: the mean
    /// conditional covariance of the missing values. `None` if that is 0, or the rows are wide.
    pub fn lost_covariance(&self) -> Result<Option<Array2<f64>>> {
        let (columns, width) = (&self.columns, self.columns.origin.len());
        let lost = match &self.model {
            Model::Full(full) => full.lost_covariance()?,
            // Wide rows are decomposed without any matrix of their columns.
            Model::Factors(_) if columns.rows <= width as f64 => return Ok(None),
            Model::Factors(factors) => {
                let job = || format!("The covariance of {width} columns");
                memory::require(4.0 * (width as f64).powi(2), job, "Use fewer columns.")?;
                Array2::from_diag(&aview1(&factors.lost_variance))
            }
        };
        let deviation = aview1(&columns.deviation);
        let lost = lost * deviation * deviation.insert_axis(Axis(1));
        Ok(lost.iter().any(|&entry| entry != 0.0).then_some(lost))
    }

    /// About the fraction of the rows in which a pair of columns is observed.
    pub fn information(&self) -> f64 {
        self.columns.observed_fraction().powi(2)
    }
}

fn check_length(sums: &[f64], length: usize) -> Result<()> {
    if sums.len() == length {
        return Ok(());
    }
    Err(Error::Invalid("the sums are not those of a pass under this model".into()))
}
