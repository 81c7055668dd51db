//! Independent, sparse, kernel and rotated components, and EM.
//! A set of vectors is always the rows of a matrix.

pub mod em;
mod ica;
mod itq;
mod kernel_pca;
mod promax;
mod sparse_pca;
mod varimax;

use eigenpipe_simd::elementwise::largest_magnitude;
pub use ica::{Independent, ica};
pub use itq::itq;
pub use kernel_pca::{Expansion, KernelComponents, kernel_inverse, kernel_pca};
use ndarray::{Array2, ArrayView2};
pub use promax::promax;
pub use sparse_pca::{Products, SparseComponents, sparse_pca};
pub use varimax::varimax;

use crate::Result;
use crate::linalg::{Svd, multiply};

/// When an iteration stops.
#[derive(Clone, Copy)]
pub struct Limits {
    pub iterations: usize,
    pub tolerance: f64,
}

/// How an iteration ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub iterations: usize,
    pub converged: bool,
}

/// The orthogonal matrix that is closest to a square one.
fn nearest_orthogonal(matrix: ArrayView2<f64>) -> Result<Array2<f64>> {
    let Svd { left, right, .. } = Svd::new(matrix)?;
    multiply(left.t(), right.view())
}
