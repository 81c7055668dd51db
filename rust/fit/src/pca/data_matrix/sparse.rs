//! The data matrix of sparse rows, which stays sparse: centring is a term of rank one.

use std::sync::Arc;

use eigenpipe_runtime::Fused;
use ndarray::{Array1, Array2, ArrayView2};
use once_cell::race::OnceBox;

use super::scaling::Scaling;
use super::{DataMatrix, Transpose};
use crate::Result;
use crate::data::sparse::SecondMoments;
use crate::data::{Rows, Source, Sparse, sparse};
use crate::linalg::{add_outer, to_matrix};
use crate::moments::{Covariance, accumulate};
use crate::pca::problem::Problem;
use crate::precision::Precision;

pub struct SparseMatrix {
    /// The rows less the centre of the scaling, which is 0 for all but nearly full columns.
    shifted: Sparse,
    scaling: Scaling,
    /// Prepared at the first product.
    moments: OnceBox<SecondMoments>,
}

impl SparseMatrix {
    pub fn new(problem: &Problem, rows: &Rows, sparse: &Sparse) -> Result<Self> {
        let mean = problem.rounded_mean(Precision::Double);
        let (shifted, shift) = sparse.shifted(&mean, &problem.statistics.variance)?;
        let scaling = Scaling::new(problem, rows.clone(), shift, Precision::Double);
        Ok(Self { shifted, scaling, moments: OnceBox::new() })
    }
}

impl DataMatrix for SparseMatrix {
    fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    fn block(&self) -> usize {
        sparse::LINE
    }

    fn covariance_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let prepare =
            || SecondMoments::new(self.shifted.clone(), self.scaling.rows.clone()).map(Box::new);
        let moments = self.moments.get_or_try_init(prepare)?;
        self.scaling.covariance_times(vectors, |scaled| moments.times(scaled))
    }

    fn transpose(&self) -> Result<Arc<dyn Transpose>> {
        let (Scaling { live, scale, offset, .. }, rows) = (&self.scaling, self.scaling.roots()?);
        let stored = self.shifted.transposed(&rows, live, scale)?;
        let offset: Array1<f64> = live.iter().map(|&column| offset[column]).collect();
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
        let (stored, moments) = (Arc::new(stored), OnceBox::new());
        Ok(Arc::new(SparseTranspose { stored, moments, offset, roots, cross, squares }))
    }
}

/// `Aᵀ = stored + offset · rootsᵀ`.
struct SparseTranspose {
    stored: Arc<Sparse>,
    moments: OnceBox<SecondMoments>,
    offset: Array1<f64>,
    roots: Array1<f64>,
    /// `AAᵀ = storedᵀ stored + cross · rootsᵀ + roots · crossᵀ`.
    cross: Array1<f64>,
    squares: Array1<f64>,
}

impl Transpose for SparseTranspose {
    fn gram_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let prepare = || {
            SecondMoments::new((*self.stored).clone(), Rows::new(self.stored.clone())).map(Box::new)
        };
        let mut images = self.moments.get_or_try_init(prepare)?.times(vectors)?;
        images *= self.offset.len() as f64;
        for (mut image, vector) in images.rows_mut().into_iter().zip(vectors.rows()) {
            image.scaled_add(vector.dot(&self.cross), &self.roots);
            image.scaled_add(vector.dot(&self.roots), &self.cross);
        }
        Ok(images)
    }

    fn gram(self: Arc<Self>) -> Result<Array2<f64>> {
        let mut upper = second_moments(self.stored.clone())?;
        add_outer(&mut upper, &self.cross, &self.roots);
        add_outer(&mut upper, &self.roots, &self.cross);
        Ok(upper)
    }

    fn squares(&self) -> Option<&Array1<f64>> {
        Some(&self.squares)
    }

    fn times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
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

/// The upper triangle of `linesᵀ lines`.
fn second_moments(lines: Arc<dyn Source>) -> Result<Array2<f64>> {
    let (count, size) = (lines.n_rows() as f64, lines.n_columns());
    let moments = Arc::new(accumulate(&Rows::new(lines), true, Precision::Double)?);
    // The products about zero are those about the mean, plus the mean's own.
    let mean = (0..size).map(|column| moments.mean(column) * count.sqrt()).collect();
    let scale = vec![(count / moments.bessel()).sqrt(); size];
    let mut upper =
        Covariance { moments, spread: None }.upper(&(0..size).collect::<Vec<_>>(), &scale)?;
    add_outer(&mut upper, &mean, &mean);
    Ok(upper)
}
