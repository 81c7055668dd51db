//! The data as one stage of a pipeline sees them.

mod mixing;
pub(crate) mod table;

use std::sync::{Arc, Mutex};

use eigenpipe_runtime::{Affine, Fused, Step};
use ndarray::Array2;

use crate::data::Rows;
use crate::linalg::{Eigen, mirrored};
use crate::moments::Moments;
use crate::parallel::lock;
use crate::pca::{Problem, Solver};
use crate::precision::Precision;
use crate::stage_input::table::{Known, Table};
use crate::{Error, Result, linalg, memory};

/// Above this ratio of rounding noise to variance, `f32` rows are transformed in `f64`.
const F32_AMPLIFICATION: f64 = 1e6;

/// A table seen through per-column affine steps, which need no new pass over its rows.
pub struct StageInput {
    table: Arc<Table>,
    steps: Vec<Arc<Step>>,
    /// Those steps as one.
    map: Fused,
    /// The square of the magnitude at which earlier `f32` arithmetic rounds the table's columns.
    carried: Carried,
    earlier_needs_f64: bool,
    /// For the centred and the uncentred second moments.
    solvers: [Mutex<Option<Solver>>; 2],
}

#[derive(Clone)]
enum Carried {
    Nothing,
    /// Each value was rounded at its own size.
    OwnSize,
    Known(Vec<f64>),
}

impl StageInput {
    /// `components` is how many the stages ahead expect to ask for, if any.
    ///
    /// # Errors
    /// Fewer than two rows, or LAPACK cannot be opened.
    pub fn of_rows(rows: Rows, components: Option<usize>) -> Result<Self> {
        memory::require(
            32.0 * rows.width() as f64,
            || format!("A summary of {} columns", rows.width()),
            "Use fewer columns.",
        )?;
        Self::of_table(Table::of_rows(rows, components)?, Carried::Nothing, false)
    }

    /// # Errors
    /// Fewer than two rows, a variance out of range, or LAPACK cannot be opened.
    pub fn of_summary(summary: Arc<Moments>) -> Result<Self> {
        Self::of_table(Table::of_summary(summary)?, Carried::Nothing, false)
    }

    /// What the first stage sees of a stream. `components` is as for [`StageInput::of_rows`].
    pub fn of_stream(
        stream: &crate::moments::StreamingMoments,
        components: Option<usize>,
    ) -> Result<Self> {
        match stream.held_rows() {
            Some(rows) => Self::of_rows(rows?, components),
            None => Self::of_summary(stream.summary().clone()),
        }
    }

    /// Says that the rows came out of a nonlinear step, which in `f32` rounds them at their own size.
    pub fn rounded(self) -> Self {
        Self { carried: Carried::OwnSize, ..self }
    }

    fn of_table(table: Table, carried: Carried, earlier_needs_f64: bool) -> Result<Self> {
        linalg::load()?;
        let map = Fused::new(&Affine::default(), table.width);
        Ok(Self {
            table: Arc::new(table),
            steps: Vec::new(),
            map,
            carried,
            earlier_needs_f64,
            solvers: Default::default(),
        })
    }

    /// The view of the stage that follows `step`.
    ///
    /// `spectrum` says that the step's outputs are uncorrelated, with these variances.
    pub fn after(
        &self,
        step: Arc<Step>,
        spectrum: Option<Vec<f64>>,
        components: Option<usize>,
    ) -> Result<Self> {
        let width = step.check(self.width())?;
        if spectrum.as_ref().is_some_and(|spectrum| {
            spectrum.len() != width
                || !spectrum.iter().all(|value| (0.0..f64::INFINITY).contains(value))
        }) {
            return Err(Error::Invalid(format!(
                "variance must be {width} finite numbers, none negative"
            )));
        }
        let steps = self.steps.iter().cloned().chain([step.clone()]).collect();
        let (known, carried) = match &*step {
            Step::Affine(affine) if affine.linear.is_none() => {
                let map = self.map.clone().then(Fused::new(affine, width));
                let (table, carried) = (self.table.clone(), self.carried.clone());
                return Ok(Self {
                    table,
                    steps,
                    map,
                    carried,
                    earlier_needs_f64: self.earlier_needs_f64,
                    solvers: Default::default(),
                });
            }
            Step::Affine(affine) => mixing::mix(self, affine, spectrum)?,
            other => {
                if !other.is_per_column() && self.table.has_rows() {
                    // Refuse NaN now, while it is still in its own column.
                    self.table.statistics()?;
                }
                let exact = matches!((other, &self.carried), (Step::Impute(_), Carried::Nothing))
                    && self.steps.is_empty();
                (Known::default(), if exact { Carried::Nothing } else { Carried::OwnSize })
            }
        };
        Self::of_table(self.table.after(steps, width, components, known), carried, self.needs_f64())
    }

    pub fn width(&self) -> usize {
        self.table.width
    }

