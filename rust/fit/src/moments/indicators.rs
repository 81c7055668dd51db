//! Moments of rows with indicator columns, from counts of co-occurrences and sums for each level.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Slot;
use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::all_finite;
use ndarray::Array2;
use pulp::Simd;

use super::Moments;
use crate::data::{CompactRows, Rows, Strided};
use crate::{Result, parallel};

/// Rows whose numeric columns are accumulated together.
const BATCH_ROWS: usize = 2048;

/// The moments of rows that have no indicators.
pub type Dense<'a> = &'a (dyn Fn(&Rows) -> Result<Moments> + Sync);

/// Where the columns of a compact row go. Levels are numbered through all categorical columns,
/// and each column has a last one for rows with no 1.
struct Layout {
    /// The slot and the output of each numeric column.
    values: Vec<(usize, usize)>,
    /// The slot, the first level and the number of indicators of each categorical column.
    categories: Vec<(usize, usize, usize)>,
    /// The output of each level.
    outputs: Vec<Option<usize>>,
}

struct Sums {
    /// Of the numeric columns and a column of zeros, which keeps the count if there are none.
    numeric: Moments,
    weights: Vec<f64>,
    /// For each level, the weighted sum of the numeric columns about `origin`.
    by_level: Vec<f64>,
    origin: Vec<f64>,
    /// The weight of each pair of levels, above the diagonal.
    pairs: Vec<f64>,
}

impl Sums {
    fn move_origin(&mut self, origin: &[f64]) {
        for (sums, weight) in self.by_level.chunks_exact_mut(origin.len()).zip(&self.weights) {
            for ((sum, old), new) in sums.iter_mut().zip(&self.origin).zip(origin) {
                *sum += weight * (old - new);
            }
        }
        self.origin.copy_from_slice(origin);
    }

    fn merge_from(&mut self, mut other: Self) {
        self.numeric.merge_from(&other.numeric);
        let origin = self.numeric.origin.clone();
        self.move_origin(&origin);
        other.move_origin(&origin);
        let totals = [&mut self.weights, &mut self.by_level, &mut self.pairs];
        for (totals, parts) in totals.into_iter().zip([other.weights, other.by_level, other.pairs])
        {
            totals.iter_mut().zip(parts).for_each(|(total, part)| *total += part);
        }
    }
}

#[pulp::with_simd(add_batch = arch())]
#[inline(always)]
fn add_batch_with<'a, S: Simd>(
    _simd: S,
    sums: &'a mut Sums,
    values: &'a [f64],
    levels: &'a [usize],
    weights: &'a [f64],
) {
    let (width, count) = (sums.origin.len(), sums.weights.len());
    let mut deviations = vec![0.0; width];
    let rows = values.chunks_exact(width).zip(levels.chunks_exact(levels.len() / weights.len()));
    for ((values, levels), &weight) in rows.zip(weights) {
        levels.iter().for_each(|&level| sums.weights[level] += weight);
        if sums.pairs.is_empty() {
            continue;
        }
        for ((deviation, value), origin) in deviations.iter_mut().zip(values).zip(&sums.origin) {
            *deviation = weight * (value - origin);
        }
        for (index, &level) in levels.iter().enumerate() {
            let own = &mut sums.by_level[level * width..][..width];
            own.iter_mut().zip(&deviations).for_each(|(sum, deviation)| *sum += deviation);
            let pairs = &mut sums.pairs[level * count..][..count];
            levels[index + 1..].iter().for_each(|&other| pairs[other] += weight);
        }
    }
}

struct Pass<'a> {
    compact: &'a CompactRows<'a>,
    rows: &'a Rows,
    layout: Layout,
    comoments: bool,
    dense: Dense<'a>,
}

