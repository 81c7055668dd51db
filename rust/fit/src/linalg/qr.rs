//! Orthonormal bases.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use ndarray_linalg::{CholeskyInto, Diag, QRInto, SolveTriangular, UPLO};

use super::blas::multiply_lower;
use super::{Svd, gram, multiply, multiply_add};
use crate::{Error, Result};

/// Vectors with entries in ±1, the same for the same seed.
pub fn random_vectors(count: usize, length: usize, seed: u64) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn((count, length), || 2.0 * random.f64() - 1.0)
}

/// Gram–Schmidt, by a Cholesky factor of the products of some vectors with each other.
pub struct GramSchmidt(Array2<f64>);

impl GramSchmidt {
    /// `None` if the vectors are too nearly dependent.
    pub fn new(products: &Array2<f64>) -> Result<Option<Self>> {
        let norms = products.diag().mapv(f64::sqrt);
        if !norms.iter().all(|norm| norm.is_normal()) {
            return Ok(None);
        }
        let cosines = products / &norms / norms.view().insert_axis(Axis(1));
        Ok(inverse_cholesky(cosines)?.map(|inverse| Self(inverse / norms)))
    }

    /// What is left of each vector's length once the earlier ones have been taken out of it.
    pub fn lengths(&self) -> impl Iterator<Item = f64> {
        self.0.diag().into_iter().map(|entry| entry.recip())
    }

    pub fn apply(&self, vectors: ArrayViewMut2<f64>) -> Result<()> {
        multiply_lower(self.0.view(), vectors)
    }
}

/// An orthonormal basis of the same span, unless the vectors are too nearly dependent.
pub fn orthonormalize(mut vectors: Array2<f64>) -> Result<Option<Array2<f64>>> {
    let Some(factor) = GramSchmidt::new(&gram(vectors.view())?)? else { return Ok(None) };
    factor.apply(vectors.view_mut())?;
    Ok(Some(vectors))
}

/// The inverse of the lower Cholesky factor of `cosines`, unless a pivot is too small.
///
/// A large matrix goes by halves, whose products are shared and can be interrupted.
fn inverse_cholesky(cosines: Array2<f64>) -> Result<Option<Array2<f64>>> {
    let (size, half) = (cosines.nrows(), cosines.nrows() / 2);
    if size <= 128 {
        let Ok(factor) = cosines.cholesky_into(UPLO::Lower) else { return Ok(None) };
        if factor.diag().iter().any(|&sine| sine < 1e-5) {
            return Ok(None);
        }
        let inverse = factor.solve_triangular(UPLO::Lower, Diag::NonUnit, &Array2::eye(size))?;
        return Ok(Some(inverse.as_standard_layout().into_owned()));
    }
    let Some(first) = inverse_cholesky(cosines.slice(s![..half, ..half]).to_owned())? else {
        return Ok(None);
    };
    let mut beside = cosines.slice(s![..half, half..]).to_owned();
    multiply_lower(first.view(), beside.view_mut())?;
    let complement = &cosines.slice(s![half.., half..]) - gram(beside.t())?;
    let Some(second) = inverse_cholesky(complement)? else { return Ok(None) };
    let mut inverse = cosines;
    inverse.fill(0.0);
    inverse.slice_mut(s![..half, ..half]).assign(&first);
    inverse.slice_mut(s![half.., half..]).assign(&second);
    let mut mixed = beside.t().as_standard_layout().into_owned();
    multiply_lower(second.view(), mixed.view_mut())?;
    multiply_add(-1.0, mixed.view(), first.view(), inverse.slice_mut(s![half.., ..half]))?;
    Ok(Some(inverse))
}

/// Takes the span of the orthonormal `basis` out of `block`, and returns how much of each it took.
pub fn remove_span(basis: ArrayView2<f64>, block: &mut Array2<f64>) -> Result<Array2<f64>> {
    let overlap = multiply(block.view(), basis.t())?;
    multiply_add(-1.0, overlap.view(), basis, block.view_mut())?;
    Ok(overlap)
}

/// `count` orthonormal vectors that are orthogonal to the orthonormal `basis`.
pub fn complement(basis: ArrayView2<f64>, count: usize) -> Result<Array2<f64>> {
    let (known, length) = basis.dim();
    if count < 4 * known {
        return extend_basis(basis, random_vectors(count, length, 0));
    }
    // A block reflector takes the basis to the first axes, so its later rows are what is wanted.
    let mut vectors = Array2::zeros((count, length));
    vectors.slice_mut(s![.., known..]).diag_mut().fill(1.0);
    if known > 0 {
        // With the polar factor nothing cancels, and the normals' condition number is at most √2.
        let Svd { left, right, .. } = Svd::new(basis.slice(s![.., ..known]))?;
        let mut normals = basis.to_owned();
        multiply_add(1.0, left.t(), right.view(), normals.slice_mut(s![.., ..known]))?;
        let normals = orthonormalize(normals)?.expect("the normals are independent");
        let overlap = normals.slice(s![.., known..known + count]);
        multiply_add(-2.0, overlap.t(), normals.view(), vectors.view_mut())?;
    }
    Ok(vectors)
}

/// Orthonormal vectors that span what `block` adds to the orthonormal `basis`. Where it adds too
/// little, other directions make up the number.
pub fn extend_basis(basis: ArrayView2<f64>, mut block: Array2<f64>) -> Result<Array2<f64>> {
    for round in 0..8 {
        let before: Vec<f64> = block.rows().into_iter().map(|row| row.dot(&row).sqrt()).collect();
        remove_span(basis, &mut block)?;
        match GramSchmidt::new(&gram(block.view())?)? {
            Some(factor) => {
                factor.apply(block.view_mut())?;
                // Rounding is magnified as much as a vector shrank, so one that shrank goes round again.
                if factor.lengths().zip(&before).all(|(after, before)| after > 0.05 * before) {
                    return Ok(block);
                }
            }
            None => {
                let longest = before.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
                let nudges =
                    random_vectors(block.nrows(), block.ncols(), (basis.nrows() + round) as u64);
                block.scaled_add(1e-15 * longest, &nudges);
                block = block
                    .t()
                    .as_standard_layout()
                    .into_owned()
                    .qr_into()?
                    .0
                    .t()
                    .as_standard_layout()
                    .into_owned();
            }
        }
    }
    Err(Error::Solver("no new direction is left to add to a basis".into()))
}
