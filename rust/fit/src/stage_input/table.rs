//! Rows at a point of a pipeline where their columns were last mixed or mapped nonlinearly.
//!
//! A table reads its rows as late and as seldom as it can, and keeps what it has learnt.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use eigenpipe_runtime::Error::NonFinite;
use eigenpipe_runtime::Step;

use crate::data::{CompactRows, Rows};
use crate::moments::{
    Covariance, Moments, ObservedMoments, Statistics, StreamingMoments, accumulate,
};
use crate::parallel::lock;
use crate::precision::Precision;
use crate::{Error, Result, pca};

/// Where a pipeline's input is.
#[derive(Clone)]
pub enum Origin {
    Rows(Rows),
    /// Elsewhere. The caller answers [`Error::RowsGone`] by supplying a pass over them.
    Remote,
    /// Only its moments are left.
    Gone,
}

pub struct Table {
    pub width: usize,
    /// The number of components that the stages ahead expect to ask for, if any.
    pub components: Option<usize>,
    pub origin: Origin,
    /// From the input to here.
    pub steps: Vec<Arc<Step>>,
    pub known: Mutex<Known>,
    /// The passes that moments and solvers have taken, in this table and in the others of its fit.
    pub passes: Arc<AtomicUsize>,
}

#[derive(Default)]
pub struct Known {
    /// The input after the steps.
    pub rows: Option<Rows>,
    /// Where those are gone but were few: stand-ins with mean 0 and their covariance.
    pub centred_rows: Option<Rows>,
    pub statistics: Option<Arc<Statistics>>,
    pub covariance: Option<Covariance>,
    /// The latest pass over these very rows.
    pub accumulated: Option<Arc<Moments>>,
    /// What stands in for `statistics` and `accumulated` where values are missing.
    pub observed: Option<Arc<ObservedMoments>>,
    /// The rank tolerances that reach these columns, where their own values do not tell.
    pub inherited: Option<Vec<f64>>,
    /// Whether the covariance is known to be diagonal.
    pub uncorrelated: bool,
}

impl Table {
    /// Looks at what is known without reading any row.
    pub fn peek<R>(&self, look: impl FnOnce(&Known) -> R) -> R {
        look(&lock(&self.known))
    }

    pub fn input_rows(&self) -> Option<&Rows> {
        if let Origin::Rows(rows) = &self.origin { Some(rows) } else { None }
    }

    /// `purpose` names what is impossible without them.
    pub fn rows(&self, purpose: &'static str) -> Result<Rows> {
        if let Some(rows) = self.peek(|known| known.rows.clone()) {
            return Ok(rows);
        }
        let rows = self.input_rows().ok_or(Error::RowsGone(purpose))?.after(&self.steps)?;
        Ok(lock(&self.known).rows.insert(rows).clone())
    }

    /// Takes in a pass that was made elsewhere.
    pub fn supply(&self, stream: &StreamingMoments) -> Result<()> {
        let stream = stream.flushed()?;
        let centred_rows = stream.centred_rows()?;
        let mut known = lock(&self.known);
        known.centred_rows = centred_rows.or(known.centred_rows.take());
        known.learn(stream.moments().clone())
    }

    /// Takes what `find` finds, after a pass over the rows if it finds nothing at first.
    fn find_or_accumulate<R>(
        &self,
        purpose: &'static str,
        products: Option<Precision>,
        find: impl Fn(&Known) -> Option<R>,
    ) -> Result<R> {
        if let Some(found) = self.peek(&find) {
            return Ok(found);
        }
        let rows = self.rows(purpose)?;
        let planned = self.components.filter(|_| self.peek(|known| known.statistics.is_none()));
        // A table of co-occurrences costs little more than the means do.
        let comoments = products.is_some()
            || (planned.is_some() && CompactRows::of(&*rows.source).is_some())
            || planned.map_or(Ok(false), |count| pca::starts_from_covariance(&rows, count))?;
        let moments = accumulate(&rows, comoments, products.unwrap_or(Precision::Single))?;
        pca::Input::count_pass(self);
        let mut known = lock(&self.known);
        known.learn(Arc::new(moments))?;
        Ok(find(&known).expect("the pass accumulated it"))
    }

