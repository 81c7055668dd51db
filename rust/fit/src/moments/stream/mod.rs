//! Summaries of rows that cannot be read again: they merge, decay, and go to and from a file.

mod file;
mod missing;

use std::ops::Range;
use std::sync::Arc;

pub use missing::WithMask;

use crate::data::{Floats, Rows, Source, Strided};
use crate::moments::{Moments, accumulate};
use crate::precision::Precision;
use crate::{Error, Result, memory};

/// A summary, with the rows themselves in place of their co-moments while they are the smaller.
#[derive(Clone)]
pub struct StreamingMoments {
    summary: Arc<Moments>,
    held: Option<Vec<Arc<Batch>>>,
}

/// Rows whose weight is above 0.
#[derive(Clone, Default)]
struct Batch {
    values: Vec<f64>,
    weights: Vec<f64>,
}

/// Widened rows that remember the precision they came in.
struct Held {
    values: Strided<'static>,
    epsilon: Vec<f64>,
}

impl Source for Held {
    fn n_rows(&self) -> usize {
        self.values.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.epsilon.len()
    }

    fn precision(&self) -> Precision {
        Precision::Double
    }

    fn column_precision(&self, column: usize) -> Precision {
        if self.epsilon[column] > f64::EPSILON { Precision::Single } else { Precision::Double }
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        self.values.copy(rows, columns, out)
    }

    fn packed(&self) -> Option<&[u8]> {
        self.values.packed()
    }
}

impl Batch {
    fn of(rows: &Rows) -> Result<Self> {
        let (count, width) = (rows.count(), rows.width());
        memory::require(
            count as f64 * width as f64,
            || format!("Holding {count} rows of {width} columns"),
            "Fit the rows at once.",
        )?;
        let (mut batch, mut reader) = (
            Self { values: Vec::with_capacity(count * width), weights: Vec::new() },
            crate::data::Reader::default(),
        );
        for range in crate::parallel::pieces(rows.source.n_rows(), 16) {
            let block = rows.read::<f64>(range, &mut reader)?;
            batch.values.extend(&block.values[..block.rows * width]);
            batch.weights.extend(
                (0..block.rows).map(|row| {
                    block.weights.map_or(1.0, |weights| weights[row]) * rows.weight_unit()
                }),
            );
        }
        Ok(batch)
    }

    fn joined(batches: &[Arc<Self>]) -> Result<Self> {
        let size = batches.iter().map(|batch| batch.values.len()).sum::<usize>();
        memory::require(
            size as f64,
            || format!("Joining {size} held values"),
            "Fit the rows at once.",
        )?;
        let mut all = Self { values: Vec::with_capacity(size), weights: Vec::new() };
        for batch in batches {
            all.values.extend(&batch.values);
            all.weights.extend(&batch.weights);
        }
        Ok(all)
    }
}

impl StreamingMoments {
    /// Summarises `rows` with `f64` products.
    ///
    /// # Errors
    /// NaN, infinity, or values whose squares overflow.
    pub fn of(rows: &Rows, covariance: bool) -> Result<Self> {
        let holds = covariance && rows.count() < rows.width();
        let summary = accumulate(rows, covariance && !holds, Precision::Double)?;
        Self::checked(
            summary,
            holds.then(|| Batch::of(rows).map(|batch| vec![Arc::new(batch)])).transpose()?,
        )
    }

    /// Carries on from a pass that a fit made.
    pub fn of_summary(summary: Arc<Moments>) -> Self {
        Self { summary, held: None }
    }

    fn checked(summary: Moments, held: Option<Vec<Arc<Batch>>>) -> Result<Self> {
        if let Some(column) = summary.squares.iter().position(|square| !(..1e300).contains(square))
        {
            return Err(Error::Range { column });
        }
        if !summary.weight.is_finite() {
            return Err(Error::Invalid(
                "the total weight overflows float64. Scale the weights down.".into(),
            ));
        }
        Ok(Self { summary: Arc::new(summary), held })
    }

    pub fn summary(&self) -> &Arc<Moments> {
        &self.summary
    }

