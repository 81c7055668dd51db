//! The step that sends groups of columns through steps of their own.

use std::sync::Arc;

use super::{Affine, Properties, Step, inverses};
use crate::Result;
use crate::error::ensure;

/// The branches' outputs, joined in order. A column may be in several branches, or in none.
#[derive(Clone, Debug, PartialEq)]
pub struct Branches {
    pub inputs: usize,
    pub branches: Vec<Branch>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub columns: Vec<usize>,
    pub steps: Vec<Arc<Step>>,
}

impl Branch {
    /// The number of its outputs.
    pub(crate) fn check(&self) -> Result<usize> {
        self.steps.iter().try_fold(self.columns.len(), |width, step| step.check(width))
    }
}

/// For each of `width` columns, whether the inverse of `steps` restores it.
pub(crate) fn restorable(steps: &[Arc<Step>], width: usize) -> Vec<bool> {
    if steps.iter().any(|step| step.properties().loses_values) {
        return vec![false; width];
    }
    let first = steps.iter().find(|step| !step.properties().is_per_column);
    let Some(Step::Branches(step)) = first.map(|step| &**step) else { return vec![true; width] };
    let mut restored = vec![false; width];
    for Branch { columns, steps } in &step.branches {
        let own = restorable(steps, columns.len());
        columns.iter().zip(own).for_each(|(&column, own)| restored[column] |= own);
    }
    restored
}

/// The input column of `steps` that alone gives `output`, if one does.
pub(crate) fn origin(steps: &[Arc<Step>], output: usize) -> Option<usize> {
    steps.iter().rev().try_fold(output, |mut column, step| {
        let Step::Branches(step) = &**step else {
            return step.properties().is_per_column.then_some(column);
        };
        for branch in &step.branches {
            match column.checked_sub(branch.check().ok()?) {
                Some(rest) => column = rest,
                None => return origin(&branch.steps, column).map(|at| branch.columns[at]),
            }
        }
        None
    })
}

impl Branches {
    /// The step that picks these of `inputs` columns.
    pub fn select(inputs: usize, columns: Vec<usize>) -> Self {
        Self { inputs, branches: vec![Branch { columns, steps: Vec::new() }] }
    }

    pub(super) fn check(&self, inputs: usize) -> Result<usize> {
        ensure!(self.inputs == inputs, "the groups are for {} columns, not {inputs}", self.inputs);
        ensure!(!self.branches.is_empty(), "no group of columns has an output");
        self.branches.iter().try_fold(0, |outputs, branch| {
            let is_valid = branch.columns.iter().all(|&column| column < inputs);
            ensure!(is_valid && !branch.columns.is_empty(), "a group's columns are out of range");
            Ok(outputs + branch.check()?)
        })
    }

    pub(super) fn properties(&self) -> Properties {
        let own = Properties {
            makes_new_columns: true,
            confines_missing: true,
            is_exact: true,
            ..Properties::default()
        };
        // In one pass, since a pass for each property would take time exponential in the nesting.
        let steps = self.branches.iter().flat_map(|own| &own.steps).map(|own| own.properties());
        steps.fold(own, |all, step| Properties {
            is_exact: all.is_exact && step.is_exact,
            needs_f64: all.needs_f64 || step.needs_f64,
            emits_missing: all.emits_missing || step.emits_missing,
            ..all
        })
    }

    pub(super) fn size_and_work(&self) -> (usize, usize) {
        let (mut size, mut work) = (0, 0);
        for Branch { columns, steps } in &self.branches {
            let mut width = columns.len();
            (size, work) = (size + width, work + 32 * width);
            for step in steps {
                let own = step.size_and_work(width);
                (size, work, width) = (size + own.0, work + own.1, step.check(width).unwrap_or(0));
            }
        }
        (size, work)
    }

    /// Each column comes back through the first branch that can restore it, and is otherwise 0.
    pub(super) fn inverse(&self) -> Result<Self> {
        let (mut branches, mut sources) = (Vec::new(), vec![None; self.inputs]);
        let (mut outputs, mut restored) = (0, 0);
        for branch in &self.branches {
            let columns = (outputs..outputs + branch.check()?).collect::<Vec<_>>();
            outputs += columns.len();
            let own = branch.columns.iter().zip(restorable(&branch.steps, branch.columns.len()));
            let mut is_needed = false;
            for (position, (&column, is_restored)) in own.enumerate() {
                if is_restored && sources[column].is_none() {
                    (sources[column], is_needed) = (Some(restored + position), true);
                }
            }
            if is_needed {
                branches.push(Branch { columns, steps: inverses(&branch.steps)? });
                restored += branch.columns.len();
            }
        }
        let zero = Step::Affine(Affine { scale: Some(vec![0.0]), ..Affine::default() });
        branches.push(Branch { columns: vec![0], steps: vec![Arc::new(zero)] });
        let order = sources.into_iter().map(|source| source.unwrap_or(restored)).collect();
        let steps = [Self { inputs: outputs, branches }, Self::select(restored + 1, order)];
        let steps = steps.map(|step| Arc::new(Step::Branches(step))).to_vec();
        let whole = Branch { columns: (0..outputs).collect(), steps };
        Ok(Self { inputs: outputs, branches: vec![whole] })
    }
}
