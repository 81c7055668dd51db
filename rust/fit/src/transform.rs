//! Maps the rows of any source through a model, in parallel.

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Fused, Model, Real, Step, StoredMap};
use eigenpipe_simd::Buffer;
use eigenpipe_simd::elementwise::all_finite;
use eigenpipe_simd::elementwise::largest_magnitude;
use once_cell::race::OnceBox;

use crate::data::{Source, map_rows, sparse};
use crate::{Error, Result, memory, parallel};

/// A model, with what applying it to sparse rows needs worked out once.
pub struct Applier {
    pub model: Arc<Model>,
    folded: OnceBox<Option<(Option<StoredMap>, Fused)>>,
    /// The model without its last step, which quantizes.
    unquantized: OnceBox<Self>,
}

impl Applier {
    pub fn new(model: Arc<Model>) -> Self {
        Self { model, folded: OnceBox::new(), unquantized: OnceBox::new() }
    }

    /// Fails unless there is room to pack the weights for `T`, and to map blocks of `rows`.
    #[inline]
    pub fn reserve<T: Real>(&self, rows: usize) -> Result<()> {
        let model = &*self.model;
        let weights = if model.is_compiled::<T>() { 0 } else { 5 * model.size() };
        let blocks = 4 * rows.min(96) * (model.n_inputs() + model.n_outputs());
        if weights + blocks < 1 << 17 {
            return Ok(());
        }
        memory::require((weights + blocks) as f64, || "Applying the model".into(), memory::RAISE)
    }

    /// As [`apply`], at the cost of the stored entries alone if `source` is sparse.
    pub fn apply<T: Real>(&self, source: &dyn Source, out: &mut [T]) -> Result<()> {
        let model = &*self.model;
        let fits = source.n_columns() == model.n_inputs()
            && out.len() == source.n_rows() * model.n_outputs();
        if let Some(stored) = source.sparse().filter(|_| fits)
            && let Some((leading, map)) = self.folded.get_or_init(|| Box::new(fold(model)))
        {
            let mapped = leading.as_ref().map(|own| stored.mapped(own, true)).transpose()?;
            sparse::project(&mapped.as_ref().unwrap_or(stored).less(&map.center)?, map, out)?;
            // Otherwise the dense path finds the entry that is to blame.
            if all_finite(out) {
                return Ok(());
            }
        }
        apply(model, source, out)
    }

    /// As [`Applier::apply`], for a model that ends by quantizing, with a byte for each output.
    pub fn quantize<T: Real>(&self, source: &dyn Source, out: &mut [u8]) -> Result<()> {
        let model = &*self.model;
        if source.sparse().is_some()
            && let [before @ .., last] = model.steps()
        {
            // The scores of sparse rows cost far less than those rows would when dense.
            let scores = Model::new(model.n_inputs(), before.to_vec(), model.needs_f64())?;
            let (width, rows) = (scores.n_outputs(), source.n_rows());
            let job = || "Quantizing sparse rows".into();
            memory::require(rows as f64 * width as f64, job, "Use transform_batches.")?;
            let mut floats = vec![T::zero(); rows * width];
            let applier = self.unquantized.get_or_init(|| Box::new(Self::new(Arc::new(scores))));
            applier.apply(source, &mut floats)?;
            let last = Model::new(width, vec![last.clone()], false)?;
            return Ok(last.quantize(&floats, out)?);
        }
        in_tasks::<T, u8>(model, source, out, |first, buffer, out| {
            model.quantize_with(out, |at, floats: &mut [T]| {
                map_rows(model, source, first + at, true, buffer, floats)
            })
        })
    }
}

/// The steps that map stored entries, and the rest as one matrix and offset, if they are one.
///
/// The rest takes entries less what zeros have become, which are 0 where nothing is stored.
fn fold(model: &Model) -> Option<(Option<StoredMap>, Fused)> {
    let (steps, width) = (model.steps(), model.n_inputs());
    let (count, leading) = StoredMap::leading(steps, width, |_, map| map.can_shift()).unzip();
    let offset = leading.as_ref().filter(|own| !own.keeps_zeros()).map(|own| own.implicit.clone());
    let back =
        offset.map(|offset| Step::Affine(Affine { offset: Some(offset), ..Affine::default() }));
    let rest = back.map(Arc::new).into_iter().chain(steps[count.unwrap_or(0)..].iter().cloned());
    Some((leading, fold_center(Model::new(width, rest.collect(), false).ok()?.as_affine()?)?))
}

/// Moves a dense map's centre into its offset, except where that would cancel many digits.
fn fold_center(mut map: Fused) -> Option<Fused> {
    let matrix = map.matrix.as_ref()?;
    let sizes: Vec<f64> = map
        .center
        .iter()
        .enumerate()
        .map(|(column, center)| center.abs() * largest_magnitude(matrix.row(column)))
        .collect();
    let median = *sizes.clone().select_nth_unstable_by(sizes.len() / 2, f64::total_cmp).1;
    let most = if median > 0.0 { (1e6 * median).min(1e3) } else { 1e3 };
    let moved: Vec<f64> = map
        .center
        .iter()
        .zip(&sizes)
        .map(|(&center, &size)| if size > most { 0.0 } else { -center })
        .collect();
    map.offset = map.at_deviation(&moved);
    map.center.iter_mut().zip(moved).for_each(|(center, moved)| *center += moved);
    Some(map)
}

/// Maps every row of `source` through `model` into the row-major `out`, in parallel.
///
/// # Errors
/// Those of [`Model::transform`], for the first bad row.
pub fn apply<T: Real>(model: &Model, source: &dyn Source, out: &mut [T]) -> Result<()> {
    in_tasks::<T, T>(model, source, out, |first, buffer, out| {
        map_rows(model, source, first, true, buffer, out)
    })
}

/// Spreads the rows over the threads. `map` fills a part of `out`, from the first row that it is for.
fn in_tasks<T: Real, Out: Send>(
    model: &Model,
    source: &dyn Source,
    out: &mut [Out],
    map: impl Fn(usize, &mut Buffer, &mut [Out]) -> Result<()> + Sync,
) -> Result<()> {
    let (rows, inputs, outputs) = (source.n_rows(), model.n_inputs(), model.n_outputs());
    if source.n_columns() != inputs || out.len() != rows * outputs {
        return Err(Error::Invalid(format!(
            "the model maps {inputs} columns to {outputs}, which does not fit these arrays"
        )));
    }
    let block_rows = model.block_rows::<T>();
    let row_cycles = model.row_cycles::<T>();
    // Long tasks keep threads off each other's pages of output, and a few of them balance the load.
    let longest = ((4 << 20) / (outputs * size_of::<T>())).min((2e7 / row_cycles) as usize);
    let even_share = rows.div_ceil(
        (rows / (2 * block_rows))
            .clamp(1, 8 * parallel::count())
            .next_multiple_of(parallel::count()),
    );
    let task_rows = longest.next_multiple_of(block_rows).min(even_share).max(1).next_multiple_of(4);
    let tasks = out.chunks_mut(task_rows * outputs).enumerate();
    parallel::for_each(tasks, rows as f64 * row_cycles, |buffer: &mut Buffer, (task, out)| {
        map(task * task_rows, buffer, out)
    })
}
