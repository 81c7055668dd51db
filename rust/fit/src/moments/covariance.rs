//! A covariance matrix, with the size of its rounding errors.

use ndarray::Array2;

use super::merge::Moments;

#[derive(Clone)]
pub struct Covariance {
    /// Holds the co-moments, before Bessel's correction.
    pub moments: std::sync::Arc<Moments>,
    /// Entry (i, j) is wrong by about `ε · √(spreadᵢ · spreadⱼ)`. Absent where that is the variance.
    pub spread: Option<Vec<f64>>,
}

impl Covariance {
    /// The upper triangle for some `columns`, each multiplied by its `scale`.
    pub fn upper(&self, columns: &[usize], scale: &[f64]) -> Array2<f64> {
        let size = columns.len();
        let comoments = self.moments.comoments.as_ref().expect("a covariance has co-moments");
        let factors: Vec<f64> = columns.iter().map(|&column| scale[column]).collect();
        let mut upper = Array2::zeros((size, size));
        for (i, row) in upper.rows_mut().into_iter().enumerate() {
            let (row, source) = (
                row.into_slice().expect("row-major"),
                comoments.row(columns[i]).to_slice().expect("row-major"),
            );
            let own = factors[i] * self.moments.bessel();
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
