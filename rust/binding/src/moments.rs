//! Statistics that merge. They pickle exactly, to travel between Dask's workers.

use eigenpipe_fit::Error;
use eigenpipe_fit::moments::{self, Bin, Level};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::arrays::{Vector, to_bytes, to_vector};
use crate::errors::to_python;
use crate::file::{Labels, from_labels, to_labels};
use crate::levels::{from_level, to_level};
use crate::rows::Rows;
use crate::work::{detached, with_lapack};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<StreamingMoments>()?;
    module.add_class::<Observed>()?;
    module.add_function(wrap_pyfunction!(merge_histograms, module)?)?;
    module.add_function(wrap_pyfunction!(search_quantiles, module)?)
}

type Counts<'py> = Vec<(usize, Vec<(Bound<'py, PyAny>, usize)>)>;
type Values<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, module = "eigenpipe._core")]
pub struct StreamingMoments(pub moments::StreamingMoments);

#[pymethods]
impl StreamingMoments {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        Ok(Self::from_bytes(py, bytes)?.0)
    }

    #[staticmethod]
    fn of(py: Python, rows: &Rows, covariance: bool) -> PyResult<Self> {
        detached(py, || moments::StreamingMoments::of(&rows.0, covariance)).map(Self)
    }

    #[staticmethod]
    fn extended<'py>(
        py: Python<'py>,
        stream: Option<&Self>,
        fill: Option<Values>,
        rows: &Rows,
        covariance: bool,
    ) -> PyResult<(Self, Option<Vector<'py>>)> {
        let (stream, fill) =
            (stream.map(|own| own.0.clone()), fill.as_ref().map(to_vector).transpose()?);
        let (stream, fill) = with_lapack(py, || {
            moments::StreamingMoments::extended(stream, fill, &rows.0, covariance)
        })?;
        Ok((Self(stream), fill.map(|fill| PyArray1::from_vec(py, fill))))
    }

    #[getter]
    fn count(&self) -> usize {
        self.0.moments().count
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.moments().width()
    }

    #[getter]
    fn weight(&self) -> f64 {
        self.0.moments().weight
    }

    #[getter]
    fn has_covariance(&self) -> bool {
        self.0.has_covariance()
    }

    fn observed(&self) -> Observed {
        Observed(moments::Observed::of_complete(self.0.moments()))
    }

    fn merged(&self, py: Python, other: &Self) -> PyResult<Self> {
        with_lapack(py, || self.0.merged(&other.0)).map(Self)
    }

    fn decayed(&self, py: Python, factor: f64) -> PyResult<Self> {
        detached(py, || self.0.decayed(factor)).map(Self)
    }

    fn select(&self, py: Python, columns: Vec<usize>) -> PyResult<Self> {
        with_lapack(py, || self.0.select(&columns)).map(Self)
    }

    fn combined(&self, py: Python, combinations: Vec<moments::Combination>) -> PyResult<Self> {
        with_lapack(py, || self.0.combined(&combinations)).map(Self)
    }

    fn filled(&self, py: Python, provisional: Values, fill: Values) -> PyResult<Self> {
        let (provisional, fill) = (to_vector(&provisional)?, to_vector(&fill)?);
        with_lapack(py, || self.0.filled(&provisional, &fill)).map(Self)
    }

    fn flushed(&self, py: Python) -> PyResult<Self> {
        with_lapack(py, || self.0.flushed()).map(Self)
    }

    fn anonymized(&self, py: Python) -> PyResult<Self> {
        with_lapack(py, || self.0.anonymized()).map(Self)
    }

    #[pyo3(name = "to_bytes", signature = (labels, counts=Vec::new()))]
    fn write<'py>(
        &self,
        py: Python<'py>,
        labels: Labels,
        counts: Counts<'py>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let labels = to_labels(labels);
        let mut levels = Vec::new();
        for (column, own) in counts {
            let own = own.iter().map(|(level, count)| Ok((to_level(level)?, *count)));
            levels.push((column, own.collect::<PyResult<_>>()?));
        }
        to_bytes(py, &with_lapack(py, || self.0.to_bytes(labels, levels))?)
    }

    #[staticmethod]
    fn from_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<(Self, Labels, Counts<'py>)> {
        let (stream, labels, levels) =
            detached(py, || moments::StreamingMoments::from_bytes(bytes))?;
        let mut counts = Vec::new();
        for (column, own) in levels {
            let own = own.iter().map(|(level, count)| {
                let level = level.as_ref().map(|level| from_level(py, level)).transpose()?;
                Ok((level.unwrap_or_else(|| py.None().into_bound(py)), *count))
            });
            counts.push((column, own.collect::<PyResult<_>>()?));
        }
        Ok((Self(stream), from_labels(labels), counts))
    }

    fn __reduce__<'py>(
        slf: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((slf.get_type(), (slf.get().write(slf.py(), None, Vec::new())?,)))
    }

    fn __sizeof__(&self) -> usize {
        self.0.size() * size_of::<f64>()
    }
}

#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Observed(moments::Observed);

#[pymethods]
impl Observed {
    #[new]
    fn new(mean: Values, weight: Values) -> PyResult<Self> {
        Ok(Self(moments::Observed { mean: to_vector(&mean)?, weight: to_vector(&weight)? }))
    }

    #[staticmethod]
    fn of(py: Python, rows: &Rows) -> PyResult<Self> {
        detached(py, || moments::Observed::of(&rows.0)).map(Self)
    }

    #[getter]
    fn mean<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, &self.0.mean)
    }

    #[getter]
    fn weight<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, &self.0.weight)
    }

    fn merged(&self, other: &Self) -> Self {
        let mut merged = self.0.clone();
        merged.merge_from(&other.0);
        Self(merged)
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> (Bound<'py, PyType>, (Vector<'py>, Vector<'py>)) {
        (slf.get_type(), (slf.get().mean(slf.py()), slf.get().weight(slf.py())))
    }
}

fn to_bins(values: &Values) -> PyResult<Vec<Bin>> {
    Ok(to_vector(values)?.as_chunks().0.to_vec())
}

#[pyfunction]
fn merge_histograms<'py>(py: Python<'py>, ours: Values, theirs: Values) -> PyResult<Vector<'py>> {
    let mut total = to_bins(&ours)?;
    moments::merge_histograms(&mut total, &to_bins(&theirs)?);
    Ok(PyArray1::from_vec(py, total.into_flattened()))
}

#[pyfunction]
fn search_quantiles(
    low: Vec<f64>,
    high: Vec<f64>,
    levels: Vec<f64>,
    method: &str,
    count: &Bound<PyAny>,
) -> PyResult<Vec<f64>> {
    let levels = Level::all(&levels, method).map_err(to_python)?;
    let mut raised = None;
    let found = moments::search_quantiles((&low, &high), &levels, |low, high| {
        let bins = count.call1((low, high)).and_then(|bins| to_bins(&bins.extract()?));
        bins.map_err(|error| raised = Some(error)).map_err(|()| Error::Interrupted)
    });
    found.map_err(|error| raised.unwrap_or_else(|| to_python(error)))
}
