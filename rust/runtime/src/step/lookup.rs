//! The step that maps each level of a categorical column to a row of numbers.

use super::check_finite;
use crate::error::ensure;
use crate::{Matrix, Result};

/// One table for each column. Their rows are joined in order.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub columns: Vec<LookupColumn>,
    /// Whether this is the inverse, which gives the level whose row is nearest.
    pub decodes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LookupColumn {
    /// The values that the column's levels travel as, ascending.
    pub keys: Vec<f64>,
    /// The table's row for each key, then for a missing value, then for any other value. A whole
    /// number: the table's height gives zeros, and −1 is an error.
    pub rows: Vec<f64>,
    pub table: Table,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Table {
    /// The identity matrix of this size, which is never formed.
    Indicators(usize),
    Dense(Matrix),
}

impl Table {
    pub fn height(&self) -> usize {
        match self {
            Self::Indicators(size) => *size,
            Self::Dense(matrix) => matrix.rows(),
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Indicators(size) => *size,
            Self::Dense(matrix) => matrix.columns(),
        }
    }
}

impl LookupColumn {
    /// The table's row for `value`, or −1.
    #[inline]
    pub fn row_of(&self, value: f64) -> f64 {
        let count = self.keys.len();
        // Codes count from 0, so as a rule the value is its own position.
        let guess = value as usize;
        if self.keys.get(guess) == Some(&value) {
            return self.rows[guess];
        }
        if !value.is_finite() {
            return if value.is_nan() { self.rows[count] } else { -1.0 };
        }
        let above = self.keys.partition_point(|&key| key < value);
        // A level such as 0.1 is the same one in either precision.
        let matches = |at: &usize| {
            self.keys.get(*at).is_some_and(|&key| {
                let is_rounding = |a: f64, b: f64| b.fract() != 0.0 && a == f64::from(b as f32);
                key == value || is_rounding(key, value) || is_rounding(value, key)
            })
        };
        self.rows[[above, above.wrapping_sub(1)].into_iter().find(matches).unwrap_or(count + 1)]
    }

    /// The key that is closest to `value`, or NaN if there is none.
    pub(crate) fn nearest(&self, value: f64) -> f64 {
        let by_distance = |a: &f64, b: &f64| (a - value).abs().total_cmp(&(b - value).abs());
        self.keys.iter().copied().min_by(by_distance).unwrap_or(f64::NAN)
    }

    fn check(&self) -> Result<()> {
        check_finite("levels", &self.keys)?;
        ensure!(self.keys.is_sorted_by(|a, b| a < b), "the levels must be distinct and ascend");
        let (count, height) = (self.keys.len(), self.table.height());
        ensure!(
            (1..=count + 2).contains(&height) && height < 1 << 24,
            "a table of {height} rows does not suit {count} levels"
        );
        let is_row = |row: &f64| row.fract() == 0.0 && (-1.0..=height as f64).contains(row);
        ensure!(
            self.rows.len() == count + 2 && self.rows.iter().all(is_row),
            "each level needs a row of its table"
        );
        match &self.table {
            Table::Indicators(_) => Ok(()),
            Table::Dense(matrix) => check_finite("table", matrix.values()),
        }
    }
}

impl Lookup {
    pub(super) fn check(&self, inputs: usize) -> Result<usize> {
        self.columns.iter().try_for_each(LookupColumn::check)?;
        let widths = (self.columns.len(), self.columns.iter().map(|own| own.table.width()).sum());
        let (expected, outputs) = if self.decodes { (widths.1, widths.0) } else { widths };
        ensure!(expected == inputs, "the lookup is for {expected} columns, not {inputs}");
        Ok(outputs)
    }

    pub(super) fn size_and_work(&self) -> (usize, usize) {
        let size = |column: &LookupColumn| match &column.table {
            Table::Indicators(size) => *size,
            Table::Dense(matrix) => matrix.values().len(),
        };
        let own: usize = self.columns.iter().map(|own| size(own) + 2 * own.rows.len()).sum();
        (own, if self.decodes { own } else { 256 * self.columns.len() })
    }
}
