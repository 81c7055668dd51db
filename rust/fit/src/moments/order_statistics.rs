//! Exact quantiles of long unweighted columns in two passes, without a copy of the table.
//!
//! A sample shapes ascending buckets that hold about as many values each. One pass counts them, and
//! a second keeps the values of the few buckets in which a wanted rank lies.

use std::ops::Range;

use super::histogram::rank;
use super::quantile_method::Level;
use super::quantiles::{at_levels, neighbours, settle};
use crate::data::{Reader, Rows};
use crate::{Error, Result, memory, parallel};

/// The range of a column is cut into `2^CELL_BITS` cells, and each cell into some buckets.
const CELL_BITS: u32 = 12;
const SAMPLE_RUNS: usize = 64;
const SAMPLE_RUN: usize = 16;
/// The most rows in a block.
const HEIGHT: usize = 256;
/// The most values whose buckets are kept between the passes, at two bytes each.
const MOST_REMEMBERED: usize = 1 << 25;
/// Shorter columns do not repay the cells.
pub const SHORTEST: usize = 1 << 14;

/// An ascending map from one column's values to buckets. The last bucket is that of NaN.
struct Buckets {
    low: u64,
    high: u64,
    shift: u32,
    /// Each cell's first bucket in the high half, and its number of buckets in the low.
    cells: Box<[u64; 1 << CELL_BITS]>,
    last: u32,
}

impl Buckets {
    fn new(sample: impl Iterator<Item = f64>, count: usize) -> Self {
        let ranks: Vec<u64> = sample.filter(|value| value.is_finite()).map(rank).collect();
        let (low, high) = (*ranks.iter().min().unwrap_or(&0), *ranks.iter().max().unwrap_or(&0));
        let shift = (high - low).leading_zeros().min(63);
        let mut cells = Box::new([0; 1 << CELL_BITS]);
        for rank in &ranks {
            cells[((rank - low) << shift >> (64 - CELL_BITS)) as usize] += 1;
        }
        let (each, mut first) = ((count / ranks.len().max(1)) as u64, 0);
        for cell in cells.iter_mut() {
            (*cell, first) = ((first << 32) | (*cell * each), first + *cell * each);
        }
        Self { low, high, shift, cells, last: count as u32 + 1 }
    }

    #[inline(always)]
    fn of(&self, value: f64) -> u32 {
        let position = (rank(value).max(self.low).min(self.high) - self.low) << self.shift;
        let cell = self.cells[(position >> (64 - CELL_BITS)) as usize];
        let (first, count) = ((cell >> 32) as u32, cell as u32);
        let within = ((position << CELL_BITS >> 32) * u64::from(count)) >> 32;
        std::hint::select_unpredictable(value.is_nan(), self.last, first + within as u32)
    }

