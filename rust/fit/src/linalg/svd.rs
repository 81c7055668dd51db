//! Singular value decompositions.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use ndarray_linalg::{JobSvd, SVDDC};

use super::{lapack, multiply};
use crate::Result;

/// `matrix = leftᵀ @ diag(values) @ right`, thin, with the values descending.
pub struct Svd {
    pub left: Array2<f64>,
    pub values: Array1<f64>,
    pub right: Array2<f64>,
}

impl Svd {
    /// Each value is right to a rounding error of the largest.
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        if !matrix.iter().all(|entry| entry.is_finite()) {
            return Err(crate::Error::Invalid("matrix holds NaN or infinity".into()));
        }
        lapack::check_size(matrix.nrows(), matrix.ncols())?;
        let job = || format!("The SVD of a matrix of shape {:?}", matrix.dim());
        crate::memory::require(12.0 * matrix.len() as f64, job, crate::memory::RAISE)?;
        // A fresh row-major copy: ndarray-linalg misreads the strides of a single row or column.
        let matrix = Array2::from_shape_fn(matrix.dim(), |index| matrix[index]);
        let (left, values, right) = matrix.svddc(JobSvd::Some)?;
        let (left, right) = left.zip(right).expect("both sides were asked for");
        Ok(Self { left: left.reversed_axes(), values, right })
    }
}

/// The Moore–Penrose inverse of a matrix.
pub fn pseudo_inverse(matrix: ArrayView2<f64>) -> Result<Array2<f64>> {
    // Scaling the lines of the short side leaves the inverse of a full-rank matrix as it is, and
    // keeps mixed units from passing for a loss of rank. A square matrix has two short sides.
    let largest = |matrix: &Array2<f64>, axis: usize| {
        let scaled = matrix.len_of(Axis(axis)) >= matrix.len_of(Axis(1 - axis));
        let largest =
            matrix.fold_axis(Axis(axis), 0.0, |largest: &f64, value| largest.max(value.abs()));
        largest
            .mapv(|largest| if scaled && largest.is_normal() { largest } else { 1.0 })
            .insert_axis(Axis(axis))
    };
    let row_scales = largest(&matrix.to_owned(), 1);
    let balanced = &matrix / &row_scales;
    let column_scales = largest(&balanced, 0);
    let (inverse, full_rank) = truncated_inverse((balanced / &column_scales).view())?;
    if full_rank {
        Ok(inverse / column_scales.t() / row_scales.t())
    } else {
        Ok(truncated_inverse(matrix)?.0)
    }
}

/// The inverse over the singular values above rounding, and whether that is all of them.
fn truncated_inverse(matrix: ArrayView2<f64>) -> Result<(Array2<f64>, bool)> {
    let Svd { left, values, right } = Svd::new(matrix)?;
    let least = values[0] * f64::EPSILON * matrix.nrows().max(matrix.ncols()) as f64;
    let reciprocals = values.mapv(|value| if value > least { value.recip() } else { 0.0 });
    Ok((
        multiply((&right.t() * &reciprocals).view(), left.view())?,
        values.iter().all(|&value| value > least),
    ))
}
