//! The solvers behind `ICA`, `SparsePCA`, `KernelPCA`, `Varimax` and `Promax`.

use eigenpipe_fit::linalg::Eigen;
use eigenpipe_fit::linalg::to_array;
use eigenpipe_fit::methods::{self, Limits, Outcome, Products};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_matrix, to_vector};
use crate::rows::Rows;
use crate::work::with_lapack;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(ica, module)?)?;
    module.add_function(wrap_pyfunction!(varimax, module)?)?;
    module.add_function(wrap_pyfunction!(promax, module)?)?;
    module.add_function(wrap_pyfunction!(sparse_pca, module)?)?;
    module.add_function(wrap_pyfunction!(kernel_pca, module)?)
}

/// What `Summary.eigen` returns: the values, and their vectors as columns.
type Pairs<'py> = (PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>);

fn to_eigen((values, vectors): Pairs) -> PyResult<Eigen> {
    let vectors = to_array(&to_matrix(&vectors)?).t().as_standard_layout().into_owned();
    Ok(Eigen { values: to_vector(&values)?, vectors })
}

#[pyfunction]
fn ica<'py>(
    py: Python<'py>,
    rows: &Rows,
    mean: PyReadonlyArray1<f64>,
    eigen: Pairs,
    iterations: usize,
    tolerance: f64,
    seed: u64,
) -> PyResult<(Matrix<'py>, Matrix<'py>, usize, bool)> {
    let (mean, eigen) = (to_vector(&mean)?, to_eigen(eigen)?);
    let limits = Limits { iterations, tolerance };
    let found = with_lapack(py, || methods::ica(&rows.0, &mean, &eigen, limits, seed))?;
    let Outcome { iterations, converged } = found.outcome;
    Ok((found.unmixing.into_pyarray(py), found.mixing.into_pyarray(py), iterations, converged))
}

#[pyfunction]
fn sparse_pca<'py>(
    py: Python<'py>,
    covariance: PyReadonlyArray2<f64>,
    is_root: bool,
    eigen: Pairs,
    alpha: f64,
    iterations: usize,
    tolerance: f64,
) -> PyResult<(Matrix<'py>, Vector<'py>, Matrix<'py>, usize, bool)> {
    let (given, eigen) = (covariance.as_array(), to_eigen(eigen)?);
    let covariance = if is_root { Products::Root(given) } else { Products::Matrix(given) };
    let limits = Limits { iterations, tolerance };
    let found = with_lapack(py, || methods::sparse_pca(covariance, &eigen, alpha, limits))?;
    let Outcome { iterations, converged } = found.outcome;
    let variance = found.adjusted_variance.into_pyarray(py);
    let covariances = found.covariances.into_pyarray(py);
    Ok((found.components.into_pyarray(py), variance, covariances, iterations, converged))
}

/// Landmarks, then the centre, matrix and offset of an affine map of the kernel values with them.
type Parts<'py> = (Matrix<'py>, Vector<'py>, Matrix<'py>, Vector<'py>);

fn to_parts(py: Python, map: methods::Expansion) -> Parts {
    let methods::Expansion { landmarks, center, matrix, offset } = map;
    let [center, offset] = [center, offset].map(|vector| vector.into_pyarray(py));
    (landmarks.into_pyarray(py), center, matrix.into_pyarray(py), offset)
}

#[pyfunction]
#[allow(clippy::type_complexity, reason = "the stub names the parts")]
fn kernel_pca<'py>(
    py: Python<'py>,
    rows: &Rows,
    kernel: &str,
    count: Option<usize>,
    landmarks: Option<usize>,
    ridge: Option<f64>,
    seed: u64,
) -> PyResult<(Parts<'py>, Vector<'py>, f64, Option<(f64, Parts<'py>)>)> {
    let kernel =
        serde_json::from_str(kernel).map_err(|error| PyValueError::new_err(error.to_string()))?;
    let (found, inverse) = with_lapack(py, || {
        let found = methods::kernel_pca(&rows.0, kernel, count, landmarks, seed)?;
        let invert = |ridge| methods::kernel_inverse(&rows.0, kernel, &found.map, ridge, seed);
        let inverse = ridge.map(invert).transpose()?;
        Ok((found, inverse))
    })?;
    let inverse = inverse.map(|(gamma, map)| (gamma, to_parts(py, map)));
    Ok((to_parts(py, found.map), found.squares.into_pyarray(py), found.total, inverse))
}

#[pyfunction]
fn varimax<'py>(py: Python<'py>, loadings: PyReadonlyArray2<f64>) -> PyResult<Matrix<'py>> {
    let loadings = to_matrix(&loadings)?;
    Ok(with_lapack(py, || methods::varimax(to_array(&loadings)))?.into_pyarray(py))
}

#[pyfunction]
fn promax<'py>(
    py: Python<'py>,
    loadings: PyReadonlyArray2<f64>,
    power: f64,
) -> PyResult<(Matrix<'py>, Matrix<'py>)> {
    let loadings = to_matrix(&loadings)?;
    let (pattern, scores) = with_lapack(py, || methods::promax(to_array(&loadings), power))?;
    Ok((pattern.into_pyarray(py), scores.into_pyarray(py)))
}
