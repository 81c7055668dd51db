//! One parallel pass from rows to their [`Summary`].

mod centre;
mod observed;
mod segment;

use eigenpipe_runtime::kernel::DEPTH;
pub use observed::observed;
use segment::{Pass, Workspace};

use crate::source::Precision;
use crate::{Result, Rows, Summary, memory, sparse, threads};

/// Above this width, threads share one matrix of sums; below it, each may have its own.
const SHARED_WIDTH: usize = 1024;

/// Summarises `rows`, forming the products of deviations in `products` precision.
///
/// # Errors
/// NaN or infinity in a row whose weight is above 0, or co-moments too large for memory.
pub fn summarize(rows: &Rows, comoments: bool, products: Precision) -> Result<Summary> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let products = products.max(rows.source.precision());
    let row_bytes = width * if products == Precision::Single { 4 } else { 8 };
    let row_cycles = width as f64
        * (0.5 + if comoments { width as f64 / 2.0 / products.throughput() } else { 0.0 })
        + 4.0;
    let shared = comoments && (width > SHARED_WIDTH || (width >= 256 && length < 32 * 1024));
    let block_rows = match comoments {
        true => ((24 << 10) / row_bytes).clamp(128, DEPTH).next_multiple_of(8).max(if width > 64 {
            DEPTH
        } else {
            0
        }),
        false => ((24 << 10) / row_bytes).clamp(32, DEPTH).next_multiple_of(8),
    };
    let pass = Pass { rows, comoments, products, block_rows, group: if shared { 8 } else { 1 } };

    let partials = if shared { 1 } else { 3 * threads::count().min(length.div_ceil(block_rows)) };
    let each = width as f64
        * ((comoments as usize * width + 2 * block_rows.min(length) * pass.group) as f64 + 16.0);
    let job =
        || format!("The {} of {width} columns", if comoments { "covariance" } else { "summary" });
    memory::require(
        partials as f64 * each,
        job,
        "Use fewer columns, or fit an array with a count of components.",
    )?;

    let finish = |summary: Summary| Summary {
        weight: summary.weight * rows.weight_unit(),
        epsilon: (0..width).map(|column| rows.source.column_precision(column).epsilon()).collect(),
        ..summary
    };
    if let Some(summary) = rows
        .source
        .sparse()
        .map_or(Ok(None), |stored| sparse::summarize(stored, rows, comoments))?
    {
        return Ok(finish(summary));
    }

    // Segments are long enough to repay a merge, and short enough to answer an interrupt.
    let shortest =
        (if comoments { 2048 } else { 64 }).max((threads::PARALLEL_CYCLES / row_cycles) as usize);
    let segments =
        (length / shortest).clamp(1, 64.max((length as f64 * row_cycles / 1e8) as usize));
    let segments = if segments > 1 { segments & !1 } else { 1 };
    let segment_rows = if shared { length } else { length.div_ceil(segments).next_multiple_of(8) };
    let summary = threads::reduce(
        threads::pieces(length, segment_rows),
        length as f64 * row_cycles,
        |workspace: &mut Workspace, range| pass.summarize(range, workspace),
        |total, part| total.absorb(&part),
    )?;
    Ok(finish(Summary { products, ..summary.unwrap_or_else(|| Summary::empty(width, comoments)) }))
}
