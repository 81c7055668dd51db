//! Exact quantiles of each column.

use std::ops::Range;

use eigenpipe_simd::Buffer;
use ndarray::{Array2, ArrayView2};

use super::histogram::{histograms, rank, search_quantiles};
use super::observed_moments::ObservedMoments;
use super::order_statistics;
use super::quantile_method::{Level, Method, between, restored};
use super::round_off::check_count;
use crate::data::sparse::SparseColumns;
use crate::data::{Floats, Rows, Strided};
use crate::{Result, memory, parallel};

/// Longer columns would take too long between interrupts, and are searched by histograms.
const LONGEST_SORTED: usize = 1 << 22;
const LONGEST_SELECTED: usize = 1 << 25;

/// One row for each column, with the quantile of its observed values at each of `levels`. Those of
/// a column without values are 0.
///
/// # Errors
/// Infinity in a row whose weight is above 0.
pub fn quantiles(rows: &Rows, levels: &[Level]) -> Result<Array2<f64>> {
    check_count(rows.count(), rows.source.n_rows())?;
    let (length, width) = (rows.source.n_rows(), rows.width());
    let job = || format!("{} quantiles of {width} columns", levels.len());
    memory::require(4.0 * width as f64 * levels.len() as f64, job, "Ask for fewer.")?;
    let mut found = vec![0.0; width * levels.len()];
    if levels.is_empty() {
        // There is nothing to find.
    } else if length > if rows.is_weighted() { LONGEST_SORTED } else { LONGEST_SELECTED } {
        let (low, high) = ObservedMoments::of(rows)?.extremes();
        found = search_quantiles((&low, &high), levels, |low, high| histograms(rows, low, high))?;
    } else if rows.is_weighted() {
        of_copies(rows, levels, &mut found)?;
    } else if let Some(columns) = SparseColumns::of(rows)? {
        of_sparse(rows, &columns, levels, &mut found)?;
    } else if length >= order_statistics::SHORTEST {
        order_statistics::quantiles(rows, levels, &mut found)?;
    } else {
        of_copies(rows, levels, &mut found)?;
    }
    Ok(Array2::from_shape_vec((width, levels.len()), found).expect("one for each"))
}

fn refuse_infinity(rows: &Rows, column: &[f64]) -> Result<()> {
    if column.iter().fold(false, |any, value| any | value.is_infinite()) {
        rows.refuse(0..rows.source.n_rows(), f64::is_infinite)?;
    }
    Ok(())
}

/// From a copy of a few columns at a time.
fn of_copies(rows: &Rows, levels: &[Level], found: &mut [f64]) -> Result<()> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    // A cache line's worth of columns at a time, or many more if rows can only be read whole.
    let group = if rows.source.splits_by_column() { 8 } else { ((1 << 25) / length.max(1)).max(8) };
    let group = group.min(width.div_ceil(parallel::count()));
    let held = (group + 3) * length * parallel::count().min(width);
    memory::require(
        held as f64,
        || format!("Finding quantiles of {length} rows"),
        "Use a sample of the rows.",
    )?;
    let mut buffer = Buffer::default();
    let weights = rows.weights(0..length, &mut buffer)?.map(|weights| &*weights);
    parallel::for_each(
        parallel::pieces(width, group).zip(found.chunks_mut(group * levels.len())),
        20.0 * length as f64 * width as f64,
        |(values, observed): &mut (Vec<f64>, Vec<f64>), (columns, found)| {
            read_columns(rows, columns, values)?;
            for (column, found) in values.chunks_exact(length).zip(found.chunks_mut(levels.len())) {
                parallel::checkpoint()?;
                refuse_infinity(rows, column)?;
                if let Some(weights) = weights {
                    weighted(column, weights, rows.weight_unit(), levels, found);
                    continue;
                }
                observed.clear();
                observed.extend_from_slice(column);
                observed.retain(|value| !value.is_nan());
                let ranks = neighbours(observed.len(), levels);
                settle(observed, &ranks);
                at_levels(observed.len(), levels, |rank| observed[rank], found);
            }
            Ok(())
        },
    )
}

/// From the stored entries, among which the others form one run.
fn of_sparse(
    rows: &Rows,
    columns: &SparseColumns,
    levels: &[Level],
    found: &mut [f64],
) -> Result<()> {
    let each = found.chunks_exact_mut(levels.len()).enumerate();
    let cycles = 40.0 * columns.nnz() as f64;
    parallel::for_each(each, cycles, |(spare, sorted): &mut (Vec<f64>, Vec<f64>), (at, found)| {
        let (stored, implicit) = (columns.column(at, spare).1, columns.implicit[at]);
        refuse_infinity(rows, stored)?;
        sorted.clear();
        sorted.extend(stored.iter().filter(|value| !value.is_nan()));
        sorted.sort_unstable_by_key(|&value| rank(value));
        let (below, run) =
            (sorted.partition_point(|&value| value < implicit), rows.count() - stored.len());
        let value = |rank| match rank {
            _ if rank < below => sorted[rank],
            _ if rank < below + run => implicit,
            _ => sorted[rank - run],
        };
        at_levels(sorted.len() + run, levels, value, found);
        Ok(())
    })
}

