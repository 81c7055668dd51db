//! Moments of rows that cannot be read again: they merge, decay, and go to and from a file.

mod combine;
mod factor;
mod file;
mod missing;

use std::sync::Arc;

pub use combine::Combination;
use factor::Factor;
pub use file::LevelCounts;
use ndarray::{Array2, ArrayView2};

use super::accumulate::accumulate;
use super::merge::Moments;
use crate::data::Rows;
use crate::precision::Precision;
use crate::{Error, Result, memory};

/// The fewest rows of a factor that repay a sweep over the matrix of co-moments.
const BUFFERED_ROWS: usize = 256;

/// Moments whose co-moments are a matrix, a factor `F` that stands for `FᵀF`, or their sum.
///
/// The factor is all there is while the rows are fewer than the columns. Later it is the buffer
/// of small batches.
#[derive(Clone)]
pub struct StreamingMoments {
    moments: Arc<Moments>,
    /// If there is a factor, the co-moments are here and not in `moments`.
    parts: Option<Parts>,
}

#[derive(Clone, Default)]
struct Parts {
    /// Earlier moments, and the fraction of the weight that their co-moments have.
    matrix: Option<(Arc<Moments>, f64)>,
    factor: Factor,
}

impl From<Arc<Moments>> for StreamingMoments {
    /// Carries on from a pass that a fit made.
    fn from(moments: Arc<Moments>) -> Self {
        Self { moments, parts: None }
    }
}

fn require_matrix(width: usize) -> Result<()> {
    let job = || format!("The covariance of {width} columns");
    memory::require(3.0 * (width as f64).powi(2), job, "Use fewer columns.")
}

impl StreamingMoments {
    /// Accumulates `rows` with `f64` products.
    ///
    /// # Errors
    /// NaN, infinity, or values whose squares overflow.
    pub fn of(rows: &Rows, covariance: bool) -> Result<Self> {
        let is_short = covariance && rows.count() < rows.width();
        let moments = accumulate(rows, covariance && !is_short, Precision::Double)?;
        let factor = is_short.then(|| Factor::of(rows, &moments)).transpose()?;
        Self::checked(moments, factor.map(|factor| Parts { matrix: None, factor }))
    }

    fn checked(moments: Moments, parts: Option<Parts>) -> Result<Self> {
        if let Some(column) = moments.squares.iter().position(|square| !(..1e300).contains(square))
        {
            return Err(Error::Range { column });
        }
        if !moments.weight.is_finite() {
            return Err(Error::Invalid(
                "the total weight overflows float64. Scale the weights down.".into(),
            ));
        }
        Ok(Self { moments: Arc::new(moments), parts })
    }

    /// They have their co-moments only once [`flushed`](Self::flushed), and then only if tall.
    pub fn moments(&self) -> &Arc<Moments> {
        &self.moments
    }

    /// Whether the covariance is there or can be formed.
    pub fn has_covariance(&self) -> bool {
        self.parts.is_some() || self.moments.comoments.is_some()
    }

    /// About how many `f64` are held.
    pub fn size(&self) -> usize {
        let (width, Parts { matrix, factor }) = (self.moments.width(), self.to_parts());
        width * (8 + factor.rows() + matrix.map_or(0, |_| width))
    }

    fn to_parts(&self) -> Parts {
        let whole = || self.moments.comoments.as_ref().map(|_| (self.moments.clone(), 1.0));
        self.parts.clone().unwrap_or_else(|| Parts { matrix: whole(), ..Parts::default() })
    }

    /// The same moments with one matrix of co-moments.
    fn formed(&self) -> Result<Arc<Moments>> {
        let Some(Parts { matrix, factor }) = &self.parts else { return Ok(self.moments.clone()) };
        let width = self.moments.width();
        require_matrix(width)?;
        let earlier = matrix.as_ref().map(|(earlier, fraction)| {
            (earlier.comoments.as_ref().expect("a matrix has co-moments"), *fraction)
        });
        let comoments = factor.comoments(width, earlier)?;
        Ok(Arc::new(Moments { comoments: Some(comoments), ..self.moments.of_columns() }))
    }

    fn with_factor(&self, factor: Factor) -> Self {
        Self { moments: self.moments.clone(), parts: Some(Parts { matrix: None, factor }) }
    }

    /// The same moments in the form that is written: one matrix, or one block of a factor.
    pub fn flushed(&self) -> Result<Self> {
        match &self.parts {
            Some(Parts { matrix: None, factor }) => {
                Ok(self.with_factor(factor.as_one_block(self.moments.width())?))
            }
            _ => Ok(self.formed()?.into()),
        }
    }

