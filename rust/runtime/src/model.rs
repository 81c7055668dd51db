use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use once_cell::race::OnceBox;

use crate::error::ensure;
use crate::explain::explain;
use crate::fuse::{Sweep, effective, fuse};
use crate::inputs::Input;
use crate::lower::{Slot, lower, split_tail};
use crate::program::{Program, Scratch, suits_f32};
use crate::step::{final_code, inverses, origin, restorable};
use crate::{Affine, Branches, Code, Error, Fused, Result, Step};
use eigenpipe_simd::elementwise::{all_finite, convert};
use eigenpipe_simd::{Ahead, Buffer, Real};

/// A fitted pipeline: its steps, fused into as few sweeps as pays.
///
/// A model never changes and can be shared between threads. A row's result is bitwise identical
/// alone and in a batch.
pub struct Model {
    n_inputs: usize,
    n_outputs: usize,
    steps: Vec<Arc<Step>>,
    needs_f64: bool,
    code: Option<Code>,
    size: usize,
    work: usize,
    /// `None` if `f32` rows must be computed in `f64`.
    f32_program: OnceBox<Option<Program<f32>>>,
    f64_program: OnceBox<Program<f64>>,
    inputs: OnceBox<Vec<Input>>,
}

#[derive(Default)]
struct Workspace {
    scratch: Scratch,
    widened_rows: Buffer,
    widened_out: Buffer,
}

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

impl Model {
    /// Chains `steps`. With `needs_f64`, `f32` rows are computed in `f64` and rounded at the end.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the steps do not fit together or hold a number that is not finite.
    pub fn new(n_inputs: usize, steps: Vec<Arc<Step>>, needs_f64: bool) -> Result<Self> {
        ensure!(n_inputs > 0, "a model needs at least one input column");
        let (mut n_outputs, mut size, mut work) = (n_inputs, 0, 0);
        for step in &steps {
            let (outputs, own) =
                (step.check(n_outputs)?, step.size_and_work(n_outputs.min(usize::MAX >> 8)));
            (n_outputs, size, work) = (outputs, size + own.0, work + own.1);
        }
        Ok(Self {
            n_inputs,
            n_outputs,
            code: final_code(&steps)?,
            steps,
            needs_f64,
            size,
            work,
            f32_program: OnceBox::new(),
            f64_program: OnceBox::new(),
            inputs: OnceBox::new(),
        })
    }

    pub fn n_inputs(&self) -> usize {
        self.n_inputs
    }

    pub fn n_outputs(&self) -> usize {
        self.n_outputs
    }

    /// The steps as they were learnt, before fusing.
    pub fn steps(&self) -> &[Arc<Step>] {
        &self.steps
    }

    /// Whether the fit found `f32` arithmetic too coarse for this model.
    pub fn needs_f64(&self) -> bool {
        self.needs_f64
    }

    /// The kind of code that the outputs are, if the model ends by quantizing. Each output is then
    /// a whole number that fits in a byte, and [`Model::quantize`] writes it as one.
    pub fn code(&self) -> Option<Code> {
        self.code
    }

    /// Whether NaN is accepted in any input column.
    pub fn accepts_nan(&self) -> bool {
        fn accepts(steps: &[Arc<Step>]) -> bool {
            effective(steps).any(|step| match step {
                Step::Branches(step) => step.branches.iter().any(|own| accepts(&own.steps)),
                Step::Lookup(_) => true,
                _ => step.properties().fills_missing,
            })
        }
        accepts(&self.steps)
    }

    /// Whether any step reads this input column. One that was dropped may hold anything.
    pub fn reads(&self, column: usize) -> bool {
        self.inputs().get(column).is_some_and(|input| input.is_read)
    }

    /// The input columns that [`Model::inverse`] gives: all but those that were dropped.
    pub fn restored_columns(&self) -> Vec<usize> {
        let restored = restorable(&self.steps, self.n_inputs);
        let is_all = !restored.contains(&true);
        (0..self.n_inputs).filter(|&column| is_all || restored[column]).collect()
    }

    /// The model that undoes the steps one by one, last first.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a kernel step has no inverse.
    pub fn inverse(&self) -> Result<Self> {
        let (mut steps, restored) = (inverses(&self.steps)?, self.restored_columns());
        if restored.len() < self.n_inputs {
            steps.push(Arc::new(Step::Branches(Branches::select(self.n_inputs, restored))));
        }
        Self::new(self.n_outputs, steps, self.needs_f64)
    }

    /// Whether some step may be or hold a lookup.
    #[doc(hidden)]
    pub fn has_lookup(&self) -> bool {
        self.steps.iter().any(|step| step.properties().confines_missing)
    }

    /// The input column that alone gives this output, if one does.
    #[doc(hidden)]
    pub fn origin(&self, output: usize) -> Option<usize> {
        origin(&self.steps, output)
    }

