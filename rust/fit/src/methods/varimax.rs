//! The rotation that maximises the variance of squared loadings.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::load;
use ndarray::{Array2, ArrayView2, Axis, s};
use pulp::Simd;

use crate::linalg::{Svd, multiply};
use crate::{Error, Result, memory, parallel};

/// A variable whose loadings are below this fraction of the longest has only rounding in them.
const NEGLIGIBLE: f64 = 1e-13;
const MAX_PROJECTIONS: usize = 100;
const MAX_SWEEPS: usize = 100_000;
/// A plane is settled when the criterion's slope in it is below this fraction of its size.
const TOLERANCE: f64 = 1e-13;

/// The orthogonal k × k matrix that rotates p × k `loadings` to a Kaiser-normalised varimax optimum.
///
/// Variables without loadings have no say. The columns come in no particular order.
///
/// # Errors
/// If `loadings` are not finite, or there is no room.
pub fn varimax(loadings: ArrayView2<f64>) -> Result<Array2<f64>> {
    let (width, count) = loadings.dim();
    memory::require(
        6.0 * (width + count) as f64 * count as f64,
        || format!("Varimax of {count} components on {width} columns"),
        "Keep fewer components.",
    )?;
    let lengths = loadings.map_axis(Axis(1), |row| row.dot(&row).sqrt());
    if !lengths.iter().all(|length| length.is_finite()) {
        return Err(Error::Invalid("the loadings hold NaN or infinity".into()));
    }
    let least = NEGLIGIBLE * lengths.iter().copied().fold(0.0, f64::max);
    let heard: Vec<usize> = (0..width).filter(|&row| lengths[row] > least).collect();
    if count < 2 || heard.is_empty() {
        return Ok(Array2::eye(count));
    }
    let factors = Array2::from_shape_fn((count, heard.len()), |(factor, at)| {
        loadings[(heard[at], factor)] / lengths[heard[at]]
    });
    let rotation = approach(&factors)?;
    // Each line is a factor followed by its row of the rotation, so that one loop rotates both.
    let mut lines = Array2::zeros((count, heard.len() + count));
    lines.slice_mut(s![.., ..heard.len()]).assign(&multiply(rotation.view(), factors.view())?);
    lines.slice_mut(s![.., heard.len()..]).assign(&rotation);
    settle(lines.as_slice_mut().expect("row-major"), heard.len(), count)?;
    Ok(lines.slice(s![.., heard.len()..]).t().to_owned())
}

/// Projects the gradient on the rotations until that gains little. R's `varimax` does the same,
/// so of several local optima this nears the one that it does. But it can crawl or swing for ever.
fn approach(factors: &Array2<f64>) -> Result<Array2<f64>> {
    let mut rotation = Array2::eye(factors.nrows());
    let mut best = 0.0;
    for _ in 0..MAX_PROJECTIONS {
        let mut gradient = multiply(rotation.view(), factors.view())?;
        for mut factor in gradient.rows_mut() {
            let mean_square = factor.dot(&factor) / factor.len() as f64;
            factor.mapv_inplace(|loading| loading * (loading * loading - mean_square));
        }
        let Svd { left, values, right } = Svd::new(multiply(gradient.view(), factors.t())?.view())?;
        if values.sum() <= best * (1.0 + 1e-7) {
            break;
        }
        (rotation, best) = (multiply(left.t(), right.view())?, values.sum());
        parallel::checkpoint()?;
    }
    Ok(rotation)
}

/// Rotates each pair of factors to its best angle, until none moves.
fn settle(lines: &mut [f64], variables: usize, count: usize) -> Result<()> {
    let length = variables + count;
    for sweep in 0..MAX_SWEEPS {
        // Within a plane the criterion is a sinusoid, so any overshoot below twice the best angle
        // still gains. It shortens the long flat valleys of loadings with no simple structure.
        let overshoot = match sweep {
            ..10 => 1.0,
            10..100 => 1.5,
            _ => 1.8,
        };
        let mut settled = true;
        for first in 0..count {
            let (x, rest) = lines[first * length..].split_at_mut(length);
            for y in rest.chunks_exact_mut(length) {
                if let Some(angle) = best_angle(&x[..variables], &y[..variables]) {
                    rotate(x, y, overshoot * angle);
                    settled = false;
                }
            }
            parallel::checkpoint()?;
        }
        if settled {
            return Ok(());
        }
    }
    Err(Error::Solver(format!("varimax did not converge in {MAX_SWEEPS} sweeps")))
}

/// Kaiser's angle for two factors, or `None` if they are at their optimum.
///
/// With w = (x + iy)², it is a quarter of the argument of Σw² − (Σw)²/p.
#[pulp::with_simd(best_angle = arch())]
#[inline(always)]
fn best_angle_with<'a, S: Simd>(simd: S, x: &'a [f64], y: &'a [f64]) -> Option<f64> {
    let lanes = S::F64_LANES;
    let mut sums = [simd.splat_f64s(0.0); 5];
    for (x, y) in x.chunks(lanes).zip(y.chunks(lanes)) {
        let (x, y) = (load::<S, f64>(x), load::<S, f64>(y));
        let u = simd.mul_f64s(simd.sub_f64s(x, y), simd.add_f64s(x, y));
        let v = simd.mul_f64s(simd.add_f64s(x, x), y);
        sums = [
            simd.add_f64s(sums[0], u),
            simd.add_f64s(sums[1], v),
            simd.mul_add_e_f64s(u, u, sums[2]),
            simd.mul_add_e_f64s(v, v, sums[3]),
            simd.mul_add_e_f64s(u, v, sums[4]),
        ];
    }
    let [u, v, uu, vv, uv] = sums.map(|sum| simd.reduce_sum_f64s(sum));
    let variables = x.len() as f64;
    let sine = 2.0 * (uv - u * v / variables);
    let cosine = uu - vv - (u * u - v * v) / variables;
    let rounding = TOLERANCE * (uu + vv);
    (sine.abs() > rounding || cosine < -rounding).then(|| sine.atan2(cosine) / 4.0)
}

#[pulp::with_simd(rotate = arch())]
#[inline(always)]
fn rotate_with<'a, S: Simd>(_simd: S, x: &'a mut [f64], y: &'a mut [f64], angle: f64) {
    let (sine, cosine) = angle.sin_cos();
    for (x, y) in x.iter_mut().zip(y) {
        (*x, *y) = (cosine * *x + sine * *y, cosine * *y - sine * *x);
    }
}
