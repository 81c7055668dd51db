//! Exact quantiles of long unweighted columns in two passes, without a copy of the table.
//!
//! A sample shapes ascending buckets that hold about as many values each. One pass counts them, and
//! a second keeps the values of the few buckets in which a wanted rank lies.

use std::ops::Range;

use super::histogram::rank;
use super::quantiles::{at_levels, neighbours, settle};
use crate::data::{Reader, Rows};
use crate::{Error, Result, memory, parallel};

/// The range of a column is cut into `2^CELL_BITS` cells, and each cell into some buckets.
const CELL_BITS: u32 = 12;
const SAMPLE_RUNS: usize = 64;
const SAMPLE_RUN: usize = 16;
/// Shorter columns do not repay the cells.
pub const SHORTEST: usize = 1 << 14;

/// An ascending map from one column's values to buckets. The last bucket is that of NaN.
struct Buckets {
    low: u64,
    high: u64,
    shift: u32,
    /// Each cell's first bucket, and how many it has.
    cells: Box<[(u32, u32); 1 << CELL_BITS]>,
    last: usize,
}

impl Buckets {
    fn new(sample: impl Iterator<Item = f64>, count: usize) -> Self {
        let ranks: Vec<u64> = sample.filter(|value| value.is_finite()).map(rank).collect();
        let (low, high) = (*ranks.iter().min().unwrap_or(&0), *ranks.iter().max().unwrap_or(&0));
        let shift = (high - low).leading_zeros().min(63);
        let mut cells = Box::new([(0, 0); 1 << CELL_BITS]);
        for rank in &ranks {
            cells[((rank - low) << shift >> (64 - CELL_BITS)) as usize].1 += 1;
        }
        let (each, mut first) = ((count / ranks.len().max(1)) as u32, 0);
        for cell in cells.iter_mut() {
            *cell = (first, cell.1 * each);
            first += cell.1;
        }
        Self { low, high, shift, cells, last: count + 1 }
    }

    #[inline(always)]
    fn of(&self, value: f64) -> usize {
        let position = (rank(value).max(self.low).min(self.high) - self.low) << self.shift;
        let (first, count) = self.cells[(position >> (64 - CELL_BITS)) as usize];
        let within = ((position << CELL_BITS >> 32) * u64::from(count)) >> 32;
        std::hint::select_unpredictable(value.is_nan(), self.last, first as usize + within as usize)
    }
}

/// One column's search after the first pass.
struct Search {
    observed: usize,
    is_kept: Vec<bool>,
    kept: usize,
    /// The wanted ranks, and each one's rank among the values that are kept.
    ranks: Vec<usize>,
    among_kept: Vec<usize>,
}

impl Search {
    fn new(counts: &[u32], levels: &[f64]) -> Self {
        let observed = counts[..counts.len() - 1].iter().map(|&count| count as usize).sum();
        let (ranks, mut is_kept) = (neighbours(observed, levels), vec![false; counts.len()]);
        let (mut among_kept, mut below, mut kept) = (Vec::new(), 0, 0);
        for (&count, is_kept) in counts.iter().zip(&mut is_kept) {
            let end = below + count as usize;
            while let Some(rank) = ranks.get(among_kept.len()).filter(|&&rank| rank < end) {
                among_kept.push(kept + rank - below);
                *is_kept = true;
            }
            (below, kept) = (end, kept + if *is_kept { count as usize } else { 0 });
        }
        Self { observed, is_kept, kept, ranks, among_kept }
    }
}

/// Gives `visit` the blocks of rows, with a part for each thread. No order changes these parts' merge.
fn pass<Part: Send>(
    rows: &Rows,
    start: impl Fn() -> Part + Sync,
    visit: impl Fn(&mut Part, Range<usize>, &[f64]) -> Result<()> + Sync,
    merge: impl Fn(&mut Part, Part) + Sync,
) -> Result<Part> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let each = |reader: &mut Reader, segment: Range<usize>| {
        let mut part = start();
        for block in parallel::pieces(segment.len(), ((1 << 15) / width).max(64)) {
            let block = segment.start + block.start..segment.start + block.end;
            let values = &rows.read(block.clone(), reader)?.values[..block.len() * width];
            visit(&mut part, block, values)?;
            parallel::checkpoint()?;
        }
        Ok(part)
    };
    let segments = parallel::pieces(length, length.div_ceil(parallel::count()).max(SHORTEST / 2));
    let whole = parallel::reduce(segments, 5.0 * length as f64 * width as f64, each, merge)?;
    Ok(whole.expect("there are rows"))
}

