//! The SVD of a matrix whose singular values span too much for one eigendecomposition.
//!
//! It is a one-sided Jacobi method that rotates whole blocks. The Gram matrix resolves the largest
//! few decades; those vectors are locked and projected out, and the rest get a Gram matrix at their
//! own scale. Vectors are only ever combined with each other, so each coordinate keeps an error
//! relative to its own size, whatever the units. Every step is a parallel product or an `Eigh`.

use eigenpipe_simd::elementwise::largest_of_many;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};

use super::blas::{gram, multiply};
use super::eigen::Eigen;
use super::eigh::Eigh;
use super::qr::{extend_basis, random_vectors, remove_span};
use crate::{Result, parallel};

/// The eigenvalues that one Gram matrix gives to 1e-11 of themselves, relative to its largest.
const LEVEL: f64 = 1e-4;

/// The sweeps between products are serial, so this is also where they answer an interrupt.
fn largest_entry(factor: &Array2<f64>) -> Result<f64> {
    parallel::checkpoint()?;
    Ok(largest_of_many(factor.as_slice_memory_order().expect("contiguous")))
}

fn squared_lengths(vectors: ArrayView2<f64>) -> Array1<f64> {
    vectors.map_axis(Axis(1), |vector| vector.dot(&vector))
}

/// The eigenpairs of `factorᵀ factor`, as many as the shorter side of `factor`: its squared
/// singular values and right vectors. Those up to `negligible` are given as 0.
pub fn graded_svd(mut factor: Array2<f64>, negligible: f64) -> Result<Eigen> {
    let (count, length) = (factor.nrows().min(factor.ncols()), factor.ncols());
    let (mut values, mut vectors) = (Vec::new(), Array2::zeros((0, length)));
    // What is left is `factor · unit`.
    let mut unit = 1.0;
    while values.len() < count {
        let largest = largest_entry(&factor)?;
        unit *= largest;
        if !(unit * unit * factor.len() as f64 > negligible && largest.is_normal()) {
            break;
        }
        factor /= largest;
        let level = Eigh::new(gram(factor.view())?)?;
        let rotated = multiply(level.vectors(factor.nrows())?.view(), factor.view())?;
        let resolved = level.values.partition_point(|&value| value >= LEVEL * level.values[0]);
        let (top, rest) = rotated.view().split_at(Axis(0), resolved.min(count - values.len()));
        let squares = squared_lengths(top).to_vec();
        let top = &top / &aview1(&squares).sqrt().insert_axis(Axis(1));
        vectors.append(Axis(0), top.view()).expect("equal lengths");
        values.extend(squares.iter().map(|square| square * unit * unit));

        parallel::checkpoint()?;
        factor = rest.to_owned();
        // Rounding is magnified as much as the vectors shrink, so then they go round again.
        while values.len() < count {
            let before = largest_entry(&factor)?;
            remove_span(vectors.view(), &mut factor)?;
            let after = largest_entry(&factor)?;
            if after >= 0.5 * before || (after * unit).powi(2) <= negligible {
                remove_span(vectors.view(), &mut factor)?;
                break;
            }
        }
    }
    if values.len() < count {
        let nulls = extend_basis(vectors.view(), random_vectors(count - values.len(), length, 0))?;
        vectors.append(Axis(0), nulls.view()).expect("equal lengths");
        values.resize(count, 0.0);
    }
    Ok(Eigen { values, vectors }.sorted())
}
