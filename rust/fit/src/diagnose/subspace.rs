//! How far rows lie within a PCA's subspace (Hotelling's T²) and from it (Q).

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::{Affine, Linear, Matrix, Model, Real, Step};
use eigenpipe_simd::Buffer;
use eigenpipe_simd::elementwise::{all_finite, subtract};
use once_cell::race::OnceBox;

use super::Distances;
use super::incomplete::{Incomplete, Work};
use super::squares::{F32_RANGE, by_residuals, by_subtraction, weighted_squares};
use super::stored::{ZeroRow, measure_sparse};
use crate::data::{Source, Sparse};
use crate::precision::Precision;
use crate::{Error, Result, parallel};

/// Rows are read in chunks of about this size, which stay in cache for a second look.
const CHUNK_BYTES: usize = 128 << 10;

/// The kept axes of a PCA, with the steps that lead to it.
pub struct Subspace {
    /// From rows to their deviations from the centre, as the PCA sees them.
    deviations: Model,
    /// From rows to their scores.
    scores: Model,
    /// From scores back to deviations.
    restored: Model,
    /// One over each score's deviation, or 0 for a null component.
    weights: Vec<f64>,
    /// Whether the axes span every direction, so that no residual is left.
    is_complete: bool,
    suits_f32: bool,
    from_zero: OnceBox<Option<ZeroRow>>,
    /// Present if the steps fill missing values.
    incomplete: Option<Incomplete>,
}

#[derive(Default)]
struct Scratch {
    rows: Buffer,
    scores: Buffer,
    parts: [Buffer; 3],
    work: Work,
}

impl Subspace {
    /// `before` leads from `n_inputs` columns to their deviations. The columns of `axes` are
    /// orthonormal or zero, and have these `variances`.
    ///
    /// # Errors
    /// If the shapes disagree.
    pub fn new(
        n_inputs: usize,
        before: Vec<Arc<Step>>,
        axes: Matrix,
        variances: &[f64],
        needs_f64: bool,
    ) -> Result<Self> {
        if variances.len() != axes.columns() {
            return Err(Error::Invalid("there must be one variance for each axis".into()));
        }
        let size = axes.values().len()
            + before.iter().map(|step| step.size_and_work(n_inputs).0).sum::<usize>();
        crate::memory::require(
            8.0 * size as f64,
            || "Measuring rows against the model".into(),
            crate::memory::RAISE,
        )?;
        let weight = |&variance: &f64| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 };
        let weights: Vec<f64> = variances.iter().map(weight).collect();
        let dimensions: f64 = axes.values().iter().map(|entry| entry * entry).sum();
        let is_complete = dimensions > axes.rows() as f64 - 0.5;
        // Any other step rounds values at their own size, which may dwarf the residual.
        let only_scales =
            before.iter().all(|step| step.as_affine().is_some_and(|map| map.linear.is_none()));
        let suits_f32 = only_scales
            && !needs_f64
            && weights.iter().all(|weight| *weight == 0.0 || F32_RANGE.contains(weight));

