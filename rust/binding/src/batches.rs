//! The work on one batch of a source, and what is solved from the sums of many.

use std::sync::Arc;

use eigenpipe_fit::batched::{self, Product};
use eigenpipe_fit::precision::Precision;
use eigenpipe_fit::{Error, moments};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, to_vector};
use crate::moments::StreamingMoments;
use crate::rows::Rows;
use crate::stage_input::StageInput;
use crate::step::Step;
use crate::work::{detached, with_lapack};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(checksum, module)?)?;
    module.add_function(wrap_pyfunction!(lanczos_block, module)?)?;
    module.add_function(wrap_pyfunction!(batch_product, module)?)?;
    module.add_function(wrap_pyfunction!(eigen_in_passes, module)?)?;
    module.add_function(wrap_pyfunction!(refine_in_a_pass, module)?)?;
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

#[pyfunction]
fn lanczos_block(count: usize) -> usize {
    batched::block_size(count.min(1 << 40))
}

#[pyfunction]
fn batch_product<'py>(
    py: Python<'py>,
    vectors: PyReadonlyArray2<f64>,
    columns: PyReadonlyArray2<f64>,
    is_single: bool,
    rows: &Rows,
) -> PyResult<(Matrix<'py>, f64)> {
    let products = if is_single { Precision::Single } else { Precision::Double };
    let product = Product { vectors: vectors.as_array(), columns: columns.as_array(), products };
    let (images, weight) = with_lapack(py, || batched::batch_product(&rows.0, &product))?;
    Ok((images.into_pyarray(py), weight))
}

/// Runs `call` from work that has released the GIL. Its exception is left in `raised`.
fn call_back<R>(
    raised: &mut Option<PyErr>,
    call: impl FnOnce(Python) -> PyResult<R>,
) -> eigenpipe_fit::Result<R> {
    Python::attach(call).map_err(|error| *raised = Some(error)).map_err(|()| Error::Interrupted)
}

#[pyfunction]
fn eigen_in_passes<'py>(
    py: Python<'py>,
    input: &StageInput,
    count: usize,
    centred: bool,
    passes: usize,
    multiply: Py<PyAny>,
) -> PyResult<Option<(Vector<'py>, Matrix<'py>)>> {
    let mut raised = None;
    let mut pass = |Product { vectors, columns, products }: Product| {
        call_back(&mut raised, |py| {
            let is_single = products == Precision::Single;
            let arguments = (vectors.to_pyarray(py), columns.to_pyarray(py), is_single);
            let images = multiply.bind(py).call1(arguments)?;
            Ok(images.extract::<PyReadonlyArray2<f64>>()?.as_array().to_owned())
        })
    };
    let found = with_lapack(py, || input.0.eigen_in_passes(count, centred, passes, &mut pass));
    Ok(found.map_err(|error| raised.unwrap_or(error))?.map(|eigen| {
        (eigen.values.into_pyarray(py), eigen.vectors.reversed_axes().into_pyarray(py))
    }))
}

#[pyfunction]
fn refine_in_a_pass(py: Python, input: &StageInput, summarize: Py<PyAny>) -> PyResult<()> {
    let mut raised = None;
    let mut pass = |step| {
        call_back(&mut raised, |py| {
            let moments = summarize.bind(py).call1((Step(Arc::new(step)),))?;
            Ok(moments.cast::<StreamingMoments>()?.get().0.clone())
        })
    };
    let outcome = with_lapack(py, || input.0.refine_in_a_pass(&mut pass));
    outcome.map_err(|error| raised.unwrap_or(error))
}
