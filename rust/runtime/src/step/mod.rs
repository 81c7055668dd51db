//! What a stage learns: the few kinds of step that a model is made of.

mod branches;
mod column_map;
mod lookup;
mod piecewise;
mod quantize;
mod row_norm;

use std::sync::Arc;

pub use branches::{Branch, Branches};
pub(crate) use branches::{origin, restorable};
pub use column_map::ColumnMap;
pub use lookup::{Lookup, LookupColumn, Table};
pub(crate) use piecewise::LEAST_PROBABILITY;
pub use piecewise::{Link, Piecewise};
pub(crate) use quantize::final_code;
pub use quantize::{Code, Quantizer};
pub use row_norm::RowNorm;

use crate::error::ensure;
use crate::{Matrix, RegressionFill, Result};

/// The highest power that a polynomial kernel may have.
const MAX_DEGREE: u32 = 64;

/// One stage's fitted map from rows to rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Affine(Affine),
    /// Replaces NaN by its column's entry. Its inverse changes nothing.
    Impute(Vec<f64>),
    /// Its inverse changes nothing.
    RegressionFill(Box<RegressionFill>),
    /// `sign(x) · ln(1 + |x|)`.
    Log1p,
    /// `sign(x) · (exp|x| − 1)`, the inverse of [`Step::Log1p`].
    Expm1,
    /// Scales each row to length 1; a zero row stays zero. Its inverse changes nothing.
    Normalize,
    RowNorm(RowNorm),
    Column(ColumnMap),
    Kernel(Box<KernelMap>),
    Lookup(Lookup),
    Branches(Branches),
    Quantize(Quantizer),
}

/// See [`Step::properties`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties {
    /// Each output column depends on its own input column alone.
    pub is_per_column: bool,
    /// The outputs are not the input's columns, and so need names of their own.
    pub makes_new_columns: bool,
    /// NaN goes in, and does not come out.
    pub fills_missing: bool,
    /// Though it is not per column, NaN in one column never comes out as NaN in another.
    pub confines_missing: bool,
    /// NaN in its output is a missing value, and no error.
    pub emits_missing: bool,
    /// Its output tells nothing of the input's values, so its inverse restores no column.
    pub loses_values: bool,
    /// It only scales each row, by a function of the entries that are not 0.
    pub keeps_zeros: bool,
    /// It rounds nothing, in any precision.
    pub is_exact: bool,
    /// Its results are small differences of large terms, which `f32` is too coarse for.
    pub needs_f64: bool,
}

/// `((x - center) * scale) @ matrix + offset`. An absent part changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Affine {
    pub center: Option<Vec<f64>>,
    pub scale: Option<Vec<f64>>,
    pub linear: Option<Linear>,
    pub offset: Option<Vec<f64>>,
}

/// A matrix with one row for each input, and its inverse.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    pub matrix: Matrix,
    /// The pseudo-inverse. Absent where the transpose serves, as for orthonormal columns.
    pub inverse: Option<Matrix>,
}

/// A measure of how alike a row `x` and a landmark `l` are.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(tag = "name", rename_all = "snake_case", deny_unknown_fields)]
pub enum Kernel {
    /// `exp(-gamma · |x - l|²)`.
    Rbf { gamma: f64 },
    /// `(gamma · x·l + coef0)^degree`.
    Polynomial { gamma: f64, coef0: f64, degree: u32 },
    /// `x·l / (|x| |l|)`, or 0 if either is zero.
    Cosine,
}

/// `map(kernel(x, landmarks))`: a row's kernel value with each landmark, then an affine map of those.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelMap {
    pub kernel: Kernel,
    /// One landmark in each row.
    pub landmarks: Matrix,
    pub map: Affine,
    /// An approximate inverse, if one was learnt.
    pub inverse: Option<Step>,
}

fn check_finite(name: &str, values: &[f64]) -> Result<()> {
    ensure!(eigenpipe_simd::elementwise::all_finite(values), "{name} holds NaN or infinity");
    Ok(())
}

fn check_vector(name: &str, values: Option<&[f64]>, width: usize) -> Result<()> {
    let Some(values) = values else { return Ok(()) };
    ensure!(values.len() == width, "{name} has {} entries for {width} columns", values.len());
    check_finite(name, values)
}

