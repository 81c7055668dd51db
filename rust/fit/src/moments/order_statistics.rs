//! Exact quantiles of long unweighted columns in two passes, without a copy of the table.
//!
//! A sample shapes ascending buckets that hold about as many values each. One pass counts them, and
//! a second keeps the values of the few buckets in which a wanted rank lies.

use std::ops::Range;

use eigenpipe_simd::arch;
use pulp::Simd;

use super::histogram::rank;
use super::quantiles::{at_levels, neighbours, settle};
use crate::data::{Reader, Rows};
use crate::{Error, Result, memory, parallel};

/// The range of a column is cut into `2^CELL_BITS` cells, and each cell into some buckets.
const CELL_BITS: u32 = 12;
const SAMPLE_RUNS: usize = 64;
const SAMPLE_RUN: usize = 16;
/// The most rows in a block.
const HEIGHT: usize = 256;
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
        if value.is_nan() { self.last } else { first + within as u32 }
    }
}

/// One column of a block of rows, and the bucket of each of its values.
struct Run {
    values: [f64; HEIGHT],
    buckets: [u32; HEIGHT],
}

/// Fills `run` from every `width`-th of `values`. Returns whether any is infinite.
#[pulp::with_simd(classify = arch())]
#[inline(always)]
fn classify_with<'a, S: Simd>(
    _simd: S,
    buckets: &'a Buckets,
    values: &'a [f64],
    width: usize,
    run: &'a mut Run,
) -> bool {
    let (count, mut is_infinite) = (values.len().div_ceil(width).min(HEIGHT), false);
    for row in 0..count {
        run.values[row] = values[row * width];
    }
    for row in 0..count {
        run.buckets[row] = buckets.of(run.values[row]);
        is_infinite |= run.values[row].is_infinite();
    }
    is_infinite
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

/// Gives `visit` each column of each block, with its buckets. The parts follow the number of
/// threads, which changes no count and no sorted value.
fn pass<Part: Send>(
    rows: &Rows,
    buckets: &[Buckets],
    start: impl Fn() -> Part + Sync,
    visit: impl Fn(&mut Part, usize, &[f64], &[u32]) + Sync,
    merge: impl Fn(&mut Part, Part) + Sync,
) -> Result<Part> {
    let (length, width) = (rows.source.n_rows(), rows.width());
    let each = |reader: &mut Reader, segment: Range<usize>| {
        let (mut part, mut run) = (start(), Run { values: [0.0; HEIGHT], buckets: [0; HEIGHT] });
        for block in parallel::pieces(segment.len(), ((1 << 15) / width).clamp(32, HEIGHT)) {
            let block = segment.start + block.start..segment.start + block.end;
            let values = &rows.read(block.clone(), reader)?.values[..block.len() * width];
            for (column, buckets) in buckets.iter().enumerate() {
                if classify(buckets, &values[column..], width, &mut run) {
                    rows.refuse(block.clone(), f64::is_infinite)?;
                }
                visit(&mut part, column, &run.values[..block.len()], &run.buckets[..block.len()]);
            }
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

    let count_run = |counts: &mut Vec<u32>, column: usize, _: &[f64], buckets: &[u32]| {
        let counts = &mut counts[column * (count + 2)..];
        for &bucket in buckets {
            counts[bucket as usize] += 1;
        }
    };
    let add = |ours: &mut Vec<u32>, theirs: Vec<u32>| {
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
    };
    let counts = pass(rows, &buckets, || vec![0; width * (count + 2)], count_run, add)?;
    let searches: Vec<Search> =
        counts.chunks_exact(count + 2).map(|counts| Search::new(counts, levels)).collect();
    require(2 * searches.iter().map(|search| search.kept).sum::<usize>())?;

    let keep = |kept: &mut Vec<Vec<f64>>, column: usize, values: &[f64], buckets: &[u32]| {
        let (is_kept, mut spare, mut end) = (&searches[column].is_kept[..], [0.0; HEIGHT], 0);
        for row in 0..values.len().min(buckets.len()) {
            spare[end % HEIGHT] = values[row];
            end += usize::from(is_kept[buckets[row] as usize]);
        }
        kept[column].extend_from_slice(&spare[..end]);
    };
    let start = || searches.iter().map(|search| Vec::with_capacity(search.kept)).collect();
    let kept = pass(rows, &buckets, start, keep, |ours, theirs| {
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| ours.extend(theirs));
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
