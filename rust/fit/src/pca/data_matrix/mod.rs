//! The data matrix `A = √w (X − μ) D` of a problem, which is multiplied by and never formed.
//!
//! `AᵀA · unit²` is the problem's matrix, and the entries of `A` are about 1. A column of `A` is
//! a live column of the table, and a row is one whose weight is above 0.

mod dense;
mod dense_transpose;
mod scaling;
mod sparse;

use std::sync::Arc;

use dense::DenseMatrix;
pub use dense::second_moment_product;
use ndarray::{Array1, Array2, ArrayView2, Axis};
pub use scaling::Scaling;
use sparse::SparseMatrix;

use super::problem::Problem;
use crate::Result;
use crate::precision::Precision;

/// Which of the two Gram matrices is worked on. They have the same eigenvalues.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// `AᵀA`, the covariance.
    Columns,
    /// `AAᵀ`.
    Rows,
}

/// Vectors are the rows of the arguments and of the results.
pub trait DataMatrix: Send + Sync {
    fn scaling(&self) -> &Scaling;

    /// The number of vectors that are best multiplied together.
    fn block(&self) -> usize;

    /// `AᵀA · v` for each vector, in one pass.
    fn covariance_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>>;

    /// The transpose, for work on the side of the rows. It holds a few numbers for each row.
    fn transpose(&self) -> Result<Arc<dyn Transpose>>;
}

pub trait Transpose: Send + Sync {
    /// `Aᵀ · u` for each vector.
    fn times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>>;

    /// `AAᵀ · u` for each vector.
    fn gram_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>>;

    /// The upper triangle of `AAᵀ`.
    fn gram(self: Arc<Self>) -> Result<Array2<f64>>;

    /// For each row, the size of the squares that go into `AAᵀ`, where its diagonal does not tell.
    fn squares(&self) -> Option<&Array1<f64>>;
}

/// The problem's data matrix, with products in at least this precision.
pub fn data_matrix(problem: &Problem, products: Precision) -> Result<Box<dyn DataMatrix>> {
    let rows = problem.input.centrable_rows()?;
    Ok(match rows.source.sparse() {
        Some(sparse) => Box::new(SparseMatrix::new(problem, &rows, sparse)?),
        None => Box::new(DenseMatrix::new(problem, rows, products)?),
    })
}

/// The problem's matrix times each vector, from `f64` scores of the centred rows. A direction of
/// no variance thus has an image of no variance, to the square of the rounding.
pub fn exact_times(problem: &Problem, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
    let matrix = DenseMatrix::new(problem, problem.input.centrable_rows()?, Precision::Double)?;
    let mut images = Array2::zeros((0, vectors.ncols()));
    for group in vectors.axis_chunks_iter(Axis(0), 192) {
        problem.input.count_pass();
        images.append(Axis(0), matrix.covariance_times(group)?.view()).expect("equal lengths");
    }
    Ok(images * matrix.scaling().unit.powi(2))
}

/// `A` itself, and its unit.
pub fn formed(problem: &Problem) -> Result<(Array2<f64>, f64)> {
    let matrix = DenseMatrix::new(problem, problem.input.centrable_rows()?, Precision::Double)?;
    problem.input.count_pass();
    Ok((matrix.formed()?, matrix.scaling().unit))
}
