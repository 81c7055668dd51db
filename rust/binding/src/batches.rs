//! The work on one batch of a source, and what is solved from the sums of many.

use eigenpipe_fit::moments;
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_vector};
use crate::moments::StreamingMoments;
use crate::rows::Rows;
use crate::work::{detached, with_lapack};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(checksum, module)?)?;
    module.add_function(wrap_pyfunction!(merge_masked, module)?)
}

#[pyfunction]
fn checksum<'py>(py: Python<'py>, rows: &Rows) -> PyResult<Matrix<'py>> {
    Ok(detached(py, || moments::checksum(&rows.0))?.into_pyarray(py))
}

#[pyfunction]
fn merge_masked<'py>(
    py: Python<'py>,
    ours: &StreamingMoments,
    our_fill: PyReadonlyArray1<f64>,
    theirs: &StreamingMoments,
    their_fill: Option<PyReadonlyArray1<f64>>,
) -> PyResult<(StreamingMoments, Vector<'py>)> {
    let (our_fill, their_fill) =
        (to_vector(&our_fill)?, their_fill.as_ref().map(to_vector).transpose()?);
    let (merged, fill) =
        with_lapack(py, || ours.0.merged_with_mask(&our_fill, &theirs.0, their_fill))?;
    Ok((StreamingMoments(merged), fill.into_pyarray(py)))
}
