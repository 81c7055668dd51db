//! Folds consecutive affine steps into one.

use std::sync::Arc;

use crate::{Affine, KernelMap, Linear, Matrix, Step};

/// `(x - center) * scale + offset`, or `(x - center) @ matrix + offset`.
///
/// The centre is kept apart from the offset, so a large mean cancels before it is multiplied.
#[derive(Clone, Debug)]
pub struct Fused {
    pub center: Vec<f64>,
    /// All ones when there is a matrix.
    pub scale: Vec<f64>,
    pub matrix: Option<Matrix>,
    pub offset: Vec<f64>,
}

impl Fused {
    pub fn new(affine: &Affine, inputs: usize) -> Self {
        let or = |values: &Option<Vec<f64>>, default, width| {
            values.clone().unwrap_or_else(|| vec![default; width])
        };
        let mut matrix = affine.linear.as_ref().map(|linear| linear.matrix.clone());
        let outputs = matrix.as_ref().map_or(inputs, Matrix::columns);
        let scale = match (&mut matrix, &affine.scale) {
            (Some(matrix), Some(scale)) => {
                matrix.scale_rows(scale);
                vec![1.0; inputs]
            }
            _ => or(&affine.scale, 1.0, inputs),
        };
        Self {
            center: or(&affine.center, 0.0, inputs),
            scale,
            matrix,
            offset: or(&affine.offset, 0.0, outputs),
        }
    }

    pub fn n_outputs(&self) -> usize {
        self.offset.len()
    }

    /// The image of `center + deviation`.
    pub fn at_deviation(&self, deviation: &[f64]) -> Vec<f64> {
        let mut image = self.offset.clone();
        match &self.matrix {
            Some(matrix) => matrix.add_product(deviation, &mut image),
            None => (0..image.len()).for_each(|i| image[i] += deviation[i] * self.scale[i]),
        }
        image
    }

    /// Whether one matrix is cheaper than applying `self` and then `next`.
    fn gains_from(&self, next: &Self) -> bool {
        let (Some(first), Some(second)) = (&self.matrix, &next.matrix) else { return true };
        first.rows() * second.columns() <= first.values().len() + second.values().len()
    }

    /// `self`, then `next`, as one map.
    pub fn then(mut self, mut next: Self) -> Self {
        let mut deviation: Vec<f64> =
            self.offset.iter().zip(&next.center).map(|(ours, theirs)| ours - theirs).collect();
        if self.matrix.is_none() {
            // Move the centre to the input that `next` regards as central.
            for ((center, deviation), scale) in
                self.center.iter_mut().zip(&mut deviation).zip(&self.scale)
            {
                let moved = *center - *deviation / scale;
                if moved.is_finite() {
                    *deviation += (moved - *center) * scale;
                    *center = moved;
                }
            }
        }
        self.offset = next.at_deviation(&deviation);
        match (&mut self.matrix, next.matrix.take()) {
            (None, None) => {
                self.scale.iter_mut().zip(&next.scale).for_each(|(ours, theirs)| *ours *= theirs)
            }
            (Some(matrix), None) => matrix.scale_columns(&next.scale),
            (Some(matrix), Some(second)) => *matrix = matrix.times(&second),
            (None, Some(mut matrix)) => {
                matrix.scale_rows(&self.scale);
                self.scale.fill(1.0);
                self.matrix = Some(matrix);
            }
        }
        self
    }
}

/// One sweep over a block of rows.
pub enum Sweep<'a> {
    /// Boxed, or the optimiser reads its fields before the tag, which Valgrind reports as an error.
    Affine(Box<Fused>),
    /// A step that is not affine. Of a kernel step, only the kernel values.
    Nonlinear(&'a Step),
}

impl Sweep<'_> {
    /// The step that does this sweep and no more. It has no inverse worth using.
    pub fn into_step(self) -> Step {
        match self {
            Self::Affine(map) => Step::Affine(Affine {
                center: Some(map.center),
                scale: map.matrix.is_none().then_some(map.scale),
                linear: map.matrix.map(|matrix| Linear { matrix, inverse: None }),
                offset: Some(map.offset),
            }),
            Self::Nonlinear(Step::Kernel(map)) => {
                let (kernel, landmarks) = (map.kernel, map.landmarks.clone());
                Step::Kernel(Box::new(KernelMap {
                    kernel,
                    landmarks,
                    map: Affine::default(),
                    inverse: None,
                }))
            }
            Self::Nonlinear(step) => step.clone(),
        }
    }
}

/// The sweeps that carry out checked `steps`.
pub fn fuse(steps: &[Arc<Step>], mut width: usize) -> Vec<Sweep<'_>> {
    let mut sweeps = Vec::new();
    for step in effective(steps) {
        let affine = match step {
            Step::Affine(affine) => affine,
            Step::Kernel(kernel) => {
                sweeps.push(Sweep::Nonlinear(step));
                width = kernel.landmarks.rows();
                &kernel.map
            }
            Step::Lookup(_) | Step::Branches(_) | Step::Quantize(_) => {
                width = step.check(width).expect("the steps are checked");
                sweeps.push(Sweep::Nonlinear(step));
                continue;
            }
            Step::Impute(_)
            | Step::RegressionFill(_)
            | Step::Log1p
            | Step::Expm1
            | Step::Normalize
            | Step::RowNorm(_)
            | Step::Column(_) => {
                sweeps.push(Sweep::Nonlinear(step));
                continue;
            }
        };
        let mut next = Fused::new(affine, width);
        width = next.n_outputs();
        let gains =
            |last: &mut Sweep| matches!(last, Sweep::Affine(last) if last.gains_from(&next));
        if let Some(Sweep::Affine(last)) = sweeps.pop_if(gains) {
            next = last.then(next);
        }
        sweeps.push(Sweep::Affine(next.into()));
    }
    sweeps
}

/// The steps that do something. Once columns have mixed, a NaN has spread, and filling it would
/// hide bad input.
pub(crate) fn effective(steps: &[Arc<Step>]) -> impl Iterator<Item = &Step> {
    let mut mixed = false;
    steps.iter().map(|step| &**step).filter(move |step| {
        let properties = step.properties();
        mixed |= !(properties.is_per_column || properties.confines_missing);
        !(mixed && properties.fills_missing && !properties.loses_values)
    })
}
