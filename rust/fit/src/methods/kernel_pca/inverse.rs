//! An approximate way back from scores to rows: kernel ridge regression on a sample.

use eigenpipe_runtime::Kernel;
use ndarray::{Array1, Array2, Axis};
use ndarray_linalg::{CholeskyInto, Diag, SolveTriangular, UPLO};

use super::sample::Sample;
use super::{Expansion, kernel_matrix};
use crate::data::{Rows, Strided};
use crate::linalg::multiply;
use crate::transform::apply;
use crate::{Result, memory};

const LANDMARKS: std::ops::RangeInclusive<usize> = 256..=1024;
const LANDMARKS_PER_SCORE: usize = 4;
const ROWS_PER_LANDMARK: usize = 8;
/// Keeps the equations definite where landmarks nearly coincide, relative to their trace.
const JITTER: f64 = 1e-13;

/// Regresses `rows` on the scores that `forward` gives them, and returns an RBF kernel's gamma
/// with its expansion. `ridge` weighs the map's roughness against the sum of its squared errors.
pub fn kernel_inverse(
    rows: &Rows,
    kernel: Kernel,
    forward: &Expansion,
    ridge: f64,
    seed: u64,
) -> Result<(f64, Expansion)> {
    let forward = forward.model(kernel)?;
    let size = (LANDMARKS_PER_SCORE * forward.n_outputs())
        .clamp(*LANDMARKS.start(), *LANDMARKS.end())
        .min(rows.count());
    let length = (ROWS_PER_LANDMARK * size).min(rows.count());
    memory::require(
        (length + 5 * size) as f64 * (rows.width() + forward.n_outputs() + size) as f64,
        || "The inverse of KernelPCA".into(),
        "Pass fit_inverse_transform=False.",
    )?;
    let Sample { values, weights } = Sample::draw(rows, length, seed)?;
    let mut scores = Array2::<f64>::zeros((length, forward.n_outputs()));
    apply(&forward, &Strided::from_view(values.view()), scores.as_slice_mut().expect("row-major"))?;

    // Two rows at a typical distance get a kernel value of 1/e.
    let spread = centre(scores.clone(), &weights).1.iter().map(|score| score * score).sum::<f64>();
    let gamma = Some(0.5 / spread).filter(|gamma| gamma.is_normal()).unwrap_or(1.0);
    let kernel = Kernel::Rbf { gamma };
    let chosen: Vec<usize> = (0..size).map(|index| index * length / size).collect();
    let landmarks = scores.select(Axis(0), &chosen);
    let kernel_values = kernel_matrix(kernel, scores.view(), landmarks.view())?;
    let roughness = kernel_values.select(Axis(0), &chosen);

    let (center, features) = centre(kernel_values, &weights);
    let (offset, targets) = centre(values, &weights);
    let mut normal = multiply(features.t(), features.view())?;
    normal.scaled_add(ridge / length as f64, &roughness);
    let jitter = (JITTER * normal.diag().sum()).max(f64::EPSILON);
    normal.diag_mut().mapv_inplace(|entry| entry + jitter);
    let factor = normal.cholesky_into(UPLO::Lower)?;
    let root = factor.solve_triangular(UPLO::Lower, Diag::NonUnit, &Array2::eye(size))?;
    let half = multiply(root.view(), multiply(features.t(), targets.view())?.view())?;
    let matrix = multiply(root.t(), half.view())?;
    Ok((gamma, Expansion { landmarks, center, matrix, offset }))
}

/// The weighted mean of `rows`, and their deviations from it times the roots of their weights.
fn centre(mut rows: Array2<f64>, weights: &Array1<f64>) -> (Array1<f64>, Array2<f64>) {
    let mean = weights.dot(&rows);
    for (mut row, root) in rows.rows_mut().into_iter().zip(weights.mapv(f64::sqrt)) {
        row.zip_mut_with(&mean, |value, mean| *value = (*value - mean) * root);
    }
    (mean, rows)
}
