//! One batch's part of the product of a covariance with some vectors.

use ndarray::{Array1, Array2, ArrayView2, aview1};

use crate::data::{Rows, sparse};
use crate::linalg::add_outer;
use crate::moments::checksum;
use crate::pca::second_moment_product;
use crate::precision::Precision;
use crate::{Error, Result};

/// What a pass is asked for: `vectors @ Σ w (x − μ)ᵀ (x − μ) / Σ w`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub vectors: ArrayView2<'a, f64>,
    /// Three rows that describe all the batches: two parts that add up to `μ`, and the variance.
    pub columns: ArrayView2<'a, f64>,
    pub products: Precision,
}

/// The product over one batch, and the batch's weight. Only the weighted mean of all is exact.
///
/// # Errors
/// If the shapes do not agree.
pub fn batch_product(rows: &Rows, product: &Product) -> Result<(Array2<f64>, f64)> {
    let (Product { vectors, columns, .. }, width) = (*product, rows.width());
    if vectors.ncols() != width || columns.dim() != (3, width) {
        return Err(Error::Invalid(format!("the batch has {width} columns")));
    }
    let length = rows.source.n_rows();
    let mut buffer = Default::default();
    let weights = rows.weights(0..length, &mut buffer)?;
    let weight = weights.map_or(length as f64, |all| all.iter().sum::<f64>() * rows.weight_unit());
    if rows.count() == 0 {
        return Ok((Array2::zeros(vectors.dim()), 0.0));
    }
    let mean = (&columns.row(0) + &columns.row(1)).to_vec();
    let rest = |center: &[f64]| &columns.row(0) - &aview1(center) + columns.row(1);
    let Some(stored) = rows.source.sparse() else {
        let is_single = product.products.max(rows.source.precision()) == Precision::Single;
        let round = |&mean: &f64| if is_single { f64::from(mean as f32) } else { mean };
        let center: Vec<f64> = mean.iter().map(round).collect();
        let mut images = match is_single {
            true => second_moment_product::<f32>(rows, &center, vectors)?,
            false => second_moment_product::<f64>(rows, &center, vectors)?,
        };
        let rest = rest(&center);
        add_outer(&mut images, &-vectors.dot(&rest), &rest);
        return Ok((images, weight));
    };
    // Sparse rows stay where they are, and centring is a term of rank two.
    let (shifted, center) = stored.shifted(&mean, &columns.row(2).to_vec())?;
    let mut images = sparse::second_moment_product(&shifted, rows, vectors)?;
    let own_mean: Array1<f64> =
        &checksum(&rows.with_source(std::sync::Arc::new(shifted)))?.row(0) / weight;
    let rest = rest(&center);
    add_outer(&mut images, &-vectors.dot(&rest), &(&own_mean - &rest));
    add_outer(&mut images, &-vectors.dot(&own_mean), &rest);
    Ok((images, weight))
}
