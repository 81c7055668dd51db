//! The dense symmetric eigenproblem: all eigenvalues first, then only the vectors that are wanted.

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder, s};
use ndarray_linalg::{Diag, EighInto, SolveTriangular, UPLO};

use super::lapack::{self, Tridiagonal};
use super::multiply;
use crate::{Result, threads};

/// Up to this size one call that finds everything is the quickest.
const SMALL: usize = 16;
/// Householder reflectors that are applied as one block.
const REFLECTOR_BLOCK: usize = 32;

pub struct Symmetric {
    /// Descending.
    pub values: Vec<f64>,
    form: Form,
}

enum Form {
    Solved(Array2<f64>),
    /// The matrix divided by `scale`.
    Reduced {
        tridiagonal: Tridiagonal,
        scale: f64,
    },
}

impl Symmetric {
    /// Decomposes the finite row-major matrix whose upper triangle is given.
    pub fn new(matrix: Array2<f64>) -> Result<Self> {
        let size = matrix.nrows();
        lapack::check_size(size, size)?;
        // Read as column-major, that triangle is the lower one.
        let (mut entries, _) = matrix.into_raw_vec_and_offset();
        if size <= 1 {
            return Ok(Self { values: entries, form: Form::Solved(Array2::eye(size)) });
        }
        if size <= SMALL {
            let matrix = Array2::from_shape_vec((size, size).f(), entries).expect("square");
            let (values, vectors) = matrix.eigh_into(UPLO::Lower)?;
            let vectors = Array2::from_shape_fn((size, size), |(rank, entry)| {
                vectors[(entry, size - 1 - rank)]
            });
            return Ok(Self {
                values: values.iter().rev().copied().collect(),
                form: Form::Solved(vectors),
            });
        }
        // Unlike LAPACK's drivers, its building blocks do not guard against overflow.
        let largest = entries
            .iter()
            .step_by(size + 1)
            .fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let scale =
            if (1e-3..1e30).contains(&largest) { 1.0 } else { largest.log2().floor().exp2() };
        if scale != 1.0 {
            entries.iter_mut().for_each(|entry| *entry /= scale);
        }
        let tridiagonal = Tridiagonal::new(entries, size)?;
        let values = tridiagonal.values()?.into_iter().rev().map(|value| value * scale).collect();
        Ok(Self { values, form: Form::Reduced { tridiagonal, scale } })
    }

    /// The eigenvectors of the `count` largest values.
    pub fn vectors(&self, count: usize) -> Result<Array2<f64>> {
        let size = self.values.len();
        let (tridiagonal, scale) = match &self.form {
            Form::Solved(vectors) => return Ok(vectors.slice(s![..count, ..]).to_owned()),
            Form::Reduced { tridiagonal, scale } => (tridiagonal, scale),
        };
        let wanted: Vec<f64> =
            self.values[..count].iter().rev().map(|value| value / scale).collect();
        // Inverse iteration is the quicker for a few vectors, but may fail to converge.
        let few = (4 * count <= size).then(|| tridiagonal.vectors_for(&wanted).ok()).flatten();
        let ascending = few.map_or_else(|| tridiagonal.all_vectors(), Ok)?;
        let descending = ascending.rchunks_exact(size).take(count).flatten().copied().collect();
        let mut vectors = Array2::from_shape_vec((count, size), descending).expect("whole vectors");
        reflect(tridiagonal, &mut vectors)?;
        Ok(vectors)
    }
}

/// Turns eigenvectors of `T` into those of `Q T Qᵀ`.
///
/// LAPACK's `dormtr` scribbles on the reflectors while it runs, so threads could not share them.
fn reflect(tridiagonal: &Tridiagonal, vectors: &mut Array2<f64>) -> Result<()> {
    let (count, size) = vectors.dim();
    let stored = ArrayView2::from_shape((size, size), &tridiagonal.reflectors).expect("square");
    if count * size <= 4096 {
        for (index, &factor) in tridiagonal.factors[..size - 1].iter().enumerate().rev() {
            let tail = &tridiagonal.reflectors[index * size + index + 2..(index + 1) * size];
            for vector in vectors.as_slice_mut().expect("row-major").chunks_exact_mut(size) {
                let (head, rest) =
                    vector[index + 1..].split_first_mut().expect("below the diagonal");
                let amount =
                    factor * (*head + rest.iter().zip(tail).map(|(a, b)| a * b).sum::<f64>());
                *head -= amount;
                rest.iter_mut()
                    .zip(tail)
                    .for_each(|(entry, direction)| *entry -= amount * direction);
            }
        }
        return Ok(());
    }
    // A block of reflectors is I − Vᵀ U⁻¹ V, where U is V Vᵀ's upper triangle with 1/factor on its diagonal.
    let prepare =
        |(): &mut (), range: std::ops::Range<usize>| {
            let mut directions = stored.slice(s![range.clone(), range.start + 1..]).to_owned();
            let factors = &tridiagonal.factors[range.clone()];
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
    let blocks = threads::reduce(
        threads::pieces(size - 1, REFLECTOR_BLOCK),
        cycles * REFLECTOR_BLOCK as f64,
        prepare,
        |all, more| all.extend(more),
    )?;
    let height = count.div_ceil(count.div_ceil(128).next_multiple_of(2));
    threads::for_each(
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
