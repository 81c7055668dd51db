use eigenpipe_fit::Error;
use eigenpipe_runtime::Error as Runtime;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    eigenpipe._core,
    RowsGoneError,
    PyValueError,
    "Only the rows could tell, and they are gone."
);

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("RowsGoneError", module.py().get_type::<RowsGoneError>())
}

/// A `ValueError` whose `row` and `column` let the caller say them in its own terms.
fn located(message: String, row: Option<usize>, column: usize) -> PyErr {
    let error = PyValueError::new_err(message);
    Python::attach(|py| {
        error.value(py).setattr("column", column).and_then(|()| error.value(py).setattr("row", row))
    })
    .err()
    .unwrap_or(error)
}

pub fn to_python(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Runtime(Runtime::NonFinite { row, column, value }) => {
            let (found, advice) = match value.is_nan() {
                true => (
                    "NaN (a missing, null or masked value)",
                    "Put Impute() first in the pipeline, or drop those rows. If more than a few \
                     percent are missing, choose Impute(\"em\"): the mean shrinks the eigenvalues.",
                ),
                false => ("infinity", "Replace it, or drop those rows."),
            };
            located(
                format!("X has {found} at row {row}, column {column}. {advice}"),
                Some(row),
                column,
            )
        }
        Error::Runtime(Runtime::UnknownLevel { row, column, value, nearest }) => {
            let message =
                format!("X has a level that training did not have at row {row}, column {column}");
            let error = located(message, Some(row), column);
            Python::attach(|py| error.value(py).setattr("level", (value, nearest)))
                .err()
                .unwrap_or(error)
        }
        error @ Error::Range { column } => located(format!("{error}: rescale it."), None, column),
        error @ Error::RowsGone(_) => RowsGoneError::new_err(error.to_string()),
        Error::Runtime(Runtime::Io(error)) => error.into(),
        Error::Memory(message) => PyMemoryError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        error @ Error::Solver(_) => PyRuntimeError::new_err(error.to_string()),
        error => PyValueError::new_err(error.to_string()),
    }
}
