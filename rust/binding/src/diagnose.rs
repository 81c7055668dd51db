//! Diagnostics: distances from a PCA's subspace, quantiles and noise spectra.

use eigenpipe_fit::diagnose::{self, Distances};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, empty, to_matrix, to_vector};
use crate::errors::to_python;
use crate::source::Source;
use crate::step::{Step, unwrap_all};
use crate::work::{detached, with_lapack};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Subspace>()?;
    module.add_function(wrap_pyfunction!(chi_squared_quantile, module)?)?;
    module.add_function(wrap_pyfunction!(f_quantile, module)?)?;
    module.add_function(wrap_pyfunction!(noise_spectra, module)?)
}

/// The kept axes of a PCA, with the steps that lead to it.
#[pyclass(frozen, module = "eigenpipe._core")]
struct Subspace(diagnose::Subspace);

#[pymethods]
impl Subspace {
    #[new]
    fn new(
        n_inputs: usize,
        before: Vec<Bound<Step>>,
        axes: PyReadonlyArray2<f64>,
        variances: PyReadonlyArray1<f64>,
        needs_f64: bool,
        origins: Option<Vec<Option<usize>>>,
        column_variances: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let axes = to_matrix(&axes)?;
        let (before, variances) = (unwrap_all(&before), to_vector(&variances)?);
        let columns = column_variances.as_ref().map(to_vector).transpose()?;
        diagnose::Subspace::new(n_inputs, before, axes, &variances, needs_f64)
            .and_then(|subspace| match origins {
                Some(origins) => subspace.by_observed(origins, &variances, columns.as_deref()),
                None => Ok(subspace),
            })
            .map(Self)
            .map_err(to_python)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        source: &Source,
        start: usize,
        stop: usize,
        wanted: [bool; 2],
    ) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let vector = |wanted: bool| -> PyResult<Vector> {
            Ok(empty::<f64>(py, &[if wanted { (start..stop).len() } else { 0 }])?.cast_into()?)
        };
        let (t2, q) = (vector(wanted[0])?, vector(wanted[1])?);
        let (mut t2_values, mut q_values) = (t2.readwrite(), q.readwrite());
        let out = Distances { t2: t2_values.as_slice_mut()?, q: q_values.as_slice_mut()? };
        detached(py, || self.0.distances(&*source.0, start..stop, out))?;
        Ok((t2, q))
    }

    fn residuals<'py>(
        &self,
        py: Python<'py>,
        source: &Source,
        start: usize,
        stop: usize,
        squared: bool,
    ) -> PyResult<Matrix<'py>> {
        let residuals: Matrix =
            empty::<f64>(py, &[(start..stop).len(), self.width()])?.cast_into()?;
        let mut values = residuals.readwrite();
        let out = values.as_slice_mut()?;
        detached(py, || self.0.residuals(&*source.0, start..stop, squared, out))?;
        Ok(residuals)
    }
}

#[pyfunction]
fn chi_squared_quantile(level: f64, degrees: f64) -> PyResult<f64> {
    diagnose::chi_squared_quantile(level, degrees).map_err(to_python)
}

#[pyfunction]
fn f_quantile(level: f64, numerator: f64, denominator: f64) -> PyResult<f64> {
    diagnose::f_quantile(level, numerator, denominator).map_err(to_python)
}

#[pyfunction]
fn noise_spectra<'py>(
    py: Python<'py>,
    variances: PyReadonlyArray1<f64>,
    freedom: usize,
    heavy: Vec<f64>,
    draws: usize,
    seed: u64,
) -> PyResult<Matrix<'py>> {
    let variances = to_vector(&variances)?;
    Ok(with_lapack(py, || diagnose::noise_spectra(&variances, freedom, &heavy, draws, seed))?
        .into_pyarray(py))
}
