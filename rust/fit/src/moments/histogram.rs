//! Histograms that merge, for closing in on exact quantiles of rows that lie in many places.

use ndarray::Array4;

use crate::data::{Reader, Rows};
use crate::{Error, Result, memory, parallel};

/// A bin's total weight, then the value and weight of its first point and of its last, where
/// points are ordered by value and then by weight.
type Bin = [f64; 5];

const EMPTY: Bin = [0.0, f64::INFINITY, 0.0, f64::NEG_INFINITY, 0.0];

/// An integer that ascends with `value`. Bins of these shrink to one value in a few rounds,
/// however the values are spread.
fn rank(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

fn merge_from(bin: &mut Bin, other: &Bin) {
    bin[0] += other[0];
    if (other[1], other[2]) < (bin[1], bin[2]) {
        (bin[1], bin[2]) = (other[1], other[2]);
    }
    if (other[3], other[4]) > (bin[3], bin[4]) {
        (bin[3], bin[4]) = (other[3], other[4]);
    }
}

/// Sorts the values within each range `low..=high` into `count` ascending bins.
///
/// The ranges are listed column by column, as many for each. The result has the shape
/// columns × ranges × `count` × 5; see [`Bin`]. A range with `low > high` holds nothing.
///
/// # Errors
/// Ranges that do not divide among the columns, or bins too large for memory.
pub fn bins(rows: &Rows, low: &[f64], high: &[f64], count: usize) -> Result<Array4<f64>> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let each = low.len() / width.max(1);
    if each == 0 || count == 0 || low.len() != each * width || high.len() != low.len() {
        return Err(Error::Invalid("every column needs the same number of ranges".into()));
    }
    memory::require(
        5.0 * low.len() as f64 * count as f64 * (3 * parallel::count()) as f64,
        || format!("Finding quantiles of {width} columns"),
        "Use fewer columns.",
    )?;
    let ranges: Vec<(f64, f64, u64)> = std::iter::zip(low, high)
        .map(|(&low, &high)| {
            (low, high, (rank(high).saturating_sub(rank(low)) / count as u64).saturating_add(1))
        })
        .collect();
    let empty = || vec![EMPTY; ranges.len() * count];
    let block_rows = (4096 / width).max(1);
    let sort = |reader: &mut Reader, segment: std::ops::Range<usize>| {
        let mut bins = empty();
        for first in segment.clone().step_by(block_rows) {
            let block = rows.read::<f64>(first..segment.end.min(first + block_rows), reader)?;
            for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
                let weight = block.weights.map_or(1.0, |all| all[index]) * rows.weight_unit();
                let columns = ranges.chunks_exact(each).zip(bins.chunks_exact_mut(each * count));
                for (&value, (ranges, bins)) in row.iter().zip(columns) {
                    for (at, &(low, high, step)) in ranges.iter().enumerate() {
                        if low <= value && value <= high {
                            let bin = (((rank(value) - rank(low)) / step) as usize).min(count - 1);
                            let point = [weight, value, weight, value, weight];
                            merge_from(&mut bins[at * count + bin], &point);
                        }
                    }
                }
            }
        }
        Ok(bins)
    };
    let merge = |total: &mut Vec<Bin>, part: Vec<Bin>| {
        total.iter_mut().zip(&part).for_each(|(total, part)| merge_from(total, part));
    };
    let segments = parallel::pieces(length, ((1 << 20) / width).max(64 * count));
    let cycles = 4.0 * length as f64 * ranges.len() as f64;
    let bins = parallel::reduce(segments, cycles, sort, merge)?.unwrap_or_else(empty);
    Ok(Array4::from_shape_vec((width, each, count, 5), bins.into_flattened()).expect("all bins"))
}
