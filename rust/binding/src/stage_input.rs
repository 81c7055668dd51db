use eigenpipe_fit::stage_input;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_vector};
use crate::errors::to_python;
use crate::moments::StreamingMoments;
use crate::per_column::ObservedMoments;
use crate::rows::Rows;
use crate::step::{Step, wrap_all};
use crate::work::detached;

/// The data as one stage sees them.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct StageInput(pub stage_input::StageInput);

#[pymethods]
impl StageInput {
    #[staticmethod]
    fn of_rows(py: Python, rows: &Rows, components: Option<usize>) -> PyResult<Self> {
        detached(py, || stage_input::StageInput::of_rows(rows.0.clone(), components)).map(Self)
    }

    #[staticmethod]
    fn of_remote_rows(py: Python, width: usize, components: Option<usize>) -> PyResult<Self> {
        detached(py, || stage_input::StageInput::of_remote_rows(width, components)).map(Self)
    }

    #[staticmethod]
    fn of_stream(
        py: Python,
        stream: &StreamingMoments,
        components: Option<usize>,
        is_mapped: bool,
    ) -> PyResult<Self> {
        detached(py, || stage_input::StageInput::of_stream(&stream.0, components, is_mapped))
            .map(Self)
    }

    fn supply(&self, py: Python, stream: &StreamingMoments) -> PyResult<()> {
        detached(py, || self.0.supply(&stream.0))
    }

    fn supply_observed(&self, moments: &ObservedMoments) -> PyResult<()> {
        self.0.supply_observed(moments.0.clone()).map_err(to_python)
    }

    fn refuse_missing(&self, py: Python) -> PyResult<()> {
        detached(py, || self.0.refuse_missing())
    }

    fn observed_counts<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(detached(py, || self.0.observed_counts())?.into_pyarray(py))
    }

    #[getter]
    fn steps(&self) -> (Vec<Step>, Vec<Step>) {
        (wrap_all(self.0.steps().0), wrap_all(self.0.steps().1))
    }

    #[getter]
    fn solver(&self) -> Option<&'static str> {
        self.0.solver()
    }

    #[getter]
    fn passes(&self) -> usize {
        self.0.passes()
    }

    #[getter]
    fn is_single(&self) -> bool {
        self.0.is_single()
    }

    fn effective_count(&self, py: Python) -> PyResult<f64> {
        detached(py, || self.0.effective_count())
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Option<Vector<'py>>> {
        Ok(detached(py, || self.0.weights())?.map(|weights| weights.into_pyarray(py)))
    }

    fn dropped_variance(&self, py: Python, count: usize, centred: bool) -> PyResult<f64> {
        detached(py, || self.0.dropped_variance(count, centred))
    }

    fn after(
        &self,
        py: Python,
        step: &Step,
        variance: Option<PyReadonlyArray1<f64>>,
        components: Option<usize>,
    ) -> PyResult<Self> {
        let variance = variance.as_ref().map(to_vector).transpose()?;
        detached(py, || self.0.after(step.0.clone(), variance, components)).map(Self)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn count(&self) -> PyResult<usize> {
        self.0.count().map_err(to_python)
    }

    #[getter]
    fn uncorrelated(&self) -> bool {
        self.0.is_uncorrelated()
    }

    #[getter]
    fn sparse_input(&self) -> bool {
        self.0.has_sparse_input()
    }

    #[getter]
    fn needs_f64(&self) -> bool {
        self.0.needs_f64()
    }

    fn accumulated(&self) -> Option<StreamingMoments> {
        self.0.accumulated().map(|moments| StreamingMoments(moments.into()))
    }

    fn rows(&self, py: Python) -> PyResult<Rows> {
        detached(py, || self.0.rows("reading batches")).map(Rows)
    }

    fn mean<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(detached(py, || self.0.mean())?.into_pyarray(py))
    }

    fn variance<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        Ok(detached(py, || self.0.variance())?.into_pyarray(py))
    }

    fn extremes<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let (minimum, maximum) = detached(py, || self.0.extremes())?;
        Ok((minimum.into_pyarray(py), maximum.into_pyarray(py)))
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        Ok(detached(py, || self.0.covariance())?.into_pyarray(py))
    }

    fn eigenvalues<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        centred: bool,
    ) -> PyResult<Vector<'py>> {
        Ok(PyArray1::from_slice(py, &detached(py, || self.0.eigenvalues(count, centred))?))
    }

    fn eigen<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        centred: bool,
    ) -> PyResult<(Vector<'py>, Matrix<'py>)> {
        let eigen = detached(py, || self.0.eigen(count, centred))?;
        Ok((
            PyArray1::from_slice(py, &eigen.values),
            eigen.vectors.reversed_axes().into_pyarray(py),
        ))
    }
}
