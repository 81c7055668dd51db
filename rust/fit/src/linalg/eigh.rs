//! The dense symmetric eigenproblem: all eigenvalues first, then only the vectors that are wanted.

use eigenpipe_simd::elementwise::largest_of_many;
use ndarray::{Array2, ShapeBuilder, s};
use ndarray_linalg::{EighInto, UPLO};

use super::tridiagonal::{Tridiagonalization, back_transform};
use super::{Eigen, lapack};
use crate::precision::Precision;
use crate::{Result, parallel};

/// Up to this size one call that finds everything is the quickest.
const SMALL: usize = 8;

/// From this size on, reducing in `f32` saves enough to be worth its rounding.
pub const SINGLE_FROM: usize = 256;

pub struct Eigh {
    /// The leading eigenvalues that have been found, descending: all of them after [`Eigh::new`].
    pub values: Vec<f64>,
    form: Form,
}

enum Form {
    Solved(Array2<f64>),
    /// The matrix over `unit`, a power of two.
    Reduced {
        reduction: Tridiagonalization,
        unit: f64,
    },
}

impl Eigh {
    /// Decomposes the finite row-major matrix whose upper triangle is given.
    pub fn new(matrix: Array2<f64>) -> Result<Self> {
        let size = matrix.nrows();
        let mut symmetric = Self::reduced(matrix, Precision::Double)?;
        symmetric.leading(size)?;
        Ok(symmetric)
    }

    /// As [`Eigh::new`], but no value is found until [`Eigh::leading`] asks for it.
    pub fn reduced(matrix: Array2<f64>, precision: Precision) -> Result<Self> {
        let size = matrix.nrows();
        lapack::check_size(size, size)?;
        if size <= 1 {
            return Ok(Self {
                values: matrix.into_iter().collect(),
                form: Form::Solved(Array2::eye(size)),
            });
        }
        if size <= SMALL {
            // Read as column-major, that triangle is the lower one.
            let matrix =
                Array2::from_shape_vec((size, size).f(), matrix.into_raw_vec_and_offset().0)
                    .expect("square");
            let (values, vectors) = matrix.eigh_into(UPLO::Lower)?;
            let vectors = Array2::from_shape_fn((size, size), |(rank, entry)| {
                vectors[(entry, size - 1 - rank)]
            });
            return Ok(Self {
                values: values.iter().rev().copied().collect(),
                form: Form::Solved(vectors),
            });
        }
        // An indefinite kernel matrix can have its largest entry off the diagonal.
        let entries = matrix.as_slice().expect("row-major");
        let largest = |(): &mut (), rows: std::ops::Range<usize>| {
            let each = rows.map(|i| largest_of_many(&entries[i * size + i..(i + 1) * size]));
            Ok(each.fold(f64::MIN_POSITIVE, f64::max))
        };
        let (bands, cycles) = (parallel::pieces(size, 64), (size * size) as f64 / 2.0);
        let largest = parallel::reduce(bands, cycles, largest, |all, more| *all = all.max(more))?;
        let unit = largest.expect("there are rows").log2().floor().exp2();
        let reduction = match precision {
            Precision::Single if size >= SINGLE_FROM => {
                Tridiagonalization::new::<f32>(matrix, unit.recip())?
            }
            _ => Tridiagonalization::new::<f64>(matrix, unit.recip())?,
        };
        Ok(Self { values: Vec::new(), form: Form::Reduced { reduction, unit } })
    }

    /// At least `count` leading values.
    pub fn leading(&mut self, count: usize) -> Result<&[f64]> {
        if let Form::Reduced { reduction, unit } = &self.form
            && self.values.len() < count
        {
            let mut values = self.values.iter().map(|value| value / unit).collect();
            reduction.tridiagonal.extend_values(&mut values, count)?;
            self.values = values.into_iter().map(|value| value * unit).collect();
        }
        Ok(&self.values)
    }

    /// The `count` leading pairs. Many are found more quickly so than by values and then vectors.
    pub fn pairs(&mut self, count: usize) -> Result<Eigen> {
        let vectors = match &self.form {
            Form::Reduced { reduction, unit } if reduction.tridiagonal.are_many(count) => {
                let mut values = self.values.iter().map(|value| value / unit).collect();
                let mut vectors = reduction.tridiagonal.complete(&mut values, count)?;
                self.values = values.into_iter().map(|value| value * unit).collect();
                back_transform(reduction, &mut vectors)?;
                vectors
            }
            _ => {
                self.leading(count)?;
                self.vectors(count)?
            }
        };
        Ok(Eigen { values: self.values[..count].to_vec(), vectors })
    }

