//! A table seen through per-column affine steps, which need no new pass over its rows.

mod in_batches;
mod largest;

use std::sync::{Arc, Mutex};

use eigenpipe_runtime::{Affine, Fused, Step, StoredMap};
use eigenpipe_simd::elementwise::all_finite;
use ndarray::Array2;

use super::carry::{self, Magnitudes, Seen};
use super::table::{Known, Origin, Table};
use crate::data::Rows;
use crate::linalg::{self, Eigen, mirrored};
use crate::moments::{Moments, ObservedMoments, StreamingMoments, check_count, round_off};
use crate::parallel::lock;
use crate::pca::{Input, Pca, Problem};
use crate::precision::Precision;
use crate::{Error, Result, memory};

/// Above this ratio of rounding noise to variance, `f32` rows are transformed in `f64`.
const F32_AMPLIFICATION: f64 = 1e6;

/// In its constructors, `components` is how many the stages ahead expect to ask for, if any.
pub struct StageInput {
    table: Arc<Table>,
    steps: Vec<Arc<Step>>,
    /// Those steps as one.
    map: Fused,
    /// What zeros have become, if the table's last step takes that off to keep its rows sparse.
    /// The first of `steps` then adds it again.
    shift: Option<Arc<[f64]>>,
    magnitudes: Magnitudes,
    earlier_needs_f64: bool,
    /// For the uncentred and the centred second moments.
    decompositions: [Mutex<Option<Pca>>; 2],
}

impl StageInput {
    /// # Errors
    /// Fewer than two rows, or LAPACK cannot be opened.
    pub fn of_rows(rows: Rows, components: Option<usize>) -> Result<Self> {
        check_count(rows.count(), rows.source.n_rows())?;
        Self::first(rows.width(), Origin::Rows(rows), components)
    }

    /// Of rows that the caller passes over, and gives to [`StageInput::supply`], when asked.
    pub fn of_remote_rows(width: usize, components: Option<usize>) -> Result<Self> {
        Self::first(width, Origin::Remote, components)
    }

    /// With `is_mapped`, the rows came out of a nonlinear step.
    ///
    /// # Errors
    /// Fewer than two rows, a variance out of range, or LAPACK cannot be opened.
    pub fn of_stream(
        stream: &StreamingMoments,
        components: Option<usize>,
        is_mapped: bool,
    ) -> Result<Self> {
        let input = Self::first(stream.moments().width(), Origin::Gone, components)?;
        input.supply(stream)?;
        Ok(if is_mapped { Self { magnitudes: Magnitudes::Values, ..input } } else { input })
    }

    fn first(width: usize, origin: Origin, components: Option<usize>) -> Result<Self> {
        let job = || format!("A summary of {width} columns");
        memory::require(32.0 * width as f64, job, "Use fewer columns.")?;
        linalg::load()?;
        let (steps, known, passes) = Default::default();
        let table = Table { width, components, origin, steps, known, passes };
        Ok(Self::of_table(table, Magnitudes::Deviations, false))
    }

    fn of_table(table: Table, magnitudes: Magnitudes, earlier_needs_f64: bool) -> Self {
        let (map, steps) = (Fused::new(&Affine::default(), table.width), Vec::new());
        let (table, decompositions) = (Arc::new(table), Default::default());
        Self { table, steps, map, shift: None, magnitudes, earlier_needs_f64, decompositions }
    }

    /// The steps from the pipeline's input to the rows that [`StageInput::supply`] wants, and
    /// those from there to this stage.
    pub fn steps(&self) -> (&[Arc<Step>], &[Arc<Step>]) {
        (&self.table.steps, &self.steps)
    }

    /// Takes in a pass over the rows that was made elsewhere.
    pub fn supply(&self, stream: &StreamingMoments) -> Result<()> {
        self.table.supply(stream)
    }

