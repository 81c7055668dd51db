//! The limits of the format, which keep the cost of using a file in proportion to its size.

use crate::error::ensure;
use crate::{Branch, Model, Result, Step};

pub const MAX_HEADER_BYTES: usize = 64 << 20;
const MAX_AXES: usize = 32;
const MAX_STEPS: usize = 4096;
/// Up to this many steps may go with tensors of any size.
const FEW_STEPS: usize = 64;
/// How many numbers a file may call for without holding them.
const ALLOWANCE: usize = 1 << 20;
pub const MAX_PREFIX_CHARACTERS: usize = 256;
const MAX_INVERSES: usize = 4;
const MAX_BRANCH_DEPTH: usize = 16;
/// With those in branches.
const MAX_STEPS_IN_ALL: usize = 1 << 16;

pub fn check_shape(name: &str, shape: &[usize]) -> Result<()> {
    ensure!(shape.len() <= MAX_AXES, "tensor {name:?} has over {MAX_AXES} axes");
    // An axis of length 0 lets the others claim any length for free.
    let claimed = shape.iter().fold(1, |size: usize, &axis| size.saturating_mul(axis.max(1)));
    ensure!(
        !shape.contains(&0) || claimed <= ALLOWANCE,
        "tensor {name:?} is empty, but claims the shape {shape:?}"
    );
    Ok(())
}

/// `largest` is the number of values in the file's largest tensor.
pub fn check_size(n_inputs: usize, n_steps: usize, largest: usize) -> Result<()> {
    ensure!(n_inputs <= largest, "no tensor has a number for each of {n_inputs} input columns");
    ensure!(n_steps <= MAX_STEPS, "{n_steps} steps are over the limit of {MAX_STEPS}");
    // A step of a few bytes can cost a sweep over the widest row or the largest matrix.
    ensure!(
        n_steps <= FEW_STEPS || n_steps.saturating_mul(largest) <= ALLOWANCE,
        "{n_steps} steps are over the limit for a model with a tensor of {largest} numbers"
    );
    Ok(())
}

pub fn check_nesting((inverses, branches): (usize, usize)) -> Result<()> {
    ensure!(
        branches <= MAX_BRANCH_DEPTH,
        "groups of columns are nested over {MAX_BRANCH_DEPTH} deep"
    );
    ensure!(inverses <= MAX_INVERSES, "a step's inverses are nested over {MAX_INVERSES} deep");
    Ok(())
}

pub fn check_steps_in_all(steps: usize) -> Result<()> {
    ensure!(
        steps <= MAX_STEPS_IN_ALL,
        "{steps} steps in all are over the limit of {MAX_STEPS_IN_ALL}"
    );
    Ok(())
}

/// Groups and lookups widen a row, after which each step of a few bytes sweeps over all of it.
/// `numbers` is the count of values in the file's tensors.
pub fn check_sweeps(model: &Model, numbers: usize) -> Result<()> {
    /// Adds to the columns that checked `steps` read, and to those that their groups list.
    fn count<'a>(
        steps: impl IntoIterator<Item = &'a Step>,
        mut width: usize,
        totals: &mut (usize, usize),
    ) -> Result<()> {
        for step in steps {
            totals.0 += width;
            width = step.check(width)?;
            if let Step::Branches(step) = step {
                for Branch { columns, steps } in &step.branches {
                    totals.1 += columns.len();
                    count(
                        steps.iter().map(|own| &**own).collect::<Vec<_>>(),
                        columns.len(),
                        totals,
                    )?;
                }
            } else if let Step::Kernel(map) = step {
                count(&map.inverse, width, totals)?;
            }
        }
        Ok(())
    }
    let mut totals = (0, 0);
    count(model.steps().iter().map(|own| &**own), model.n_inputs(), &mut totals)?;
    let (swept, most) = (totals.0, ALLOWANCE + FEW_STEPS * (numbers + totals.1));
    ensure!(
        swept <= most,
        "the steps read {swept} columns in all, over the limit of {most} for this file"
    );
    Ok(())
}