        let linear = Some(Linear { matrix: axes, inverse: None });
        let rotation = Arc::new(Step::Affine(Affine { linear, ..Affine::default() }));
        let deviations = Model::new(n_inputs, before, false)?;
        let steps = [deviations.steps(), std::slice::from_ref(&rotation)].concat();
        Ok(Self {
            scores: Model::new(n_inputs, steps, false)?,
            restored: Model::new(deviations.n_outputs(), vec![rotation], false)?.inverse()?,
            deviations,
            weights,
            is_complete,
            suits_f32,
            from_zero: OnceBox::new(),
            incomplete: None,
        })
    }

    /// Measures a row with missing values by its observed entries, and not as it was filled.
    ///
    /// `origins` has, for each column that the PCA sees, the input that it is missing with.
    ///
    /// # Errors
    /// If the shapes disagree.
    pub fn by_observed(
        mut self,
        origins: Vec<Option<usize>>,
        variances: &[f64],
        column_variances: Option<&[f64]>,
    ) -> Result<Self> {
        let inputs = self.scores.n_inputs();
        self.incomplete =
            Some(Incomplete::new(inputs, origins, self.axes(), variances, column_variances)?);
        Ok(self)
    }

    /// Gives `take` the position, T², Q and residuals of each of `rows` that has missing values.
    fn each_incomplete(
        &self,
        source: &dyn Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
        mut take: impl FnMut(usize, [f64; 2], &[f64]),
    ) -> Result<()> {
        let Some(incomplete) = &self.incomplete else { return Ok(()) };
        if let Some(sparse) = source.sparse() {
            let mut widened = Vec::new();
            if rows.clone().all(|row| all_finite(sparse.row(row, &mut widened).1)) {
                return Ok(());
            }
        }
        let values = read::<f64>(source, rows.clone(), &mut scratch.rows)?;
        if all_finite(values) {
            return Ok(());
        }
        let deviations = scratch.parts[0].take(rows.len() * self.width());
        self.deviations.transform_unchecked(values, deviations)?;
        let pairs = values.chunks(source.n_columns()).zip(deviations.chunks_mut(self.width()));
        for (at, (row, deviations)) in pairs.enumerate() {
            if let Some(both) = incomplete.measure(self.axes(), row, deviations, &mut scratch.work)
            {
                take(at, both, deviations);
            }
        }
        Ok(())
    }

    /// The number of columns that the PCA sees.
    pub fn width(&self) -> usize {
        self.deviations.n_outputs()
    }

    /// Measures `rows` of `source` in one parallel pass. A row measures the same in any batch.
    ///
    /// # Errors
    /// Those of [`Model::transform`], for the first bad row.
    pub fn distances(&self, source: &dyn Source, rows: Range<usize>, out: Distances) -> Result<()> {
        self.check(source, &rows)?;
        assert!([out.t2.len(), out.q.len()].iter().all(|length| [0, rows.len()].contains(length)));
        let stored = source.sparse().map(|sparse| self.stored(sparse)).transpose()?.flatten();
        let is_f32 = self.suits_f32 && source.precision() == Precision::Single;
        let (height, row_cycles) =
            if is_f32 { self.pace::<f32>(source) } else { self.pace::<f64>(source) };
        let task_rows = ((2e6 / row_cycles) as usize).max(1).next_multiple_of(height);
        let cycles = rows.len() as f64 * row_cycles;
        parallel::for_each(out.split(rows, task_rows), cycles, |scratch, (rows, out)| {
            out.split(rows, height).try_for_each(|(rows, mut out)| {
                match &stored {
                    Some((sparse, zero)) => {
                        measure_sparse(
                            zero,
                            self.axes(),
                            &self.weights,
                            sparse,
                            rows.clone(),
                            &mut out,
                        );
                    }
                    None if is_f32 => {
                        self.measure::<f32>(source, rows.clone(), &mut out, scratch)?
                    }
                    None => self.measure_f64(source, rows.clone(), &mut out, scratch)?,
                }
                self.mend(source, rows.clone(), &mut out, scratch)?;
                self.each_incomplete(source, rows, scratch, |at, [t2, q], _| {
                    out.t2.get_mut(at).into_iter().for_each(|out| *out = t2);
                    out.q.get_mut(at).into_iter().for_each(|out| *out = q);
                })
            })
        })
    }

    /// Writes what the axes leave of each of `rows`, or its squares, to the row-major `out`.
    ///
    /// # Errors
    /// Those of [`Model::transform`], for the first bad row.
    pub fn residuals(
        &self,
        source: &dyn Source,
        rows: Range<usize>,
        squared: bool,
        out: &mut [f64],
    ) -> Result<()> {
        self.check(source, &rows)?;
        assert_eq!(out.len(), rows.len() * self.width());
        let (height, row_cycles) = self.pace::<f64>(source);
        let tasks = rows.clone().step_by(height).zip(out.chunks_mut(height * self.width()));
        let cycles = rows.len() as f64 * row_cycles;
        parallel::for_each(tasks, cycles, |scratch: &mut Scratch, (first, out)| {
            let rows = first..first + out.len() / self.width();
            let (values, scores) =
                self.score::<f64>(source, rows.clone(), &mut scratch.rows, &mut scratch.scores)?;
            if self.is_complete {
                out.fill(0.0);
            } else {
                let [deviations, restored, _] = &mut scratch.parts;
                let deviations = deviations.take(out.len());
                self.deviations.transform_unchecked(values, deviations)?;
                self.leave(deviations, scores, restored, out)?;
            }
            let finish = |residual: f64| if squared { residual * residual } else { residual };
            out.iter_mut().for_each(|residual| *residual = finish(*residual));
            refuse_overflow(out, self.width(), first)?;
            self.each_incomplete(source, rows, scratch, |at, _, residuals| {
                let row = out[at * self.width()..].iter_mut().zip(residuals);
                row.for_each(|(out, &residual)| *out = finish(residual));
            })
        })
    }

    fn check(&self, source: &dyn Source, rows: &Range<usize>) -> Result<()> {
        if source.n_columns() == self.scores.n_inputs() && rows.end <= source.n_rows() {
            return Ok(());
        }
        Err(Error::Invalid("the rows do not fit the model".into()))
    }

    fn axes(&self) -> &Matrix {
        let rotation =
            self.scores.steps().last().and_then(|step| step.as_affine()?.linear.as_ref());
        &rotation.expect("the scores end with the rotation").matrix
    }

    /// `sparse` after the steps that keep zeros, if those that remain only shift and scale.
    fn stored(&self, sparse: &Sparse) -> Result<Option<(Sparse, &ZeroRow)>> {
        let (sparse, rest) = sparse.through(self.deviations.steps())?;
        let from_zero = || {
            let map = Model::new(sparse.n_columns(), rest.to_vec(), false).ok()?.as_affine()?;
            map.matrix.is_none().then(|| ZeroRow::new(map, self.axes()))
        };
        Ok(self.from_zero.get_or_init(|| Box::new(from_zero())).as_ref().map(|zero| (sparse, zero)))
    }

    /// The rows of a chunk, and roughly the cycles that a row takes.
    fn pace<T: Real>(&self, source: &dyn Source) -> (usize, f64) {
        let in_cache = CHUNK_BYTES / (source.n_columns().max(self.width()) * size_of::<T>());
        let height = in_cache.max(source.copy_height()).max(1);
        let cycles = self.scores.row_cycles::<T>() + self.deviations.row_cycles::<T>() + 20.0;
        (height.next_multiple_of(self.scores.block_rows::<T>()), cycles)
    }

    /// Reads and projects a chunk. Bad values are refused in `f64`, and flow through in `f32`.
    fn score<'a, T: Real>(
        &self,
        source: &'a dyn Source,
        rows: Range<usize>,
        copy: &'a mut Buffer,
        scores: &'a mut Buffer,
    ) -> Result<(&'a [T], &'a [T])> {
        let values = read::<T>(source, rows.clone(), copy)?;
        let scores = scores.take(rows.len() * self.weights.len());
        let next = source.ahead(rows.end..source.n_rows().min(rows.end + rows.len()));
        let projected = self.scores.transform_part(values, scores, !T::IS_F32, Some(next));
        projected.map_err(|error| Error::at_block(error, rows.start))?;
        Ok((values, scores))
    }

    /// `out` = the deviations less what their scores restore.
    fn leave<T: Real>(
        &self,
        deviations: &[T],
        scores: &[T],
        restored: &mut Buffer,
        out: &mut [T],
    ) -> Result<()> {
        let restored = restored.take(deviations.len());
        self.restored.transform_unchecked(scores, restored)?;
        subtract(deviations, restored, out);
        Ok(())
    }

    fn measure_f64(
        &self,
        source: &dyn Source,
        rows: Range<usize>,
        out: &mut Distances,
        scratch: &mut Scratch,
    ) -> Result<()> {
        self.measure::<f64>(source, rows.clone(), out, scratch)?;
        refuse_overflow(out.t2, 1, rows.start)?;
        refuse_overflow(out.q, 1, rows.start)
    }

    /// Measures again, densely and in `f64`, whatever a quicker way left without a finite value.
    fn mend(
        &self,
        source: &dyn Source,
        rows: Range<usize>,
        out: &mut Distances,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if all_finite(out.t2) && all_finite(out.q) {
            return Ok(());
        }
        let is_open =
            |values: &[f64], at: usize| values.get(at).is_some_and(|value| !value.is_finite());
        let mut open = (0..rows.len()).filter(|&at| is_open(out.t2, at) || is_open(out.q, at));
        let first = open.next().expect("some value is not finite");
        let span = first..open.next_back().unwrap_or(first) + 1;
        let [t2, q] =
            [&mut *out.t2, &mut *out.q].map(|all| all.get_mut(span.clone()).unwrap_or_default());
        let (mut f64_t2, mut f64_q) = (t2.to_vec(), q.to_vec());
        let rows = rows.start + span.start..rows.start + span.end;
        self.measure_f64(source, rows, &mut Distances { t2: &mut f64_t2, q: &mut f64_q }, scratch)?;
        let pairs = t2.iter_mut().chain(q).zip(f64_t2.into_iter().chain(f64_q));
        pairs.filter(|(quick, _)| !quick.is_finite()).for_each(|(quick, wide)| *quick = wide);
        Ok(())
    }

    /// Measures a chunk. What `T` is too coarse for comes out as NaN or infinity.
    fn measure<T: Real>(
        &self,
        source: &dyn Source,
        rows: Range<usize>,
        out: &mut Distances,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (values, scores) =
            self.score::<T>(source, rows, &mut scratch.rows, &mut scratch.scores)?;
        weighted_squares(scores, &self.weights, out.t2);
        if self.is_complete {
            out.q.fill(if all_finite(scores) { 0.0 } else { f64::NAN });
            return Ok(());
        }
        let (width, count, height) =
            (self.width(), self.weights.len(), self.scores.block_rows::<T>());
        let [deviations, restored, residuals] = &mut scratch.parts;
        let blocks = values.chunks(height * source.n_columns()).zip(scores.chunks(height * count));
        for (q, (values, scores)) in out.q.chunks_mut(height).zip(blocks) {
            let deviations = deviations.take(q.len() * width);
            self.deviations.transform_unchecked(values, deviations)?;
            if !by_subtraction(deviations, scores, q) {
                let residuals = residuals.take(deviations.len());
                self.leave(deviations, scores, restored, residuals)?;
                by_residuals(residuals, q);
            }
        }
        Ok(())
    }
}

/// The packed `rows`, in place if they can be.
fn read<'a, T: Real>(
    source: &'a dyn Source,
    rows: Range<usize>,
    copy: &'a mut Buffer,
) -> Result<&'a [T]> {
    let inputs = source.n_columns();
    if let Some(all) = source.packed_as::<T>() {
        return Ok(&all[rows.start * inputs..rows.end * inputs]);
    }
    let values = copy.take(rows.len() * inputs);
    source.copy_rows(rows, values)?;
    Ok(values)
}

fn refuse_overflow(values: &[f64], width: usize, first: usize) -> Result<()> {
    if all_finite(values) {
        return Ok(());
    }
    let row = first + values.iter().take_while(|value| value.is_finite()).count() / width;
    Err(eigenpipe_runtime::Error::Overflow { row }.into())
}
