//! How a problem's rows are centred, scaled and weighted before they are turned.

use eigenpipe_runtime::kernel::Buffer;
use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
use ndarray::Array1;

use super::Problem;
use crate::{Result, Rows};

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

        let lift = problem.lift.clone().unwrap_or_else(|| Array1::zeros(problem.live.len()));
        let size = largest_magnitude(&(&problem.variance + &lift * &lift)).sqrt();
        let scale: Vec<f64> = problem.scale.iter().map(|scale| scale / size).collect();
        let mut offset = problem.statistics.mean_from(&center);
        offset.iter_mut().zip(&scale).for_each(|(rest, scale)| *rest *= -scale);
        let lift_scale = ((count - 1.0) / count).sqrt() / size;
        problem
            .live
            .iter()
            .zip(&lift)
            .for_each(|(&column, lift)| offset[column] += lift * lift_scale);
        Ok(Self { rows: kept.collect(), center, scale, offset, unit: size / (count - 1.0).sqrt() })
    }
}
