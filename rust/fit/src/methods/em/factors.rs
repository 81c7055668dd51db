//! The maximization step for a few factors and independent noise, which suits wide rows.
//!
//! It starts with a few factors and doubles them until some are no stronger than noise would make
//! them. Those are dropped. Each step also rescales the factors to their expected covariance
//! (parameter expansion), without which EM crawls when the noise is small.

use eigenpipe_runtime::Dependence;
use eigenpipe_runtime::cholesky::{dot, factorize, forward};
use ndarray::{Array2, Axis, aview1, s};

use super::{Columns, FLOOR, check_length};
use crate::Result;
use crate::linalg::{Eigh, gram, multiply, to_matrix};

const FIRST_FACTORS: usize = 6;
const MOST_FACTORS: usize = 48;
/// Each column's noise is drawn towards that of all columns, as if by this many rows.
const POOLED_ROWS: f64 = 10.0;
/// The factors are counted once they have had these passes, and the noise has nearly settled.
const SETTLING: (usize, f64) = (6, 5e-3);
/// What still moves at the end is the weakest factors, which hardly change a filled value. So the
/// noise need only settle to this many times the root of the tolerance.
const SLACK: f64 = 10.0;

/// The most factors that the observed values can bear.
pub fn most(columns: &Columns) -> usize {
    let short = (columns.rows / 3.0).min(columns.live().count() as f64 / 2.0);
    ((short * columns.observed_fraction()) as usize).clamp(1, MOST_FACTORS)
}

pub struct FactorModel {
    pub shift: Vec<f64>,
    /// One row for each column.
    loadings: Array2<f64>,
    noise: Vec<f64>,
    /// The mean conditional variance of each column in the last pass.
    pub lost_variance: Vec<f64>,
    /// The passes since the number of factors last changed.
    age: usize,
    may_grow: bool,
    random: fastrand::Rng,
}

impl FactorModel {
    pub fn new(columns: &Columns) -> Self {
        let width = columns.origin.len();
        let mut model = Self {
            shift: vec![0.0; width],
            loadings: Array2::zeros((width, 0)),
            noise: vec![1.0; width],
            lost_variance: vec![0.0; width],
            age: 0,
            may_grow: true,
            random: fastrand::Rng::with_seed(0),
        };
        model.grow(columns, FIRST_FACTORS.min(most(columns)));
        model
    }

    pub fn dependence(&self) -> Result<Dependence> {
        let loadings = to_matrix(self.loadings.view())?;
        Ok(Dependence::Factors { loadings, noise: self.noise.clone() })
    }

    /// Adds weak random factors, up to `rank` in all.
    fn grow(&mut self, columns: &Columns, rank: usize) {
        let (width, old) = self.loadings.dim();
        let mut loadings = Array2::zeros((width, rank));
        loadings.slice_mut(s![.., ..old]).assign(&self.loadings);
        // Drawn in this order, the start does not depend on the order of the columns.
        let mut order: Vec<usize> = columns.live().collect();
        order.sort_by(|&a, &b| columns.deviation[a].total_cmp(&columns.deviation[b]));
        for column in order {
            let size = (self.noise[column] / width as f64).sqrt();
            let mut new = loadings.slice_mut(s![column, old..]);
            new.map_inplace(|entry| *entry = size * (4.0 * self.random.f64() - 2.0));
        }
        (self.loadings, self.age) = (loadings, 0);
    }

    pub fn update(&mut self, columns: &Columns, sums: &[f64], tolerance: f64) -> Result<bool> {
        let change = self.maximize(columns, sums)?;
        self.age += 1;
        if self.age < SETTLING.0 || change > SETTLING.1.max(SLACK * tolerance.sqrt()) {
            return Ok(false);
        }
        let (rank, most) = (self.loadings.ncols(), most(columns));
        if self.drop_weak(columns)? {
            (self.may_grow, self.age) = (false, SETTLING.0 / 2);
        } else if self.may_grow && rank < most {
            self.grow(columns, most.min(2 * rank));
        } else {
            return Ok(change <= SLACK * tolerance.sqrt());
        }
        Ok(false)
    }

    /// Returns the root mean square of the relative changes in the noise.
    fn maximize(&mut self, columns: &Columns, sums: &[f64]) -> Result<f64> {
        let ((width, rank), count) = (self.loadings.dim(), self.loadings.ncols() + 1);
        check_length(sums, (width + count) * count + 2 * width)?;
        let total = sums[(width + count) * count - 1];
        let means: Vec<f64> = sums.iter().map(|sum| sum / total).collect();
        let (cross, rest) = means.split_at(width * count);
        let (products, rest) = rest.split_at(count * count);
        let (squares, lost) = rest.split_at(width);
        let centre = &products[rank * count..];
        let entries =
            |i: usize| (0..=i).map(move |j| products[i * count + j] - centre[i] * centre[j]);
        let mut covariance: Vec<f64> = (0..rank).flat_map(entries).collect();
        factorize(&mut covariance, rank, 0.0);

        (self.shift, self.lost_variance) = (columns.rounded(&self.shift), lost.to_vec());
        // Each column's squared residuals over its observed values, and their degrees of freedom.
        let mut residuals = Vec::new();
        for column in columns.live() {
            let (cross, observed) = (&cross[column * count..][..count], columns.observed[column]);
            let loadings = self.loadings.row_mut(column).into_slice().expect("row-major");
            (0..rank).for_each(|at| loadings[at] = cross[at] - cross[rank] * centre[at]);
            forward(&covariance, loadings);
            self.shift[column] += cross[rank];
            let variance = squares[column] + lost[column] - cross[rank] * cross[rank];
            let left = variance - dot(loadings, loadings) - (1.0 - observed) * self.noise[column];
            let freedom = (observed * columns.rows - count as f64).max(0.0);
            residuals.push((column, left.max(0.0) * columns.rows, freedom));
            // A standard normal prior on the loadings holds those of a column with few values.
            let shrinkage = columns.rows / (columns.rows + self.noise[column]);
            loadings.iter_mut().for_each(|loading| *loading *= shrinkage);
        }
        let pooled = residuals.iter().map(|own| own.1).sum::<f64>()
            / residuals.iter().map(|own| own.2.max(1.0)).sum::<f64>();
        let mut change = 0.0;
        for &(column, squares, freedom) in &residuals {
            let noise = (squares + POOLED_ROWS * pooled) / (freedom + POOLED_ROWS);
            let before = std::mem::replace(&mut self.noise[column], noise.clamp(FLOOR, 1.0));
            // Noise far below any measurement's no longer moves a filled value.
            change += ((self.noise[column] - before) / (before + 1e-6)).powi(2);
        }
        Ok((change / residuals.len() as f64).sqrt())
    }

    /// Keeps the factors beyond the Marchenko–Pastur edge, and returns whether any had to go.
    fn drop_weak(&mut self, columns: &Columns) -> Result<bool> {
        let deviations = aview1(&self.noise).sqrt().insert_axis(Axis(1));
        let strengths = Eigh::new(gram((&self.loadings / &deviations).t())?)?;
        let aspect = columns.live().count() as f64 / columns.rows;
        let edge = (aspect + 2.0 * aspect.sqrt()) / columns.observed_fraction();
        let kept = strengths.values.partition_point(|&value| value > edge).max(1);
        if kept == self.loadings.ncols() {
            return Ok(false);
        }
        self.loadings = multiply(self.loadings.view(), strengths.vectors(kept)?.t())?;
        Ok(true)
    }
}
