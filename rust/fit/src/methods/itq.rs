//! Iterative quantization (Gong and Lazebnik): the rotation that brings rows nearest their signs.

use ndarray::{Array2, ArrayView1, ArrayView2};

use super::{largest_magnitude, nearest_orthogonal};
use crate::linalg::multiply;
use crate::{Result, parallel};

const ITERATIONS: usize = 50;

/// An orthogonal `R` at which `Σ w ‖sign(x R) − x R‖²` is lower than at `start`.
///
/// It alternates between the signs for a rotation and the best rotation for those signs.
pub fn itq(
    rows: ArrayView2<f64>,
    weights: ArrayView1<f64>,
    start: Array2<f64>,
) -> Result<Array2<f64>> {
    let unit = largest_magnitude(rows).max(f64::MIN_POSITIVE);
    let rows = &rows / unit * weights.insert_axis(ndarray::Axis(1));
    let mut signs =
        multiply(rows.view(), start.view())?.mapv_into(|own| if own > 0.0 { 1.0 } else { -1.0 });
    let (mut cross, mut rotation) = (multiply(signs.t(), rows.view())?, start);
    for _ in 0..ITERATIONS {
        parallel::checkpoint()?;
        // A null direction leaves the best rotation open; a trace of the last one settles it.
        let nudge = 1e-9 * largest_magnitude(&cross).max(1e-100);
        rotation = nearest_orthogonal((&cross.t() + &(rotation * nudge)).view())?;
        // Few signs change in a round, so `signsᵀ rows` is cheaper to update than to form again.
        let (rotated, mut has_changed) = (multiply(rows.view(), rotation.view())?, false);
        for ((rotated, mut signs), row) in
            rotated.rows().into_iter().zip(signs.rows_mut()).zip(rows.rows())
        {
            for (column, (&value, sign)) in rotated.iter().zip(&mut signs).enumerate() {
                if value * *sign < 0.0 {
                    (*sign, has_changed) = (-*sign, true);
                    cross.row_mut(column).scaled_add(2.0 * *sign, &row);
                }
            }
        }
        if !has_changed {
            break;
        }
    }
    Ok(rotation)
}
