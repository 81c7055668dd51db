//! How often each value of each column occurs.

use std::ops::Range;

use eigenpipe_runtime::Levels;
use foldhash::HashMap;

use crate::data::{Reader, Rows};
use crate::{Error, Result, parallel};

/// A value, which is NaN for a missing one, with the weight and the number of its rows.
pub type Frequency = [f64; 3];

/// Small whole numbers, as codes are, index an array. Other values are hashed.
#[derive(Clone, Default)]
struct Counter {
    small: Vec<[f64; 2]>,
    others: HashMap<u64, [f64; 2]>,
}

impl Counter {
    #[inline]
    fn add(&mut self, value: f64, weight: f64, count: f64) {
        let index = value as u16;
        let totals = if f64::from(index) == value {
            if usize::from(index) >= self.small.len() {
                self.small.resize(usize::from(index) + 1, [0.0; 2]);
            }
            &mut self.small[usize::from(index)]
        } else {
            self.others.entry(if value.is_nan() { f64::NAN } else { value }.to_bits()).or_default()
        };
        *totals = [totals[0] + weight, totals[1] + count];
    }

    fn frequencies(&self) -> impl Iterator<Item = Frequency> {
        let small =
            self.small.iter().enumerate().map(|(index, own)| [index as f64, own[0], own[1]]);
        let others = self.others.iter().map(|(&bits, own)| [f64::from_bits(bits), own[0], own[1]]);
        small.chain(others).filter(|own| own[2] > 0.0)
    }
}

/// For each column, its values in ascending order and then NaN, among the rows of weight above 0.
///
/// # Errors
/// Infinity, or more distinct values than a column may have levels.
pub fn frequencies(rows: &Rows) -> Result<Vec<Vec<Frequency>>> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let count = |reader: &mut Reader, range: Range<usize>| {
        let mut counters = vec![Counter::default(); width];
        for block in parallel::pieces(range.len(), 4096 / width) {
            let block =
                rows.read::<f64>(range.start + block.start..range.start + block.end, reader)?;
            for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
                let weight = block.weights.map_or(1.0, |weights| weights[index]);
                counters.iter_mut().zip(row).for_each(|(own, &value)| own.add(value, weight, 1.0));
            }
        }
        if counters.iter().flat_map(Counter::frequencies).any(|own| own[0].is_infinite()) {
            rows.refuse(range, f64::is_infinite)?;
        }
        Ok(counters)
    };
    let merge = |totals: &mut Vec<Counter>, parts: Vec<Counter>| {
        for (total, part) in totals.iter_mut().zip(parts) {
            // Past the limit the answer is an error, so memory need not grow any further.
            if total.others.len() <= Levels::MAX_COUNT {
                part.frequencies()
                    .for_each(|[value, weight, count]| total.add(value, weight, count));
            }
        }
    };
    let cycles = 8.0 * length as f64 * width as f64;
    let counters = parallel::reduce(parallel::pieces(length, 1 << 16), cycles, count, merge)?;
    let sorted = |counter: &Counter| {
        let unit = rows.weight_unit();
        let mut all: Vec<_> = counter.frequencies().map(|[a, b, c]| [a, b * unit, c]).collect();
        all.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        let most = Levels::MAX_COUNT;
        let refusal = || Error::Invalid(format!("a column has over {most} levels, the limit"));
        (all.len() <= most).then_some(all).ok_or_else(refusal)
    };
    counters.unwrap_or_else(|| vec![Counter::default(); width]).iter().map(sorted).collect()
}
