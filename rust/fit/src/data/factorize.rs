//! Categorical columns as small indices into the levels of each chunk.

use eigenpipe_runtime::{Level, Levels};
use foldhash::HashMap;

use super::{Chunk, Element, Layout, Strided, Values};
use crate::{Error, Result};

/// The most rows whose indices are sure to fit 16 bits, beside one for a missing value.
pub const CHUNK_ROWS: usize = 1 << 15;

/// Some rows of a categorical column. An index that is null or out of range is a missing value.
pub struct Factorized {
    pub indices: Chunk,
    pub levels: Vec<Option<Level>>,
}

/// Numbers the values of up to [`CHUNK_ROWS`] rows in the order in which they first appear.
#[derive(Default)]
pub struct Factorizer<'a> {
    short_texts: HashMap<[u64; 3], i16>,
    long_texts: HashMap<&'a [u8], i16>,
    others: Levels,
    /// The index of each of `others`.
    other_indices: Vec<i16>,
    levels: Vec<Option<Level>>,
    indices: Vec<i16>,
}

/// Text of up to 16 bytes as its two ends and its length, which compare faster than bytes do.
#[inline]
fn packed(text: &[u8]) -> Option<[u64; 3]> {
    let [first, last] = match text.len() {
        17.. => return None,
        8.. => [text.first_chunk()?, text.last_chunk()?].map(|end| u64::from_le_bytes(*end)),
        4.. => [text.first_chunk()?, text.last_chunk()?].map(|end| u32::from_le_bytes(*end).into()),
        _ => [text.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)), 0],
    };
    Some([first, last, text.len() as u64])
}

impl<'a> Factorizer<'a> {
    /// # Errors
    /// Unless `text` is UTF-8.
    #[inline]
    pub fn push_text(&mut self, text: &'a [u8]) -> Result<()> {
        let next = self.levels.len() as i16;
        let index = match packed(text) {
            Some(key) => *self.short_texts.entry(key).or_insert(next),
            None => *self.long_texts.entry(text).or_insert(next),
        };
        if index == next {
            self.levels.push(Some(text_level(text)?));
        }
        self.indices.push(index);
        Ok(())
    }

    pub fn push(&mut self, level: Option<Level>) -> Result<()> {
        let mut index = -1;
        if let Some(level) = level {
            let code = self.others.insert(level.clone())? as usize;
            if code == self.other_indices.len() {
                self.other_indices.push(self.levels.len() as i16);
                self.levels.push(Some(level));
            }
            index = self.other_indices[code];
        }
        self.indices.push(index);
        Ok(())
    }

    pub fn finish(self) -> Factorized {
        let length = self.indices.len();
        let layout = Layout {
            start: self.indices.as_ptr().cast(),
            shape: [length, 1],
            strides: [2; 2],
            element: Element::I16,
            swapped: false,
        };
        // SAFETY: the layout is that of the vector, whose entries stay in place when it moves.
        let values = Values::Numbers(unsafe { Strided::new(layout, Box::new(self.indices)) });
        Factorized { indices: Chunk { length, values, valid: None }, levels: self.levels }
    }
}

/// # Errors
/// Unless `text` is UTF-8.
pub fn text_level(text: &[u8]) -> Result<Level> {
    let text = str::from_utf8(text).map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(Level::Text(text.into()))
}

impl Factorized {
    /// The levels that occur. A dictionary may list others.
    fn occurring(&self) -> Result<impl Iterator<Item = &Level>> {
        let (mut occurs, mut block) = (vec![false; self.levels.len()], [0.0_f64; 1024]);
        let mut unseen = occurs.len();
        for first in (0..self.indices.length).step_by(block.len()) {
            let block = &mut block[..1024.min(self.indices.length - first)];
            self.indices.copy(first, block)?;
            for &index in block.iter().filter(|&&index| index >= 0.0) {
                if let Some(occurs) = occurs.get_mut(index as usize) {
                    unseen -= usize::from(!std::mem::replace(occurs, true));
                }
            }
            if unseen == 0 {
                break;
            }
        }
        Ok(self
            .levels
            .iter()
            .zip(occurs)
            .filter_map(|(level, occurs)| level.as_ref().filter(|_| occurs)))
    }

    /// The chunk of the codes in `levels`.
    pub fn encode(self, levels: &Levels) -> Chunk {
        let code = |level: &Option<Level>| match level {
            Some(level) => levels.matching(level).map_or(Levels::UNKNOWN, f64::from),
            None => f64::NAN,
        };
        let (length, codes) = (self.indices.length, self.levels.iter().map(code).collect());
        Chunk { length, values: Values::Coded(Box::new(self.indices), codes), valid: None }
    }
}

/// The distinct `known` levels and those that occur in `chunks`, sorted.
pub fn sorted_levels(known: Vec<Level>, chunks: &[Factorized]) -> Result<Levels> {
    let mut levels = Levels::default();
    known.into_iter().try_for_each(|level| levels.insert(level).map(drop))?;
    for chunk in chunks {
        for level in chunk.occurring()? {
            if levels.of(level).is_none() {
                levels.insert(level.clone())?;
            }
        }
    }
    if let Some(level) = levels.spelled_twice() {
        return Err(Error::Invalid(format!(
            "it holds {level} both as a number and as text. Give the column one type in every \
             row and batch, as with dtype=str in read_csv"
        )));
    }
    let mut all = Vec::from(levels);
    all.sort_unstable_by(Level::order);
    Ok(all.try_into()?)
}
