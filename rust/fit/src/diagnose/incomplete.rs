//! T² and Q of a row from its observed entries alone.
//!
//! The scores are fitted to those entries by least squares. Fewer entries leave less residual and
//! noisier scores, so both statistics are then put on the scale of a complete row's, where the same
//! limits apply.

use eigenpipe_runtime::Matrix;
use eigenpipe_runtime::cholesky::{
    add_multiple, add_square, backward, dot, factorize, forward, triangle,
};

use crate::{Error, Result};

/// The observed entries tell nothing about a direction that has less of its length in them.
const UNSEEN: f64 = 1e-10;

pub struct Incomplete {
    /// For each column that the PCA sees, the input column that it is a function of, if any.
    origins: Vec<Option<usize>>,
    variances: Vec<f64>,
    /// The variance of each column's own noise.
    noise: Vec<f64>,
    /// The mean of Q.
    mean_q: f64,
    /// The number of axes that are not zero, and the triangle of their products.
    span: usize,
    products: Vec<f64>,
}

/// Memory for one row.
#[derive(Default)]
pub struct Work {
    factor: Vec<f64>,
    covariance: Vec<f64>,
    scores: Vec<f64>,
    line: Vec<f64>,
}

/// A sum of squares with only `fraction` of its terms, on the scale of the whole, whose mean is
/// `mean`. Up to its own mean it grows in proportion. Beyond, it matches the whole's deviation,
/// which for a χ² goes as the root of the number of terms.
fn as_whole(partial: f64, fraction: f64, mean: f64) -> f64 {
    let excess = partial - fraction * mean;
    if excess > 0.0 { mean + excess / fraction.sqrt() } else { partial / fraction }
}

impl Incomplete {
    /// # Errors
    /// If the shapes disagree.
    pub fn new(
        n_inputs: usize,
        origins: Vec<Option<usize>>,
        axes: &Matrix,
        variances: &[f64],
        column_variances: Option<&[f64]>,
    ) -> Result<Self> {
        let width = axes.rows();
        if origins.len() != width
            || variances.len() != axes.columns()
            || origins.iter().flatten().any(|&origin| origin >= n_inputs)
            || column_variances.is_some_and(|all| all.len() != width)
        {
            return Err(Error::Invalid("the origins do not fit the model".into()));
        }
        let (mut noise, mut mean_q) = (vec![0.0; width], 0.0);
        let mut lengths = vec![0.0; axes.columns()];
        for (column, noise) in noise.iter_mut().enumerate() {
            let squares: Vec<f64> = axes.row(column).iter().map(|entry| entry * entry).collect();
            let whole = column_variances.map_or(0.0, |all| all[column]);
            let left = (whole - dot(&squares, variances)).max(0.0);
            // The axes take up as much of a column's noise as its leverage.
            *noise = left / (1.0 - squares.iter().sum::<f64>()).max(0.05);
            mean_q += left;
            add_multiple(&mut lengths, 1.0, &squares);
        }
        let mut products = vec![0.0; triangle(lengths.len())];
        for (axis, length) in lengths.iter().enumerate() {
            products[triangle(axis + 1) - 1] = length.round();
        }
        let span = lengths.iter().sum::<f64>().round() as usize;
        Ok(Self { origins, variances: variances.to_vec(), noise, mean_q, span, products })
    }

    /// T² and Q of `row`, whose filled `deviations` become residuals that square and sum to Q.
    ///
    /// Returns `None`, and changes nothing, if no column that the PCA sees is missing. All is NaN
    /// for a row with no more observed entries than there are axes.
    pub fn measure(
        &self,
        axes: &Matrix,
        row: &[f64],
        deviations: &mut [f64],
        work: &mut Work,
    ) -> Option<[f64; 2]> {
        let is_missing = |column: usize| self.origins[column].is_some_and(|at| row[at].is_nan());
        let (width, count) = (axes.rows(), axes.columns());
        let observed = (0..width).filter(|&column| !is_missing(column));
        let (seen, is_complete) = (observed.clone().count(), self.span >= width);
        let is_empty = row.iter().all(|value| value.is_nan());
        let too_few = if is_complete { 0 } else { self.span };
        if is_empty || seen <= too_few {
            deviations.fill(f64::NAN);
            return Some([f64::NAN; 2]);
        } else if seen == width {
            return None;
        }
        work.factor.clone_from(&self.products);
        work.scores.clear();
        work.scores.resize(count, 0.0);
        for (column, &deviation) in deviations.iter().enumerate() {
            if is_missing(column) {
                add_square(&mut work.factor, -1.0, axes.row(column));
            } else {
                add_multiple(&mut work.scores, deviation, axes.row(column));
            }
        }
        let rank = factorize(&mut work.factor, count, UNSEEN);
        forward(&work.factor, &mut work.scores);
        let noise = observed.map(|column| self.noise[column]).sum::<f64>() / seen as f64;
        let t2 = self.t2(if is_complete { 0.0 } else { noise }, work);
        if is_complete {
            deviations.fill(0.0);
            return Some([t2, 0.0]);
        }

        backward(&work.factor, &mut work.scores);
        for (column, deviation) in deviations.iter_mut().enumerate() {
            let residual = *deviation - dot(axes.row(column), &work.scores);
            *deviation = if is_missing(column) { 0.0 } else { residual };
        }
        let usual = self.noise.iter().sum::<f64>() / width as f64;
        let louder = if noise > 0.0 { noise / usual } else { 1.0 };
        let fraction = louder * (seen - rank) as f64 / (width - self.span) as f64;
        let partial = dot(deviations, deviations);
        let q = as_whole(partial, fraction.clamp(0.01, 1.0), self.mean_q);
        let growth = if partial > 0.0 { (q / partial).sqrt() } else { 0.0 };
        deviations.iter_mut().for_each(|residual| *residual *= growth);
        Some([t2, q])
    }

    /// With `L Lᵀ` the products of the observed parts of the axes, the scores on an orthonormal
    /// basis of those parts have covariance `Lᵀ (Λ − noise) L + noise`.
    fn t2(&self, noise: f64, work: &mut Work) -> f64 {
        let Work { factor, covariance, scores, line } = work;
        let live = self.variances.iter().copied().filter(|&variance| variance > 0.0);
        let (axes, least) = (live.clone().count(), live.fold(f64::INFINITY, f64::min));
        let noise = noise.min(least);
        covariance.clear();
        covariance.resize(factor.len(), 0.0);
        for (axis, &variance) in self.variances.iter().enumerate() {
            line.clear();
            line.extend(&factor[triangle(axis)..triangle(axis + 1)]);
            if line[axis] > 0.0 {
                line[axis] = line[axis].recip();
                covariance[triangle(axis + 1) - 1] += noise;
            }
            add_square(covariance, (variance - noise).max(0.0), line);
        }
        let rank = factorize(covariance, scores.len(), UNSEEN * least);
        line.clone_from(scores);
        forward(covariance, line);
        let fraction = if rank > 0 { (rank as f64 / axes as f64).min(1.0) } else { 1.0 };
        as_whole(dot(line, line), fraction, axes as f64)
    }
}