impl Pass<'_> {
    fn segment(&self, range: Range<usize>) -> Result<Sums> {
        let (layout, map) = (&self.layout, &self.compact.model.map);
        let (width, count) = (layout.values.len() + 1, layout.outputs.len());
        let with_pairs = count * usize::from(self.comoments);
        let mut sums = Sums {
            numeric: Moments::empty(width, self.comoments),
            weights: vec![0.0; count],
            by_level: vec![0.0; with_pairs * width],
            origin: vec![0.0; width],
            pairs: vec![0.0; with_pairs * count],
        };
        let (mut buffer, mut levels, mut weights) = (Default::default(), Vec::new(), Vec::new());
        for first in range.clone().step_by(BATCH_ROWS) {
            let batch = first..range.end.min(first + BATCH_ROWS);
            let given = self.rows.weights(batch.clone(), &mut buffer)?;
            let (mut values, mut bad) = (Vec::with_capacity(batch.len() * width), None);
            levels.clear();
            weights.clear();
            self.compact.for_each_row(batch, |row, slots| {
                let weight = given.as_ref().map_or(1.0, |given| given[row - first]);
                if weight > 0.0 {
                    bad = bad.or(slots
                        .iter()
                        .fold(false, |bad, own| bad | !own.is_finite())
                        .then_some(row));
                    let scaled = |&(slot, at): &(usize, usize)| {
                        (slots[slot] - map.center[at]) * map.scale[at] + map.offset[at]
                    };
                    values.extend(layout.values.iter().map(scaled).chain([0.0]));
                    levels.extend(
                        layout
                            .categories
                            .iter()
                            .map(|&(slot, first, _)| first.saturating_add(slots[slot] as usize)),
                    );
                    weights.push(weight);
                }
            })?;
            if bad.is_some() || !all_finite(&values) {
                self.rows.refuse(bad.unwrap_or(first)..range.end, |value| !value.is_finite())?;
            }
            if weights.is_empty() {
                continue;
            }
            let source = Arc::new(Strided::from_vec(values.clone(), width));
            sums.numeric.merge_from(&(self.dense)(&match given {
                Some(_) => Rows::weighted(source, Arc::new(Strided::from_vec(weights.clone(), 1)))?,
                None => Rows::new(source),
            })?);
            sums.move_origin(&sums.numeric.origin.clone());
            add_batch(&mut sums, &values, &levels, &weights);
        }
        Ok(sums)
    }

    fn moments(&self, mut sums: Sums) -> Moments {
        let (Layout { values, categories, outputs }, map) = (&self.layout, &self.compact.model.map);
        let (width, count, total) = (map.n_outputs(), outputs.len(), sums.numeric.weight);
        let mut moments = Moments {
            count: sums.numeric.count,
            weight: total,
            concentration: sums.numeric.concentration,
            ..Moments::empty(width, self.comoments)
        };
        for (all, own) in moments.vectors().into_iter().zip(sums.numeric.vectors()) {
            values.iter().zip(&*own).for_each(|(&(_, at), &value)| all[at] = value);
        }
        for &(_, first, size) in categories {
            let weights = &sums.weights[first..=first + size];
            let most =
                (0..=size).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).expect("not empty");
            for (level, at) in outputs[first..first + size].iter().flatten().copied().enumerate() {
                // For the commonest level, the rest are summed, since they may be far lighter.
                let rest = match level == most {
                    true => weights[..most].iter().chain(&weights[most + 1..]).sum(),
                    false => total - weights[level],
                };
                let (mean, rest, scale) = (weights[level] / total, rest / total, map.scale[at]);
                let image = |value: f64| (value - map.center[at]) * scale + map.offset[at];
                let ends = [image(f64::from(rest == 0.0)), image(f64::from(mean > 0.0))];
                moments.origin[at] = image(if rest == 0.0 { 1.0 } else { mean });
                (moments.minimum[at], moments.maximum[at]) =
                    (ends[0].min(ends[1]), ends[0].max(ends[1]));
                moments.squares[at] = mean * rest * scale * scale;
                moments.absolute_deviation[at] = 2.0 * mean * rest * scale.abs();
            }
        }
        let (Some(all), Some(numeric)) = (&mut moments.comoments, &sums.numeric.comoments) else {
            return moments;
        };
        let set =
            |all: &mut Array2<f64>, a: usize, b: usize, value| all[(a.min(b), a.max(b))] = value;
        for (i, &(_, a)) in values.iter().enumerate() {
            (i..values.len()).for_each(|j| set(all, a, values[j].1, numeric[(i, j)]));
        }
        let levels =
            || outputs.iter().enumerate().filter_map(|(level, at)| at.map(|at| (level, at)));
        for (level, a) in levels() {
            let (mean, scale) = (sums.weights[level] / total, map.scale[a]);
            for (i, &(_, b)) in values.iter().enumerate() {
                let shift = (sums.numeric.origin[i] - sums.origin[i]) + sums.numeric.offset[i];
                set(
                    all,
                    a,
                    b,
                    (sums.by_level[level * sums.origin.len() + i] / total - mean * shift) * scale,
                );
            }
            for (other, b) in levels().skip_while(|&(other, _)| other <= level) {
                let joint = sums.pairs[level * count + other] - mean * sums.weights[other];
                all[(a, b)] = joint / total * scale * map.scale[b];
            }
            all[(a, a)] = moments.squares[a];
        }
        moments
    }
}

/// The moments of `rows`, which `compact` stands for, with weights relative to the largest.
pub fn accumulate(
    compact: &CompactRows,
    rows: &Rows,
    comoments: bool,
    dense: Dense,
) -> Result<Moments> {
    let mut layout = Layout { values: Vec::new(), categories: Vec::new(), outputs: Vec::new() };
    for (position, (slot, first)) in compact.slots().enumerate() {
        match slot {
            Slot::Value => layout.values.push((position, first)),
            Slot::Indicators(size) => {
                layout.categories.push((position, layout.outputs.len(), size));
                layout.outputs.extend((first..first + size).map(Some).chain([None]));
            }
        }
    }
    let (length, count) = (rows.source.n_rows(), layout.outputs.len());
    // Long enough to repay clearing and merging the table of pairs.
    let height = (8 * BATCH_ROWS).max(usize::from(comoments) * count * count / 8);
    let cycles = 20.0 * length as f64 * compact.model.slots.len() as f64;
    let pass = Pass { compact, rows, layout, comoments, dense };
    let segment = |(): &mut (), range| pass.segment(range);
    let sums =
        parallel::reduce(parallel::pieces(length, height), cycles, segment, Sums::merge_from)?;
    Ok(match sums.filter(|sums| sums.numeric.count > 0) {
        Some(sums) => pass.moments(sums),
        None => Moments::empty(rows.width(), comoments),
    })
}
