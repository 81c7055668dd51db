//! The names of a model's columns, and the codes of their levels.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::limits::MAX_PREFIX_CHARACTERS;
use super::{Label, ModelFile};
use crate::error::ensure;
use crate::{Error, Level, Levels, Result};

/// An error compares an unknown level with this many known ones, by this many characters.
const CANDIDATES: usize = 1000;
const CHARACTERS: usize = 64;

/// The names of the output columns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutputNames {
    /// Those of the input columns.
    Inputs,
    /// This prefix and the column's position, as in `pca0`.
    Numbered(String),
    /// One for each column.
    Listed(Vec<String>),
}

impl OutputNames {
    /// The shortest form of these names, in a model whose inputs have these `labels`.
    pub fn of(names: &[Label], labels: Option<&[Label]>) -> Self {
        if Some(names) == labels {
            return Self::Inputs;
        }
        let names: Vec<_> = names.iter().map(Label::to_string).collect();
        let numbers_all = |prefix: &&str| {
            prefix.chars().count() <= MAX_PREFIX_CHARACTERS
                && names.iter().enumerate().all(|(at, name)| *name == format!("{prefix}{at}"))
        };
        match names.first().and_then(|first| first.strip_suffix('0')).filter(numbers_all) {
            Some(prefix) => Self::Numbered(prefix.into()),
            None => Self::Listed(names),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
        }
    }
}

impl ModelFile {
    /// The label of an input column as text. `None` without labels, or past the last column.
    pub fn input_name(&self, column: usize) -> Option<Cow<'_, str>> {
        Some(match self.labels.as_ref()?.get(column)? {
            Label::Text(text) => text.into(),
            other => other.to_string().into(),
        })
    }

    /// The name of an output column, as in Python's `get_feature_names_out`. `None` if the outputs
    /// are the columns of an input without labels, or past the last column.
    pub fn output_name(&self, column: usize) -> Option<Cow<'_, str>> {
        match self.output_names.as_ref().filter(|_| column < self.model.n_outputs())? {
            OutputNames::Inputs => self.input_name(column),
            OutputNames::Numbered(prefix) => Some(format!("{prefix}{column}").into()),
            OutputNames::Listed(names) => names.get(column).map(Cow::from),
        }
    }

    /// Whether an input column holds levels, whose codes [`ModelFile::level_code`] gives.
    pub fn is_categorical(&self, column: usize) -> bool {
        let input = self.model.inputs().get(column);
        self.levels.contains_key(&column)
            || input.is_some_and(|own| own.has_later_lookup || !own.lookups.is_empty())
    }

    /// The number that stands for a level in an input row. A missing value is NaN instead.
    ///
    /// A level that is a number or a boolean is given as its text, such as `3`, `0.5` or `true`.
    /// One that training did not have gets a code too, if the model accepts such levels.
    ///
    /// # Errors
    /// [`Error::RefusedLevel`] for a level that the model does not accept, and [`Error::Invalid`]
    /// unless the column is categorical.
    pub fn level_code(&self, column: usize, text: impl AsRef<[u8]>) -> Result<f64> {
        self.code(column, text.as_ref(), |levels| levels.matching_text(text.as_ref()))
    }

    /// As [`ModelFile::level_code`] of a number, which also matches the text `007` for 7.
    pub fn number_code(&self, column: usize, number: f64) -> Result<f64> {
        let level = Level::of_number(number);
        self.code(column, level.to_string().as_bytes(), |levels| levels.matching(&level))
    }

    fn code(
        &self,
        column: usize,
        text: &[u8],
        find: impl Fn(&Levels) -> Option<u32>,
    ) -> Result<f64> {
        let width = self.model.n_inputs();
        ensure!(column < width, "there is no column {column}: the model takes {width}");
        ensure!(self.is_categorical(column), "column {} is not categorical", self.shown(column));
        let input = &self.model.inputs()[column];
        let code = match self.levels.get(&column) {
            Some(levels) => Some(find(levels).map_or(Levels::UNKNOWN, f64::from)),
            None => Level::parse(text).as_ref().and_then(number),
        };
        // Text in a column of numbers is one more unknown level, if no step computes with it.
        let unknown = || {
            let stand_in = f64::from(f32::MIN);
            let is_free = input.lookups.iter().all(|own| !own.keys.contains(&stand_in));
            (input.is_only_looked_up() && is_free).then_some(stand_in)
        };
        let accepted = code.or_else(unknown).filter(|&code| !input.refuses_level(code));
        accepted.ok_or_else(|| Error::RefusedLevel {
            column: self.shown(column),
            level: String::from_utf8_lossy(text).chars().take(4 * CHARACTERS).collect(),
            nearest: self.nearest(column, text, code),
        })
    }

    fn shown(&self, column: usize) -> String {
        self.input_name(column).map_or_else(|| column.to_string(), |name| format!("{name:?}"))
    }

    /// The accepted level that is most like `text`, whose code is `code`.
    fn nearest(&self, column: usize, text: &[u8], code: Option<f64>) -> Option<String> {
        let input = &self.model.inputs()[column];
        let Some(levels) = self.levels.get(&column) else {
            let nearest = input.lookups.first()?.nearest(code.unwrap_or(0.0));
            return nearest.is_finite().then(|| nearest.to_string());
        };
        fn folded(text: &str) -> impl Iterator<Item = char> {
            text.trim().chars().take(CHARACTERS).flat_map(char::to_lowercase)
        }
        let wanted: String = folded(&String::from_utf8_lossy(text)).collect();
        let codes = levels.as_slice().iter().zip(0_u32..);
        let accepted = codes.filter(|&(_, code)| !input.refuses_level(code.into()));
        let mut known: Vec<_> = accepted.map(|(level, _)| spelled(level)).collect();
        if known.len() > CANDIDATES {
            known.select_nth_unstable_by_key(CANDIDATES, |own| {
                Reverse(folded(own).zip(wanted.chars()).take_while(|(a, b)| a == b).count())
            });
            known.truncate(CANDIDATES);
        }
        let distance =
            |own: &Cow<str>| strsim::levenshtein(&folded(own).collect::<String>(), &wanted);
        known.into_iter().min_by_key(distance).map(|own| own.chars().take(4 * CHARACTERS).collect())
    }
}

fn number(level: &Level) -> Option<f64> {
    match *level {
        Level::Boolean(flag) => Some(u8::from(flag).into()),
        Level::Integer(integer) => Some(integer as f64),
        Level::Number(number) => Some(number),
        Level::Text(_) => None,
    }
}

fn spelled(level: &Level) -> Cow<'_, str> {
    match level {
        Level::Text(text) => text.into(),
        other => other.to_string().into(),
    }
}
