//! Kernel PCA within the span of a few landmarks, from one pass that keeps no row.

use eigenpipe_runtime::Kernel;
use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, Axis, aview1, s};

use super::sample::Sample;
use super::{
    Expansion, KernelComponents, drop_noise, kernel_matrix, kernel_values_step, overflow,
    self_kernel,
};
use crate::data::{Reader, Rows};
use crate::linalg::{Eigen, Eigh, LeadingEigh, fix_sign, mirrored, multiply};
use crate::moments::accumulate;
use crate::precision::Precision;
use crate::{Error, Result, memory, parallel};

/// Directions in which the landmarks' kernel matrix is smaller than this fraction of its largest
/// eigenvalue would magnify the rounding of the covariance too much.
const SMALLEST_RATIO: f64 = 1e-12;

pub fn components(
    rows: &Rows,
    kernel: Kernel,
    count: usize,
    size: usize,
    seed: u64,
) -> Result<KernelComponents> {
    memory::require(
        size as f64 * (8 * size + 6 * rows.width()) as f64,
        || format!("Kernel PCA with {size} landmarks"),
        "Use fewer landmarks.",
    )?;
    let landmarks = Sample::draw(rows, size, seed)?.values;
    let among = kernel_matrix(kernel, landmarks.view(), landmarks.view())?;
    let (basis, signs) = orthonormal_mixes(among.clone())?;

    let kernel_values = rows.after(&[kernel_values_step(kernel, landmarks.view())?])?;
    let moments =
        accumulate(&kernel_values, true, Precision::Double).map_err(|error| match error {
            // The rows themselves are finite.
            Error::Runtime(_) | Error::Range { .. } => overflow(),
            other => other,
        })?;
    let center = Array1::from(moments.origin) + aview1(&moments.offset);
    let comoments = moments.comoments.expect("they were asked for");
    let comoments = mirrored(comoments.slice(s![.., ..size]).as_standard_layout().into_owned());
    let covariance = multiply(multiply(basis.view(), comoments.view())?.view(), basis.t())?;
    if !covariance.iter().all(|entry| entry.is_finite()) {
        return Err(overflow());
    }

    let spanned = covariance.diag().dot(&signs);
    let mut eigen = components_in(covariance, &signs, count.min(basis.nrows()))?;
    let own = mean_self_kernel(rows, kernel)?;
    drop_noise(&mut eigen.values, own.abs().max(spanned.abs()));
    // The signs follow the scores of the landmarks, which unlike the weights are well determined.
    let mut weights = multiply(eigen.vectors.view(), basis.view())?;
    let centred = among - &center;
    let scores = multiply(weights.view(), centred.t())?;
    for (mut weights, scores) in weights.rows_mut().into_iter().zip(scores.rows()) {
        let mut fixed = scores.to_owned();
        fix_sign(fixed.view_mut());
        weights *= if fixed == scores { 1.0 } else { -1.0 };
    }
    let middle = basis.dot(&center);
    let total = (own - (&middle * &signs).dot(&middle)).max(spanned);
    let map = Expansion::of_weights(landmarks, center, weights);
    Ok(KernelComponents { map, squares: eigen.values, total })
}

/// Mixes of the landmarks that are orthonormal in feature space, given their kernel matrix, and
/// the signs of their squared lengths. Some are negative if the kernel is indefinite.
fn orthonormal_mixes(among: Array2<f64>) -> Result<(Array2<f64>, Array1<f64>)> {
    let size = among.nrows();
    let eigh = Eigh::new(among)?;
    let least = (SMALLEST_RATIO * largest_magnitude(&eigh.values)).max(f64::MIN_POSITIVE);
    let ranks: Vec<usize> = (0..size).filter(|&rank| eigh.values[rank].abs() > least).collect();
    let Some(last) = ranks.last() else { return Ok((Array2::zeros((1, size)), Array1::ones(1))) };
    let values = aview1(&eigh.values).select(Axis(0), &ranks);
    let mixes =
        eigh.vectors(last + 1)?.select(Axis(0), &ranks) / values.abs().sqrt().insert_axis(Axis(1));
    Ok((mixes, values.signum()))
}

/// The leading eigenpairs of `diag(signs) · covariance`, each vector scaled to give its score.
fn components_in(covariance: Array2<f64>, signs: &Array1<f64>, count: usize) -> Result<Eigen> {
    let leading =
        |matrix| LeadingEigh::new(matrix, Precision::Double, Precision::Double).pairs(count);
    if signs.iter().all(|&sign| sign > 0.0) {
        return leading(covariance);
    }
    let eigh = Eigh::new(covariance)?;
    let deviations = aview1(&eigh.values).mapv(|value| value.max(0.0).sqrt());
    let root = eigh.vectors(signs.len())? * deviations.insert_axis(Axis(1));
    let signed = &root * signs;
    let Eigen { values, vectors } = leading(multiply(signed.view(), root.t())?)?;
    let deviations = aview1(&values).mapv(|value| value.max(f64::MIN_POSITIVE).sqrt());
    let vectors = multiply(vectors.view(), signed.view())? / deviations.insert_axis(Axis(1));
    Ok(Eigen { values, vectors })
}

fn mean_self_kernel(rows: &Rows, kernel: Kernel) -> Result<f64> {
    if matches!(kernel, Kernel::Rbf { .. }) {
        return Ok(1.0);
    }
    let (length, width) = (rows.source.n_rows(), rows.width());
    let task = |reader: &mut Reader, range| {
        let block = rows.read::<f64>(range, reader)?;
        let mut sums = [0.0; 2];
        for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
            let weight = block.weights.map_or(1.0, |weights| weights[index]);
            sums = [sums[0] + weight * self_kernel(kernel, aview1(row)), sums[1] + weight];
        }
        Ok(sums)
    };
    let merge = |total: &mut [f64; 2], sums: [f64; 2]| *total = [0, 1].map(|i| total[i] + sums[i]);
    let ranges = parallel::pieces(length, (1 << 16) / width);
    let [sum, weight] =
        parallel::reduce(ranges, (length * width) as f64, task, merge)?.expect("there are rows");
    Some(sum / weight).filter(|mean| mean.is_finite()).ok_or_else(overflow)
}
