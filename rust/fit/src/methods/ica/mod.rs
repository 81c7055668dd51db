//! Independent component analysis: whitening, then the rotation that is least Gaussian.

mod pass;
mod rotate;

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Linear, Step};
use ndarray::{Array1, Array2, Axis, aview1, s};
use pass::Whitened;

use super::{Limits, Outcome, largest_magnitude};
use crate::data::Rows;
use crate::linalg::{Eigen, fix_sign, multiply, to_matrix};
use crate::{Result, memory, parallel};

/// Sources whose variances are all this close, as after whitening, cannot be ordered by them.
const TIED_VARIANCE: f64 = 0.98;

pub struct Independent {
    /// A source is its row of this times the centred input.
    pub unmixing: Array2<f64>,
    /// What one unit of each source adds to the input.
    pub mixing: Array2<f64>,
    pub outcome: Outcome,
}

/// Separates `rows` within the span of the leading eigenpairs of their covariance.
///
/// Sources have unit variance, and come in order of the variance that they explain. Null
/// directions give rows of zeros, at the end.
pub fn ica(
    rows: &Rows,
    mean: &[f64],
    eigen: &Eigen,
    limits: Limits,
    seed: u64,
) -> Result<Independent> {
    let shape = eigen.vectors.dim();
    let rank = eigen.values.iter().take_while(|&&value| value > 0.0).count();
    memory::require(
        (rank * (8 * shape.1 + (32 + 3 * parallel::count()) * rank)) as f64,
        || format!("ICA with {rank} components"),
        "Ask for fewer with n_components.",
    )?;
    let (mut unmixing, mut mixing) = (Array2::zeros(shape), Array2::zeros(shape));
    if rank == 0 {
        let outcome = Outcome { iterations: 0, converged: true };
        return Ok(Independent { unmixing, mixing, outcome });
    }
    let axes = eigen.vectors.slice(s![..rank, ..]);
    let deviations = aview1(&eigen.values[..rank]).mapv(f64::sqrt).insert_axis(Axis(1));
    let whitening = &axes / &deviations;
    let linear = Some(Linear { matrix: to_matrix(whitening.t())?, inverse: None });
    let step = Step::Affine(Affine { center: Some(mean.to_vec()), linear, ..Affine::default() });
    let whitened = Whitened::new(rows.after(&[Arc::new(step)])?, rows.width())?;
    let (point, outcome) = rotate::rotate(&whitened, limits, seed)?;

    let explained = point.rotation.mapv(|entry| entry * entry).dot(&aview1(&eigen.values[..rank]));
    let rotation = point.rotation.select(Axis(0), &order(explained, &point.tails));
    unmixing.slice_mut(s![..rank, ..]).assign(&multiply(rotation.view(), whitening.view())?);
    mixing.slice_mut(s![..rank, ..]).assign(&multiply((rotation * deviations.t()).view(), axes)?);
    for (mut forth, mut back) in unmixing.rows_mut().into_iter().zip(mixing.rows_mut()) {
        let before = forth.to_owned();
        fix_sign(forth.view_mut());
        if forth != before {
            back.mapv_inplace(|entry| -entry);
        }
    }
    Ok(Independent { unmixing, mixing, outcome })
}

/// The sources by falling `explained` variance or, if that is tied, by falling non-Gaussianity.
fn order(explained: Array1<f64>, tails: &Array1<f64>) -> Vec<usize> {
    let largest = largest_magnitude(&explained);
    let is_tied = explained.iter().all(|&variance| variance >= TIED_VARIANCE * largest);
    let key = if is_tied { tails.mapv(f64::abs) } else { explained };
    let mut order: Vec<usize> = (0..key.len()).collect();
    order.sort_by(|&a, &b| key[b].total_cmp(&key[a]));
    order
}