    /// As [`StageInput::supply`], for rows that have missing values.
    pub fn supply_observed(&self, moments: ObservedMoments) -> Result<()> {
        if moments.0.len() != self.width() {
            return Err(Error::Invalid("the observed moments are of other columns".into()));
        }
        lock(&self.table.known).observed = Some(Arc::new(moments));
        Ok(())
    }

    /// What the stage that follows `step` sees.
    ///
    /// `spectrum` says that the step's outputs are uncorrelated, with these variances.
    pub fn after(
        &self,
        step: Arc<Step>,
        spectrum: Option<Vec<f64>>,
        components: Option<usize>,
    ) -> Result<Self> {
        let width = step.check(self.width())?;
        let is_variance = |value: &f64| (0.0..f64::INFINITY).contains(value);
        if spectrum.as_ref().is_some_and(|all| all.len() != width || !all.iter().all(is_variance)) {
            return Err(Error::Invalid(format!(
                "variance must be {width} finite numbers, none negative"
            )));
        }
        let mut steps = self.steps.clone();
        let seen = Seen { table: &self.table, map: &self.map, magnitudes: &self.magnitudes };
        let (mut known, magnitudes) = match step.as_affine() {
            Some(affine) if affine.linear.is_none() => {
                steps.push(step.clone());
                let own = Fused::new(affine, width);
                return Ok(Self {
                    table: self.table.clone(),
                    steps,
                    map: if self.steps.is_empty() { own } else { self.map.clone().then(own) },
                    shift: self.shift.clone(),
                    magnitudes: self.magnitudes.clone(),
                    earlier_needs_f64: self.earlier_needs_f64,
                    decompositions: Default::default(),
                });
            }
            Some(affine) => carry::through_matrix(&seen, affine, spectrum)?,
            None => {
                let (properties, is_raw) = (step.properties(), self.steps.is_empty());
                let is_derived = self.table.peek(|known| known.inherited.is_some());
                let can_read = !matches!(self.table.origin, Origin::Gone);
                if can_read
                    && (is_derived || !(properties.is_per_column || properties.confines_missing))
                {
                    // This also refuses NaN while it is still in its own column.
                    self.table.statistics()?;
                }
                let mut known = Known::default();
                let statistics = self.table.peek(|known| known.statistics.clone());
                if let Some(statistics) = statistics.filter(|_| is_derived || !is_raw) {
                    steps.extend(carry::pin_constants(&seen, &statistics).map(Arc::new));
                    known.inherited = carry::through_nonlinear(&seen, &statistics, &step);
                }
                let is_exact = properties.is_exact
                    && is_raw
                    && matches!(self.magnitudes, Magnitudes::Deviations);
                (known, if is_exact { Magnitudes::Deviations } else { Magnitudes::Values })
            }
        };
        let mut steps = [self.after_table(&steps), vec![step]].concat();
        let stored = self.has_sparse_input().then(|| StoredMap::new(&steps, width)).flatten();
        let shift =
            stored.filter(|map| !map.keeps_zeros() && map.can_shift()).map(|map| map.implicit);
        if let Some(shift) = &shift {
            steps.push(Arc::new(Step::Affine(Affine {
                center: Some(shift.clone()),
                ..Affine::default()
            })));
            // The rows are rounded at the size that they had before the shift.
            for (tolerance, &shift) in known.inherited.iter_mut().flatten().zip(shift) {
                *tolerance = tolerance.max(round_off(f64::EPSILON, shift));
            }
        }
        let (origin, known) = (self.table.origin.clone(), Mutex::new(known));
        let table =
            Table { width, components, origin, steps, known, passes: self.table.passes.clone() };
        let next = Self::of_table(table, magnitudes, self.needs_f64());
        let Some(shift) = shift else { return Ok(next) };
        let back = Affine { offset: Some(shift.clone()), ..Affine::default() };
        let (map, steps) = (Fused::new(&back, width), vec![Arc::new(Step::Affine(back))]);
        Ok(Self { map, steps, shift: Some(shift.into()), ..next })
    }

