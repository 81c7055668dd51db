use std::sync::Arc;

use eigenpipe_runtime::{Affine, Linear, Model, Step};
use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2};

use super::Eigen;
use super::verify::along;
use crate::data::Rows;
use crate::linalg::{mirrored, to_matrix};
use crate::moments::{Covariance, NULL_GRAINS, Statistics, accumulate};
use crate::precision::Precision;
use crate::stage_input::table::Table;
use crate::{Error, Result};

/// The matrix to decompose: a table's covariance with scaled columns, plus `mean_term · liftᵀ`.
///
/// Columns that add nothing to it are left out; the rest are the live ones.
pub struct Problem {
    pub table: Arc<Table>,
    pub statistics: Arc<Statistics>,
    /// For every column of the table; 0 for a constant one.
    pub scale: Vec<f64>,
    pub live: Vec<usize>,
    /// From here on, one entry for each live column.
    pub variance: Array1<f64>,
    /// The variance below which a direction holds only the input's rounding.
    pub rank_tolerance: Array1<f64>,
    /// The mean times √(n / (n − 1)), for second moments about zero.
    pub mean_term: Option<Array1<f64>>,
}

impl Problem {
    /// With a `mean`, the second moments are about zero.
    pub fn new(table: Arc<Table>, scale: Vec<f64>, mean: Option<Vec<f64>>) -> Result<Self> {
        let statistics = table.statistics()?;
        let count = statistics.count as f64;
        let mean_term = |column: usize| {
            mean.as_ref().map_or(0.0, |mean| mean[column] * (count / (count - 1.0)).sqrt())
        };
        if let Some(column) = (0..table.width).find(|&column| mean_term(column).abs() > 1e150) {
            return Err(Error::Range { column });
        }
        let live: Vec<usize> = (0..table.width)
            .filter(|&column| scale[column] != 0.0 || mean_term(column) != 0.0)
            .collect();
        let scaled = |squares: &[f64]| {
            live.iter()
                .map(|&column| squares[column] * scale[column] * scale[column])
                .collect::<Array1<f64>>()
        };
        let (variance, mut rank_tolerance) =
            (scaled(&statistics.variance), scaled(&statistics.round_off) * NULL_GRAINS);
        let mean_term: Option<Array1<f64>> =
            mean.is_some().then(|| live.iter().map(|&column| mean_term(column)).collect());
        if let Some(mean_term) = &mean_term {
            rank_tolerance.zip_mut_with(mean_term, |floor, mean_term| {
                *floor =
                    floor.max(NULL_GRAINS * (statistics.precision.epsilon() * mean_term).powi(2))
            });
        }
        Ok(Self { table, statistics, scale, live, variance, rank_tolerance, mean_term })
    }

    pub fn precision(&self) -> Precision {
        self.statistics.precision
    }

    /// min(n, p): how many components there are, null ones included.
    pub fn spectrum_length(&self) -> usize {
        self.statistics.count.min(self.table.width)
    }

    /// How many eigenvalues can be above 0.
    pub fn rank_limit(&self) -> usize {
        self.live.len().min(self.statistics.count - usize::from(self.mean_term.is_none()))
    }

    /// Whether every one of the directions holds more than the input's rounding.
    pub fn are_real(&self, eigen: &Eigen) -> bool {
        let highest_floor = largest_magnitude(&self.rank_tolerance);
        eigen.values.iter().zip(eigen.vectors.rows()).all(|(&value, vector)| {
            value > highest_floor || value > along(vector, &self.rank_tolerance)
        })
    }

    pub fn rows(&self) -> Result<Rows> {
        self.table.rows("this decomposition")
    }

    /// The narrowest type in which `rows` can be centred, scaled and multiplied without leaving its range.
    pub fn arithmetic_precision(&self, rows: &Rows) -> Precision {
        let moderate = |&variance: &f64| variance == 0.0 || (1e-20..1e20).contains(&variance);
        if self.statistics.variance.iter().all(moderate) {
            rows.source.precision()
        } else {
            Precision::Double
        }
    }

    /// The table's mean, as nearly as `precision` holds it.
    pub fn rounded_mean(&self, precision: Precision) -> Vec<f64> {
        let round =
            |mean: f64| if precision == Precision::Single { f64::from(mean as f32) } else { mean };
        self.statistics
            .origin
            .iter()
            .zip(&self.statistics.offset)
            .map(|(origin, offset)| round(origin + offset))
            .collect()
    }

    /// The covariance's upper triangle, without the mean_term, and the scale of its errors.
    pub fn covariance(&self, products: Precision) -> Result<(Array2<f64>, Array1<f64>, Precision)> {
        if self.table.peek(|known| known.uncorrelated) {
            return Ok((
                Array2::from_diag(&self.variance),
                self.variance.clone(),
                Precision::Double,
            ));
        }
        let covariance = self.table.covariance(products)?;
        let scaled = |spread: &Vec<f64>| {
            self.live.iter().map(|&column| spread[column] * self.scale[column].powi(2)).collect()
        };
        let spread = covariance.spread.as_ref().map_or_else(|| self.variance.clone(), scaled);
        Ok((covariance.upper(&self.live, &self.scale), spread, covariance.summary.products))
    }

    /// `vectors` with zeros for the columns that are not live, and zero rows up to `count`.
    pub fn over_all_columns(&self, vectors: ArrayView2<f64>, count: usize) -> Array2<f64> {
        let mut all = Array2::zeros((count, self.table.width));
        for (vector, mut row) in vectors.rows().into_iter().zip(all.rows_mut()) {
            self.live.iter().zip(vector).for_each(|(&column, &entry)| row[column] = entry);
        }
        all
    }

    /// The covariance, without the mean_term, of the rows' scores on `vectors`: one more pass.
    pub fn score_covariance(
        &self,
        vectors: ArrayView2<f64>,
        products: Precision,
    ) -> Result<Array2<f64>> {
        let count = vectors.nrows();
        let matrix = to_matrix(self.over_all_columns(vectors, count).t())?;
        let center = self.rounded_mean(Precision::Double);
        let linear = Some(Linear { matrix, inverse: None });
        let step = Step::Affine(Affine {
            center: Some(center),
            scale: Some(self.scale.clone()),
            linear,
            offset: None,
        });
        let rows = self.rows()?;
        let scores = rows.mapped(
            Model::new(self.table.width, vec![Arc::new(step)], false)?,
            products.max(rows.source.precision()),
        );
        let covariance =
            Covariance { summary: Arc::new(accumulate(&scores, true, products)?), spread: None };
        Ok(mirrored(covariance.upper(&(0..count).collect::<Vec<_>>(), &vec![1.0; count])))
    }
}