    /// The model without its indicators, if it ends by forming some.
    #[doc(hidden)]
    pub fn compact(&self) -> Option<Compact> {
        let mut lowered = lower(fuse(&self.steps, self.n_inputs)).0;
        let (slots, map) = split_tail(&mut lowered);
        let (slots, program) = (slots?, Program::of_lowered(&lowered, self.n_inputs));
        let map = map.unwrap_or_else(|| Fused::new(&Affine::default(), self.n_outputs));
        Some(Compact { program, slots, map })
    }

    /// Fails with the entry of one input row that the model cannot take, if there is one.
    #[doc(hidden)]
    pub fn explain(&self, row: usize, values: &[f64]) -> Result<()> {
        explain(&self.steps, row, values)
    }

    pub(crate) fn inputs(&self) -> &[Input] {
        self.inputs.get_or_init(|| Box::new(Input::all(&self.steps, self.n_inputs)))
    }

    /// The whole model as one affine map, if it is one.
    #[doc(hidden)]
    pub fn as_affine(&self) -> Option<Fused> {
        match <[Sweep; 1]>::try_from(fuse(&self.steps, self.n_inputs)) {
            Ok([Sweep::Affine(map)]) => Some(*map),
            _ => None,
        }
    }

    /// Maps row-major `rows` into `out`, on the calling thread.
    ///
    /// Each thread keeps a little working memory, which its first calls allocate. For no
    /// allocation at all, use a [`Projector`].
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the slices hold the same number of whole rows,
    /// [`Error::NonFinite`] for NaN or infinity in `rows`, and [`Error::Overflow`] for a result
    /// that `T` cannot hold. After an error, the contents of `out` are unspecified.
    pub fn transform<T: Real>(&self, rows: &[T], out: &mut [T]) -> Result<()> {
        self.transform_part(rows, out, true, None)
    }

    /// As [`Model::transform`], but NaN and infinity flow through to the output.
    #[doc(hidden)]
    pub fn transform_unchecked<T: Real>(&self, rows: &[T], out: &mut [T]) -> Result<()> {
        self.transform_part(rows, out, false, None)
    }

    /// As [`Model::transform`], for rows that are a part of a longer job. Unless `checked`, NaN and
    /// infinity flow through to the output. With `then`, the rows are in cache, and that is not.
    #[doc(hidden)]
    #[inline]
    pub fn transform_part<T: Real>(
        &self,
        rows: &[T],
        out: &mut [T],
        checked: bool,
        then: Option<Ahead>,
    ) -> Result<()> {
        WORKSPACE
            .with_borrow_mut(|workspace| self.transform_in(rows, out, checked, then, workspace))
    }

