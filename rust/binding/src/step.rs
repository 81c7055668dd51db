use std::sync::Arc;

use eigenpipe_fit::linalg::{pseudo_inverse, to_array};
use eigenpipe_runtime::{self as runtime, Affine, Kernel, KernelMap, Linear, Sweep};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{from_matrix, to_matrix, to_vector};
use crate::model::Model;
use crate::work::with_lapack;

/// One stage's fitted map.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Step(pub Arc<runtime::Step>);

pub fn unwrap_all(steps: &[Bound<Step>]) -> Vec<Arc<runtime::Step>> {
    steps.iter().map(|step| step.get().0.clone()).collect()
}

type Described<'py> = (&'static str, Bound<'py, PyDict>);
type Vector<'py> = Option<PyReadonlyArray1<'py, f64>>;
type Matrix<'py> = Option<PyReadonlyArray2<'py, f64>>;

#[pymethods]
impl Step {
    #[staticmethod]
    fn affine(
        py: Python,
        center: Vector,
        scale: Vector,
        matrix: Matrix,
        offset: Vector,
        inverse: Matrix,
        orthonormal: bool,
    ) -> PyResult<Self> {
        let [center, scale, offset] =
            [center, scale, offset].map(|vector| vector.as_ref().map(to_vector).transpose());
        let mut linear = None;
        if let Some(matrix) = matrix.as_ref().map(to_matrix).transpose()? {
            let mut inverse = inverse.as_ref().map(to_matrix).transpose()?;
            if inverse.is_none() && !orthonormal {
                inverse = Some(with_lapack(py, || {
                    eigenpipe_fit::linalg::to_matrix(pseudo_inverse(to_array(&matrix))?.view())
                })?);
            }
            linear = Some(Linear { matrix, inverse });
        }
        Ok(Self(Arc::new(runtime::Step::Affine(Affine {
            center: center?,
            scale: scale?,
            linear,
            offset: offset?,
        }))))
    }

    #[staticmethod]
    fn impute(fill: PyReadonlyArray1<f64>) -> PyResult<Self> {
        Ok(Self(Arc::new(runtime::Step::Impute(to_vector(&fill)?))))
    }

    #[staticmethod]
    fn log1p() -> Self {
        Self(Arc::new(runtime::Step::Log1p))
    }

    #[staticmethod]
    fn normalize() -> Self {
        Self(Arc::new(runtime::Step::Normalize))
    }

    #[staticmethod]
    fn kernel(
        kernel: (String, f64, f64, u32),
        landmarks: PyReadonlyArray2<f64>,
        map: &Self,
        inverse: Option<&Self>,
    ) -> PyResult<Self> {
        let runtime::Step::Affine(map) = &*map.0 else {
            return Err(PyValueError::new_err("a kernel's map must be affine"));
        };
        let (kernel, landmarks) = (to_kernel(kernel)?, to_matrix(&landmarks)?);
        let inverse = inverse.map(|step| runtime::Step::clone(&step.0));
        Ok(Self(Arc::new(runtime::Step::Kernel(Box::new(KernelMap {
            kernel,
            landmarks,
            map: map.clone(),
            inverse,
        })))))
    }

    #[getter]
    fn kind(&self) -> &'static str {
        match &*self.0 {
            runtime::Step::Affine(Affine { linear: None, .. }) => "diagonal",
            runtime::Step::Affine(_) => "dense",
            runtime::Step::Impute(_) => "impute",
            runtime::Step::Log1p => "log1p",
            runtime::Step::Expm1 => "expm1",
            runtime::Step::Normalize => "normalize",
            runtime::Step::Kernel(_) => "kernel",
        }
    }

    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let parts = PyDict::new(py);
        match &*self.0 {
            runtime::Step::Affine(affine) => add_affine(&parts, affine)?,
            runtime::Step::Impute(fill) => {
                parts.set_item("fill", PyArray1::from_slice(py, fill))?
            }
            runtime::Step::Kernel(map) => {
                add_affine(&parts, &map.map)?;
                parts.set_item("landmarks", from_matrix(py, &map.landmarks)?)?;
                parts.set_item("kernel", from_kernel(map.kernel))?;
            }
            _ => {}
        }
        Ok(parts)
    }
}

/// What the runtime does to a row, as kinds with their parts, and whether `f32` can do it.
#[pyfunction]
pub fn fused_steps<'py>(py: Python<'py>, model: &Model) -> PyResult<(Vec<Described<'py>>, bool)> {
    let model = model.model();
    let sweeps = py.detach(|| runtime::fuse(model.steps(), model.n_inputs()));
    let suits_f32 = !model.needs_f64() && runtime::suits_f32(&sweeps);
    let describe = |sweep| {
        let parts = PyDict::new(py);
        let kind = match sweep {
            Sweep::Affine(map) => {
                let affine = Affine {
                    center: Some(map.center),
                    scale: map.matrix.is_none().then_some(map.scale),
                    linear: map.matrix.map(|matrix| Linear { matrix, inverse: None }),
                    offset: Some(map.offset),
                };
                add_affine(&parts, &affine)?;
                "affine"
            }
            Sweep::Impute(fill) => {
                parts.set_item("fill", PyArray1::from_slice(py, fill))?;
                "impute"
            }
            Sweep::Log1p => "log1p",
            Sweep::Expm1 => "expm1",
            Sweep::Normalize => "normalize",
            Sweep::Kernel(kernel, landmarks) => {
                parts.set_item("landmarks", from_matrix(py, landmarks)?)?;
                parts.set_item("kernel", from_kernel(kernel))?;
                "kernel"
            }
        };
        Ok((kind, parts))
    };
    Ok((sweeps.into_iter().map(describe).collect::<PyResult<_>>()?, suits_f32))
}

pub fn to_kernel((name, gamma, coef0, degree): (String, f64, f64, u32)) -> PyResult<Kernel> {
    match name.as_str() {
        "rbf" => Ok(Kernel::Rbf { gamma }),
        "polynomial" => Ok(Kernel::Polynomial { gamma, coef0, degree }),
        "cosine" => Ok(Kernel::Cosine),
        _ => Err(PyValueError::new_err(format!(
            "the kernel must be 'rbf', 'polynomial' or 'cosine', not {name:?}"
        ))),
    }
}

fn from_kernel(kernel: Kernel) -> (&'static str, f64, f64, u32) {
    match kernel {
        Kernel::Rbf { gamma } => ("rbf", gamma, 0.0, 1),
        Kernel::Polynomial { gamma, coef0, degree } => ("polynomial", gamma, coef0, degree),
        Kernel::Cosine => ("cosine", 1.0, 0.0, 1),
    }
}

fn add_affine(parts: &Bound<PyDict>, affine: &Affine) -> PyResult<()> {
    let py = parts.py();
    for (name, values) in
        [("center", &affine.center), ("scale", &affine.scale), ("offset", &affine.offset)]
    {
        values
            .iter()
            .try_for_each(|values| parts.set_item(name, PyArray1::from_slice(py, values)))?;
    }
    if let Some(Linear { matrix, inverse }) = &affine.linear {
        parts.set_item("matrix", from_matrix(py, matrix)?)?;
        inverse
            .iter()
            .try_for_each(|inverse| parts.set_item("inverse", from_matrix(py, inverse)?))?;
    }
    Ok(())
}
