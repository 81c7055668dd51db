use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::container::{self, Borrowed, Tensor, damaged};
use super::{OutputNames, limits, replace_file, steps};
use crate::error::ensure;
use crate::{Error, Levels, Model, Result};

const KIND: &str = "model";
const ATTRIBUTE_PREFIX: &str = "attributes.";

/// The name of an input column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Label {
    /// An integer label, which need not be the column's position.
    Integer(i64),
    /// A name.
    Text(String),
}

/// Everything in a model file.
#[derive(Debug)]
pub struct ModelFile {
    /// The map from input rows to output rows.
    pub model: Arc<Model>,
    /// The input columns, in the order that the model reads them, if it was fitted on a table.
    pub labels: Option<Vec<Label>>,
    /// The names of the output columns, unless they are those of an input without labels.
    pub output_names: Option<OutputNames>,
    /// The levels of each categorical input column, by its position.
    pub levels: BTreeMap<usize, Arc<Levels>>,
    /// Fitted attributes, such as `mean` and `explained_variance`.
    pub attributes: BTreeMap<String, Tensor>,
    /// How the Python package describes the pipeline. Transforming does not depend on it.
    pub description: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    n_inputs: usize,
    needs_f64: bool,
    steps: Vec<steps::Record>,
    labels: Option<Vec<Label>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_names: Option<OutputNames>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<(usize, Levels)>,
    description: serde_json::Value,
}

impl Content {
    /// What the writer and the reader both insist on. `largest` is the size of the largest tensor.
    fn check(&self, largest: usize) -> Result<()> {
        limits::check_size(self.n_inputs, self.steps.len(), largest)?;
        self.steps.iter().try_for_each(|step| limits::check_nesting(step.nesting()))?;
        limits::check_steps_in_all(self.steps.iter().map(steps::Record::count).sum())?;
        let columns = self.levels.iter().map(|(column, _)| *column).chain([self.n_inputs]);
        ensure!(columns.is_sorted_by(|a, b| a < b), "the columns of the levels are out of order");
        if let Some(labels) = &self.labels {
            let distinct = labels.iter().collect::<HashSet<_>>().len();
            ensure!(
                labels.len() == self.n_inputs && distinct == self.n_inputs,
                "each of the {} input columns needs a label of its own",
                self.n_inputs
            );
        }
        Ok(())
    }
}

fn check_names(names: Option<&OutputNames>, model: &Model) -> Result<()> {
    let is_valid = match names {
        None => true,
        Some(OutputNames::Inputs) => model.n_outputs() == model.n_inputs(),
        Some(OutputNames::Numbered(prefix)) => {
            prefix.chars().count() <= limits::MAX_PREFIX_CHARACTERS
        }
        Some(OutputNames::Listed(names)) => names.len() == model.n_outputs(),
    };
    ensure!(is_valid, "the names do not suit the {} output columns", model.n_outputs());
    Ok(())
}

/// Format 1 has the outputs' prefix in its description.
fn names_of_format_1(description: &serde_json::Value, model: &Model) -> Option<OutputNames> {
    let names = match description.get("prefix")?.as_str() {
        Some(prefix) => OutputNames::Numbered(prefix.into()),
        None => OutputNames::Inputs,
    };
    check_names(Some(&names), model).is_ok().then_some(names)
}

impl ModelFile {
    /// Reads the file at `path`.
    ///
    /// # Errors
    /// [`Error::Io`], or those of [`ModelFile::from_bytes`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&std::fs::read(path)?)
    }

    /// Reads the contents of a file, which need not be trusted.
    ///
    /// # Errors
    /// [`Error::Foreign`], [`Error::Damaged`] or
    /// [`Error::Newer`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (_, content, mut tensors) = container::read::<Content>(KIND, bytes)?;
        let largest = tensors.values().map(|tensor| tensor.values.len()).max().unwrap_or(0);
        let numbers = tensors.values().map(|tensor| tensor.values.len()).sum();
        content.check(largest).map_err(damaged)?;
        let mut steps = Vec::new();
        for (index, record) in content.steps.into_iter().enumerate() {
            steps.push(Arc::new(steps::read(record, &format!("steps.{index}"), &mut tensors)?));
        }
        let mut attributes = BTreeMap::new();
        for (name, tensor) in tensors {
            let attribute = name
                .strip_prefix(ATTRIBUTE_PREFIX)
                .ok_or_else(|| damaged(format!("no step uses tensor {name:?}")))?;
            attributes.insert(attribute.to_owned(), tensor);
        }
        let model = Model::new(content.n_inputs, steps, content.needs_f64).map_err(damaged)?;
        limits::check_sweeps(&model, numbers).map_err(damaged)?;
        check_names(content.output_names.as_ref(), &model).map_err(damaged)?;
        Ok(Self {
            output_names: content
                .output_names
                .or_else(|| names_of_format_1(&content.description, &model)),
            model: Arc::new(model),
            labels: content.labels,
            levels: content.levels.into_iter().map(|(at, own)| (at, Arc::new(own))).collect(),
            attributes,
            description: content.description,
        })
    }

    /// The same contents always give the same bytes.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the contents pass a limit of the format.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut tensors = Borrowed::new();
        for (name, tensor) in &self.attributes {
            tensors.insert(
                format!("{ATTRIBUTE_PREFIX}{name}"),
                (tensor.shape.clone(), &tensor.values),
            );
        }
        let steps = self.model.steps().iter().enumerate();
        let content = Content {
            n_inputs: self.model.n_inputs(),
            needs_f64: self.model.needs_f64(),
            steps: steps
                .map(|(index, step)| steps::write(step, &format!("steps.{index}"), &mut tensors))
                .collect(),
            labels: self.labels.clone(),
            output_names: self.output_names.clone(),
            levels: self.levels.iter().map(|(&at, own)| (at, Levels::clone(own))).collect(),
            description: self.description.clone(),
        };
        let largest = tensors.values().map(|(_, values)| values.len()).max().unwrap_or(0);
        let numbers = tensors.values().map(|(_, values)| values.len()).sum();
        content
            .check(largest)
            .and_then(|()| limits::check_sweeps(&self.model, numbers))
            .and_then(|()| check_names(self.output_names.as_ref(), &self.model))
            .map_err(|error| Error::Invalid(format!("cannot write the model: {error}")))?;
        container::write(KIND, &content, &tensors)
    }

    /// Replaces the file at `path` in one step: a failure leaves the old one whole.
    ///
    /// # Errors
    /// [`Error::Io`], or those of [`ModelFile::to_bytes`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(replace_file(path.as_ref(), &self.to_bytes()?)?)
    }
}

impl Model {
    /// Reads a model file. [`ModelFile::load`] also gives its labels and attributes.
    ///
    /// # Errors
    /// Those of [`ModelFile::load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Arc<Self>> {
        Ok(ModelFile::load(path)?.model)
    }

    /// Reads the contents of a model file.
    ///
    /// # Errors
    /// Those of [`ModelFile::from_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Arc<Self>> {
        Ok(ModelFile::from_bytes(bytes)?.model)
    }
}