    /// [`flushed`](Self::flushed), and holding nothing of the rows that their covariance does not.
    pub fn anonymized(&self) -> Result<Self> {
        match &self.parts {
            Some(Parts { matrix: None, factor }) => {
                Ok(self.with_factor(factor.on_principal_axes(&self.moments.squares)?))
            }
            _ => self.flushed(),
        }
    }

    /// For flushed moments that have a factor: rows with mean 0 and the same covariance.
    pub(crate) fn centred_rows(&self) -> Result<Option<Rows>> {
        self.parts.as_ref().map(|parts| parts.factor.to_rows(self.moments.width())).transpose()
    }

    /// The moments of both sets of rows.
    ///
    /// # Errors
    /// Different widths, or a variance or total weight that overflows.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        let (width, others) = (self.moments.width(), other.moments.width());
        if width != others {
            return Err(Error::Invalid(format!(
                "cannot merge summaries of {width} and {others} columns"
            )));
        }
        // No rows add nothing, and must not take away a covariance or coarsen the precision.
        if self.moments.count == 0 || other.moments.count == 0 {
            return Ok(if other.moments.count == 0 { self } else { other }.clone());
        }
        let (first, second) = (self.to_parts(), other.to_parts());
        if first.matrix.is_some() && second.matrix.is_some() {
            require_matrix(width)?;
            let mut moments = Arc::unwrap_or_clone(self.formed()?);
            moments.merge_from(&*other.formed()?);
            return Self::checked(moments, None);
        }
        let job = || format!("A summary of {width} columns");
        memory::require(10.0 * width as f64, job, "Use fewer columns.")?;
        let mut moments = self.moments.of_columns();
        let (ours, theirs, difference) = moments.merge_from(&other.moments);
        if !(self.has_covariance() && other.has_covariance()) {
            return Self::checked(moments, None);
        }
        let matrix = (first.matrix.map(|(matrix, fraction)| (matrix, fraction * ours)))
            .or(second.matrix.map(|(matrix, fraction)| (matrix, fraction * theirs)));
        let factor = first.factor.merged(ours, second.factor, theirs, difference);
        let most = if matrix.is_some() { width.min(BUFFERED_ROWS).max(width / 2) } else { width };
        let is_full = factor.rows() + 1 >= most;
        let merged = Self::checked(moments, Some(Parts { matrix, factor }))?;
        Ok(if is_full { merged.formed()?.into() } else { merged })
    }

    /// Multiplies every weight by `factor`, which must be above 0. The row count stays.
    pub fn decayed(&self, factor: f64) -> Result<Self> {
        if !(factor > 0.0 && factor.is_finite()) {
            return Err(Error::Invalid(format!(
                "a summary can only be multiplied by a finite number above 0, not {factor}"
            )));
        }
        let least = if self.moments.count > 0 { f64::MIN_POSITIVE } else { 0.0 };
        let weight = (self.moments.weight * factor).max(least);
        let parts = self.has_covariance().then(|| self.to_parts());
        Self::checked(Moments { weight, ..self.moments.of_columns() }, parts)
    }

    /// The moments after a linear map of the columns, which is given for each form they can have.
    fn mapped(
        &self,
        of_moments: impl Fn(&Moments) -> Moments,
        of_factor: impl Fn(ArrayView2<f64>) -> Array2<f64>,
    ) -> Result<Self> {
        let job = || format!("A summary of {} columns", self.moments.width());
        memory::require(8.0 * self.size() as f64, job, "Use fewer columns.")?;
        match &self.parts {
            Some(Parts { matrix: None, factor }) => {
                let parts = Parts { matrix: None, factor: factor.mapped(of_factor) };
                Self::checked(of_moments(&self.moments), Some(parts))
            }
            _ => Self::checked(of_moments(&*self.formed()?), None),
        }
    }

    /// The moments of some columns, in the given order.
    pub fn select(&self, columns: &[usize]) -> Result<Self> {
        let width = self.moments.width();
        if columns.is_empty() || columns.iter().any(|&column| column >= width) {
            return Err(Error::Invalid(format!("the summary has {width} columns")));
        }
        self.mapped(
            |moments| moments.select(columns),
            |block| {
                Array2::from_shape_fn((block.nrows(), columns.len()), |(i, j)| {
                    block[(i, columns[j])]
                })
            },
        )
    }
}