    /// Whether the covariance is there or can be formed.
    pub fn has_covariance(&self) -> bool {
        self.held.is_some() || self.summary.comoments.is_some()
    }

    fn rows(&self, batches: &[Arc<Batch>]) -> Result<Rows> {
        let Batch { values, weights } = Batch::joined(batches)?;
        let source = Arc::new(Held {
            values: Strided::from_vec(values, self.summary.width()),
            epsilon: self.summary.epsilon.clone(),
        });
        Rows::weighted(source, Arc::new(Strided::from_vec(weights, 1)))
    }

    /// The summary, with co-moments in place of any held rows.
    fn folded(&self) -> Result<Arc<Moments>> {
        let Some(batches) = &self.held else { return Ok(self.summary.clone()) };
        Ok(Arc::new(accumulate(&self.rows(batches)?, true, Precision::Double)?))
    }

    /// The tally of both sets of rows.
    ///
    /// # Errors
    /// Different widths, or a variance or total weight that overflows.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        let width = self.summary.width();
        if width != other.summary.width() {
            return Err(Error::Invalid(format!(
                "cannot merge summaries of {width} and {} columns",
                other.summary.width()
            )));
        }
        // No rows add nothing, and must not take away a covariance or coarsen the precision.
        if other.summary.count == 0 {
            return Ok(self.clone());
        }
        if self.summary.count == 0 {
            return Ok(other.clone());
        }
        let held = self
            .held
            .as_ref()
            .zip(other.held.as_ref())
            .map(|(ours, theirs)| [ours.as_slice(), theirs].concat());
        let folds = held.is_none() && self.has_covariance() && other.has_covariance();
        let (ours, theirs) = if folds {
            (self.folded()?, other.folded()?)
        } else {
            (self.summary.clone(), other.summary.clone())
        };
        if folds {
            memory::require(
                (width * width) as f64,
                || format!("The covariance of {width} columns"),
                "Use fewer columns.",
            )?;
        }
        let mut summary = Arc::unwrap_or_clone(ours);
        summary.merge_from(&theirs);
        let merged = Self::checked(summary, held)?;
        if merged.held.is_some() && merged.summary.count >= width {
            Ok(Self::of_summary(merged.folded()?))
        } else {
            Ok(merged)
        }
    }

    /// The tally with every held batch changed.
    fn with_batches(&self, summary: Moments, change: impl Fn(&Batch) -> Batch) -> Result<Self> {
        Self::checked(
            summary,
            self.held
                .as_ref()
                .map(|batches| batches.iter().map(|batch| Arc::new(change(batch))).collect()),
        )
    }

    /// Multiplies every weight by `factor`, which must be above 0. The row count stays.
    pub fn decayed(&self, factor: f64) -> Result<Self> {
        if !(factor > 0.0 && factor.is_finite()) {
            return Err(Error::Invalid(format!(
                "a summary can only be multiplied by a finite number above 0, not {factor}"
            )));
        }
        let decay =
            |weight: f64| if weight > 0.0 { (weight * factor).max(f64::MIN_POSITIVE) } else { 0.0 };
        let summary =
            Moments { weight: decay(self.summary.weight), ..Moments::clone(&self.summary) };
        self.with_batches(summary, |batch| Batch {
            values: batch.values.clone(),
            weights: batch.weights.iter().copied().map(decay).collect(),
        })
    }

    /// The tally of some columns, in the given order.
    pub fn select(&self, columns: &[usize]) -> Result<Self> {
        let width = self.summary.width();
        if columns.is_empty() || columns.iter().any(|&column| column >= width) {
            return Err(Error::Invalid(format!("the summary has {width} columns")));
        }
        self.with_batches(self.summary.select(columns), |batch| {
            let values = batch
                .values
                .chunks_exact(width)
                .flat_map(|row| columns.iter().map(|&column| row[column]));
            Batch { values: values.collect(), weights: batch.weights.clone() }
        })
    }

    pub(crate) fn held_rows(&self) -> Option<Result<Rows>> {
        self.held.as_ref().map(|batches| self.rows(batches))
    }
}
