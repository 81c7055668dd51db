use std::collections::BTreeMap;
use std::path::PathBuf;

use eigenpipe_runtime::file::{Label, ModelFile, OutputNames, Tensor, replace_file};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{reserve, to_bytes, to_tensor};
use crate::levels::Levels;
use crate::model::Model;
use crate::work::detached;

#[derive(FromPyObject, IntoPyObject)]
pub enum PyLabel {
    Text(String),
    Integer(i64),
}

pub type Labels = Option<Vec<PyLabel>>;

pub fn to_labels(labels: Labels) -> Option<Vec<Label>> {
    let convert = |label| match label {
        PyLabel::Text(text) => Label::Text(text),
        PyLabel::Integer(integer) => Label::Integer(integer),
    };
    labels.map(|labels| labels.into_iter().map(convert).collect())
}

pub fn from_labels(labels: Option<Vec<Label>>) -> Labels {
    let convert = |label| match label {
        Label::Text(text) => PyLabel::Text(text),
        Label::Integer(integer) => PyLabel::Integer(integer),
    };
    labels.map(|labels| labels.into_iter().map(convert).collect())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(write_model, module)?)?;
    module.add_function(wrap_pyfunction!(read_model, module)?)?;
    module.add_function(wrap_pyfunction!(write_file, module)?)
}

#[pyfunction]
fn write_model<'py>(
    py: Python<'py>,
    model: &Model,
    labels: Labels,
    levels: BTreeMap<usize, Bound<Levels>>,
    attributes: BTreeMap<String, PyReadonlyArrayDyn<f64>>,
    description: &str,
    output_names: Labels,
) -> PyResult<Bound<'py, PyBytes>> {
    let tensor = |(name, array)| Ok((name, to_tensor(&array)?));
    let attributes: BTreeMap<_, Tensor> =
        attributes.into_iter().map(tensor).collect::<PyResult<_>>()?;
    reserve(model.model().size() + attributes.values().map(|own| own.values.len()).sum::<usize>())?;
    let labels = to_labels(labels);
    let file = ModelFile {
        output_names: to_labels(output_names)
            .map(|names| OutputNames::of(&names, labels.as_deref())),
        model: model.model().clone(),
        labels,
        levels: levels.into_iter().map(|(at, own)| (at, own.get().0.clone())).collect(),
        attributes,
        description: serde_json::from_str(description).map_err(|error| {
            PyValueError::new_err(format!("cannot write the stages' parameters: {error}"))
        })?,
    };
    to_bytes(py, &detached(py, || Ok(file.to_bytes()?))?)
}

type Contents<'py> =
    (Model, Labels, BTreeMap<usize, Levels>, BTreeMap<String, Bound<'py, PyArrayDyn<f64>>>, String);

#[pyfunction]
fn read_model<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Contents<'py>> {
    reserve(bytes.len() / 4)?;
    let ModelFile { model, labels, levels, attributes, description, .. } =
        detached(py, || Ok(ModelFile::from_bytes(bytes)?))?;
    let array = |(name, tensor): (String, Tensor)| {
        Ok((name, PyArray1::from_vec(py, tensor.values).reshape(tensor.shape)?))
    };
    let attributes = attributes.into_iter().map(array).collect::<PyResult<_>>()?;
    Ok((
        model.into(),
        from_labels(labels),
        levels.into_iter().map(|(at, own)| (at, Levels(own))).collect(),
        attributes,
        description.to_string(),
    ))
}

#[pyfunction]
fn write_file(py: Python, path: PathBuf, bytes: &[u8]) -> PyResult<()> {
    py.detach(|| replace_file(&path, bytes)).map_err(|error| {
        let Some(code) = error.raw_os_error() else { return error.into() };
        let reason = error.to_string().replace(&format!(" (os error {code})"), "");
        // Given a Win32 code as its fourth argument, Python works out the errno from that.
        PyOSError::new_err((code, reason, path.into_os_string(), cfg!(windows).then_some(code)))
    })
}