    /// The number of rows whose weight is above 0.
    pub fn count(&self) -> Result<usize> {
        self.table.count()
    }

    /// The rows as this stage sees them. `purpose` names what is impossible without them.
    pub fn rows(&self, purpose: &'static str) -> Result<Rows> {
        self.table.rows_after(&self.steps, purpose)
    }

    /// The summary of the latest pass, before any per-column steps, if there has been one.
    pub fn accumulated(&self) -> Option<Arc<Moments>> {
        self.table.peek(|known| known.accumulated.clone())
    }

    pub fn has_sparse_input(&self) -> bool {
        self.table.has_sparse_input()
    }

    pub fn is_uncorrelated(&self) -> bool {
        self.table.peek(|known| known.uncorrelated)
    }

    pub fn mean(&self) -> Result<Vec<f64>> {
        Ok(self.map.at_deviation(&self.table.statistics()?.mean_from(&self.map.center)))
    }

    /// With divisor n − 1, and exactly 0 for a constant column.
    pub fn variance(&self) -> Result<Vec<f64>> {
        let variance = self.scaled_squares(&self.table.statistics()?.variance);
        variance
            .iter()
            .position(|variance| !variance.is_finite())
            .map_or(Ok(variance), |column| Err(Error::Range { column }))
    }

    fn scaled_squares(&self, squares: &[f64]) -> Vec<f64> {
        squares.iter().zip(&self.map.scale).map(|(square, scale)| square * scale * scale).collect()
    }

    /// The minimum and the maximum of each column.
    pub fn extremes(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let summary = self.table.accumulated()?;
        let Fused { center, scale, offset, .. } = &self.map;
        let ends = |i: usize| {
            let [low, high] = [summary.minimum[i], summary.maximum[i]]
                .map(|end| (end - center[i]) * scale[i] + offset[i]);
            (low.min(high), low.max(high))
        };
        Ok((0..self.width()).map(ends).unzip())
    }

    /// The scales of the map, with 0 for constant columns.
    fn live_scale(&self) -> Result<Vec<f64>> {
        Ok(self
            .variance()?
            .iter()
            .zip(&self.map.scale)
            .map(|(&variance, &scale)| if variance > 0.0 { scale } else { 0.0 })
            .collect())
    }

    /// With divisor n − 1.
    pub fn covariance(&self) -> Result<Array2<f64>> {
        let width = self.width();
        memory::require(
            2.0 * (width as f64).powi(2),
            || format!("The covariance of {width} columns"),
            "Use eigen(k).",
        )?;
        if self.is_uncorrelated() {
            return Ok(Array2::from_diag(&ndarray::Array1::from(self.variance()?)));
        }
        let covariance = self.table.covariance(Precision::Single)?;
        Ok(mirrored(covariance.upper(&(0..width).collect::<Vec<_>>(), &self.live_scale()?)))
    }

    fn solve<R>(&self, centred: bool, ask: impl FnOnce(&mut Solver) -> Result<R>) -> Result<R> {
        let slot = &self.solvers[usize::from(centred)];
        // Taken out while it works, so that an interrupt cannot leave it half-updated.
        let earlier = lock(slot).take();
        let mut solver = match earlier {
            Some(solver) => solver,
            None => Solver::new(Problem::new(
                self.table.clone(),
                self.live_scale()?,
                (!centred).then(|| self.mean()).transpose()?,
            )?),
        };
        let answer = ask(&mut solver)?;
        *lock(slot) = Some(solver);
        Ok(answer)
    }

    /// The largest eigenvalues of the covariance, or of the uncentred second moments: at least
    /// `count` of the min(n, p), and as many more as came for free.
    pub fn eigenvalues(&self, count: usize, centred: bool) -> Result<Vec<f64>> {
        self.solve(centred, |solver| solver.values(count))
    }

    /// The `count` largest eigenvalues, with their vectors.
    pub fn eigen(&self, count: usize, centred: bool) -> Result<Eigen> {
        self.solve(centred, |solver| solver.pairs(count))
    }

    /// Whether the steps so far magnify `f32` rounding enough to show in their result.
    pub fn needs_f64(&self) -> bool {
        let Some(statistics) = self.table.peek(|known| known.statistics.clone()) else {
            return self.earlier_needs_f64;
        };
        let carried = self.carried.squares(&statistics);
        let too_coarse = |(carried, &variance): (&f64, &f64)| {
            variance > 0.0 && *carried > F32_AMPLIFICATION * variance
        };
        self.earlier_needs_f64 || carried.iter().zip(&statistics.variance).any(too_coarse)
    }
}

impl Carried {
    fn squares(&self, statistics: &crate::moments::Statistics) -> Vec<f64> {
        match self {
            Self::Nothing => statistics.variance.clone(),
            Self::OwnSize => statistics
                .variance
                .iter()
                .zip(&statistics.origin)
                .map(|(variance, mean)| variance + mean * mean)
                .collect(),
            Self::Known(squares) => squares.clone(),
        }
    }
}
