use std::sync::Arc;

use eigenpipe_fit::data::Reader;
use eigenpipe_fit::moments::{self, WithMask, bins};
use numpy::{PyArray1, PyArray2, PyArray4, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_vector};
use crate::source::Source;
use crate::step::{Step, unwrap_all};
use crate::work::detached;

/// A source with the weights of its rows.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Rows(pub eigenpipe_fit::data::Rows);

#[pymethods]
impl Rows {
    #[new]
    fn new(py: Python, source: &Source, weights: Option<&Source>) -> PyResult<Self> {
        let source = source.0.clone();
        match weights {
            Some(weights) => {
                detached(py, || eigenpipe_fit::data::Rows::weighted(source, weights.0.clone()))
                    .map(Self)
            }
            None => Ok(Self(eigenpipe_fit::data::Rows::new(source))),
        }
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.0.source.n_rows(), self.0.width())
    }

    #[getter]
    fn count(&self) -> usize {
        self.0.count()
    }

    #[getter]
    fn weight_unit(&self) -> f64 {
        self.0.weight_unit()
    }

    fn after(&self, py: Python, steps: Vec<Bound<Step>>) -> PyResult<Self> {
        let steps = unwrap_all(&steps);
        detached(py, || self.0.after(&steps)).map(Self)
    }

    fn with_mask(&self, fill: PyReadonlyArray1<f64>) -> PyResult<Self> {
        let fill = to_vector(&fill)?;
        if fill.len() != self.0.width() {
            return Err(PyValueError::new_err("the fill needs one entry for each column"));
        }
        Ok(Self(self.0.with_source(Arc::new(WithMask { source: self.0.source.clone(), fill }))))
    }

    fn observed<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let (mean, weight) = detached(py, || moments::observed(&self.0))?;
        Ok((PyArray1::from_vec(py, mean), PyArray1::from_vec(py, weight)))
    }

    fn quantiles<'py>(&self, py: Python<'py>, levels: Vec<f64>) -> PyResult<Matrix<'py>> {
        Ok(PyArray2::from_owned_array(
            py,
            detached(py, || moments::quantiles(&self.0, &levels))?.reversed_axes(),
        ))
    }

    fn bins<'py>(
        &self,
        py: Python<'py>,
        low: PyReadonlyArray1<f64>,
        high: PyReadonlyArray1<f64>,
        count: usize,
    ) -> PyResult<Bound<'py, PyArray4<f64>>> {
        let (low, high) = (to_vector(&low)?, to_vector(&high)?);
        Ok(PyArray4::from_owned_array(py, detached(py, || bins(&self.0, &low, &high, count))?))
    }

    fn batch<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<(Matrix<'py>, Vector<'py>)> {
        let (length, width) = self.shape();
        let (values, weights) = detached(py, || {
            let mut reader = Reader::default();
            let block =
                self.0.read::<f64>(start.min(stop).min(length)..stop.min(length), &mut reader)?;
            Ok((
                block.values[..block.rows * width].to_vec(),
                block.weights.map_or_else(|| vec![1.0; block.rows], <[f64]>::to_vec),
            ))
        })?;
        Ok((
            PyArray1::from_vec(py, values).reshape([weights.len(), width])?,
            PyArray1::from_vec(py, weights),
        ))
    }
}
