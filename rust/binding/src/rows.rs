use eigenpipe_fit::data::Reader;
use eigenpipe_fit::moments::{self, Level, histograms};
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, reserve};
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

    /// For each column, a row for each distinct value: the value, its weight and its count.
    fn frequencies<'py>(&self, py: Python<'py>) -> PyResult<Vec<Matrix<'py>>> {
        let columns = detached(py, || moments::frequencies(&self.0))?.into_iter();
        Ok(columns.map(|own| PyArray2::from_owned_array(py, own.into())).collect())
    }

    fn quantiles<'py>(
        &self,
        py: Python<'py>,
        levels: Vec<f64>,
        method: &str,
    ) -> PyResult<Matrix<'py>> {
        Ok(PyArray2::from_owned_array(
            py,
            detached(py, || moments::quantiles(&self.0, &Level::all(&levels, method)?))?
                .reversed_axes(),
        ))
    }

    fn histograms<'py>(
        &self,
        py: Python<'py>,
        low: Vec<f64>,
        high: Vec<f64>,
    ) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_vec(
            py,
            detached(py, || histograms(&self.0, &low, &high))?.into_flattened(),
        ))
    }

    fn batch<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<(Matrix<'py>, Vector<'py>)> {
        let (length, width) = self.shape();
        reserve(2 * width * (start..stop.min(length)).len())?;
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
