//! What the routes for n < p share: the rows, centred and scaled, with columns turned into lines.

use std::sync::Arc;

use eigenpipe_simd::Buffer;
use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2};

use super::verify::{Errors, agrees};
use super::{Eigen, Problem};
use crate::Result;
use crate::data::{Rows, Source};
use crate::linalg::{add_outer, gram, orthonormalize};
use crate::moments::{Covariance, accumulate};
use crate::precision::Precision;

/// Makes the p × n matrix `G` for which `G Gᵀ · unit²` is the problem's matrix. Entries are about 1.
pub struct Scaling {
    /// Each row of the source whose weight is above 0, with the root of its relative weight.
    pub rows: Vec<(usize, f64)>,
    /// For every column of the source: `(x − center) · scale + offset`.
    pub center: Vec<f64>,
    pub scale: Vec<f64>,
    pub offset: Vec<f64>,
    pub unit: f64,
}

impl Scaling {
    /// The offset makes up for what `center` leaves of the mean.
    pub fn new(problem: &Problem, rows: &Rows, center: Vec<f64>) -> Result<Self> {
        let length = rows.source.n_rows();
        let weights = rows
            .weights(0..length, &mut Buffer::default())?
            .map_or_else(|| vec![1.0; length], |weights| weights.to_vec());
        let count = rows.count() as f64;
        let mean_weight = weights.iter().sum::<f64>() / count;
        let kept = weights
            .iter()
            .enumerate()
            .filter(|(_, weight)| **weight > 0.0)
            .map(|(row, weight)| (row, (weight / mean_weight).sqrt()));

        let mean_term =
            problem.mean_term.clone().unwrap_or_else(|| Array1::zeros(problem.live.len()));
        let size = largest_magnitude(&(&problem.variance + &mean_term * &mean_term)).sqrt();
        let scale: Vec<f64> = problem.scale.iter().map(|scale| scale / size).collect();
        let mut offset = problem.statistics.mean_from(&center);
        offset.iter_mut().zip(&scale).for_each(|(rest, scale)| *rest *= -scale);
        let mean_term_scale = ((count - 1.0) / count).sqrt() / size;
        problem
            .live
            .iter()
            .zip(&mean_term)
            .for_each(|(&column, mean_term)| offset[column] += mean_term * mean_term_scale);
        Ok(Self { rows: kept.collect(), center, scale, offset, unit: size / (count - 1.0).sqrt() })
    }
}

/// The matrix `G` of a [`Scaling`].
pub trait Turned: Send + Sync {
    fn unit(&self) -> f64;

    /// `vectors @ Gᵀ`, for vectors with an entry for each row of the problem.
    fn images(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>>;

    fn in_units(&self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| value * self.unit() * self.unit()).collect()
    }

    /// The problem's pairs, from those of `Gᵀ G`, if they can be vouched for.
    fn to_columns(
        &self,
        problem: &Problem,
        of_rows: &Eigen,
        errors: &Errors,
    ) -> Result<Option<Eigen>> {
        let values = self.in_units(&of_rows.values);
        // The smallest could be noise, or could have displaced a direction that is really larger.
        if errors.worst(&values) >= values[values.len() - 1] {
            return Ok(None);
        }
        let images = self.images(of_rows.vectors.view())?;
        // The images' own products measure the eigenvalues again, far more accurately.
        let measured = gram(images.view())?;
        if !agrees(measured.view(), &of_rows.values, problem.precision()) {
            return Ok(None);
        }
        let Some((vectors, lengths)) = orthonormalize(images.view(), &measured)? else {
            return Ok(None);
        };
        let values =
            self.in_units(&lengths.iter().map(|length| length * length).collect::<Vec<_>>());
        let eigen = Eigen { values, vectors };
        Ok(problem.are_real(&eigen).then(|| eigen.sorted()))
    }
}

/// The upper triangle of `linesᵀ lines`.
pub fn second_moments(lines: Arc<dyn Source>, products: Precision) -> Result<Array2<f64>> {
    let (count, size) = (lines.n_rows() as f64, lines.n_columns());
    let summary = accumulate(&Rows::new(lines), true, products)?;
    // The products about zero are those about the mean, plus the mean's own.
    let mean =
        (Array1::from(summary.origin.clone()) + ndarray::aview1(&summary.offset)) * count.sqrt();
    let scale = vec![(count / summary.bessel()).sqrt(); size];
    let mut upper = Covariance { summary: Arc::new(summary), spread: None }
        .upper(&(0..size).collect::<Vec<_>>(), &scale);
    add_outer(&mut upper, &mean, &mean);
    Ok(upper)
}
