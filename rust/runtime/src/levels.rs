//! The levels of a categorical input column, which travels through a model as their codes.

use std::cmp::Ordering;
use std::fmt;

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

    /// The boolean or finite number that `text` spells.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let flags = [(false, "false"), (true, "true")];
        let number = || text.parse().ok().filter(|value: &f64| value.is_finite());
        (flags.into_iter().find(|own| own.1.eq_ignore_ascii_case(text)))
            .map(|own| Self::Boolean(own.0))
            .or_else(|| text.parse().ok().map(Self::Integer))
            .or_else(|| number().map(Self::of_number))
    }

    /// What equal numbers have in common.
    fn key(&self) -> Option<(u64, i64)> {
        self.as_number().map(|(number, integer)| (number.to_bits(), integer))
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

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(flag) => flag.fmt(formatter),
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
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
    /// The texts that spell each number, or `None` where several do.
    spellings: HashMap<(u64, i64), Option<u32>>,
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

    /// The code of exactly this level.
    pub fn of(&self, level: &Level) -> Option<u32> {
        match level {
            Level::Text(text) => self.texts.get(text.as_bytes()).copied(),
            _ => self.numbers.get(&level.key()?).copied(),
        }
    }

    /// The code of this UTF-8 text, or else of the number or boolean that it spells.
    #[inline]
    pub fn matching_text(&self, text: &[u8]) -> Option<u32> {
        self.texts.get(text).copied().or_else(|| self.of(&Level::parse(text)?))
    }

    /// As [`Levels::of`], but a number also matches its text and the reverse, since a column of
    /// postcodes is read as numbers from one file and as text from the next.
    pub fn matching(&self, level: &Level) -> Option<u32> {
        match level {
            Level::Text(text) => self.matching_text(text.as_bytes()),
            _ => self.of(level).or_else(|| *self.spellings.get(&level.key()?)?),
        }
    }

    /// A level that is a number or a boolean, if another one is text that spells it.
    pub fn spelled_twice(&self) -> Option<&Level> {
        self.levels
            .iter()
            .find(|own| own.key().is_some_and(|key| self.spellings.contains_key(&key)))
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
            if let Some(key) = Level::parse(text.as_bytes()).and_then(|own| own.key()) {
                self.spellings.entry(key).and_modify(|own| *own = None).or_insert(Some(code));
            }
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
