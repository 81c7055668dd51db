//! The Gram matrix of 8-bit rows, from exact integer products.

use std::sync::Arc;

use ndarray::{Array1, Array2};

use super::DenseTranspose;
use crate::pca::data_matrix::scaling::{Scaling, second_moments};
use crate::precision::Precision;
use crate::{Result, parallel};

/// How many times the raw products may exceed the centred ones. That leaves `f64` nine digits.
const MOST_CANCELLED: f64 = 1e6;

/// The one scale of all columns, if `A` is a multiple of the centred bytes.
fn common_scale(scaling: &Scaling) -> Option<f64> {
    let Scaling { rows, live, scale, center, offset, products, .. } = scaling;
    let common = scale[*live.first()?];
    // An offset beyond the rounding of the centre is a mean that is meant to stay in.
    let is_plain = |&column: &usize| {
        scale[column] == common
            && offset[column].abs() <= f64::from(f32::EPSILON) * (center[column] * common).abs()
    };
    (rows.are_unweighted_bytes() && *products == Precision::Single && live.iter().all(is_plain))
        .then_some(common)
}

/// The upper triangle of `AAᵀ`, unless the rows are not plain bytes.
pub fn byte_gram(scaling: &Scaling) -> Result<Option<Array2<f64>>> {
    let Some(scale) = common_scale(scaling) else { return Ok(None) };
    let mean_square =
        scaling.live.iter().map(|&column| scaling.center[column].powi(2)).sum::<f64>();
    let mut upper =
        second_moments(Arc::new(DenseTranspose::of_bytes(scaling)?), Precision::Single)?;
    let size = upper.nrows();
    // Centring the columns takes each row's and each column's mean off the products.
    let mut means = Array1::<f64>::zeros(size);
    for (i, row) in upper.rows().into_iter().enumerate() {
        let later = row.slice(ndarray::s![i + 1..]);
        means[i] += row[i] + later.sum();
        means.slice_mut(ndarray::s![i + 1..]).scaled_add(1.0, &later);
    }
    means /= size as f64;
    let overall = means.sum() / size as f64;
    if mean_square > MOST_CANCELLED * (upper.diag().sum() / size as f64 - overall) {
        return Ok(None);
    }
    let means = means.as_slice().expect("contiguous");
    let rows = upper.as_slice_mut().expect("row-major").chunks_mut(size).enumerate();
    parallel::for_each(rows, (size * size) as f64 / 2.0, |(): &mut (), (i, row)| {
        for (entry, mean) in row[i..].iter_mut().zip(&means[i..]) {
            *entry = ((*entry - mean) - (means[i] - overall)) * (scale * scale);
        }
        Ok(())
    })?;
    Ok(Some(upper))
}