/// `1 / value`, or 0 where the forward map lost the column.
fn reciprocal(value: f64) -> f64 {
    Some(value.recip()).filter(|inverse| inverse.is_finite()).unwrap_or(0.0)
}

impl Affine {
    fn check(&self, inputs: usize) -> Result<usize> {
        check_vector("center", self.center.as_deref(), inputs)?;
        check_vector("scale", self.scale.as_deref(), inputs)?;
        let mut outputs = inputs;
        if let Some(Linear { matrix, inverse }) = &self.linear {
            ensure!(
                matrix.rows() == inputs,
                "matrix has {} rows for {inputs} columns",
                matrix.rows()
            );
            check_finite("matrix", matrix.values())?;
            outputs = matrix.columns();
            if let Some(inverse) = inverse {
                let shape = (inverse.rows(), inverse.columns());
                ensure!(
                    shape == (outputs, inputs),
                    "inverse has shape {shape:?}, not ({outputs}, {inputs})"
                );
                check_finite("inverse", inverse.values())?;
            }
        }
        check_vector("offset", self.offset.as_deref(), outputs)?;
        Ok(outputs)
    }

    fn size_and_work(&self, inputs: usize) -> (usize, usize) {
        let work = self.linear.as_ref().map_or(0, |linear| linear.matrix.values().len());
        let has_inverse = self.linear.as_ref().is_some_and(|linear| linear.inverse.is_some());
        (3 * inputs + work * (1 + usize::from(has_inverse)), work)
    }

    fn inverse(&self) -> Self {
        let mut scale: Option<Vec<f64>> =
            self.scale.as_ref().map(|scale| scale.iter().copied().map(reciprocal).collect());
        let linear = self.linear.as_ref().map(|linear| {
            let mut matrix = linear.inverse.clone().unwrap_or_else(|| linear.matrix.transposed());
            if let Some(scale) = scale.take() {
                matrix.scale_columns(&scale);
            }
            Linear { matrix, inverse: None }
        });
        Self { center: self.offset.clone(), scale, linear, offset: self.center.clone() }
    }
}

impl KernelMap {
    fn check(&self, inputs: usize) -> Result<usize> {
        let width = self.landmarks.columns();
        ensure!(width == inputs, "the landmarks have {width} columns, not {inputs}");
        check_finite("landmarks", self.landmarks.values())?;
        if let Kernel::Rbf { gamma } | Kernel::Polynomial { gamma, .. } = self.kernel {
            ensure!(gamma > 0.0 && gamma.is_finite(), "gamma must be positive, not {gamma}");
        }
        if let Kernel::Polynomial { coef0, degree, .. } = self.kernel {
            check_finite("coef0", &[coef0])?;
            ensure!(
                (1..=MAX_DEGREE).contains(&degree),
                "degree must be 1 to {MAX_DEGREE}, not {degree}"
            );
        }
        let outputs = self.map.check(self.landmarks.rows())?;
        if let Some(inverse) = &self.inverse {
            let restored = inverse.check(outputs)?;
            ensure!(restored == inputs, "the inverse gives {restored} columns, not {inputs}");
        }
        Ok(outputs)
    }
}

impl Step {
    /// The number of columns that the step makes of `inputs` columns.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) if a shape disagrees or a number is not finite.
    pub fn check(&self, inputs: usize) -> Result<usize> {
        match self {
            Self::Affine(affine) => affine.check(inputs),
            Self::Impute(fill) => check_vector("fill", Some(fill), inputs).map(|()| inputs),
            Self::Log1p | Self::Expm1 | Self::Normalize | Self::RowNorm(_) => Ok(inputs),
            Self::RegressionFill(model) => model.check(inputs),
            Self::Column(map) => map.check(inputs),
            Self::Kernel(map) => map.check(inputs),
            Self::Lookup(lookup) => lookup.check(inputs),
            Self::Branches(branches) => branches.check(inputs),
            Self::Quantize(step) => step.check(inputs),
        }
    }

