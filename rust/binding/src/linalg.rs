//! Small dense algebra for stages. Unlike NumPy's, its bits do not depend on a thread count.

use eigenpipe_fit::linalg::{self, Svd, to_array};
use numpy::{IntoPyArray, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_matrix};
use crate::work::with_lapack;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(multiply, module)?)?;
    module.add_function(wrap_pyfunction!(all_finite, module)?)?;
    module.add_function(wrap_pyfunction!(svd, module)?)
}

#[pyfunction]
fn multiply<'py>(
    py: Python<'py>,
    a: PyReadonlyArray2<f64>,
    b: PyReadonlyArray2<f64>,
) -> PyResult<Matrix<'py>> {
    let (a, b) = (to_matrix(&a)?, to_matrix(&b)?);
    let shape = (a.rows(), b.columns());
    if a.columns() != b.rows() {
        return Err(PyValueError::new_err(format!(
            "cannot multiply {} columns by {} rows",
            a.columns(),
            b.rows()
        )));
    }
    let product = with_lapack(py, || {
        // Such a product goes on to be copied into a model.
        let values = 6.0 * shape.0 as f64 * shape.1 as f64;
        eigenpipe_fit::memory::require(
            values,
            || format!("A matrix of shape {shape:?}"),
            "Reduce the columns with PCA first.",
        )?;
        linalg::multiply(to_array(&a), to_array(&b))
    })?;
    Ok(product.into_pyarray(py))
}

/// Several times quicker than NumPy on the few numbers of an attribute.
#[pyfunction]
fn all_finite(array: PyReadonlyArrayDyn<f64>) -> bool {
    array.as_slice().map_or_else(
        |_| array.as_array().iter().all(|value| value.is_finite()),
        |values| values.iter().fold(true, |finite, value| finite & value.is_finite()),
    )
}

/// The thin SVD, as NumPy returns it.
#[pyfunction]
fn svd<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<f64>,
) -> PyResult<(Matrix<'py>, Vector<'py>, Matrix<'py>)> {
    let matrix = to_matrix(&matrix)?;
    let Svd { left, values, right } = with_lapack(py, || Svd::new(to_array(&matrix)))?;
    Ok((left.reversed_axes().into_pyarray(py), values.into_pyarray(py), right.into_pyarray(py)))
}
