//! A source together with the weights of its rows.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::{Model, Real, Step, StoredMap};
use eigenpipe_simd::Buffer;

use super::weights::Weights;
use crate::data::{CompactRows, Mapped, Source, Sparse};
use crate::precision::Precision;
use crate::{Error, Result};

/// Values that a kernel may read past the end of a block: one vector of the widest kind.
pub(crate) const SLACK: usize = 16;

#[derive(Clone)]
pub struct Rows {
    pub source: Arc<dyn Source>,
    weights: Option<Weights>,
    /// If the source is some of the input's columns, which. Errors name those.
    columns: Option<Arc<[usize]>>,
    /// Sparse rows and the steps that make `source` of them, if it is not sparse itself.
    sparse_origin: Option<Arc<(Sparse, Vec<Arc<Step>>)>>,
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
        Self { source, weights: None, columns: None, sparse_origin: None }
    }

    /// # Errors
    /// Unless `weights` is one column with a finite, non-negative number for each row.
    pub fn weighted(source: Arc<dyn Source>, weights: Arc<dyn Source>) -> Result<Self> {
        Ok(Self { weights: Some(Weights::new(weights, source.n_rows())?), ..Self::new(source) })
    }

    /// The same weights on the rows as `model` maps them.
    pub fn mapped(&self, model: Model, precision: Precision) -> Self {
        self.with_source(Arc::new(Mapped { source: self.source.clone(), model, precision }))
    }

    /// The same weights on the rows as `steps` map them, in full precision and sparse if they can stay so.
    pub fn after(&self, steps: &[Arc<Step>]) -> Result<Self> {
        if let Some(Step::Branches(step)) = steps.first().map(|step| &**step)
            && let [only] = &step.branches[..]
            && step.inputs == self.width()
            && let Some(source) = self.source.select(&only.columns)
        {
            let columns = only.columns.iter().map(|&column| self.input_column(column)).collect();
            let rows = Self { columns: Some(columns), ..self.with_source(source) };
            return rows.after(&[&only.steps, &steps[1..]].concat());
        }
        let (rows, steps) =
            match self.source.sparse().map(|sparse| sparse.through(steps)).transpose()? {
                Some((sparse, rest)) => (self.with_source(Arc::new(sparse)), rest),
                None => (self.clone(), steps),
            };
        if steps.is_empty() {
            return Ok(rows);
        }
        let exact = steps.iter().all(|step| step.properties().is_exact);
        let precision = if exact { rows.source.precision() } else { Precision::Double };
        let sparse_origin = rows.source.sparse().map(|own| Arc::new((own.clone(), steps.to_vec())));
        let model = Model::new(rows.width(), steps.to_vec(), false)?;
        let rows = Self { sparse_origin, ..rows.mapped(model, precision) };
        let sparse = CompactRows::of(&*rows.source).map(|compact| compact.to_sparse());
        Ok(match sparse.transpose()?.flatten() {
            Some(sparse) => rows.with_source(Arc::new(sparse)),
            None => rows,
        })
    }

    /// The stored entries of sparse rows, and each column's value where nothing is stored.
    pub(crate) fn stored(&self) -> Result<Option<(Sparse, Vec<f64>)>> {
        let Some((sparse, steps)) = self.sparse_origin.as_deref() else {
            return Ok(self.source.sparse().map(|own| (own.clone(), vec![0.0; self.width()])));
        };
        let map = StoredMap::new(steps, sparse.n_columns());
        map.map(|map| Ok((sparse.mapped(&map, false)?, map.implicit))).transpose()
    }

    /// The same weights on other values.
    pub fn with_source(&self, source: Arc<dyn Source>) -> Self {
        assert_eq!(source.n_rows(), self.source.n_rows());
        Self {
            source,
            weights: self.weights.clone(),
            columns: self.columns.clone(),
            sparse_origin: None,
        }
    }

    /// The number of rows whose weight is above 0.
    pub fn count(&self) -> usize {
        self.weights.as_ref().map_or(self.source.n_rows(), |weights| weights.count)
    }

    pub fn width(&self) -> usize {
        self.source.n_columns()
    }

    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    pub(crate) fn are_unweighted_bytes(&self) -> bool {
        self.weights.is_none() && self.source.holds_bytes()
    }

    /// What the weights of a [`Block`] are relative to.
    pub fn weight_unit(&self) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.largest)
    }

    /// The relative weight of every row in `range`, zeros included, if the rows have weights.
    pub fn weights<'a>(
        &self,
        range: Range<usize>,
        buffer: &'a mut Buffer,
    ) -> Result<Option<&'a mut [f64]>> {
        self.weights.as_ref().map(|weights| weights.relative(range, buffer)).transpose()
    }

    pub fn read<'a, T: Real>(
        &'a self,
        range: Range<usize>,
        reader: &'a mut Reader,
    ) -> Result<Block<'a, T>> {
        let (width, mut rows) = (self.width(), range.len());
        let mut weights = self.weights(range.clone(), &mut reader.weights)?;
        let has_dropped = self.count() < self.source.n_rows()
            && weights.as_ref().is_some_and(|weights| weights.contains(&0.0));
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

    fn input_column(&self, column: usize) -> usize {
        self.columns.as_ref().and_then(|all| all.get(column).copied()).unwrap_or(column)
    }

    fn in_input(&self, mut error: Error) -> Error {
        use eigenpipe_runtime::Error::{NonFinite, UnknownLevel};
        if let Error::Runtime(NonFinite { column, .. } | UnknownLevel { column, .. }) = &mut error {
            *column = self.input_column(*column);
        }
        error
    }

    /// Fails at the first entry in `range` that is `bad`, passing over rows of weight 0.
    pub(crate) fn refuse(&self, range: Range<usize>, bad: impl Fn(f64) -> bool) -> Result<()> {
        let mut reader = Reader::default();
        for row in range {
            let block = self.read::<f64>(row..row + 1, &mut reader)?;
            if let Some(column) =
                block.values[..block.rows * self.width()].iter().position(|&value| bad(value))
            {
                // Groups move columns about, so only the model knows which input is to blame.
                if let Some((source, model)) =
                    self.source.mapping().filter(|own| own.1.has_lookup())
                {
                    let mut values = vec![0.0; source.n_columns()];
                    source.copy_rows(row..row + 1, &mut values)?;
                    model.explain(row, &values).map_err(|error| self.in_input(error.into()))?;
                }
                return Err(self.in_input(Error::non_finite(row, column, block.values[column])));
            }
        }
        Ok(())
    }
}
