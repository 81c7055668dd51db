//! The limits of the format, which keep the cost of using a file in proportion to its size.

use crate::Result;
use crate::error::ensure;

pub const MAX_HEADER_BYTES: usize = 64 << 20;
const MAX_AXES: usize = 32;
const MAX_STEPS: usize = 4096;
/// Up to this many steps may go with tensors of any size.
const FEW_STEPS: usize = 64;
/// How many numbers a file may call for without holding them.
const ALLOWANCE: usize = 1 << 20;
const MAX_INVERSES: usize = 4;
const MAX_BRANCH_DEPTH: usize = 16;
/// In all branches together: the steps, and each one's columns.
const MAX_EXTENT: (usize, usize) = (1 << 16, 1 << 25);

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

pub fn check_extent((steps, columns): (usize, usize)) -> Result<()> {
    let (most_steps, most_columns) = MAX_EXTENT;
    ensure!(steps <= most_steps, "{steps} steps in all are over the limit of {most_steps}");
    ensure!(columns <= most_columns, "the groups' steps span over {most_columns} columns in all");
    Ok(())
}
