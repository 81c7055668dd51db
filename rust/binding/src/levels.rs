//! Categorical columns, and the levels that turn them into codes.

use std::sync::{Arc, Mutex};

use eigenpipe_fit::data::factorize::{CHUNK_ROWS, Factorized, Factorizer, sorted_levels};
use eigenpipe_fit::data::{Chunk, Source as _, Values};
use eigenpipe_runtime::{self as runtime, Level};
use numpy::{PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString, PyType};
use pyo3::{IntoPyObjectExt, intern};

use crate::arrays::{reserve, strided};
use crate::errors::to_python;

/// The level that a Python value is, or `None` for a missing value.
pub fn to_level(value: &Bound<PyAny>) -> PyResult<Option<Level>> {
    let of_number = |number: f64| (!number.is_nan()).then(|| Level::of_number(number));
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Some(Level::Text(text.to_str()?.into())));
    } else if let Ok(number) = value.cast::<PyFloat>() {
        return Ok(of_number(number.value()));
    } else if value.is_none() {
        return Ok(None);
    }
    let name = value.get_type().name()?;
    match name.to_str()? {
        "NAType" | "NaTType" | "MaskedConstant" => Ok(None),
        "bool" | "bool_" => Ok(Some(Level::Boolean(value.is_truthy()?))),
        // float32's 0.1 is the level 0.1.
        "float16" | "float32" | "Decimal" | "Fraction" | "longdouble" => {
            let shortest = value.str()?.to_str()?.parse();
            Ok(of_number(shortest.or_else(|_| value.extract())?))
        }
        _ if value.hasattr(intern!(value.py(), "__index__"))? => {
            let too_large = |_| PyValueError::new_err("it holds an integer of over 63 bits");
            Ok(Some(Level::Integer(value.extract().map_err(too_large)?)))
        }
        name => Err(PyValueError::new_err(format!(
            "it holds a {name}, but each argument must be a string, a boolean or a number"
        ))),
    }
}

pub fn from_level<'py>(py: Python<'py>, level: &Level) -> PyResult<Bound<'py, PyAny>> {
    match level {
        Level::Boolean(flag) => flag.into_bound_py_any(py),
        Level::Integer(integer) => integer.into_bound_py_any(py),
        Level::Number(number) => number.into_bound_py_any(py),
        Level::Text(text) => text.into_bound_py_any(py),
    }
}

fn to_levels(values: &[Bound<PyAny>]) -> PyResult<Vec<Option<Level>>> {
    values.iter().map(to_level).collect()
}

/// A column's levels, sorted. The code of each is its position.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Levels(pub Arc<runtime::Levels>);

type Objects<'py> = Vec<Bound<'py, PyAny>>;

#[pymethods]
impl Levels {
    /// The distinct ones among `values` and in `column`.
    #[new]
    #[pyo3(signature = (values, column=None))]
    fn new(py: Python, values: Objects, column: Option<&Categorical>) -> PyResult<Self> {
        let known = to_levels(&values)?.into_iter().flatten().collect();
        let sorted = py.detach(|| match column {
            Some(column) => sorted_levels(known, &column.chunks()),
            None => sorted_levels(known, &[]),
        });
        Ok(Self(Arc::new(sorted.map_err(to_python)?)))
    }

    fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Objects<'py>> {
        self.0.as_slice().iter().map(|level| from_level(py, level)).collect()
    }

    /// Each value's code: NaN if it is missing, and −1 if it is no level.
    fn codes(&self, values: Objects) -> PyResult<Vec<f64>> {
        let code = |level: Level| self.0.of(&level).map_or(runtime::Levels::UNKNOWN, f64::from);
        values.iter().map(|value| Ok(to_level(value)?.map_or(f64::NAN, code))).collect()
    }

    fn __len__(&self) -> usize {
        self.0.as_slice().len()
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (Objects<'py>,))> {
        Ok((slf.get_type(), (slf.get().to_list(slf.py())?,)))
    }
}

/// A column whose values have been told apart, but not yet matched with a model's levels.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Categorical(Mutex<Vec<Factorized>>);

impl Categorical {
    fn chunks(&self) -> std::sync::MutexGuard<'_, Vec<Factorized>> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Its chunks of codes. It is empty afterwards.
    pub fn encode(&self, levels: &Levels) -> Vec<Chunk> {
        self.chunks().drain(..).map(|chunk| chunk.encode(&levels.0)).collect()
    }
}

#[pymethods]
impl Categorical {
    /// Of an Arrow column of text, or of a dictionary of text.
    #[staticmethod]
    fn of_arrow(column: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Mutex::new(crate::arrow_text::factorize(column)?)))
    }

    /// Of a column of positions in `levels`, with −1 for a missing value.
    #[staticmethod]
    fn of_indices(indices: &Bound<PyUntypedArray>, levels: Objects) -> PyResult<Self> {
        let numbers = strided(indices)?;
        let indices =
            Chunk { length: numbers.n_rows(), values: Values::Numbers(numbers), valid: None };
        Ok(Self(Mutex::new(vec![Factorized { indices, levels: to_levels(&levels)? }])))
    }

    /// The array must be contiguous and aligned, which a field of a structured array is not.
    #[staticmethod]
    fn of_objects(py: Python, values: PyReadonlyArray1<Py<PyAny>>) -> PyResult<Self> {
        let (values, mut chunks) = (values.as_slice()?, Vec::new());
        reserve(values.len() / 4)?;
        for part in values.chunks(CHUNK_ROWS) {
            // Owned, since reading a value may run Python code that replaces another.
            let part: Objects = part.iter().map(|value| value.bind(py).clone()).collect();
            let mut factorizer = Factorizer::default();
            for value in &part {
                match value.cast::<PyString>() {
                    Ok(text) => factorizer.push_text(text.to_str()?.as_bytes()),
                    Err(_) => factorizer.push(to_level(value)?),
                }
                .map_err(to_python)?;
            }
            chunks.push(factorizer.finish());
            py.check_signals()?;
        }
        Ok(Self(Mutex::new(chunks)))
    }
}
