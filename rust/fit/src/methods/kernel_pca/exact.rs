//! Kernel PCA with every row as a landmark.
//!
//! With weights `w` that sum to 1, `S = diag(√w)` and `P = I − √w √wᵀ`, the mean squares of the
//! scores are the eigenvalues of `P S K S P`.

use eigenpipe_runtime::Kernel;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::sample::Sample;
use super::triangle::Triangle;
use super::{Expansion, KernelComponents, drop_noise, self_kernel};
use crate::data::Rows;
use crate::linalg::{BlockLanczos, Eigen, Eigh, fix_sign, matrix_budget};
use crate::precision::Precision;
use crate::{Result, memory, parallel};

const BLOCK: usize = 12;
const TOLERANCE: f64 = 1e-10;
/// The test of convergence is relative, so a null eigenvalue would never pass it. Adding this to
/// all of them, in units of the kernel's size, stops it at the rounding of the kernel's values.
const SHIFT: f64 = 1e-5;

fn require(values: f64, rows: usize) -> Result<()> {
    memory::require(
        values,
        || format!("The kernel matrix of {rows} rows"),
        "Pass landmarks=500 or so to KernelPCA for the Nyström approximation, whose memory does \
         not grow with the rows.",
    )
}

/// What reducing the whole matrix and finding `count` vectors takes, beside the triangle.
fn dense_values(size: usize, count: usize) -> f64 {
    size as f64 * (if 4 * count <= size { 1.5 } else { 3.5 } * size as f64 + 6.0 * count as f64)
}

pub fn components(rows: &Rows, kernel: Kernel, count: usize) -> Result<KernelComponents> {
    let size = rows.count();
    let budget = matrix_budget(size, count, Precision::Double);
    let solving = match budget {
        Some(_) => size as f64 * (2000 + 16 * count) as f64,
        None => dense_values(size, count),
    };
    require(Triangle::values(size) + solving + 5.0 * size as f64 * rows.width() as f64, size)?;
    let Sample { values: landmarks, weights } = Sample::draw(rows, size, 0)?;
    let roots = weights.mapv(f64::sqrt);
    let matrix = Triangle::new(kernel, landmarks.view())?;
    let center = matrix.times(weights.view().insert_axis(Axis(0)))?.remove_axis(Axis(0));
    let overall = center.dot(&weights);
    let own = landmarks.map_axis(Axis(1), |row| self_kernel(kernel, row));
    let scale = own.mapv(f64::abs).dot(&weights).max(f64::MIN_POSITIVE);

    let iterated = budget.map(|budget| iterate(&matrix, &roots, scale, count, budget));
    let Eigen { mut values, vectors } = match iterated.transpose()?.flatten() {
        Some(eigen) => eigen,
        None => {
            require(dense_values(size, count), size)?;
            let upper = matrix.into_upper(|i, j, value| {
                ((value - center[i]) - (center[j] - overall)) / scale * roots[i] * roots[j]
            });
            let reduced = Eigh::new(upper)?;
            parallel::checkpoint()?;
            Eigen { vectors: reduced.vectors(count)?, values: reduced.values }
        }
    };
    values.truncate(count);
    drop_noise(&mut values, 1.0);
    let squares: Vec<f64> = values.iter().map(|value| value * scale).collect();

    // Weights that sum to exactly 0 are what centres a new row.
    let mut vectors = without(&roots, vectors);
    for (mut vector, square) in vectors.rows_mut().into_iter().zip(&squares) {
        fix_sign(vector.view_mut());
        vector *= &(&roots / square.sqrt());
    }
    let total = (own.dot(&weights) - overall).max(0.0);
    Ok(KernelComponents { map: Expansion::of_weights(landmarks, center, vectors), squares, total })
}

/// `vectors` less their parts along the unit vector `direction`.
fn without(direction: &Array1<f64>, mut vectors: Array2<f64>) -> Array2<f64> {
    for mut vector in vectors.rows_mut() {
        let part = vector.dot(direction);
        vector.scaled_add(-part, direction);
    }
    vectors
}

/// The leading pairs of `P S K S P / scale`, unless they take more products than the `budget`.
fn iterate(
    matrix: &Triangle,
    roots: &Array1<f64>,
    scale: f64,
    count: usize,
    budget: usize,
) -> Result<Option<Eigen>> {
    let operator = |block: ArrayView2<f64>| {
        let weighted = without(roots, block.to_owned()) * roots;
        let mut images = without(roots, matrix.times(weighted.view())? / scale * roots);
        images.scaled_add(SHIFT, &block);
        Ok(images)
    };
    let mut lanczos = BlockLanczos::new(roots.len(), BLOCK, TOLERANCE)?;
    Ok(lanczos.solve(count, budget, &operator)?.map(|eigen| Eigen {
        values: eigen.values.iter().map(|value| value - SHIFT).collect(),
        vectors: eigen.vectors.slice(ndarray::s![..count, ..]).to_owned(),
    }))
}