    /// The eigenvectors of the `count` largest values, which must have been found.
    pub fn vectors(&self, count: usize) -> Result<Array2<f64>> {
        match &self.form {
            Form::Solved(vectors) => Ok(vectors.slice(s![..count, ..]).to_owned()),
            Form::Reduced { reduction, unit } => {
                let values: Vec<f64> =
                    self.values[..count].iter().map(|value| value / unit).collect();
                let mut vectors = reduction.tridiagonal.vectors(&values)?;
                back_transform(reduction, &mut vectors)?;
                Ok(vectors)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;
    use crate::linalg::{load, random_vectors};

    fn matrices(size: usize) -> Vec<Array2<f64>> {
        let noise = random_vectors(size + 5, size, 0);
        let by = |entry: fn(usize, usize) -> f64| {
            Array2::from_shape_fn((size, size), |(i, j)| entry(i, j))
        };
        vec![
            noise.t().dot(&noise) * 1e200,
            noise.slice(s![..3, ..]).t().dot(&noise.slice(s![..3, ..])),
            by(|i, j| f64::from(i == j)),
            by(|i, j| if i == j { 1.0 + (i * 7 % 11) as f64 + 1e-9 * i as f64 } else { 0.0 }),
            by(|i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]),
            by(|i, j| if i / 5 == j / 5 { 1.0 + f64::from(i == j) } else { 0.0 }),
            by(|i, j| f64::from(i.abs_diff(j) == 1) * 0.5f64.powi(i.min(j) as i32)),
            by(|i, j| 0.1f64.powi((i + j) as i32 / 3) * (1.0 + f64::from(i == j))),
            by(|i, j| {
                [1.0, if i.min(j) % 7 == 0 { 1e-13 } else { 0.3 }, 0.0][i.abs_diff(j).min(2)]
            }),
            by(|i, j| 1.0 / (1 + i + j) as f64),
            by(|i, j| {
                if i == j {
                    1.0 + (i % 21).abs_diff(10) as f64
                } else {
                    f64::from(i.abs_diff(j) == 1)
                }
            }),
        ]
    }

    #[test]
    fn a_graded_matrix_keeps_its_small_values() {
        load().unwrap();
        // With D decreasing so fast, the eigenvalues of D C D are the pivots of its elimination.
        let (size, root) = (200, |i: usize| 1e-3f64.powi(i.min(5) as i32));
        let entry = |(i, j): (usize, usize)| match i.max(j) {
            ..5 => root(i) * root(j) * (1.0 + f64::from(i == j)),
            _ => f64::from(i == j) * 1e-30 / i.max(j) as f64,
        };
        let values = Eigh::new(Array2::from_shape_fn((size, size), entry)).unwrap().values;
        for (i, value) in values.iter().enumerate() {
            let pivot = if i < 5 {
                root(i).powi(2) * (i + 2) as f64 / (i + 1) as f64
            } else {
                entry((i, i))
            };
            assert!((value / pivot - 1.0).abs() < 1e-5, "{i}: {value:e}");
        }
    }

    #[test]
    fn leading_pairs_equal_those_of_lapack() {
        load().unwrap();
        for (size, precision) in [2, 17, 33, 130, 403, 611]
            .map(|size| (size, Precision::Double))
            .into_iter()
            .chain([(803, Precision::Single)])
        {
            for (kind, matrix) in matrices(size).into_iter().enumerate() {
                let exact = ndarray_linalg::EigValsh::eigvalsh(&matrix, UPLO::Upper).unwrap();
                let (largest, tolerance) = (exact[size - 1], 200.0 * precision.epsilon());
                for count in [1, size / 5 + 1, size] {
                    let mut symmetric = Eigh::reduced(matrix.clone(), precision).unwrap();
                    let Eigen { values, vectors } = symmetric.pairs(count).unwrap();
                    let values = ndarray::Array1::from(values);
                    let within = |errors: Array2<f64>, bound: f64| {
                        errors.iter().all(|error| error.abs() <= bound)
                    };
                    let case = format!("matrix {kind}, {count} of {size}");
                    assert!(
                        within(
                            (&values - &exact.slice(s![size - count..;-1])).insert_axis(Axis(0)),
                            tolerance * largest
                        ),
                        "{case}"
                    );
                    assert!(
                        within(
                            matrix.dot(&vectors.t()) - &vectors.t() * &values,
                            tolerance * largest
                        ),
                        "{case}"
                    );
                    assert!(
                        within(vectors.dot(&vectors.t()) - Array2::<f64>::eye(count), 1e-12),
                        "{case}"
                    );
                }
            }
        }
    }
}
