//! One parallel pass from rows to their [`Summary`].

mod centre;
mod corrections;
mod observed;
mod pass;
mod segment;

pub use observed::observed;
use pass::Pass;
use segment::Workspace;

use crate::source::Precision;
use crate::{Result, Rows, Summary, memory, sparse, threads};

/// Summarises `rows`, forming the products of deviations in at least `products` precision.
///
/// # Errors
/// NaN or infinity in a row whose weight is above 0, or co-moments too large for memory.
pub fn summarize(rows: &Rows, comoments: bool, products: Precision) -> Result<Summary> {
    let (pass, width) = (Pass::new(rows, comoments, products), rows.width());
    let what = if comoments { "covariance" } else { "summary" };
    let instead = "Use fewer columns, or fit an array with a count of components.";
    memory::require(pass.values_held(), || format!("The {what} of {width} columns"), instead)?;

    let from_stored = rows.source.sparse().map(|stored| sparse::summarize(stored, rows, comoments));
    let summary = match from_stored.transpose()?.flatten() {
        Some(summary) => summary,
        None => {
            let summarize = |workspace: &mut Workspace, range| pass.summarize(range, workspace);
            let total =
                threads::reduce(pass.segments(), pass.cycles(), summarize, |total, part| {
                    total.absorb(&part)
                })?;
            Summary {
                products: pass.products(),
                ..total.unwrap_or_else(|| Summary::empty(width, comoments))
            }
        }
    };
    let epsilon = (0..width).map(|column| rows.source.column_precision(column).epsilon()).collect();
    Ok(Summary { weight: summary.weight * rows.weight_unit(), epsilon, ..summary })
}