/// Fills `values` with one column after another.
fn read_columns(rows: &Rows, columns: Range<usize>, values: &mut Vec<f64>) -> Result<()> {
    const HEIGHT: usize = 256;
    let (length, count) = (rows.source.n_rows(), columns.len());
    values.resize(length * count, 0.0);
    let mut block = vec![0.0; HEIGHT.min(length) * count];
    for range in parallel::pieces(length, HEIGHT) {
        if range.start % (HEIGHT << 10) == 0 {
            parallel::checkpoint()?;
        }
        let block = &mut block[..range.len() * count];
        rows.source.copy(range.clone(), columns.clone(), Floats::Double(block))?;
        let transposed = ArrayView2::from_shape((range.len(), count), block)
            .expect("a full block")
            .reversed_axes();
        Strided::from_view(transposed).copy_into(
            0..count,
            0..range.len(),
            &mut values[range.start..],
            length,
        );
    }
    Ok(())
}

/// The ascending ranks that [`at_levels`] asks for.
pub(super) fn neighbours(count: usize, levels: &[Level]) -> Vec<usize> {
    let located = levels.iter().filter(|_| count > 0).map(|level| level.locate(count));
    let mut ranks: Vec<usize> = located.flat_map(|(low, high, _)| [low, high]).collect();
    ranks.sort_unstable();
    ranks.dedup();
    ranks
}

/// The quantiles of `count` values, given the `value` of each rank.
pub(super) fn at_levels(
    count: usize,
    levels: &[Level],
    value: impl Fn(usize) -> f64,
    found: &mut [f64],
) {
    for (found, &level) in found.iter_mut().zip(levels).filter(|_| count > 0) {
        let (low, high, fraction) = level.locate(count);
        *found = between(value(low), value(high), fraction);
    }
}

/// Puts the values of the ascending `ranks` where a sort would. None may be NaN.
pub(super) fn settle(values: &mut [f64], ranks: &[usize]) {
    if ranks.len() > 16 {
        // Integers that ascend as the values do sort faster, and the map is its own inverse.
        let keys: &mut [i64] = bytemuck::cast_slice_mut(values);
        let flip = |key: &mut i64| *key ^= (*key >> 63) & i64::MAX;
        keys.iter_mut().for_each(flip);
        keys.sort_unstable();
        return keys.iter_mut().for_each(flip);
    }
    let mut settled = 0;
    for &rank in ranks {
        values[settled..].select_nth_unstable_by(rank - settled, f64::total_cmp);
        settled = rank + 1;
    }
}

fn weighted(values: &[f64], weights: &[f64], unit: f64, levels: &[Level], found: &mut [f64]) {
    let mut points: Vec<(f64, f64)> = values
        .iter()
        .copied()
        .zip(weights.iter().copied())
        .filter(|(value, weight)| *weight > 0.0 && !value.is_nan())
        .collect();
    if points.is_empty() {
        return;
    }
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    match levels[0].method {
        Method::Linear => interpolate(points, levels, found),
        Method::AveragedInvertedCdf => invert(points, unit, levels, found),
    }
}

/// Of ascending values, each with its weight relative to `unit`.
fn invert(mut points: Vec<(f64, f64)>, unit: f64, levels: &[Level], found: &mut [f64]) {
    // Equal weights are counts of 1. Of others, a power of two is left out lest their sum overflow.
    let are_equal = points.iter().all(|point| point.1 == 1.0);
    let unit = if are_equal { 1.0 } else { unit / unit.log2().floor().min(1023.0).exp2() };
    // From here on the second number is the cumulative weight.
    let mut total = 0.0;
    for point in &mut points {
        total += restored(point.1, unit);
        point.1 = total;
    }
    let last = points.len() - 1;
    for (found, level) in found.iter_mut().zip(levels) {
        let target = level.fraction * total;
        let high = points.partition_point(|point| point.1 <= target).min(last);
        let low =
            if target < total { points.partition_point(|point| point.1 < target) } else { last };
        *found = between(points[low].0, points[high].0, 0.5);
    }
}

/// Of ascending values, each with its weight.
fn interpolate(mut points: Vec<(f64, f64)>, levels: &[Level], found: &mut [f64]) {
    // From here on the second number is the value's position.
    let (mut position, mut previous) = (0.0, -points[0].1);
    for point in &mut points {
        position += (previous + point.1) / 2.0;
        previous = std::mem::replace(&mut point.1, position);
    }
    for (found, level) in found.iter_mut().zip(levels) {
        let target = level.fraction * position;
        let below = points.partition_point(|point| point.1 <= target) - 1;
        let (low, high) = (points[below], points[(below + 1).min(points.len() - 1)]);
        *found = between(low.0, high.0, (target - low.1) / (high.1 - low.1));
    }
}
