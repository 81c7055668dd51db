//! Rows at a point of a pipeline where their columns were last mixed or bent.
//!
//! A table reads its rows as late and as seldom as it can, and keeps what it has learnt.

use std::sync::{Arc, Mutex, OnceLock};

use eigenpipe_runtime::Step;

use crate::data::Rows;
use crate::moments::{Covariance, Moments, Statistics, accumulate, check_count};
use crate::parallel::lock;
use crate::precision::Precision;
use crate::{Error, Result, pca};

pub struct Table {
    pub width: usize,
    /// The number of components that the stages ahead expect to ask for, if any.
    components: Option<usize>,
    /// The pipeline's input, and the steps from there to here.
    input: Option<Rows>,
    steps: Vec<Arc<Step>>,
    /// The input after those steps.
    rows: OnceLock<Rows>,
    known: Mutex<Known>,
}

#[derive(Default)]
pub struct Known {
    pub statistics: Option<Arc<Statistics>>,
    pub covariance: Option<Covariance>,
    /// The latest pass over these very rows.
    pub accumulated: Option<Arc<Moments>>,
    /// The input's rounding as it reaches these columns, where their own values do not tell.
    pub inherited_round_off: Option<Vec<f64>>,
    /// Whether the covariance is known to be diagonal.
    pub uncorrelated: bool,
}

impl Table {
    pub fn of_rows(rows: Rows, components: Option<usize>) -> Result<Self> {
        check_count(rows.count())?;
        Ok(Self {
            width: rows.width(),
            components,
            input: Some(rows),
            steps: Vec::new(),
            rows: OnceLock::new(),
            known: Mutex::default(),
        })
    }

    pub fn of_summary(summary: Arc<Moments>) -> Result<Self> {
        let mut known = Known::default();
        let width = summary.width();
        known.learn(summary)?;
        Ok(Self {
            width,
            components: None,
            input: None,
            steps: Vec::new(),
            rows: OnceLock::new(),
            known: Mutex::new(known),
        })
    }

    /// The table that `steps` make of this one.
    pub fn after(
        &self,
        steps: Vec<Arc<Step>>,
        width: usize,
        components: Option<usize>,
        known: Known,
    ) -> Self {
        let steps = self.steps.iter().cloned().chain(steps).collect();
        Self {
            width,
            components,
            input: self.input.clone(),
            steps,
            rows: OnceLock::new(),
            known: Mutex::new(known),
        }
    }

    pub fn has_rows(&self) -> bool {
        self.input.is_some()
    }

    pub fn has_sparse_input(&self) -> bool {
        self.input.as_ref().is_some_and(|rows| rows.source.sparse().is_some())
    }

    pub fn count(&self) -> Result<usize> {
        self.input.as_ref().map_or_else(|| Ok(self.statistics()?.count), |rows| Ok(rows.count()))
    }

    /// The rows after `more` steps. `purpose` names what is impossible without them.
    pub fn rows_after(&self, more: &[Arc<Step>], purpose: &'static str) -> Result<Rows> {
        if more.is_empty() {
            return self.rows(purpose);
        }
        let steps: Vec<_> = self.steps.iter().chain(more).cloned().collect();
        self.input.as_ref().ok_or(Error::RowsGone(purpose))?.after(&steps)
    }

    pub fn rows(&self, purpose: &'static str) -> Result<Rows> {
        if let Some(rows) = self.rows.get() {
            return Ok(rows.clone());
        }
        let rows = self.input.as_ref().ok_or(Error::RowsGone(purpose))?.after(&self.steps)?;
        Ok(self.rows.get_or_init(|| rows).clone())
    }

    /// Looks at what is known without reading any row.
    pub fn peek<R>(&self, look: impl FnOnce(&Known) -> R) -> R {
        look(&lock(&self.known))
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
        let comoments = products.is_some()
            || planned
                .map_or(Ok(false), |components| pca::starts_from_covariance(&rows, components))?;
        let summary = accumulate(&rows, comoments, products.unwrap_or(Precision::Single))?;
        let mut known = lock(&self.known);
        known.learn(Arc::new(summary))?;
        Ok(find(&known).expect("the pass accumulated it"))
    }

    pub fn statistics(&self) -> Result<Arc<Statistics>> {
        self.find_or_accumulate("the mean and variance", None, |known| known.statistics.clone())
    }

    /// A summary with the minimum and maximum.
    pub fn accumulated(&self) -> Result<Arc<Moments>> {
        self.find_or_accumulate("the minimum and maximum", None, |known| known.accumulated.clone())
    }

    /// The covariance, from products of at least this precision if the rows are still there.
    pub fn covariance(&self, products: Precision) -> Result<Covariance> {
        let will_do = |covariance: &Covariance| {
            let is_best =
                covariance.summary.products == Precision::Double && covariance.spread.is_none();
            products == Precision::Single || is_best || !self.has_rows()
        };
        self.find_or_accumulate("the covariance", Some(products), |known| {
            known.covariance.clone().filter(will_do)
        })
    }
}

impl Known {
    /// Takes in a pass. The first mean and variance stay, since stages have already used them.
    fn learn(&mut self, summary: Arc<Moments>) -> Result<()> {
        if self.statistics.is_none() {
            let mut statistics = Statistics::new(&summary)?;
            if let Some(round_off) = self.inherited_round_off.take() {
                statistics.round_off = round_off;
                statistics.drop_noise(&vec![0.0; summary.width()]);
            }
            self.statistics = Some(Arc::new(statistics));
        }
        if summary.comoments.is_some() {
            self.covariance = Some(Covariance { summary: summary.clone(), spread: None });
        }
        self.accumulated = Some(summary);
        Ok(())
    }
}