/// Writes each column's quantiles to `found`. `rows` has from [`SHORTEST`] to `u32::MAX` rows.
pub fn quantiles(rows: &Rows, levels: &[f64], found: &mut [f64]) -> Result<()> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let require = |values: usize| {
        let job = || format!("Finding quantiles of {length} rows");
        memory::require(values as f64, job, "Use a sample of the rows.")
    };
    let count = (16 * levels.len()).min(length / 8).max(SAMPLE_RUNS * SAMPLE_RUN);
    require(width * ((2 << CELL_BITS) + count * parallel::count()))?;
    let mut sample = vec![0.0; SAMPLE_RUNS * SAMPLE_RUN * width];
    for (run, values) in sample.chunks_exact_mut(SAMPLE_RUN * width).enumerate() {
        let first = (length - SAMPLE_RUN) / (SAMPLE_RUNS - 1) * run;
        rows.source.copy_rows(first..first + SAMPLE_RUN, values)?;
    }
    let buckets: Vec<Buckets> = (0..width)
        .map(|column| Buckets::new(sample[column..].iter().copied().step_by(width), count))
        .collect();

    let count_block = |counts: &mut Vec<u32>, block, values: &[f64]| {
        if values.iter().fold(false, |any, value| any | value.is_infinite()) {
            rows.refuse(block, f64::is_infinite)?;
        }
        for (column, counts) in counts.chunks_exact_mut(count + 2).enumerate() {
            let buckets = &buckets[column];
            for &value in values[column..].iter().step_by(width) {
                counts[buckets.of(value)] += 1;
            }
        }
        Ok(())
    };
    let add = |ours: &mut Vec<u32>, theirs: Vec<u32>| {
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
    };
    let counts = pass(rows, || vec![0; width * (count + 2)], count_block, add)?;
    let searches: Vec<Search> =
        counts.chunks_exact(count + 2).map(|counts| Search::new(counts, levels)).collect();
    require(2 * searches.iter().map(|search| search.kept).sum::<usize>())?;

    let keep = |(kept, spare): &mut (Vec<Vec<f64>>, Vec<f64>),
                block: Range<usize>,
                values: &[f64]| {
        spare.resize(block.len(), 0.0);
        for (column, kept) in kept.iter_mut().enumerate() {
            let (buckets, is_kept, mut end) = (&buckets[column], &searches[column].is_kept[..], 0);
            for &value in values[column..].iter().step_by(width) {
                spare[end] = value;
                end += usize::from(is_kept[buckets.of(value)]);
            }
            kept.extend_from_slice(&spare[..end]);
        }
        Ok(())
    };
    let start = || (vec![Vec::new(); width], Vec::new());
    let (kept, _) = pass(rows, start, keep, |ours, theirs| {
        ours.0.iter_mut().zip(theirs.0).for_each(|(ours, theirs)| ours.extend(theirs));
    })?;
    let cycles = 40.0 * kept.iter().map(Vec::len).sum::<usize>() as f64;
    let columns = kept.into_iter().zip(&searches).zip(found.chunks_exact_mut(levels.len()));
    parallel::for_each(columns, cycles, |(): &mut (), ((mut kept, search), found)| {
        if kept.len() != search.kept {
            return Err(Error::Invalid("X changed while it was being read".into()));
        }
        settle(&mut kept, &search.among_kept);
        let at = |rank| kept[search.among_kept[search.ranks.partition_point(|&own| own < rank)]];
        at_levels(search.observed, levels, at, found);
        Ok(())
    })
}