    pub fn statistics(&self) -> Result<Arc<Statistics>> {
        self.find_or_accumulate("the mean and variance", None, |known| known.statistics.clone())
    }

    /// What `complete` finds or, if a value is missing, what `observed` makes of the others.
    fn without_missing<R>(
        &self,
        complete: impl FnOnce() -> Result<R>,
        observed: impl FnOnce(&ObservedMoments) -> Result<R>,
    ) -> Result<R> {
        if let Some(moments) = self.peek(|known| known.observed.clone()) {
            return observed(&moments);
        }
        match complete() {
            Err(Error::Runtime(NonFinite { value, .. })) if value.is_nan() => {
                let moments = Arc::new(ObservedMoments::of(&self.rows("the mean and variance")?)?);
                lock(&self.known).observed = Some(moments.clone());
                observed(&moments)
            }
            found => found,
        }
    }

    /// Of each column's observed values. Unlike these, [`Table::statistics`] refuses NaN.
    pub fn observed_statistics(&self) -> Result<Arc<Statistics>> {
        self.without_missing(|| self.statistics(), |moments| moments.statistics().map(Arc::new))
    }

    /// The number of each column's observed values.
    pub fn observed_counts(&self) -> Result<Vec<f64>> {
        let complete = || Ok(vec![self.statistics()?.count as f64; self.width]);
        self.without_missing(complete, |moments| Ok(moments.counts()))
    }
}

impl pca::Input for Table {
    /// Of each column's observed values.
    fn extremes(&self) -> Result<(Vec<f64>, Vec<f64>)> {
        let complete = || {
            let find = |known: &Known| known.accumulated.clone();
            let moments = self.find_or_accumulate("the minimum and maximum", None, find)?;
            Ok((moments.minimum.clone(), moments.maximum.clone()))
        };
        self.without_missing(complete, |moments| Ok(moments.extremes()))
    }

    fn count_pass(&self) {
        self.passes.fetch_add(1, Ordering::Relaxed);
    }

    fn has_rows(&self) -> bool {
        self.input_rows().is_some() || self.peek(|known| known.centred_rows.is_some())
    }

    fn centrable_rows(&self) -> Result<Rows> {
        self.peek(|known| known.centred_rows.clone())
            .map_or_else(|| self.rows("this decomposition"), Ok)
    }

    fn centrable_statistics(&self) -> Result<Arc<Statistics>> {
        let mut statistics = self.statistics()?;
        if self.peek(|known| known.centred_rows.is_some()) {
            let Statistics { origin, offset, .. } = Arc::make_mut(&mut statistics);
            [origin, offset].into_iter().for_each(|mean| mean.fill(0.0));
        }
        Ok(statistics)
    }

    fn is_uncorrelated(&self) -> bool {
        self.peek(|known| known.uncorrelated)
    }

    fn has_covariance(&self) -> bool {
        self.peek(|known| known.covariance.is_some() || known.uncorrelated)
    }

    fn covariance(&self, products: Precision) -> Result<Covariance> {
        if let Some(rows) = self.peek(|known| known.centred_rows.clone()) {
            let moments = Arc::new(accumulate(&rows, true, Precision::Double)?);
            return Ok(Covariance { moments, spread: None });
        }
        let will_do = |covariance: &Covariance| {
            let is_best =
                covariance.moments.products == Precision::Double && covariance.spread.is_none();
            products == Precision::Single || is_best || self.input_rows().is_none()
        };
        self.find_or_accumulate("the covariance", Some(products), |known| {
            known.covariance.clone().filter(will_do)
        })
    }
}

impl Known {
    /// Takes in a pass. The first mean and variance stay, since stages have already used them.
    fn learn(&mut self, moments: Arc<Moments>) -> Result<()> {
        if self.statistics.is_none() {
            let mut statistics = Statistics::new(&moments)?;
            statistics.inherit(self.inherited.as_deref().unwrap_or_default());
            self.statistics = Some(Arc::new(statistics));
        }
        if moments.comoments.is_some() {
            self.covariance = Some(Covariance { moments: moments.clone(), spread: None });
        }
        self.accumulated = Some(moments);
        Ok(())
    }
}
