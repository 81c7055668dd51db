//! The limit that LAPACK's 32-bit indices set.

use crate::{Error, Result};

/// LAPACK indexes with 32 bits, so every dimension and every array's length must fit them.
fn index(value: usize) -> Result<i32> {
    let refusal = |_| {
        Error::Memory(format!(
            "An array of {value} numbers is past LAPACK's 32-bit indices. Ask for a count of components."
        ))
    };
    i32::try_from(value).map_err(refusal)
}

/// Refuses a matrix whose decomposition, workspace included, LAPACK cannot index.
pub fn check_size(rows: usize, columns: usize) -> Result<()> {
    let side = rows.min(columns);
    index(rows.saturating_mul(columns).max(side.saturating_mul(4 * side + 8))).map(|_| ())
}
