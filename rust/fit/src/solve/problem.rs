use std::sync::Arc;

use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
use eigenpipe_runtime::{Affine, Linear, Model, Step};
use ndarray::{Array1, Array2, ArrayView2};

use super::Eigen;
use super::accuracy::along;
use crate::linalg::{mirrored, to_matrix};
use crate::source::Precision;
use crate::statistics::{Covariance, NULL_GRAINS, Statistics};
use crate::table::Table;
use crate::{Error, Result, Rows, gather};

/// The matrix to decompose: a table's covariance with scaled columns, plus `lift · liftᵀ`.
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
    pub null_floor: Array1<f64>,
    /// The mean times √(n / (n − 1)), for second moments about zero.
    pub lift: Option<Array1<f64>>,
}

impl Problem {
    /// With a `mean`, the second moments are about zero.
    pub fn new(table: Arc<Table>, scale: Vec<f64>, mean: Option<Vec<f64>>) -> Result<Self> {
        let statistics = table.statistics()?;
        let count = statistics.count as f64;
        let lift = |column: usize| {
            mean.as_ref().map_or(0.0, |mean| mean[column] * (count / (count - 1.0)).sqrt())
        };
        if let Some(column) = (0..table.width).find(|&column| lift(column).abs() > 1e150) {
            return Err(Error::Range { column });
        }
        let live: Vec<usize> = (0..table.width)
            .filter(|&column| scale[column] != 0.0 || lift(column) != 0.0)
            .collect();
        let scaled = |squares: &[f64]| {
            live.iter()
                .map(|&column| squares[column] * scale[column] * scale[column])
                .collect::<Array1<f64>>()
        };
        let (variance, mut null_floor) =
            (scaled(&statistics.variance), scaled(&statistics.grain) * NULL_GRAINS);
        let lift: Option<Array1<f64>> =
            mean.is_some().then(|| live.iter().map(|&column| lift(column)).collect());
        if let Some(lift) = &lift {
            null_floor.zip_mut_with(lift, |floor, lift| {
                *floor = floor.max(NULL_GRAINS * (statistics.precision.epsilon() * lift).powi(2))
            });
        }
        Ok(Self { table, statistics, scale, live, variance, null_floor, lift })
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
        self.live.len().min(self.statistics.count - usize::from(self.lift.is_none()))
    }

    /// Whether every one of the directions holds more than the input's rounding.
    pub fn are_real(&self, eigen: &Eigen) -> bool {
        let highest_floor = largest_magnitude(&self.null_floor);
        eigen.values.iter().zip(eigen.vectors.rows()).all(|(&value, vector)| {
            value > highest_floor || value > along(vector, &self.null_floor)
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

    /// The covariance's upper triangle, without the lift, and the scale of its errors.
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

    /// The covariance, without the lift, of the rows' scores on `vectors`: one more pass.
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
        let covariance = Covariance {
            summary: Arc::new(gather::summarize(&scores, true, products)?),
            spread: None,
        };
        Ok(mirrored(covariance.upper(&(0..count).collect::<Vec<_>>(), &vec![1.0; count])))
    }
}
