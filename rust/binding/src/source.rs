use std::sync::Arc;

use eigenpipe_fit::data::sparse::{Data, Sparse};
use eigenpipe_fit::data::{self, Chunk, Columns, Masked, Source as _, Values};
use eigenpipe_fit::precision::Precision;
use numpy::{PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{shared, strided};
use crate::errors::to_python;
use crate::levels::{Categorical, Levels};

/// A table of numbers that the core reads in place.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Source(pub Arc<dyn data::Source>);

#[pymethods]
impl Source {
    #[new]
    fn new(array: &Bound<PyUntypedArray>) -> PyResult<Self> {
        Ok(Self(Arc::new(strided(array)?)))
    }

    fn masked(&self, mask: &Self) -> PyResult<Self> {
        if self.shape() != mask.shape() {
            return Err(PyValueError::new_err("the mask's shape differs from that of the values"));
        }
        Ok(Self(Arc::new(Masked { values: self.0.clone(), mask: mask.0.clone() })))
    }

    #[staticmethod]
    fn columns(columns: Vec<Bound<PyAny>>, rows: usize) -> PyResult<Self> {
        let chunks = |column: &Bound<PyAny>| match column.cast::<PyUntypedArray>() {
            Ok(array) => strided(array).map(|numbers| {
                vec![Chunk {
                    length: numbers.n_rows(),
                    values: Values::Numbers(numbers),
                    valid: None,
                }]
            }),
            Err(_) => match column.extract::<(Bound<Categorical>, Bound<Levels>)>() {
                Ok((column, levels)) => Ok(column.get().encode(levels.get())),
                Err(_) => crate::arrow::chunks(column),
            },
        };
        let columns = columns.iter().map(chunks).collect::<PyResult<_>>()?;
        Columns::source(columns, rows).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn sparse(
        width: usize,
        starts: PyReadonlyArray1<i64>,
        columns: PyReadonlyArray1<i32>,
        entries: &Bound<PyAny>,
    ) -> PyResult<Self> {
        let entries = match entries.extract::<PyReadonlyArray1<f32>>() {
            Ok(entries) => Data::Single(shared(&entries)?),
            Err(_) => Data::Double(shared(&entries.extract::<PyReadonlyArray1<f64>>()?)?),
        };
        Ok(Self(Arc::new(
            Sparse::new(width, shared(&starts)?, shared(&columns)?, entries).map_err(to_python)?,
        )))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.n_rows(), self.0.n_columns())
    }

    #[getter]
    fn is_single(&self) -> bool {
        self.0.precision() == Precision::Single
    }
}
