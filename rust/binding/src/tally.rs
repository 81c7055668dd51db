use eigenpipe_fit::moments;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{Vector, to_vector};
use crate::file::{Labels, from_labels, to_labels};
use crate::rows::Rows;
use crate::view::View;
use crate::work::{detached, with_lapack};

/// A mergeable summary of rows that cannot be read again.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Tally(pub moments::StreamingMoments);

#[pymethods]
impl Tally {
    #[staticmethod]
    fn of(py: Python, rows: &Rows, covariance: bool) -> PyResult<Self> {
        detached(py, || moments::StreamingMoments::of(&rows.0, covariance)).map(Self)
    }

    #[getter]
    fn count(&self) -> usize {
        self.0.summary().count
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.summary().width()
    }

    #[getter]
    fn weight(&self) -> f64 {
        self.0.summary().weight
    }

    #[getter]
    fn has_covariance(&self) -> bool {
        self.0.has_covariance()
    }

    fn centre<'py>(&self, py: Python<'py>) -> Vector<'py> {
        let summary = self.0.summary();
        PyArray1::from_iter(
            py,
            summary.origin.iter().zip(&summary.offset).map(|(origin, offset)| origin + offset),
        )
    }

    fn merged(&self, py: Python, other: &Self) -> PyResult<Self> {
        detached(py, || self.0.merged(&other.0)).map(Self)
    }

    fn faded(&self, py: Python, factor: f64) -> PyResult<Self> {
        detached(py, || self.0.decayed(factor)).map(Self)
    }

    fn select(&self, py: Python, columns: Vec<usize>) -> PyResult<Self> {
        detached(py, || self.0.select(&columns)).map(Self)
    }

    fn refilled(
        &self,
        py: Python,
        old: PyReadonlyArray1<f64>,
        new: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let (old, new) = (to_vector(&old)?, to_vector(&new)?);
        detached(py, || self.0.refilled(&old, &new)).map(Self)
    }

    fn with_empty_mask(&self, py: Python) -> PyResult<Self> {
        detached(py, || self.0.with_empty_mask()).map(Self)
    }

    fn view(&self, py: Python, components: Option<usize>, mapped: bool) -> PyResult<View> {
        let view = with_lapack(py, || {
            eigenpipe_fit::stage_input::StageInput::of_stream(&self.0, components)
        })?;
        Ok(View(if mapped { view.rounded() } else { view }))
    }

    #[pyo3(name = "to_bytes")]
    fn write<'py>(&self, py: Python<'py>, labels: Labels) -> PyResult<Bound<'py, PyBytes>> {
        let labels = to_labels(labels);
        Ok(PyBytes::new(py, &detached(py, || self.0.to_bytes(labels))?))
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<(Self, Labels)> {
        let (tally, labels) = detached(py, || moments::StreamingMoments::from_bytes(bytes))?;
        Ok((Self(tally), from_labels(labels)))
    }

    fn __reduce__<'py>(
        slf: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        Ok((slf.get_type().into_any(), (slf.get().write(slf.py(), None)?,)))
    }

    #[new]
    fn unpickle(py: Python, bytes: &[u8]) -> PyResult<Self> {
        Ok(Self::from_bytes(py, bytes)?.0)
    }
}