    /// The steps from the input through the table's `own`, without a shift and its undoing.
    fn after_table(&self, own: &[Arc<Step>]) -> Vec<Arc<Step>> {
        let (before, pair) = (&self.table.steps, usize::from(self.shift.is_some()));
        [&before[..before.len() - pair], &own[pair..]].concat()
    }

    pub fn width(&self) -> usize {
        self.table.width
    }

    /// The number of rows whose weight is above 0.
    pub fn count(&self) -> Result<usize> {
        let of_rows = self.table.input_rows().map(Rows::count);
        of_rows.map_or_else(|| Ok(self.table.statistics()?.count), Ok)
    }

    /// (Σw)² / Σw².
    pub fn effective_count(&self) -> Result<f64> {
        match self.table.input_rows() {
            Some(rows) if !rows.is_weighted() => Ok(rows.count() as f64),
            _ => Ok(self.table.statistics()?.effective_count),
        }
    }

    /// Each row's relative weight, if the rows are at hand and have weights.
    pub fn weights(&self) -> Result<Option<Vec<f64>>> {
        let Some(rows) = self.table.input_rows() else { return Ok(None) };
        let length = rows.source.n_rows();
        memory::require(2.0 * length as f64, || "Copying the weights".into(), memory::RAISE)?;
        Ok(rows.weights(0..length, &mut Default::default())?.map(|weights| weights.to_vec()))
    }

    /// The rows as this stage sees them. `purpose` names what is impossible without them.
    pub fn rows(&self, purpose: &'static str) -> Result<Rows> {
        match self.table.input_rows() {
            Some(rows) if !self.steps.is_empty() => rows.after(&self.after_table(&self.steps)),
            _ => self.table.rows(purpose),
        }
    }

    /// The moments of the latest pass, before any per-column steps, if there has been one.
    pub fn accumulated(&self) -> Option<Arc<Moments>> {
        let mut moments = self.table.peek(|known| known.accumulated.clone())?;
        if let Some(shift) = &self.shift {
            let Moments { origin, minimum, maximum, .. } = Arc::make_mut(&mut moments);
            for values in [origin, minimum, maximum] {
                values.iter_mut().zip(shift.iter()).for_each(|(value, shift)| *value += shift);
            }
        }
        Some(moments)
    }

    pub fn has_sparse_input(&self) -> bool {
        self.table.input_rows().is_some_and(|rows| rows.source.sparse().is_some())
    }

    pub fn is_uncorrelated(&self) -> bool {
        self.table.is_uncorrelated()
    }

    /// Fails at the first missing value, which the figures of single columns pass over.
    pub fn refuse_missing(&self) -> Result<()> {
        self.table.statistics().map(drop)
    }

    /// The number of values in each column that are not missing.
    pub fn observed_counts(&self) -> Result<Vec<f64>> {
        self.table.observed_counts()
    }

    pub fn mean(&self) -> Result<Vec<f64>> {
        Ok(carry::mean_after(&self.map, &*self.table.observed_statistics()?))
    }

    /// With divisor n − 1, and exactly 0 for a constant column.
    pub fn variance(&self) -> Result<Vec<f64>> {
        let variance = carry::scaled(&self.table.observed_statistics()?.variance, &self.map.scale);
        if all_finite(&variance) {
            return Ok(variance);
        }
        Err(Error::Range { column: variance.iter().take_while(|own| own.is_finite()).count() })
    }

    /// The minimum and the maximum of each column.
    pub fn extremes(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let (minimum, maximum) = self.table.extremes()?;
        if maximum.contains(&crate::moments::UNKNOWN_EXTREME) {
            return Err(Error::RowsGone("the minimum and maximum"));
        }
        let Fused { center, scale, offset, .. } = &self.map;
        let ends = |i: usize| {
            let [low, high] =
                [minimum[i], maximum[i]].map(|end| (end - center[i]) * scale[i] + offset[i]);
            (low.min(high), low.max(high))
        };
        Ok((0..self.width()).map(ends).unzip())
    }

