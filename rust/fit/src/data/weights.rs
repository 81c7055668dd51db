//! The weights of rows: checked once, then read block by block relative to the largest.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_simd::{Buffer, arch, prefetch};
use pulp::Simd;

use crate::data::Source;
use crate::{Error, Result, parallel};

#[derive(Clone)]
pub struct Weights {
    /// One column.
    source: Arc<dyn Source>,
    pub largest: f64,
    /// How many are above 0.
    pub count: usize,
}

impl Weights {
    /// # Errors
    /// Unless `source` is one column with a finite, non-negative number for each of `rows`.
    pub fn new(source: Arc<dyn Source>, rows: usize) -> Result<Self> {
        if (source.n_rows(), source.n_columns()) != (rows, 1) {
            let found = source.n_rows();
            return Err(Error::Invalid(format!(
                "sample_weight has {found} entries, but X has {rows} rows"
            )));
        }
        let check = |buffer: &mut Buffer, range: Range<usize>| {
            let block = buffer.take::<f64>(range.len());
            source.copy_rows(range.clone(), block)?;
            let (largest, count) = survey(block);
            let is_bad = |(_, weight): &(usize, &f64)| magnitude(**weight) > f64::MAX.to_bits();
            match (largest > f64::MAX.to_bits()).then(|| range.zip(&*block).find(is_bad)).flatten()
            {
                Some((row, weight)) => Err(Error::Invalid(format!(
                    "sample_weight has {weight} at row {row}. Weights must be finite and not negative."
                ))),
                None => Ok((largest, count)),
            }
        };
        let merge =
            |all: &mut (u64, usize), part: (u64, usize)| *all = (all.0.max(part.0), all.1 + part.1);
        let (largest, count) =
            parallel::reduce(parallel::pieces(rows, 1 << 13), 2.0 * rows as f64, check, merge)?
                .unwrap_or_default();
        Ok(Self { source, largest: f64::from_bits(largest), count })
    }

    /// The weights of `range` over the largest. One that is above 0 stays so.
    pub fn relative<'a>(
        &self,
        range: Range<usize>,
        buffer: &'a mut Buffer,
    ) -> Result<&'a mut [f64]> {
        let weights = buffer.take::<f64>(range.len());
        self.source.copy_rows(range.clone(), weights)?;
        // The rows between two reads push this short stream out of the processor's own prefetcher.
        let next = self
            .source
            .packed_as::<f64>()
            .and_then(|all| all.get(range.end..range.end + range.len()));
        next.into_iter()
            .flat_map(|next| next.chunks(8))
            .for_each(|line| prefetch(line.as_ptr().addr()));
        divide(weights, self.largest.max(f64::MIN_POSITIVE * f64::EPSILON));
        Ok(weights)
    }
}

/// As integers, negative numbers, NaN and infinity all sort above the finite weights.
#[inline(always)]
fn magnitude(weight: f64) -> u64 {
    (weight + 0.0).to_bits()
}

/// The largest [`magnitude`], and how many weights are above 0.
#[pulp::with_simd(survey = arch())]
#[inline(always)]
fn survey_with<'a, S: Simd>(_simd: S, weights: &'a [f64]) -> (u64, usize) {
    let (mut largest, mut count) = (0, 0);
    for &weight in weights {
        largest = magnitude(weight).max(largest);
        count += usize::from(weight > 0.0);
    }
    (largest, count)
}

#[pulp::with_simd(divide = arch())]
#[inline(always)]
fn divide_with<'a, S: Simd>(_simd: S, weights: &'a mut [f64], unit: f64) {
    for weight in weights {
        let (fraction, least) =
            (*weight / unit, if *weight > 0.0 { f64::MIN_POSITIVE } else { 0.0 });
        *weight = if fraction > least { fraction } else { least };
    }
}
