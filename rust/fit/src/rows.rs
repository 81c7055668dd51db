//! A source together with the weights of its rows.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::kernel::Buffer;
use eigenpipe_runtime::{Model, Real, Step};

use crate::source::{Mapped, Precision, Source};
use crate::threads::pieces;
use crate::{Error, Result};

/// Values that a kernel may read past the end of a block: one vector of the widest kind.
pub(crate) const SLACK: usize = 16;

#[derive(Clone)]
pub struct Rows {
    pub source: Arc<dyn Source>,
    /// One column.
    weights: Option<Arc<dyn Source>>,
    largest_weight: f64,
    count: usize,
}

/// One thread's memory for reading blocks.
#[derive(Default)]
pub struct Reader {
    values: Buffer,
    weights: Buffer,
}

/// The rows of a range whose weight is above 0.
pub struct Block<'a, T> {
    pub rows: usize,
    /// The packed rows, then at least [`SLACK`] values of no meaning.
    pub values: &'a [T],
    /// Relative to the largest of all rows.
    pub weights: Option<&'a [f64]>,
}

impl Rows {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { count: source.n_rows(), source, weights: None, largest_weight: 1.0 }
    }

    /// # Errors
    /// Unless `weights` is one column with a finite, non-negative number for each row.
    pub fn weighted(source: Arc<dyn Source>, weights: Arc<dyn Source>) -> Result<Self> {
        let rows = source.n_rows();
        if (weights.n_rows(), weights.n_columns()) != (rows, 1) {
            return Err(Error::Invalid(format!(
                "sample_weight has {} entries, but X has {rows} rows",
                weights.n_rows()
            )));
        }
        let (mut largest, mut count) = (0, 0);
        let mut block = [0f64; 1024];
        for range in pieces(rows, block.len()) {
            let block = &mut block[..range.len()];
            weights.copy_rows(range.clone(), block)?;
            // As integers, negative numbers, NaN and infinity all sort above the finite weights.
            let bits = |weight: &f64| (weight + 0.0).to_bits();
            largest = block.iter().map(bits).fold(largest, u64::max);
            if let Some(at) = (largest > f64::MAX.to_bits())
                .then(|| block.iter().position(|weight| bits(weight) > f64::MAX.to_bits()))
                .flatten()
            {
                let (weight, row) = (block[at], range.start + at);
                return Err(Error::Invalid(format!(
                    "sample_weight has {weight} at row {row}. Weights must be finite and not negative."
                )));
            }
            count += block.iter().filter(|&&weight| weight > 0.0).count();
        }
        Ok(Self { source, weights: Some(weights), largest_weight: f64::from_bits(largest), count })
    }

    /// The same weights on the rows as `model` maps them.
    pub fn mapped(&self, model: Model, precision: Precision) -> Self {
        self.with_source(Arc::new(Mapped { source: self.source.clone(), model, precision }))
    }

    /// The same weights on the rows as `steps` map them, in full precision and sparse if they can stay so.
    pub fn after(&self, steps: &[Arc<Step>]) -> Result<Self> {
        let (rows, steps) =
            match self.source.sparse().map(|sparse| sparse.through(steps)).transpose()? {
                Some((sparse, rest)) => (self.with_source(Arc::new(sparse)), rest),
                None => (self.clone(), steps),
            };
        if steps.is_empty() {
            return Ok(rows);
        }
        // Filling gaps is exact in any precision; other steps would round again.
        let exact = steps.iter().all(|step| matches!(**step, Step::Impute(_)));
        let precision = if exact { rows.source.precision() } else { Precision::Double };
        Ok(rows.mapped(Model::new(rows.width(), steps.to_vec(), false)?, precision))
    }

    /// The same weights on other values.
    pub fn with_source(&self, source: Arc<dyn Source>) -> Self {
        assert_eq!(source.n_rows(), self.source.n_rows());
        Self { source, ..self.clone() }
    }

    /// The number of rows whose weight is above 0.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn width(&self) -> usize {
        self.source.n_columns()
    }

    pub(crate) fn are_unweighted_bytes(&self) -> bool {
        self.weights.is_none() && self.source.holds_bytes()
    }

    /// What the weights of a [`Block`] are relative to.
    pub fn weight_unit(&self) -> f64 {
        self.largest_weight
    }

    /// The relative weight of every row in `range`, zeros included, if the rows have weights.
    pub fn weights<'a>(
        &self,
        range: Range<usize>,
        buffer: &'a mut Buffer,
    ) -> Result<Option<&'a mut [f64]>> {
        let Some(source) = &self.weights else { return Ok(None) };
        let weights = buffer.take::<f64>(range.len());
        source.copy_rows(range, weights)?;
        let unit = self.largest_weight.max(f64::MIN_POSITIVE * f64::EPSILON);
        for weight in weights.iter_mut() {
            *weight = if *weight > 0.0 { (*weight / unit).max(f64::MIN_POSITIVE) } else { 0.0 };
        }
        Ok(Some(weights))
    }

    pub fn read<'a, T: Real>(
        &'a self,
        range: Range<usize>,
        reader: &'a mut Reader,
    ) -> Result<Block<'a, T>> {
        let (width, mut rows) = (self.width(), range.len());
        let mut weights = self.weights(range.clone(), &mut reader.weights)?;
        let has_dropped = weights.as_ref().is_some_and(|weights| weights.contains(&0.0));
        let in_place = self
            .source
            .packed_as::<T>()
            .and_then(|all| all.get(range.start * width..range.end * width + SLACK));
        if let Some(values) = in_place.filter(|_| !has_dropped) {
            return Ok(Block { rows, values, weights: weights.map(|weights| &*weights) });
        }
        let values = reader.values.take(rows * width + SLACK);
        self.source.copy_rows(range, &mut values[..rows * width])?;
        if let Some(weights) = weights.as_mut().filter(|_| has_dropped) {
            rows = 0;
            for row in 0..weights.len() {
                if weights[row] > 0.0 {
                    values.copy_within(row * width..(row + 1) * width, rows * width);
                    weights[rows] = weights[row];
                    rows += 1;
                }
            }
        }
        Ok(Block { rows, values, weights: weights.map(|weights| &weights[..rows]) })
    }

    /// Fails at the first entry in `range` that is `bad`, passing over rows of weight 0.
    pub(crate) fn refuse(&self, range: Range<usize>, bad: impl Fn(f64) -> bool) -> Result<()> {
        let mut reader = Reader::default();
        for row in range {
            let block = self.read::<f64>(row..row + 1, &mut reader)?;
            if let Some(column) =
                block.values[..block.rows * self.width()].iter().position(|&value| bad(value))
            {
                return Err(Error::non_finite(row, column, block.values[column]));
            }
        }
        Ok(())
    }
}