    fn live_scale(&self) -> Result<Vec<f64>> {
        self.refuse_missing()?;
        let mut scale = self.variance()?;
        for (own, &factor) in scale.iter_mut().zip(&self.map.scale) {
            *own = if *own > 0.0 { factor } else { 0.0 };
        }
        Ok(scale)
    }

    /// With divisor n − 1.
    pub fn covariance(&self) -> Result<Array2<f64>> {
        let width = self.width();
        memory::require(
            2.0 * (width as f64).powi(2),
            || format!("The covariance of {width} columns"),
            "Use fewer columns, or put a PCA with a count of components before this stage.",
        )?;
        if self.is_uncorrelated() {
            return Ok(Array2::from_diag(&ndarray::Array1::from(self.variance()?)));
        }
        let covariance = self.table.covariance(Precision::Single)?;
        Ok(mirrored(covariance.upper(&(0..width).collect::<Vec<_>>(), &self.live_scale()?)?))
    }

    fn solve<R>(&self, centred: bool, ask: impl FnOnce(&mut Pca) -> Result<R>) -> Result<R> {
        let slot = &self.decompositions[usize::from(centred)];
        // Taken out while it works, so that an interrupt cannot leave it half-updated.
        let earlier = lock(slot).take();
        let mut pca = match earlier {
            Some(pca) => pca,
            None => {
                let (scale, statistics) = (self.live_scale()?, self.table.statistics()?);
                let mean = (!centred).then(|| carry::pinned_mean(&self.map, &statistics));
                Pca::new(Problem::new(self.table.clone(), scale, mean)?)
            }
        };
        let answer = ask(&mut pca)?;
        *lock(slot) = Some(pca);
        Ok(answer)
    }

    /// The largest eigenvalues of the covariance, or of the uncentred second moments: at least
    /// `count` of the min(n, p), and as many more as came for free.
    pub fn eigenvalues(&self, count: usize, centred: bool) -> Result<Vec<f64>> {
        self.solve(centred, |pca| pca.values(count))
    }

    /// The `count` largest eigenvalues, with their vectors.
    pub fn eigen(&self, count: usize, centred: bool) -> Result<Eigen> {
        self.solve(centred, |pca| pca.pairs(count))
    }

    /// The sum of the eigenvalues after the first `count`.
    pub fn dropped_variance(&self, count: usize, centred: bool) -> Result<f64> {
        self.solve(centred, |pca| pca.dropped_variance(count))
    }

    /// The name of the solver that has answered, if one has.
    pub fn solver(&self) -> Option<&'static str> {
        self.decompositions.iter().find_map(|pca| lock(pca).as_ref()?.solver())
    }

    /// How often the fit has read the rows so far, for their moments or for a solver.
    pub fn passes(&self) -> usize {
        self.table.passes.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Whether every input column is known to be `f32` or narrower.
    pub fn is_single(&self) -> bool {
        self.table.peek(|known| {
            known.statistics.as_ref().is_some_and(|all| all.precision == Precision::Single)
        })
    }

    /// Whether the steps so far magnify `f32` rounding enough to show in their result.
    pub fn needs_f64(&self) -> bool {
        let statistics = self.table.peek(|known| known.statistics.clone());
        let Some(statistics) =
            statistics.filter(|_| !matches!(self.magnitudes, Magnitudes::Deviations))
        else {
            return self.earlier_needs_f64;
        };
        let too_coarse = |(column, &variance): (usize, &f64)| {
            variance > 0.0
                && self.magnitudes.square(&statistics, column) > F32_AMPLIFICATION * variance
        };
        self.earlier_needs_f64 || statistics.variance.iter().enumerate().any(too_coarse)
    }
}
