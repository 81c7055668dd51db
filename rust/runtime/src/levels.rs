//! The levels of a categorical input column, which travels through a model as their codes.

use std::cmp::Ordering;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Result};

/// One value of a categorical column. `true`, 1 and 1.0 are the same level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Level {
    Boolean(bool),
    Integer(i64),
    /// Finite, and not a whole number that [`Level::Integer`] could hold.
    Number(f64),
    Text(String),
}

impl Level {
    /// The level that a finite number is.
    pub fn of_number(value: f64) -> Self {
        let is_whole = value.fract() == 0.0 && value.abs() < i64::MAX as f64;
        if is_whole { Self::Integer(value as i64) } else { Self::Number(value) }
    }

    /// As a float for ordering, and as an integer to tell apart those that a float cannot.
    fn as_number(&self) -> Option<(f64, i64)> {
        match *self {
            Self::Boolean(flag) => Some((u8::from(flag).into(), flag.into())),
            Self::Integer(integer) => Some((integer as f64, integer)),
            Self::Number(number) => Some((number + 0.0, number as i64)),
            Self::Text(_) => None,
        }
    }

    /// Numbers ascend, and then text by code point.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other, self.as_number().zip(other.as_number())) {
            (.., Some((a, b))) => a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)),
            (Self::Text(a), Self::Text(b), _) => a.cmp(b),
            (Self::Text(_), ..) => Ordering::Greater,
            _ => Ordering::Less,
        }
    }
}

/// A column's distinct levels. The code of each is its position.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<Level>", into = "Vec<Level>")]
pub struct Levels {
    levels: Vec<Level>,
    texts: HashMap<Box<[u8]>, u32>,
    numbers: HashMap<(u64, i64), u32>,
}

impl Levels {
    /// The code that stands for a level which training did not have.
    pub const UNKNOWN: f64 = -1.0;
    /// The most levels that a column may have.
    pub const MAX_COUNT: usize = 2_000_000;
    /// The most bytes that a level may have.
    pub const MAX_LENGTH: usize = 1 << 16;

    pub fn as_slice(&self) -> &[Level] {
        &self.levels
    }

    /// The code of this UTF-8 text.
    #[inline]
    pub fn of_text(&self, text: &[u8]) -> Option<u32> {
        self.texts.get(text).copied()
    }

    pub fn of(&self, level: &Level) -> Option<u32> {
        match level {
            Level::Text(text) => self.of_text(text.as_bytes()),
            _ => level.as_number().and_then(|(a, b)| self.numbers.get(&(a.to_bits(), b)).copied()),
        }
    }

    /// The code of `level`, which is added if it is new.
    ///
    /// # Errors
    /// [`Error::Invalid`] past [`Levels::MAX_COUNT`] or [`Levels::MAX_LENGTH`], or for infinity.
    pub fn insert(&mut self, level: Level) -> Result<u32> {
        if let Some(code) = self.of(&level) {
            return Ok(code);
        }
        let (most, longest) = (Self::MAX_COUNT, Self::MAX_LENGTH);
        ensure!(self.levels.len() < most, "it has over {most} levels, which is the limit");
        let code = self.levels.len() as u32;
        if let Level::Text(text) = &level {
            ensure!(text.len() <= longest, "it has a level of over {longest} bytes, the limit");
            self.texts.insert(text.as_bytes().into(), code);
        } else if let Some((number, integer)) = level.as_number() {
            ensure!(number.is_finite(), "it holds infinity");
            self.numbers.insert((number.to_bits(), integer), code);
        }
        self.levels.push(level);
        Ok(code)
    }
}

impl TryFrom<Vec<Level>> for Levels {
    type Error = Error;

    fn try_from(all: Vec<Level>) -> Result<Self> {
        let mut levels = Self::default();
        for (position, level) in all.into_iter().enumerate() {
            ensure!(levels.insert(level)? as usize == position, "a level occurs twice");
        }
        Ok(levels)
    }
}

impl From<Levels> for Vec<Level> {
    fn from(levels: Levels) -> Self {
        levels.levels
    }
}
