//! Summaries of rows that cannot be read again: they merge, fade, and go to and from a file.

mod bins;
mod file;
mod gaps;

use std::ops::Range;
use std::sync::Arc;

pub use bins::bins;
pub use gaps::WithMask;

use crate::source::{Floats, Precision, Source, Strided};
use crate::{Error, Result, Rows, Summary, View, gather, memory};

/// A summary, with the rows themselves in place of their co-moments while they are the smaller.
#[derive(Clone)]
pub struct Tally {
    summary: Arc<Summary>,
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
            crate::Reader::default(),
        );
        for range in crate::threads::pieces(rows.source.n_rows(), 16) {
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

impl Tally {
    /// Summarises `rows` with `f64` products.
    ///
    /// # Errors
    /// NaN, infinity, or values whose squares overflow.
    pub fn of(rows: &Rows, covariance: bool) -> Result<Self> {
        let holds = covariance && rows.count() < rows.width();
        let summary = gather::summarize(rows, covariance && !holds, Precision::Double)?;
        Self::checked(
            summary,
            holds.then(|| Batch::of(rows).map(|batch| vec![Arc::new(batch)])).transpose()?,
        )
    }

    /// Carries on from a pass that a fit made.
    pub fn of_summary(summary: Arc<Summary>) -> Self {
        Self { summary, held: None }
    }

    fn checked(summary: Summary, held: Option<Vec<Arc<Batch>>>) -> Result<Self> {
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

    pub fn summary(&self) -> &Summary {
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
    fn folded(&self) -> Result<Arc<Summary>> {
        let Some(batches) = &self.held else { return Ok(self.summary.clone()) };
        Ok(Arc::new(gather::summarize(&self.rows(batches)?, true, Precision::Double)?))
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
        summary.absorb(&theirs);
        let merged = Self::checked(summary, held)?;
        if merged.held.is_some() && merged.summary.count >= width {
            Ok(Self::of_summary(merged.folded()?))
        } else {
            Ok(merged)
        }
    }

    /// The tally with every held batch changed.
    fn with_batches(&self, summary: Summary, change: impl Fn(&Batch) -> Batch) -> Result<Self> {
        Self::checked(
            summary,
            self.held
                .as_ref()
                .map(|batches| batches.iter().map(|batch| Arc::new(change(batch))).collect()),
        )
    }

    /// Multiplies every weight by `factor`, which must be above 0. The row count stays.
    pub fn faded(&self, factor: f64) -> Result<Self> {
        if !(factor > 0.0 && factor.is_finite()) {
            return Err(Error::Invalid(format!(
                "a summary can only be multiplied by a finite number above 0, not {factor}"
            )));
        }
        let fade =
            |weight: f64| if weight > 0.0 { (weight * factor).max(f64::MIN_POSITIVE) } else { 0.0 };
        let summary =
            Summary { weight: fade(self.summary.weight), ..Summary::clone(&self.summary) };
        self.with_batches(summary, |batch| Batch {
            values: batch.values.clone(),
            weights: batch.weights.iter().copied().map(fade).collect(),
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

    /// What the first stage of a pipeline sees. `components` is as for [`View::of_rows`].
    pub fn view(&self, components: Option<usize>) -> Result<View> {
        match &self.held {
            Some(batches) => View::of_rows(self.rows(batches)?, components),
            None => View::of_summary(self.summary.clone()),
        }
    }
}
