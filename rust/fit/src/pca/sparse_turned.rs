//! A wide sparse problem, turned so that its live columns are rows, and still sparse.

use std::sync::Arc;

use eigenpipe_runtime::Fused;
use ndarray::{Array1, Array2, ArrayView2};

use super::Problem;
use super::turned::{Scaling, Turned, second_moments};
use crate::Result;
use crate::data::{Rows, Sparse, sparse};
use crate::linalg::{add_outer, to_matrix};
use crate::precision::Precision;

/// `G = stored + offset · rootsᵀ`, where the second term is what centring adds.
pub struct SparseTurned {
    stored: Arc<Sparse>,
    offset: Array1<f64>,
    roots: Array1<f64>,
    /// `Gᵀ G = storedᵀ stored + cross · rootsᵀ + roots · crossᵀ`.
    cross: Array1<f64>,
    /// For each row of the problem, the size of the squares that go into `Gᵀ G`.
    pub squares: Array1<f64>,
    unit: f64,
}

impl SparseTurned {
    pub fn new(problem: &Problem, rows: &Rows, sparse: &Sparse) -> Result<Self> {
        let (shifted, shift) = sparse
            .shifted(&problem.rounded_mean(Precision::Double), &problem.statistics.variance)?;
        let Scaling { rows, scale, offset, unit, .. } = Scaling::new(problem, rows, shift)?;
        let stored = shifted.transposed(&rows, &problem.live, &scale)?;
        let offset: Array1<f64> = problem.live.iter().map(|&column| offset[column]).collect();
        let roots: Array1<f64> = rows.iter().map(|&(_, root)| root).collect();
        let mut cross = &roots * (offset.dot(&offset) / 2.0);
        let (mut squares, mut widened) = (2.0 * &cross * &roots, Vec::new());
        for (line, offset) in offset.iter().enumerate() {
            let (rows, values) = stored.row(line, &mut widened);
            for (&row, value) in rows.iter().zip(values) {
                cross[row as usize] += value * offset;
                squares[row as usize] += value * value;
            }
        }
        Ok(Self { stored: Arc::new(stored), offset, roots, cross, squares, unit })
    }

    /// `vectors @ Gᵀ G`.
    pub fn product(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let lines = Rows::new(self.stored.clone());
        let mut images = sparse::second_moment_product(&self.stored, &lines, vectors)?;
        images *= self.offset.len() as f64;
        for (mut image, vector) in images.rows_mut().into_iter().zip(vectors.rows()) {
            image.scaled_add(vector.dot(&self.cross), &self.roots);
            image.scaled_add(vector.dot(&self.roots), &self.cross);
        }
        Ok(images)
    }

    /// The upper triangle of `Gᵀ G`.
    pub fn upper(&self) -> Result<Array2<f64>> {
        let mut upper = second_moments(self.stored.clone(), Precision::Double)?;
        add_outer(&mut upper, &self.cross, &self.roots);
        add_outer(&mut upper, &self.roots, &self.cross);
        Ok(upper)
    }
}

impl Turned for SparseTurned {
    fn unit(&self) -> f64 {
        self.unit
    }

    fn images(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (count, length) = vectors.dim();
        let map = Fused {
            center: vec![0.0; length],
            scale: vec![1.0; length],
            matrix: Some(to_matrix(vectors.t())?),
            offset: vec![0.0; count],
        };
        let mut images = Array2::zeros((self.offset.len(), count));
        sparse::project(&self.stored, &map, images.as_slice_mut().expect("row-major"))?;
        add_outer(&mut images, &self.offset, &vectors.dot(&self.roots));
        Ok(images.reversed_axes())
    }
}