    /// The bucket of every `width`-th of `values`.
    fn classify(&self, values: &[f64], width: usize, found: &mut [u16]) {
        for (row, found) in found.iter_mut().enumerate() {
            *found = self.of(values[row * width]) as u16;
        }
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
    fn new(counts: &[u32], levels: &[Level]) -> Self {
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

/// Gives `visit` a part for each segment of the rows, and each block of them. The segments follow
/// the number of threads, which changes no count and no sorted value.
fn pass<Part: Send>(
    rows: &Rows,
    start: impl Fn(usize) -> Part + Sync,
    visit: impl Fn(&mut Part, Range<usize>, &[f64]) -> Result<()> + Sync,
    merge: impl Fn(&mut Part, Part) + Sync,
    segment_rows: usize,
) -> Result<Part> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let each = |reader: &mut Reader, segment: Range<usize>| {
        let mut part = start(segment.len());
        for block in parallel::pieces(segment.len(), ((1 << 15) / width).clamp(32, HEIGHT)) {
            let block = segment.start + block.start..segment.start + block.end;
            let values = &rows.read(block.clone(), reader)?.values[..block.len() * width];
            visit(&mut part, block, values)?;
            parallel::checkpoint()?;
        }
        Ok(part)
    };
    let segments = parallel::pieces(length, segment_rows);
    let whole = parallel::reduce(segments, 5.0 * length as f64 * width as f64, each, merge)?;
    Ok(whole.expect("there are rows"))
}

/// Writes each column's quantiles to `found`. `rows` has from [`SHORTEST`] to `u32::MAX` rows.
pub fn quantiles(rows: &Rows, levels: &[Level], found: &mut [f64]) -> Result<()> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let require = |values: usize| {
        let job = || format!("Finding quantiles of {length} rows");
        memory::require(values as f64, job, "Use a sample of the rows.")
    };
    let count = (16 * levels.len()).min(length / 8).clamp(SAMPLE_RUNS * SAMPLE_RUN, 1 << 15);
    require(width * ((2 << CELL_BITS) + count * parallel::count()))?;
    let mut sample = vec![0.0; SAMPLE_RUNS * SAMPLE_RUN * width];
    for (run, values) in sample.chunks_exact_mut(SAMPLE_RUN * width).enumerate() {
        let first = (length - SAMPLE_RUN) / (SAMPLE_RUNS - 1) * run;
        rows.source.copy_rows(first..first + SAMPLE_RUN, values)?;
    }
    let buckets: Vec<Buckets> = (0..width)
        .map(|column| Buckets::new(sample[column..].iter().copied().step_by(width), count))
        .collect();

    // Many levels are bound by the buckets' tables, so those are looked up once and remembered.
    let remembers = levels.len() > 16 && length * width <= MOST_REMEMBERED;
    let segment_rows = length.div_ceil(parallel::count()).max(SHORTEST / 2);
    type Counts = (Vec<u32>, Vec<Vec<u16>>);
    let start = |height: usize| {
        let found = Vec::with_capacity(if remembers { height * width } else { 0 });
        (vec![0; width * (count + 2)], vec![found])
    };
    let count_block = |(counts, found): &mut Counts, block: Range<usize>, values: &[f64]| {
        if values.iter().fold(false, |any, value| any | value.is_infinite()) {
            rows.refuse(block.clone(), f64::is_infinite)?;
        }
        let mut run = [0; HEIGHT];
        for (column, counts) in counts.chunks_exact_mut(count + 2).enumerate() {
            buckets[column].classify(&values[column..], width, &mut run[..block.len()]);
            for &bucket in &run[..block.len()] {
                counts[usize::from(bucket)] += 1;
            }
            found[0].extend_from_slice(&run[..if remembers { block.len() } else { 0 }]);
        }
        Ok(())
    };
    let add = |ours: &mut Counts, theirs: Counts| {
        ours.0.iter_mut().zip(theirs.0).for_each(|(ours, theirs)| *ours += theirs);
        ours.1.extend(theirs.1);
    };
    let (counts, remembered) = pass(rows, start, count_block, add, segment_rows)?;
    let searches: Vec<Search> =
        counts.chunks_exact(count + 2).map(|counts| Search::new(counts, levels)).collect();
    require(2 * searches.iter().map(|search| search.kept).sum::<usize>())?;

    let keep = |kept: &mut Vec<Vec<f64>>, block: Range<usize>, values: &[f64]| {
        let (mut run, mut spare, height) = ([0; HEIGHT], [0.0; HEIGHT], block.len());
        for (column, kept) in kept.iter_mut().enumerate() {
            let run = if remembers {
                let first = block.start % segment_rows * width + column * height;
                &remembered[block.start / segment_rows][first..first + height]
            } else {
                buckets[column].classify(&values[column..], width, &mut run[..height]);
                &run[..height]
            };
            let (is_kept, mut end) = (&searches[column].is_kept[..], 0);
            for row in 0..height {
                spare[end % HEIGHT] = values[row * width + column];
                end += usize::from(is_kept[usize::from(run[row])]);
            }
            kept.extend_from_slice(&spare[..end]);
        }
        Ok(())
    };
    let start = |_| searches.iter().map(|search| Vec::with_capacity(search.kept)).collect();
    let join = |ours: &mut Vec<Vec<f64>>, theirs: Vec<Vec<f64>>| {
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| ours.extend(theirs));
    };
    let kept = pass(rows, start, keep, join, segment_rows)?;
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
