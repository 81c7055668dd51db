//! One parallel pass from rows to their [`Moments`].

use super::dense::{Blocking, Workspace};
use super::{bands, indicators, sparse};

use crate::data::{CompactRows, Rows, Sparse};
use crate::moments::Moments;
use crate::precision::Precision;
use crate::{Result, memory, parallel};

/// Summarises `rows`, forming the products of deviations in at least `products` precision.
///
/// # Errors
/// NaN or infinity in a row whose weight is above 0, or co-moments too large for memory.
pub fn accumulate(rows: &Rows, comoments: bool, products: Precision) -> Result<Moments> {
    let (pass, width) = (Blocking::of(rows, comoments, products), rows.width());
    let what = if comoments { "covariance" } else { "summary" };
    let instead = "Use fewer columns, or fit an array with a count of components.";
    memory::require(pass.values_held(), || format!("The {what} of {width} columns"), instead)?;

    let from_stored = rows.source.sparse().map(|stored| of_sparse(stored, rows, comoments));
    let compact = CompactRows::of(&*rows.source).map(|compact| {
        let dense = |rows: &Rows| accumulate(rows, comoments, Precision::Double);
        indicators::accumulate(&compact, rows, comoments, &dense)
    });
    let mut moments = match from_stored.transpose()?.flatten().or(compact.transpose()?) {
        Some(moments) => moments,
        None => Moments { products: pass.products(), ..of_dense(rows, &pass)? },
    };
    let epsilon = |column| rows.source.column_precision(column).epsilon();
    moments.epsilon.clear();
    moments.epsilon.extend((0..width).map(epsilon));
    Ok(Moments { weight: moments.weight * rows.weight_unit(), ..moments })
}

/// `None` if dense blocks are the quicker way.
fn of_sparse(stored: &Sparse, rows: &Rows, comoments: bool) -> Result<Option<Moments>> {
    if rows.count() == 0 {
        return Ok(None);
    }
    if comoments {
        return sparse::with_comoments(stored, rows);
    }
    bands::of_sparse(stored, rows)?
        .map_or_else(|| sparse::column_moments(stored, rows), Ok)
        .map(Some)
}

fn of_dense(rows: &Rows, pass: &Blocking) -> Result<Moments> {
    if let Some(moments) = bands::of_dense(rows, pass)? {
        return Ok(moments);
    }
    let summarize = |workspace: &mut Workspace, range| pass.summarize(rows, range, workspace);
    let total = parallel::reduce(pass.segments(), pass.cycles(), summarize, |total, part| {
        total.merge_from(&part);
    })?;
    Ok(total.unwrap_or_else(|| Moments::empty(pass.width, pass.comoments)))
}
