//! Exact quantiles of each column.

use std::ops::Range;

use eigenpipe_simd::Buffer;
use eigenpipe_simd::elementwise::all_finite;
use ndarray::{Array2, ArrayView2, Axis};

use super::accumulate::accumulate;
use super::histogram::{check_levels, histograms, search_quantiles};
use super::round_off::check_count;
use crate::data::{Floats, Rows, Strided};
use crate::precision::Precision;
use crate::{Result, memory, parallel};

/// Longer columns would take too long between interrupts, and are searched by histograms.
const LONGEST_SORTED: usize = 1 << 22;
const LONGEST_SELECTED: usize = 1 << 25;

/// One row for each column, with its quantile at each of `levels`, by linear interpolation.
///
/// A weighted value sits at the middle of its fraction of the total weight, so equal weights give
/// the unweighted answer.
///
/// # Errors
/// NaN or infinity in a row whose weight is above 0.
pub fn quantiles(rows: &Rows, levels: &[f64]) -> Result<Array2<f64>> {
    check_levels(levels)?;
    check_count(rows.count(), rows.source.n_rows())?;
    let (length, width) = (rows.source.n_rows(), rows.width());
    if length > if rows.is_weighted() { LONGEST_SORTED } else { LONGEST_SELECTED } {
        let moments = accumulate(rows, false, Precision::Double)?;
        let count = |low: &[f64], high: &[f64]| histograms(rows, low, high);
        let found = search_quantiles((&moments.minimum, &moments.maximum), levels, count)?;
        return Ok(Array2::from_shape_vec((width, levels.len()), found).expect("one for each"));
    }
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

    let mut found = Array2::zeros((width, levels.len()));
    let groups = parallel::pieces(width, group).zip(found.axis_chunks_iter_mut(Axis(0), group));
    parallel::for_each(
        groups,
        20.0 * length as f64 * width as f64,
        |values: &mut Vec<f64>, (columns, mut found)| {
            read_columns(rows, columns, values)?;
            for (column, mut found) in values.chunks_exact_mut(length).zip(found.rows_mut()) {
                parallel::checkpoint()?;
                if !all_finite(column) {
                    rows.refuse(0..length, |value| !value.is_finite())?;
                }
                let quantiles = match weights {
                    Some(weights) => weighted(column, weights, levels),
                    None => unweighted(column, levels),
                };
                found.assign(&ndarray::aview1(&quantiles));
            }
            Ok(())
        },
    )?;
    Ok(found)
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

fn between(low: f64, high: f64, fraction: f64) -> f64 {
    if fraction > 0.0 { low + (high - low) * fraction } else { low }
}

/// `levels` ascend, so each search is confined to what is left above the one before.
fn unweighted(values: &mut [f64], levels: &[f64]) -> Vec<f64> {
    let mut settled = 0;
    let quantile = |level: &f64| {
        let position = level * (values.len() - 1) as f64;
        let (_, &mut low, above) =
            values[settled..].select_nth_unstable_by(position as usize - settled, f64::total_cmp);
        settled = position as usize;
        between(
            low,
            above
                .iter()
                .fold(f64::INFINITY, |least, &value| if value < least { value } else { least }),
            position.fract(),
        )
    };
    levels.iter().map(quantile).collect()
}

fn weighted(values: &[f64], weights: &[f64], levels: &[f64]) -> Vec<f64> {
    let mut points: Vec<(f64, f64)> = values
        .iter()
        .copied()
        .zip(weights.iter().copied())
        .filter(|(_, weight)| *weight > 0.0)
        .collect();
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    // From here on the second number is the value's position.
    let (mut position, mut previous) = (0.0, -points[0].1);
    for point in &mut points {
        position += (previous + point.1) / 2.0;
        previous = std::mem::replace(&mut point.1, position);
    }
    let quantile = |level: &f64| {
        let below = points.partition_point(|point| point.1 <= level * position) - 1;
        let (low, high) = (points[below], points[(below + 1).min(points.len() - 1)]);
        between(low.0, high.0, (level * position - low.1) / (high.1 - low.1))
    };
    levels.iter().map(quantile).collect()
}
