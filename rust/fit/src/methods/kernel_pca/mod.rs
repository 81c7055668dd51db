//! Principal components in the feature space of a kernel.

mod exact;
mod inverse;
mod nystrom;
mod sample;
mod triangle;

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Kernel, KernelMap, Linear, Model, Step};
pub use inverse::kernel_inverse;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

use crate::data::Rows;
use crate::linalg::to_matrix;
use crate::stage_input::StageInput;
use crate::{Error, Result, memory};

/// `(kernel(row, landmarks) - center) @ matrix + offset`.
pub struct Expansion {
    pub landmarks: Array2<f64>,
    pub center: Array1<f64>,
    pub matrix: Array2<f64>,
    pub offset: Array1<f64>,
}

impl Expansion {
    /// The map to scores, each of which has a row of `weights`.
    fn of_weights(landmarks: Array2<f64>, center: Array1<f64>, weights: Array2<f64>) -> Self {
        let offset = Array1::zeros(weights.nrows());
        Self { landmarks, center, matrix: weights.reversed_axes(), offset }
    }

    fn model(&self, kernel: Kernel) -> Result<Model> {
        let map = Affine {
            center: Some(self.center.to_vec()),
            scale: None,
            linear: Some(Linear { matrix: to_matrix(self.matrix.view())?, inverse: None }),
            offset: Some(self.offset.to_vec()),
        };
        let step = kernel_step(kernel, self.landmarks.view(), map)?;
        Ok(Model::new(self.landmarks.ncols(), vec![step], true)?)
    }
}

pub struct KernelComponents {
    /// From a row to its scores.
    pub map: Expansion,
    /// The mean square of each score, descending.
    pub squares: Vec<f64>,
    /// The mean squared distance of the rows from their centre in feature space.
    pub total: f64,
}

/// The `count` leading components, or without a count all that are not null.
///
/// They are exact unless there are more rows than `landmarks`, which `seed` then picks. Null
/// components have weights of 0.
pub fn kernel_pca(
    rows: &Rows,
    kernel: Kernel,
    count: Option<usize>,
    landmarks: Option<usize>,
    seed: u64,
) -> Result<KernelComponents> {
    let wanted = count.unwrap_or(rows.count());
    let found = match landmarks {
        _ if kernel == Kernel::Cosine => of_directions(rows, wanted)?,
        Some(size) if size < rows.count() => {
            nystrom::components(rows, kernel, wanted.min(size), size, seed)?
        }
        _ => exact::components(rows, kernel, wanted)?,
    };
    let rank = found.squares.iter().take_while(|&&square| square > 0.0).count();
    let count = count.unwrap_or(rank.max(1));
    let KernelComponents { map, mut squares, total } = found;
    let mut weights = Array2::zeros((count, map.center.len()));
    weights.slice_mut(s![..rank, ..]).assign(&map.matrix.slice(s![.., ..rank]).t());
    squares.resize(count, 0.0);
    let map = Expansion::of_weights(map.landmarks, map.center, weights);
    Ok(KernelComponents { map, squares, total })
}

/// The cosine kernel's features are the rows at unit length, so their axes serve as landmarks and
/// no kernel matrix is needed.
fn of_directions(rows: &Rows, count: usize) -> Result<KernelComponents> {
    let count = count.min(rows.width());
    memory::require(
        4.0 * (count as f64).powi(2),
        || format!("Kernel PCA with {count} components"),
        "Ask for fewer with n_components.",
    )?;
    let view = StageInput::of_rows(rows.after(&[Arc::new(Step::Normalize)])?, Some(count))?;
    let eigen = view.eigen(count, true)?;
    let unbias = 1.0 - 1.0 / rows.count() as f64;
    let center = eigen.vectors.dot(&Array1::from(view.mean()?));
    Ok(KernelComponents {
        map: Expansion::of_weights(eigen.vectors, center, Array2::eye(count)),
        squares: eigen.values.iter().map(|value| value * unbias).collect(),
        total: view.variance()?.iter().sum::<f64>() * unbias,
    })
}

fn kernel_step(kernel: Kernel, landmarks: ArrayView2<f64>, map: Affine) -> Result<Arc<Step>> {
    let map = KernelMap { kernel, landmarks: to_matrix(landmarks)?, map, inverse: None };
    Ok(Arc::new(Step::Kernel(Box::new(map))))
}

/// The step from a row to its kernel values with each of the `landmarks`.
fn kernel_values_step(kernel: Kernel, landmarks: ArrayView2<f64>) -> Result<Arc<Step>> {
    kernel_step(kernel, landmarks, Affine::default())
}

/// The kernel value of each of `rows` to each of the `landmarks`, as the runtime will compute it.
fn kernel_matrix(
    kernel: Kernel,
    rows: ArrayView2<f64>,
    landmarks: ArrayView2<f64>,
) -> Result<Array2<f64>> {
    let model = Model::new(rows.ncols(), vec![kernel_values_step(kernel, landmarks)?], true)?;
    let mut matrix = Array2::zeros((rows.nrows(), landmarks.nrows()));
    let out = matrix.as_slice_mut().expect("row-major");
    model.transform(rows.to_slice().expect("row-major"), out).map_err(|_| overflow())?;
    Ok(matrix)
}

/// The kernel value of a row to itself.
fn self_kernel(kernel: Kernel, row: ArrayView1<f64>) -> f64 {
    match kernel {
        Kernel::Polynomial { gamma, coef0, degree } => {
            (gamma * row.dot(&row) + coef0).powi(degree as i32)
        }
        Kernel::Rbf { .. } | Kernel::Cosine => 1.0,
    }
}

fn overflow() -> Error {
    Error::Invalid(
        "The kernel's values are too large for float64. Standardize the columns first, or lower \
         gamma or degree."
            .into(),
    )
}

/// Sets to 0 the eigenvalues that are only the rounding of kernel values of this `size`.
fn drop_noise(values: &mut [f64], size: f64) {
    let noise = (32.0 * f64::EPSILON * size).max(1e-12 * values[0]);
    values.iter_mut().filter(|value| **value <= noise).for_each(|value| *value = 0.0);
}
