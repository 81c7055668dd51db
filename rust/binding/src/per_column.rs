//! Passes that give figures of single columns, and pass over missing values.

use eigenpipe_fit::moments;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays::{Vector, to_vector};
use crate::moments::StreamingMoments;
use crate::rows::Rows;
use crate::work::detached;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<ObservedMoments>()?;
    module.add_function(wrap_pyfunction!(yeo_johnson_sums, module)?)
}

#[pyclass(frozen, module = "eigenpipe._core")]
pub struct ObservedMoments(pub moments::ObservedMoments);

#[pymethods]
impl ObservedMoments {
    #[new]
    fn new(values: PyReadonlyArray1<f64>) -> PyResult<Self> {
        Ok(Self(moments::ObservedMoments(to_vector(&values)?.as_chunks().0.to_vec())))
    }

    #[staticmethod]
    fn of(py: Python, rows: &Rows) -> PyResult<Self> {
        detached(py, || moments::ObservedMoments::of(&rows.0)).map(Self)
    }

    #[staticmethod]
    fn of_complete(stream: &StreamingMoments) -> Self {
        Self(moments::ObservedMoments::of_complete(stream.0.moments()))
    }

    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, self.0.0.as_flattened())
    }

    fn merged(&self, other: &Self) -> Self {
        let mut merged = self.0.clone();
        merged.merge_from(&other.0);
        Self(merged)
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> (Bound<'py, PyType>, (Vector<'py>,)) {
        (slf.get_type(), (slf.get().values(slf.py()),))
    }
}

#[pyfunction]
fn yeo_johnson_sums<'py>(
    py: Python<'py>,
    rows: &Rows,
    lambdas: PyReadonlyArray1<f64>,
    origins: PyReadonlyArray1<f64>,
) -> PyResult<Vector<'py>> {
    let (lambdas, origins) = (to_vector(&lambdas)?, to_vector(&origins)?);
    let sums = detached(py, || moments::yeo_johnson_sums(&rows.0, &lambdas, &origins))?;
    Ok(PyArray1::from_vec(py, sums.into_flattened()))
}
