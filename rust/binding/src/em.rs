//! The solver behind `Impute("em")`, and moments that are made of a covariance matrix.

use eigenpipe_fit::methods::em;
use eigenpipe_fit::moments;
use eigenpipe_runtime::Step::RegressionFill;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_vector};
use crate::moments::StreamingMoments;
use crate::rows::Rows;
use crate::step::Step;
use crate::work::{detached, with_lapack};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Em>()?;
    module.add_function(wrap_pyfunction!(em_survey, module)?)?;
    module.add_function(wrap_pyfunction!(em_expect, module)?)?;
    module.add_function(wrap_pyfunction!(moments_of_covariance, module)?)?;
    module.add_function(wrap_pyfunction!(with_lost_covariance, module)?)
}

type Values<'py> = PyReadonlyArray1<'py, f64>;

/// The state of the iteration, between the passes that the caller makes.
#[pyclass(module = "eigenpipe._core")]
struct Em(em::Em);

#[pymethods]
impl Em {
    #[new]
    fn new(py: Python, mean: Values, survey: Values, tolerance: f64) -> PyResult<Self> {
        let (mean, survey) = (to_vector(&mean)?, to_vector(&survey)?);
        with_lapack(py, || em::Em::new(mean, &survey, tolerance)).map(Self)
    }

    fn step(&self, py: Python) -> PyResult<Step> {
        Ok(Step(RegressionFill(Box::new(detached(py, || self.0.model())?)).into()))
    }

    fn update(&mut self, py: Python, sums: Values) -> PyResult<bool> {
        let sums = to_vector(&sums)?;
        with_lapack(py, || self.0.update(&sums))
    }

    fn lost_covariance<'py>(&self, py: Python<'py>) -> PyResult<Option<Matrix<'py>>> {
        Ok(with_lapack(py, || self.0.lost_covariance())?.map(|lost| lost.into_pyarray(py)))
    }

    #[getter]
    fn information(&self) -> f64 {
        self.0.information()
    }
}

#[pyfunction]
fn em_survey<'py>(py: Python<'py>, mean: Values, unit: f64, rows: &Rows) -> PyResult<Vector<'py>> {
    let mean = to_vector(&mean)?;
    Ok(detached(py, || em::survey(&rows.0, &mean, unit))?.into_pyarray(py))
}

#[pyfunction]
fn em_expect<'py>(py: Python<'py>, step: &Step, unit: f64, rows: &Rows) -> PyResult<Vector<'py>> {
    let RegressionFill(model) = &*step.0 else {
        return Err(PyValueError::new_err("the step is not a regression fill"));
    };
    Ok(with_lapack(py, || em::expect(&rows.0, model, unit))?.into_pyarray(py))
}

#[pyfunction]
fn moments_of_covariance(
    py: Python,
    covariance: PyReadonlyArray2<f64>,
    count: usize,
    mean: Values,
) -> PyResult<StreamingMoments> {
    let (covariance, mean) = (covariance.as_array(), to_vector(&mean)?);
    with_lapack(py, || moments::of_covariance(covariance, count, &mean)).map(StreamingMoments)
}

#[pyfunction]
fn with_lost_covariance(
    py: Python,
    filled: &StreamingMoments,
    lost: PyReadonlyArray2<f64>,
    information: f64,
) -> PyResult<StreamingMoments> {
    let lost = lost.as_array();
    with_lapack(py, || moments::with_lost_covariance(&filled.0, lost, information))
        .map(StreamingMoments)
}
