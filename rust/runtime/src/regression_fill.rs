//! Fills each missing value with its expectation given the row's observed values.

use eigenpipe_simd::elementwise::all_finite;
use eigenpipe_simd::{Buffer, Real, arch};
use pulp::Simd;

use crate::cholesky::{add_multiple, add_square, backward, dot, factorize, forward, triangle};
use crate::error::ensure;
use crate::{Matrix, Result, unrolled};

/// A normal distribution of rows, in which `z = (x − mean) / deviation` has mean 0.
#[derive(Clone, Debug, PartialEq)]
pub struct RegressionFill {
    pub mean: Vec<f64>,
    /// 0 for a column that predicts nothing, and is filled with its mean.
    pub deviation: Vec<f64>,
    pub dependence: Dependence,
}

/// The covariance of the `z` of a [`RegressionFill`].
#[derive(Clone, Debug, PartialEq)]
pub enum Dependence {
    /// Its inverse, which is symmetric and positive definite.
    Precision(Matrix),
    /// `loadings @ loadingsᵀ + diag(noise)`.
    Factors { loadings: Matrix, noise: Vec<f64> },
}

impl RegressionFill {
    pub(crate) fn check(&self, inputs: usize) -> Result<usize> {
        let vector = |name: &str, values: &[f64]| {
            let length = values.len();
            ensure!(length == inputs, "{name} has {length} entries for {inputs} columns");
            ensure!(all_finite(values), "{name} holds NaN or infinity");
            Ok(())
        };
        vector("mean", &self.mean)?;
        vector("deviation", &self.deviation)?;
        let is_usable = |&own: &f64| own == 0.0 || (own > 0.0 && own.is_normal());
        ensure!(self.deviation.iter().all(is_usable), "a deviation is negative or too small");
        let (matrix, name) = (self.matrix(), self.matrix_name());
        let (rows, columns) = (matrix.rows(), matrix.columns());
        ensure!(rows == inputs, "{name} has {rows} rows for {inputs} columns");
        ensure!(all_finite(matrix.values()), "{name} holds NaN or infinity");
        match &self.dependence {
            Dependence::Precision(_) => {
                ensure!(columns == rows, "precision is not square");
                let is_positive = (0..rows).all(|row| matrix.row(row)[row] > 0.0);
                ensure!(is_positive, "the diagonal of precision is not positive");
            }
            Dependence::Factors { noise, .. } => {
                ensure!(columns <= rows, "loadings has more factors than there are columns");
                vector("noise", noise)?;
                ensure!(noise.iter().all(|&own| own > 0.0), "noise is not positive");
            }
        }
        Ok(inputs)
    }

    fn matrix(&self) -> &Matrix {
        let (Dependence::Precision(matrix) | Dependence::Factors { loadings: matrix, .. }) =
            &self.dependence;
        matrix
    }

    fn matrix_name(&self) -> &'static str {
        if matches!(self.dependence, Dependence::Precision(_)) { "precision" } else { "loadings" }
    }

    pub(crate) fn size_and_work(&self) -> (usize, usize) {
        let size = self.matrix().values().len();
        (3 * self.mean.len() + 2 * size, 32 * self.mean.len() + size)
    }
}

/// A [`RegressionFill`] that is ready to solve rows.
pub struct Regression {
    pub model: RegressionFill,
    scale: Vec<f64>,
    /// With factors, their precision given a complete row.
    complete: Vec<f64>,
}

/// The memory in which one row is solved.
pub struct Solved<'a> {
    /// The row's `z`, with the missing values filled.
    pub z: &'a mut [f64],
    /// The positions of the missing values come first.
    pub missing: &'a mut [u64],
    /// The Cholesky factor of the conditional precision of the missing values, or of the factors.
    pub system: &'a mut [f64],
    /// Their conditional means.
    pub solution: &'a mut [f64],
}

impl Regression {
    pub fn new(model: &RegressionFill) -> Self {
        let scale: Vec<f64> =
            model.deviation.iter().map(|&own| if own > 0.0 { own.recip() } else { 0.0 }).collect();
        let mut complete = Vec::new();
        if let Dependence::Factors { loadings, noise } = &model.dependence {
            complete = vec![0.0; triangle(loadings.columns())];
            (1..=loadings.columns()).for_each(|row| complete[triangle(row) - 1] = 1.0);
            for (column, noise) in noise.iter().enumerate() {
                add_square(&mut complete, noise.recip(), loadings.row(column));
            }
        }
        Self { model: model.clone(), scale, complete }
    }

