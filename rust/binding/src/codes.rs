//! What `Rotate` and `Quantize` learn from.

use eigenpipe_fit::methods;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::Matrix;
use crate::stage_input::StageInput;
use crate::work::{detached, with_lapack};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(largest_magnitude, module)?)?;
    module.add_function(wrap_pyfunction!(itq, module)?)
}

#[pyfunction]
fn largest_magnitude(py: Python, input: &StageInput) -> PyResult<f64> {
    detached(py, || input.0.largest_magnitude())
}

#[pyfunction]
fn itq<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<f64>,
    weights: PyReadonlyArray1<f64>,
    start: PyReadonlyArray2<f64>,
) -> PyResult<Matrix<'py>> {
    if start.shape() != [rows.shape()[1]; 2] || weights.len() != rows.shape()[0] {
        return Err(PyValueError::new_err("the rows, weights and rotation do not agree in shape"));
    }
    let (rows, weights, start) = (rows.as_array(), weights.as_array(), start.as_array().to_owned());
    Ok(with_lapack(py, || methods::itq(rows, weights, start))?.into_pyarray(py))
}
