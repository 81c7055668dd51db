//! Codes for vector search: a byte or a bit for each column.

use std::sync::Arc;

use super::{Properties, Step, check_vector};
use crate::Result;
use crate::error::ensure;

/// How a [`Quantizer`] writes a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// `x / unit` to the nearest whole number from −127 to 127, ties to even.
    Int8,
    /// A bit that is 1 where `x > 0`, eight to a byte, the first column in the highest bit.
    Binary,
}

/// Maps rows to codes, which are whole numbers that each fit in a byte, or codes back to rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantizer {
    pub code: Code,
    /// For each column, what a code of 1 decodes to. A bit of 0 decodes to its negative.
    pub unit: Vec<f64>,
    pub decodes: bool,
}

impl Quantizer {
    /// The bytes in the code of a row.
    pub fn code_width(&self) -> usize {
        match self.code {
            Code::Int8 => self.unit.len(),
            Code::Binary => self.unit.len().div_ceil(8),
        }
    }

    pub(super) fn check(&self, inputs: usize) -> Result<usize> {
        let (width, bytes) = (self.unit.len(), self.code_width());
        ensure!(!self.decodes || inputs == bytes, "the codes have {bytes} bytes, not {inputs}");
        check_vector("unit", Some(&self.unit), if self.decodes { width } else { inputs })?;
        let least = if self.code == Code::Int8 { f64::MIN_POSITIVE } else { 0.0 };
        ensure!(self.unit.iter().all(|&unit| unit >= least), "unit must be positive");
        Ok(if self.decodes { width } else { bytes })
    }

    pub(super) fn properties(&self) -> Properties {
        let is_per_column = self.code == Code::Int8;
        Properties { is_per_column, makes_new_columns: !is_per_column, ..Properties::default() }
    }
}

/// The code that `steps` end with, if they do.
///
/// # Errors
/// If codes are made anywhere but at the end.
pub(crate) fn final_code(steps: &[Arc<Step>]) -> Result<Option<Code>> {
    let mut code = None;
    for step in steps {
        ensure!(code.is_none(), "Quantize must be the last stage: nothing can follow its codes");
        match &**step {
            Step::Quantize(own) if !own.decodes => code = Some(own.code),
            Step::Branches(own) => {
                for branch in &own.branches {
                    let is_plain = final_code(&branch.steps)?.is_none();
                    ensure!(is_plain, "Quantize must be the last stage, and cannot be in a group");
                }
            }
            _ => {}
        }
    }
    Ok(code)
}
