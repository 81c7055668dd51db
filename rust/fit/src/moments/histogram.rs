//! Histograms that merge, for closing in on exact quantiles of rows that lie in many places.

use super::quantile_method::{Level, Method, between, restored};
use crate::data::{Reader, Rows};
use crate::{Error, Result, memory, parallel};

/// A bin's total weight, then the value and weight of its first point and of its last, where
/// points are ordered by value and then by weight.
pub type Bin = [f64; 5];

const BINS: usize = 128;
const EMPTY: Bin = [0.0, f64::INFINITY, 0.0, f64::NEG_INFINITY, 0.0];

/// An integer that ascends with `value`. Bins of these shrink to one value in a few rounds,
/// however the values are spread.
#[inline(always)]
pub(super) fn rank(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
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

/// Sorts the values within each range `low..=high` into ascending bins.
///
/// The ranges are listed column by column, as many for each. One with `low > high` holds nothing,
/// and the others ascend, each being equal to the one before or wholly above it.
///
/// # Errors
/// Ranges that do not divide among the columns, or bins too large for memory.
pub fn histograms(rows: &Rows, low: &[f64], high: &[f64]) -> Result<Vec<Bin>> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let each = low.len() / width.max(1);
    if each == 0 || low.len() != each * width || high.len() != low.len() {
        return Err(Error::Invalid("every column needs the same number of ranges".into()));
    }
    memory::require(
        5.0 * low.len() as f64 * BINS as f64 * (3 * parallel::count()) as f64,
        || format!("Finding quantiles of {width} columns"),
        "Use fewer columns.",
    )?;
    let ranges: Vec<(f64, f64, u64)> = std::iter::zip(low, high)
        .map(|(&low, &high)| {
            (low, high, (rank(high).saturating_sub(rank(low)) / BINS as u64).saturating_add(1))
        })
        .collect();
    let open = |own: &[(f64, f64, u64)]| (0..each).filter(|&at| own[at].0 <= own[at].1).collect();
    let open: Vec<Vec<usize>> = ranges.chunks_exact(each).map(open).collect();
    let empty = || vec![EMPTY; ranges.len() * BINS];
    let block_rows = (4096 / width).max(1);
    let sort = |reader: &mut Reader, segment: std::ops::Range<usize>| {
        let mut bins = empty();
        for first in segment.clone().step_by(block_rows) {
            let block = rows.read::<f64>(first..segment.end.min(first + block_rows), reader)?;
            for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
                let weight =
                    restored(block.weights.map_or(1.0, |all| all[index]), rows.weight_unit());
                let columns = ranges.chunks_exact(each).zip(bins.chunks_exact_mut(each * BINS));
                for ((&value, open), (ranges, bins)) in row.iter().zip(&open).zip(columns) {
                    let first = open.partition_point(|&at| ranges[at].1 < value);
                    for &at in open[first..].iter().take_while(|&&at| ranges[at].0 <= value) {
                        let (low, _, step) = ranges[at];
                        let bin = (((rank(value) - rank(low)) / step) as usize).min(BINS - 1);
                        let point = [weight, value, weight, value, weight];
                        merge_from(&mut bins[at * BINS + bin], &point);
                    }
                }
            }
        }
        Ok(bins)
    };
    let merge = |total: &mut Vec<Bin>, part: Vec<Bin>| merge_histograms(total, &part);
    let segments =
        parallel::pieces(length, ((1 << 20) / width).max(64 * BINS).max(16 * BINS * each));
    let cycles = 4.0 * length as f64 * ranges.len() as f64;
    Ok(parallel::reduce(segments, cycles, sort, merge)?.unwrap_or_else(empty))
}

pub fn merge_histograms(total: &mut [Bin], part: &[Bin]) {
    total.iter_mut().zip(part).for_each(|(total, part)| merge_from(total, part));
}

/// The range that holds the position `target`, and that position from the range's start.
fn narrow(bins: &[Bin], target: f64, method: Method) -> (f64, f64, f64) {
    match method {
        Method::Linear => narrow_linear(bins, target),
        Method::AveragedInvertedCdf => narrow_inverted(bins, target),
    }
}

fn narrow_inverted(bins: &[Bin], mut target: f64) -> (f64, f64, f64) {
    for (at, &[weight, low, _, high, _]) in bins.iter().enumerate() {
        if target < weight {
            return (low, high, target);
        }
        if let Some(next) = bins.get(at + 1).filter(|_| target == weight) {
            let mean = between(high, next[1], 0.5);
            return (mean, mean, 0.0);
        }
        target -= weight;
    }
    let highest = bins[bins.len() - 1][3];
    (highest, highest, 0.0)
}

fn narrow_linear(bins: &[Bin], target: f64) -> (f64, f64, f64) {
    let (mut at, mut start) = (0, 0.0);
    while bins.get(at + 1).is_some_and(|next| start + bins[at][0] + next[2] / 2.0 <= target) {
        (start, at) = (start + bins[at][0], at + 1);
    }
    let [weight, low, _, mut high, last_weight] = bins[at];
    let last = start + weight - last_weight / 2.0;
    if target < last {
        return (low, high, target - start);
    }
    if let Some(next) = bins.get(at + 1).filter(|_| target > last) {
        high += (next[1] - high) * (target - last) / ((last_weight + next[2]) / 2.0);
    }
    (high, high, 0.0)
}

/// Each column's quantiles at `levels`, column by column, for values within `low..=high`.
///
/// Each round narrows every quantile's range to one bin of the [`histograms`] that `count` takes
/// over all the rows.
pub fn search_quantiles(
    (low, high): (&[f64], &[f64]),
    levels: &[Level],
    mut count: impl FnMut(&[f64], &[f64]) -> Result<Vec<Bin>>,
) -> Result<Vec<f64>> {
    let occupied = |bins: &[Bin]| {
        let bins: Vec<Bin> = bins.iter().filter(|bin| bin[0] > 0.0).copied().collect();
        let changed = "X gave other rows when it was read again. Persist it first.";
        if bins.is_empty() { Err(Error::Invalid(changed.into())) } else { Ok(bins) }
    };
    let mut searches = Vec::new();
    for bins in count(low, high)?.chunks(BINS) {
        let Ok(bins) = occupied(bins) else {
            // The column has no values.
            searches.extend(levels.iter().map(|_| (0.0, 0.0, 0.0)));
            continue;
        };
        let total: f64 = bins.iter().map(|bin| bin[0]).sum();
        let (start, end) = (bins[0][2] / 2.0, bins[bins.len() - 1][4] / 2.0);
        searches.extend(levels.iter().map(|&Level { fraction, method }| {
            let target = match method {
                Method::Linear => start + fraction * (total - start - end),
                // The rounding of the total must not hide the last value.
                Method::AveragedInvertedCdf if fraction == 1.0 => f64::INFINITY,
                Method::AveragedInvertedCdf => fraction * total,
            };
            narrow(&bins, target, method)
        }));
    }
    while searches.iter().any(|(low, high, _)| low < high) {
        let range = |&(low, high, _): &_| (low, if low < high { high } else { f64::NEG_INFINITY });
        let (low, high): (Vec<f64>, Vec<f64>) = searches.iter().map(range).unzip();
        for (search, bins) in searches.iter_mut().zip(count(&low, &high)?.chunks(BINS)) {
            if search.0 < search.1 {
                *search = narrow(&occupied(bins)?, search.2, levels[0].method);
            }
        }
    }
    Ok(searches.into_iter().map(|(low, ..)| low).collect())
}
