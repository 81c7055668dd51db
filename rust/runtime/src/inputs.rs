//! What a model accepts in each of its input columns, worked out once from its steps.

use std::sync::Arc;

use crate::fuse::effective;
use crate::{Error, LookupColumn, Result, Step, Table};

#[derive(Clone, Default)]
pub struct Input {
    pub is_read: bool,
    /// Whether it reaches the output, or a step that computes with its values.
    is_computed_with: bool,
    refuses_nan: bool,
    /// The lookups that see the column's own values, without their tables.
    pub lookups: Vec<LookupColumn>,
    /// Whether a lookup sees it after a step has changed its values.
    pub has_later_lookup: bool,
}

/// The input column that a value alone comes from.
#[derive(Clone, Copy)]
struct Origin {
    column: usize,
    is_changed: bool,
    is_filled: bool,
}

impl Input {
    pub fn all(steps: &[Arc<Step>], width: usize) -> Vec<Self> {
        let mut inputs = vec![Self::default(); width];
        let own = |column| Some(Origin { column, is_changed: false, is_filled: false });
        for origin in follow(steps, (0..width).map(own).collect(), &mut inputs).iter().flatten() {
            inputs[origin.column].is_read = true;
            inputs[origin.column].is_computed_with = true;
            inputs[origin.column].refuses_nan |= !origin.is_filled;
        }
        inputs
    }

    pub fn is_only_looked_up(&self) -> bool {
        !(self.is_computed_with || self.has_later_lookup)
    }

    pub fn refuses_level(&self, value: f64) -> bool {
        self.lookups.iter().any(|lookup| lookup.row_of(value) < 0.0)
    }

    /// Fails if the model cannot take `value` here. It allocates nothing, and so leaves out the
    /// lookups that come after another step.
    pub fn check(&self, row: usize, column: usize, value: f64) -> Result<()> {
        if (self.is_read && value.is_infinite()) || (self.refuses_nan && value.is_nan()) {
            return Err(Error::NonFinite { row, column, value });
        }
        if let Some(lookup) = self.lookups.iter().find(|lookup| lookup.row_of(value) < 0.0) {
            return Err(Error::UnknownLevel { row, column, value, nearest: lookup.nearest(value) });
        }
        Ok(())
    }
}

fn follow(
    steps: &[Arc<Step>],
    mut origins: Vec<Option<Origin>>,
    inputs: &mut [Input],
) -> Vec<Option<Origin>> {
    for step in effective(steps) {
        if let Step::Branches(step) = step {
            let joined = step.branches.iter().flat_map(|branch| {
                follow(
                    &branch.steps,
                    branch.columns.iter().map(|&at| origins[at]).collect(),
                    inputs,
                )
            });
            origins = joined.collect();
            continue;
        }
        let properties = step.properties();
        for (at, origin) in origins.iter_mut().enumerate() {
            let Some(origin) = origin else { continue };
            let input = &mut inputs[origin.column];
            input.is_read = true;
            origin.is_filled |= properties.fills_missing;
            match step {
                Step::Lookup(lookup) if !lookup.decodes && origin.is_changed => {
                    input.has_later_lookup = true;
                }
                Step::Lookup(lookup) if !lookup.decodes => {
                    let (keys, rows) = (&lookup.columns[at].keys, &lookup.columns[at].rows);
                    let table = Table::Indicators(0);
                    input.lookups.push(LookupColumn {
                        keys: keys.clone(),
                        rows: rows.clone(),
                        table,
                    });
                }
                _ => {
                    input.refuses_nan |= !(properties.is_per_column || origin.is_filled);
                    input.is_computed_with |= !properties.loses_values;
                }
            }
            origin.is_changed = true;
        }
        if !properties.is_per_column {
            origins = vec![None; step.check(origins.len()).expect("a model's steps are checked")];
        }
    }
    origins
}