    /// What code that handles any step needs to know about this one.
    pub fn properties(&self) -> Properties {
        let none = Properties::default();
        let per_column = Properties { is_per_column: true, ..none };
        match self {
            Self::Affine(Affine { linear: None, .. }) => per_column,
            Self::Affine(_) => Properties { makes_new_columns: true, ..none },
            Self::Impute(_) => Properties { fills_missing: true, is_exact: true, ..per_column },
            Self::RegressionFill(_) => {
                Properties { fills_missing: true, confines_missing: true, ..none }
            }
            Self::Log1p | Self::Expm1 => per_column,
            Self::Normalize => Properties { keeps_zeros: true, ..none },
            Self::RowNorm(norm) => norm.properties(),
            Self::Column(map) => map.properties(),
            Self::Kernel(_) => Properties { makes_new_columns: true, needs_f64: true, ..none },
            Self::Lookup(lookup) => Properties {
                makes_new_columns: true,
                confines_missing: true,
                emits_missing: lookup.decodes,
                ..none
            },
            Self::Branches(branches) => branches.properties(),
            Self::Quantize(step) => step.properties(),
        }
    }

    pub fn as_affine(&self) -> Option<&Affine> {
        if let Self::Affine(affine) = self { Some(affine) } else { None }
    }

    /// How much a nonlinear step that keeps its columns magnifies a small error in each, at a row
    /// of these magnitudes.
    #[doc(hidden)]
    pub fn slopes(&self, typical: &[f64]) -> Option<Vec<f64>> {
        let each = |slope: &dyn Fn(f64) -> f64| Some(typical.iter().copied().map(slope).collect());
        match self {
            Self::Affine(_) | Self::Kernel(_) | Self::Lookup(_) | Self::Branches(_) => None,
            Self::Quantize(_) => None,
            Self::Impute(_) | Self::RegressionFill(_) => each(&|_| 1.0),
            Self::Log1p => each(&|value| (1.0 + value).recip()),
            Self::RowNorm(norm) => Some(norm.slopes(typical)),
            Self::Column(map) => map.slopes(typical),
            Self::Expm1 => each(&f64::exp),
            Self::Normalize => {
                let length = typical.iter().copied().fold(0.0, f64::hypot);
                each(&|_| reciprocal(length))
            }
        }
    }

    /// How many numbers the step holds, and roughly the multiplications that a row of `inputs` takes.
    #[doc(hidden)]
    pub fn size_and_work(&self, inputs: usize) -> (usize, usize) {
        match self {
            Self::Affine(affine) => affine.size_and_work(inputs),
            Self::Impute(_) | Self::Log1p | Self::Expm1 | Self::Normalize | Self::RowNorm(_) => {
                (inputs, 32 * inputs)
            }
            Self::RegressionFill(model) => model.size_and_work(),
            Self::Column(map) => map.size_and_work(inputs),
            Self::Kernel(kernel) => {
                let (count, own) = (kernel.landmarks.rows(), kernel.landmarks.values().len());
                let (size, work) = kernel.map.size_and_work(count);
                let back = kernel.inverse.as_ref().map_or(0, |step| step.size_and_work(count).0);
                (own + size + back, own + work + 32 * count)
            }
            Self::Lookup(lookup) => lookup.size_and_work(),
            Self::Branches(branches) => branches.size_and_work(),
            Self::Quantize(step) => (step.unit.len(), 8 * step.unit.len()),
        }
    }

    /// The step that undoes this one, or `None` if values pass through.
    fn inverse(&self) -> Result<Option<Self>> {
        Ok(match self {
            Self::Affine(affine) => Some(Self::Affine(affine.inverse())),
            Self::Impute(_) | Self::Normalize | Self::RowNorm(_) => None,
            Self::RegressionFill(_) => None,
            Self::Column(map) => map.inverse()?.map(Self::Column),
            Self::Log1p => Some(Self::Expm1),
            Self::Expm1 => Some(Self::Log1p),
            Self::Kernel(map) => {
                ensure!(
                    map.inverse.is_some(),
                    "the model's kernel step was fitted without an inverse"
                );
                map.inverse.clone()
            }
            Self::Lookup(lookup) => {
                Some(Self::Lookup(Lookup { decodes: !lookup.decodes, ..lookup.clone() }))
            }
            Self::Branches(branches) => Some(Self::Branches(branches.inverse()?)),
            Self::Quantize(step) => {
                Some(Self::Quantize(Quantizer { decodes: !step.decodes, ..step.clone() }))
            }
        })
    }
}

/// The steps that undo these, last first.
pub(crate) fn inverses(steps: &[Arc<Step>]) -> Result<Vec<Arc<Step>>> {
    let inverses = steps.iter().rev().filter_map(|step| step.inverse().transpose());
    inverses.map(|step| step.map(Arc::new)).collect()
}
