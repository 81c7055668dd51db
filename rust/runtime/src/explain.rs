//! Finds the input column that is to blame for a result that is not finite.

use std::sync::Arc;

use crate::fuse::{effective, fuse};
use crate::program::{Program, Scratch};
use crate::{Error, Result, Step};

/// A value on its way through the steps, with the input column that it alone comes from.
type Traced = (f64, Option<usize>);

/// Fails with the first entry of `values`, row `row` of the input, that `steps` cannot take.
pub fn explain(steps: &[Arc<Step>], row: usize, values: &[f64]) -> Result<()> {
    let traced = values.iter().enumerate().map(|(column, &value)| (value, Some(column))).collect();
    refuse(row, &trace(steps, row, traced)?, f64::is_finite)
}

fn refuse(row: usize, values: &[Traced], is_allowed: impl Fn(f64) -> bool) -> Result<()> {
    values.iter().try_for_each(|&(value, column)| match column {
        Some(column) if !is_allowed(value) => Err(Error::NonFinite { row, column, value }),
        _ => Ok(()),
    })
}

fn trace(steps: &[Arc<Step>], row: usize, mut values: Vec<Traced>) -> Result<Vec<Traced>> {
    for step in effective(steps) {
        let properties = step.properties();
        if let Step::Branches(step) = step {
            let mut joined = Vec::new();
            for branch in &step.branches {
                let own = branch.columns.iter().map(|&column| values[column]).collect();
                joined.extend(trace(&branch.steps, row, own)?);
            }
            values = joined;
            continue;
        }
        refuse(row, &values, |value| !value.is_infinite())?;
        if let Step::Lookup(lookup) = step
            && !lookup.decodes
        {
            for (&(value, column), own) in values.iter().zip(&lookup.columns) {
                if let Some(column) = column.filter(|_| own.row_of(value) < 0.0) {
                    let nearest = own.nearest(value);
                    return Err(Error::UnknownLevel { row, column, value, nearest });
                }
            }
        } else if !(properties.is_per_column || properties.fills_missing) {
            refuse(row, &values, f64::is_finite)?;
        }
        if !properties.is_per_column {
            values = vec![(0.0, None); step.check(values.len())?];
            continue;
        }
        let (own, before) = ([Arc::new(step.clone())], values.iter().map(|own| own.0));
        let (before, mut after) = (before.collect::<Vec<_>>(), vec![0.0; values.len()]);
        let program = Program::compile(fuse(&own, values.len()), values.len());
        program.run(1, &before, &mut after, Default::default(), &mut Scratch::default());
        for (traced, after) in values.iter_mut().zip(after) {
            // An overflow is not the input's fault.
            *traced = (after, traced.1.filter(|_| after.is_finite() || traced.0.is_nan()));
        }
    }
    Ok(values)
}
