//! Runs the core with the GIL released, while still answering Ctrl-C.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::rc::Rc;

use eigenpipe_fit::parallel;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::errors::to_python;

/// A context variable that holds a function to call with the fraction of the current pass that is done.
static PROGRESS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

/// Tells threadpoolctl this library from other packages' modules of the same name.
#[unsafe(no_mangle)]
pub extern "C" fn eigenpipe_most_threads() -> usize {
    parallel::MAX_THREADS
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    let variable = py.import("contextvars")?.call_method1("ContextVar", ("eigenpipe.progress",))?;
    module.add("progress", PROGRESS.get_or_init(py, || variable.unbind()))?;
    module.add_function(wrap_pyfunction!(set_library_folder, module)?)?;
    module.add_function(wrap_pyfunction!(set_num_threads, module)?)?;
    module.add_function(wrap_pyfunction!(get_num_threads, module)?)
}

#[pyfunction]
fn set_library_folder(folder: PathBuf) {
    eigenpipe_openblas::set_folder(folder);
}

#[pyfunction]
fn set_num_threads(count: i64) -> PyResult<()> {
    let most = parallel::MAX_THREADS;
    let valid = usize::try_from(count).ok().filter(|count| (1..=most).contains(count));
    valid.map(parallel::set_count).ok_or_else(|| {
        PyValueError::new_err(format!("the number of threads must be 1 to {most}, not {count}"))
    })
}

#[pyfunction]
fn get_num_threads() -> usize {
    parallel::count()
}

fn poll(py: Python, done: Option<f64>) -> PyResult<()> {
    py.check_signals()?;
    let (Some(done), Some(variable)) = (done, PROGRESS.get(py)) else { return Ok(()) };
    let report = variable.call_method1(py, "get", (py.None(),))?;
    if report.is_none(py) { Ok(()) } else { report.call1(py, (done,)).map(drop) }
}

/// As [`detached`], for work that calls LAPACK.
pub fn with_lapack<R: Send>(
    py: Python,
    work: impl FnOnce() -> eigenpipe_fit::Result<R> + Send,
) -> PyResult<R> {
    detached(py, || eigenpipe_fit::linalg::load().and_then(|()| work()))
}

pub fn detached<R: Send>(
    py: Python,
    work: impl FnOnce() -> eigenpipe_fit::Result<R> + Send,
) -> PyResult<R> {
    py.detach(|| {
        let raised = Rc::new(Cell::new(None));
        let slot = raised.clone();
        let watcher = move |done| {
            // There is no interpreter to attach to once it has begun to shut down.
            Python::try_attach(|py| poll(py, done).map_err(|error| slot.set(Some(error))).is_ok())
                .unwrap_or(false)
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| parallel::watched(Box::new(watcher), work)));
        match (raised.take(), outcome) {
            (Some(error), _) => Err(error),
            (None, Ok(result)) => result.map_err(to_python),
            (None, Err(_)) => Err(PyRuntimeError::new_err(
                "eigenpipe met an internal error, which is a bug; nothing was changed",
            )),
        }
    })
}
