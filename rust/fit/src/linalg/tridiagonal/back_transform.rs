//! Applies the Householder reflectors to eigenvectors.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::dot;
use ndarray::{Array2, ArrayViewMut2, Axis, s};
use ndarray_linalg::{Diag, SolveTriangular, UPLO};
use pulp::Simd;

use super::Tridiagonalization;
use crate::linalg::multiply;
use crate::{Result, parallel};

/// Householder reflectors that are applied as one block.
const REFLECTOR_BLOCK: usize = 32;

#[pulp::with_simd(back_transform_one_by_one = arch())]
#[inline(always)]
fn back_transform_one_by_one_with<'a, S: Simd>(
    simd: S,
    reduction: &'a Tridiagonalization,
    mut vectors: ArrayViewMut2<'a, f64>,
) {
    let size = vectors.ncols();
    let (reflectors, vectors) = (
        reduction.reflectors.as_slice().expect("row-major"),
        vectors.as_slice_mut().expect("row-major"),
    );
    for (index, &factor) in reduction.factors.iter().enumerate().rev() {
        let reflector = &reflectors[index * size + index + 1..(index + 1) * size];
        for vector in vectors.chunks_exact_mut(size) {
            let amount = factor * dot(simd, &vector[index + 1..], reflector);
            for (entry, direction) in vector[index + 1..].iter_mut().zip(reflector) {
                *entry -= amount * direction;
            }
        }
    }
}

/// Turns eigenvectors of `T` into those of `Q T Qᵀ`.
///
/// LAPACK's `dormtr` scribbles on the reflectors while it runs, so threads could not share them.
pub fn back_transform(reduction: &Tridiagonalization, vectors: &mut Array2<f64>) -> Result<()> {
    let (count, size) = vectors.dim();
    if count <= 24 {
        let groups = vectors.axis_chunks_iter_mut(
            Axis(0),
            if size < 128 { count.max(1) } else { count.div_ceil(2).clamp(1, 6) },
        );
        return parallel::for_each(
            groups,
            (size * size * count) as f64 / 2.0,
            |(): &mut (), group| {
                back_transform_one_by_one(reduction, group);
                Ok(())
            },
        );
    }
    // A block of reflectors is I − Vᵀ U⁻¹ V, where U is V Vᵀ's upper triangle with 1/factor on its diagonal.
    let prepare =
        |(): &mut (), range: std::ops::Range<usize>| {
            let mut directions =
                reduction.reflectors.slice(s![range.clone(), range.start + 1..]).to_owned();
            let factors = &reduction.factors[range.clone()];
            for (row, mut direction) in directions.rows_mut().into_iter().enumerate() {
                direction.slice_mut(s![..row]).fill(0.0);
                direction[row] = 1.0;
                if factors[row] == 0.0 {
                    direction.fill(0.0);
                }
            }
            let mut triangle = directions.dot(&directions.t());
            triangle.diag_mut().iter_mut().zip(factors).for_each(|(entry, &factor)| {
                *entry = if factor == 0.0 { 1.0 } else { factor.recip() }
            });
            let inverse =
                triangle.solve_triangular(UPLO::Upper, Diag::NonUnit, &Array2::eye(range.len()))?;
            Ok(vec![(range.start + 1, directions, inverse)])
        };
    let cycles = (size * size) as f64 / 8.0;
    let blocks = parallel::reduce(
        parallel::pieces(size - 1, REFLECTOR_BLOCK),
        cycles * REFLECTOR_BLOCK as f64,
        prepare,
        |all, more| all.extend(more),
    )?;
    let height = count.div_ceil(count.div_ceil(128).next_multiple_of(2));
    parallel::for_each(
        vectors.axis_chunks_iter_mut(Axis(0), height),
        cycles * count as f64,
        |(): &mut (), mut vectors| {
            for (first, directions, inverse) in blocks.iter().flatten().rev() {
                let mut affected = vectors.slice_mut(s![.., *first..]);
                let amounts = multiply(affected.view(), directions.t())?.dot(&inverse.t());
                ndarray::linalg::general_mat_mul(-1.0, &amounts, directions, 1.0, &mut affected);
            }
            Ok(())
        },
    )
}
