//! Steps cross to Python as they do to the model file, so a new kind needs nothing here.

use std::collections::BTreeMap;
use std::sync::Arc;

use eigenpipe_fit::linalg::{self, pseudo_inverse, to_array};
use eigenpipe_runtime::file::container::Borrowed;
use eigenpipe_runtime::file::steps::{self, Record};
use eigenpipe_runtime::{self as runtime, Affine, Branch, Branches, Linear};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::arrays::{copied, to_matrix, to_tensor, to_vector};
use crate::errors::to_python;
use crate::work::with_lapack;

/// One stage's fitted map.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Step(pub Arc<runtime::Step>);

pub fn unwrap_all(steps: &[Bound<Step>]) -> Vec<Arc<runtime::Step>> {
    steps.iter().map(|step| step.get().0.clone()).collect()
}

pub fn wrap_all(steps: &[Arc<runtime::Step>]) -> Vec<Step> {
    steps.iter().cloned().map(Step).collect()
}

type Vector<'py> = Option<PyReadonlyArray1<'py, f64>>;
type Matrix<'py> = Option<PyReadonlyArray2<'py, f64>>;
type Parts<'py> = BTreeMap<String, Bound<'py, PyUntypedArray>>;

impl Step {
    /// The names of the tensors start with a dot.
    fn written(&self) -> (Record, Borrowed<'_>) {
        let mut tensors = Borrowed::new();
        (steps::write(&self.0, "", &mut tensors), tensors)
    }
}

#[pymethods]
impl Step {
    #[new]
    fn new(record: &str, parts: BTreeMap<String, PyReadonlyArrayDyn<f64>>) -> PyResult<Self> {
        let record = serde_json::from_str(record)
            .map_err(|error| PyValueError::new_err(error.to_string()))?;
        let tensor = |(name, array)| Ok((format!(".{name}"), to_tensor(&array)?));
        let mut tensors = parts.into_iter().map(tensor).collect::<PyResult<_>>()?;
        let step = steps::read(record, "", &mut tensors).map_err(|error| match error {
            runtime::Error::Damaged(reason) => PyValueError::new_err(reason),
            other => to_python(other),
        })?;
        Ok(Self(Arc::new(step)))
    }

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
                let invert = || linalg::to_matrix(pseudo_inverse(to_array(&matrix))?.view());
                inverse = Some(with_lapack(py, invert)?);
            }
            linear = Some(Linear { matrix, inverse });
        }
        let affine = Affine { center: center?, scale: scale?, linear, offset: offset? };
        Ok(Self(Arc::new(runtime::Step::Affine(affine))))
    }

    /// Each branch is its columns and its steps.
    #[staticmethod]
    fn of_branches(inputs: usize, branches: Vec<(Vec<usize>, Vec<Bound<Step>>)>) -> Self {
        let branch = |(columns, steps): (_, Vec<_>)| Branch { columns, steps: unwrap_all(&steps) };
        let branches = branches.into_iter().map(branch).collect();
        Self(Arc::new(runtime::Step::Branches(Branches { inputs, branches })))
    }

    #[getter]
    fn branches(&self) -> Option<Vec<(Vec<usize>, Vec<Step>)>> {
        let runtime::Step::Branches(step) = &*self.0 else { return None };
        Some(step.branches.iter().map(|own| (own.columns.clone(), wrap_all(&own.steps))).collect())
    }

    #[getter]
    fn record(&self) -> String {
        serde_json::to_string(&self.written().0).expect("a record is plain data")
    }

    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Parts<'py>> {
        let copy = |(name, (shape, values)): (String, (Vec<usize>, _))| {
            Ok((name[1..].into(), copied(py, &shape, values)?))
        };
        self.written().1.into_iter().map(copy).collect()
    }

    fn part<'py>(
        &self,
        py: Python<'py>,
        name: &str,
    ) -> PyResult<Option<Bound<'py, PyUntypedArray>>> {
        self.written()
            .1
            .get(&format!(".{name}"))
            .map(|(shape, values)| copied(py, shape, values))
            .transpose()
    }

    fn n_outputs(&self, n_inputs: usize) -> PyResult<usize> {
        self.0.check(n_inputs).map_err(to_python)
    }

    #[getter]
    fn is_lookup(&self) -> bool {
        matches!(*self.0, runtime::Step::Lookup(_))
    }

    /// Whether it makes sense of codes, which are no quantities.
    #[getter]
    fn takes_levels(&self) -> bool {
        let properties = self.0.properties();
        properties.confines_missing || properties.loses_values
    }

    #[getter]
    fn is_affine(&self) -> bool {
        self.0.as_affine().is_some()
    }

    #[getter]
    fn is_per_column(&self) -> bool {
        self.0.properties().is_per_column
    }

    #[getter]
    fn makes_new_columns(&self) -> bool {
        self.0.properties().makes_new_columns
    }

    #[getter]
    fn fills_missing(&self) -> bool {
        self.0.properties().fills_missing
    }

    #[getter]
    fn needs_f64(&self) -> bool {
        self.0.properties().needs_f64
    }

    fn __reduce__<'py>(
        slf: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyType>, (String, Parts<'py>))> {
        Ok((slf.get_type(), (slf.get().record(), slf.get().parts(slf.py())?)))
    }
}