    /// Room for any row, so that a buffer that has served one row never grows again.
    #[inline(always)]
    pub fn memory<'a>(&self, buffer: &'a mut Buffer) -> Solved<'a> {
        let (width, most) = (self.scale.len(), self.model.matrix().columns());
        let (z, rest) = buffer.take::<f64>(2 * width + most + triangle(most)).split_at_mut(width);
        let (missing, rest) = rest.split_at_mut(width);
        let (solution, system) = rest.split_at_mut(most);
        Solved { z, missing: bytemuck::cast_slice_mut(missing), system, solution }
    }

    /// Solves `row`, and returns the number of its missing values.
    #[inline(always)]
    pub fn solve<T: Real>(&self, row: &[T], solved: &mut Solved) -> usize {
        let Solved { z, missing, system, solution } = solved;
        let parameters = self.model.mean.iter().zip(&self.scale);
        for ((z, value), (mean, scale)) in z.iter_mut().zip(row).zip(parameters) {
            let own = (value.widen() - mean) * scale;
            *z = if value.is_nan() { 0.0 } else { own };
        }
        let mut count = 0;
        for (column, value) in row.iter().enumerate() {
            missing[count] = column as u64;
            count += usize::from(value.is_nan());
        }
        match &self.model.dependence {
            Dependence::Precision(precision) => unrolled!(count => {
                regress(precision, z, &missing[..count], system, &mut solution[..count]);
            }),
            Dependence::Factors { loadings, noise } => {
                let missing = &missing[..count];
                system.copy_from_slice(&self.complete);
                solution.fill(0.0);
                for (column, (z, noise)) in z.iter().zip(noise).enumerate() {
                    add_multiple(solution, z / noise, loadings.row(column));
                }
                for column in missing.iter().map(|&column| column as usize) {
                    add_square(system, -noise[column].recip(), loadings.row(column));
                }
                solve_system(system, solution);
                for column in missing.iter().map(|&column| column as usize) {
                    z[column] = dot(loadings.row(column), solution);
                }
            }
        }
        count
    }
}

/// With `K` the precision, the missing `z` solve `K_mm z_m = −K_mo z_o`. They are 0 until then.
#[inline(always)]
fn regress(
    precision: &Matrix,
    z: &mut [f64],
    missing: &[u64],
    system: &mut [f64],
    solution: &mut [f64],
) {
    let (width, entries) = (z.len(), precision.values());
    for (at, &column) in missing.iter().enumerate() {
        let own = &entries[column as usize * width..][..width];
        solution[at] = -dot(own, z);
        let row = system[triangle(at)..triangle(at + 1)].iter_mut().zip(missing);
        row.for_each(|(entry, &other)| *entry = own[other as usize]);
    }
    solve_system(system, solution);
    missing.iter().zip(&*solution).for_each(|(&at, &value)| z[at as usize] = value);
}

#[inline(always)]
fn solve_system(system: &mut [f64], vector: &mut [f64]) {
    factorize(system, vector.len(), 0.0);
    forward(system, vector);
    backward(system, vector);
}

/// Copies packed rows to `out`, with their missing values filled.
#[pulp::with_simd(fill = arch())]
#[inline(always)]
pub fn fill_with<'a, S: Simd, T: Real>(
    _simd: S,
    regression: &'a Regression,
    values: &'a [T],
    out: &'a mut [T],
    buffer: &'a mut Buffer,
) {
    let (RegressionFill { mean, deviation, .. }, mut solved) =
        (&regression.model, regression.memory(buffer));
    for (row, out) in values.chunks_exact(mean.len()).zip(out.chunks_exact_mut(mean.len())) {
        out.copy_from_slice(row);
        if row.iter().fold(false, |any, value| any | value.is_nan()) {
            let count = regression.solve(row, &mut solved);
            for column in solved.missing[..count].iter().map(|&column| column as usize) {
                out[column] = T::of(mean[column] + deviation[column] * solved.z[column]);
            }
        }
    }
}