    /// Packs the weights for `T` and sets aside all the memory that transforming needs.
    pub fn projector<T: Real>(&self) -> Projector<'_, T> {
        let mut workspace = Workspace::default();
        self.inputs();
        // Rehearse every path: a full block, the few-row kernel, and the retry in `f64`.
        for rows in [self.block_rows::<T>() * 5 / 4, 2, 2] {
            let (values, mut out) =
                (vec![T::zero(); rows * self.n_inputs], vec![T::zero(); rows * self.n_outputs]);
            for _ in 0..2 {
                self.run(rows, &values, &mut out, Ahead::default(), &mut workspace);
            }
            self.run_widened(
                1,
                &values[..self.n_inputs],
                &mut out[..self.n_outputs],
                &mut workspace,
            );
        }
        Projector { model: self, workspace, element: PhantomData }
    }

    /// The number of rows that are mapped at a time; batches do best as multiples of it.
    #[doc(hidden)]
    pub fn block_rows<T: Real>(&self) -> usize {
        match T::IS_F32.then(|| self.f32_program()).flatten() {
            Some(program) => program.block_rows,
            None => self.f64_program().block_rows,
        }
    }

    /// About how many numbers the steps hold.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether the weights have been packed for `T`.
    #[doc(hidden)]
    #[inline]
    pub fn is_compiled<T: Real>(&self) -> bool {
        if T::IS_F32 { self.f32_program.get().is_some() } else { self.f64_program.get().is_some() }
    }

    /// Roughly how many processor cycles a row takes.
    #[doc(hidden)]
    pub fn row_cycles<T: Real>(&self) -> f64 {
        let multiplies = self.work + 8 * (self.n_inputs + self.n_outputs);
        (multiplies * size_of::<T>()) as f64 / 64.0
    }

    fn f32_program(&self) -> Option<&Program<f32>> {
        let compile = || {
            let sweeps = fuse(&self.steps, self.n_inputs);
            (!self.needs_f64 && suits_f32(&sweeps)).then(|| Program::compile(sweeps, self.n_inputs))
        };
        self.f32_program.get_or_init(|| Box::new(compile())).as_ref()
    }

    fn f64_program(&self) -> &Program<f64> {
        self.f64_program.get_or_init(|| {
            Box::new(Program::compile(fuse(&self.steps, self.n_inputs), self.n_inputs))
        })
    }

    fn transform_in<T: Real>(
        &self,
        rows: &[T],
        out: &mut [T],
        checked: bool,
        then: Option<Ahead>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (inputs, outputs) = (self.n_inputs, self.n_outputs);
        let count = if rows.len() == inputs { 1 } else { rows.len() / inputs };
        ensure!(
            count * inputs == rows.len(),
            "{} values are not whole rows of {inputs} columns",
            rows.len()
        );
        ensure!(
            count.checked_mul(outputs) == Some(out.len()),
            "the output has room for {} values, not for {count} rows of {outputs}",
            out.len()
        );
        let block_rows = self.block_rows::<T>();
        let mut first = 0;
        while first < count {
            // A few rows left over would cost a block of their own.
            let end = if count - first <= block_rows + block_rows / 4 {
                count
            } else {
                first + block_rows
            };
            let (block, out) =
                (&rows[first * inputs..end * inputs], &mut out[first * outputs..end * outputs]);
            let ahead = match then {
                Some(then) => then.share(first / block_rows, count.div_ceil(block_rows)),
                None => Ahead::of(&rows[end * inputs..count.min(end + block_rows) * inputs]),
            };
            self.run(end - first, block, out, ahead, workspace);
            // Every op passes NaN and infinity on, so checking the few outputs checks the inputs.
            if checked && !all_finite(out) {
                self.mend_or_explain(first, block, out, workspace)?;
            }
            first = end;
        }
        Ok(())
    }

    #[inline]
    fn run<T: Real>(
        &self,
        rows: usize,
        values: &[T],
        out: &mut [T],
        ahead: Ahead,
        workspace: &mut Workspace,
    ) {
        if !T::IS_F32 {
            self.f64_program().run(
                rows,
                cast_slice(values),
                cast_slice_mut(out),
                ahead,
                &mut workspace.scratch,
            );
        } else if let Some(program) = self.f32_program() {
            program.run(
                rows,
                cast_slice(values),
                cast_slice_mut(out),
                ahead,
                &mut workspace.scratch,
            );
        } else {
            self.run_widened(rows, values, out, workspace);
        }
    }

    fn run_widened<T: Real>(
        &self,
        rows: usize,
        values: &[T],
        out: &mut [T],
        workspace: &mut Workspace,
    ) {
        let widened_rows = workspace.widened_rows.take::<f64>(values.len());
        let widened_out = workspace.widened_out.take::<f64>(out.len());
        convert(values, widened_rows);
        self.f64_program().run(
            rows,
            widened_rows,
            widened_out,
            Ahead::default(),
            &mut workspace.scratch,
        );
        convert(widened_out, out);
    }

    /// Blames the input for a result that is not finite, or redoes in `f64` a row that overflowed.
    #[cold]
    fn mend_or_explain<T: Real>(
        &self,
        first: usize,
        block: &[T],
        out: &mut [T],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let emits_missing = self.steps.iter().any(|step| step.properties().emits_missing);
        let is_sound =
            |out: &[T]| out.iter().all(|own| own.is_finite() || (emits_missing && own.is_nan()));
        let pairs = block.chunks_exact(self.n_inputs).zip(out.chunks_exact_mut(self.n_outputs));
        for (row, (values, out)) in (first..).zip(pairs).filter(|(_, (_, out))| !all_finite(out)) {
            if !(is_sound(out) && all_finite(values)) {
                self.run_widened(1, values, out, workspace);
            }
            if !(is_sound(out) && (all_finite(values) || !emits_missing)) {
                let (inputs, values) = (self.inputs(), values.iter().map(|value| value.widen()));
                for (column, (input, value)) in inputs.iter().zip(values.clone()).enumerate() {
                    input.check(row, column, value)?;
                }
                if inputs.iter().any(|input| input.has_later_lookup) {
                    self.explain(row, &values.collect::<Vec<_>>())?;
                }
                return Err(Error::Overflow { row });
            }
        }
        Ok(())
    }
}

/// A model whose output is `map` of the expansion of `slots`.
pub struct Compact {
    program: Program<f64>,
    pub slots: Vec<Slot>,
    pub map: Fused,
}

impl Compact {
    /// Writes one value for each slot of each of `count` rows. Bad input gives NaN or infinity.
    pub fn transform(&self, count: usize, rows: &[f64], out: &mut [f64]) {
        WORKSPACE.with_borrow_mut(|workspace| {
            self.program.run(count, rows, out, Ahead::default(), &mut workspace.scratch);
        });
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "Model({} → {} columns, {} steps)",
            self.n_inputs,
            self.n_outputs,
            self.steps.len()
        )
    }
}

/// A [`Model`] with working memory of its own, for one thread that must not allocate.
pub struct Projector<'a, T> {
    model: &'a Model,
    workspace: Workspace,
    element: PhantomData<T>,
}

impl<T: Real> Projector<'_, T> {
    /// As [`Model::transform`], with no allocation.
    ///
    /// # Errors
    /// Those of [`Model::transform`].
    pub fn transform(&mut self, rows: &[T], out: &mut [T]) -> Result<()> {
        self.model.transform_in(rows, out, true, None, &mut self.workspace)
    }
}
