//! The routes for n < p: decompose the products of rows, then map the vectors back to columns.

use std::sync::Arc;

use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2};

use super::accuracy::{Errors, add_outer, agrees, along, correlation_norm, product_error};
use super::cost::Shape;
use super::krylov::{self, Krylov};
use super::sparse_turned::SparseTurned;
use super::square::Square;
use super::transposed::Transposed;
use super::{Eigen, Problem, Route};
use crate::linalg::{orthonormalize, own_products};
use crate::source::{Precision, Source};
use crate::sparse::{LINE, Sparse};
use crate::statistics::Covariance;
use crate::{Result, Rows, gather};

/// The matrix `G` of a [`Scaling`](super::scaling::Scaling).
pub trait Turned: Send + Sync {
    fn unit(&self) -> f64;

    /// `vectors @ Gᵀ`, for vectors with an entry for each row of the problem.
    fn images(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>>;

    fn in_units(&self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| value * self.unit() * self.unit()).collect()
    }

    /// The problem's pairs, from those of `Gᵀ G`, if they can be vouched for.
    fn to_columns(
        &self,
        problem: &Problem,
        of_rows: &Eigen,
        errors: &Errors,
    ) -> Result<Option<Eigen>> {
        let values = self.in_units(&of_rows.values);
        // The smallest could be noise, or could have displaced a direction that is really larger.
        if errors.worst(&values) >= values[values.len() - 1] {
            return Ok(None);
        }
        let images = self.images(of_rows.vectors.view())?;
        // The images' own products measure the eigenvalues again, far more accurately.
        let measured = own_products(images.view())?;
        if !agrees(measured.view(), &of_rows.values, problem.precision()) {
            return Ok(None);
        }
        let Some((vectors, lengths)) = orthonormalize(images.view(), &measured)? else {
            return Ok(None);
        };
        let values =
            self.in_units(&lengths.iter().map(|length| length * length).collect::<Vec<_>>());
        let highest_floor = largest_magnitude(&problem.null_floor);
        let all_real = values.iter().zip(vectors.rows()).all(|(&value, vector)| {
            value > highest_floor || value > along(vector, &problem.null_floor)
        });
        Ok(all_real.then(|| Eigen { values, vectors }.sorted()))
    }
}

/// The upper triangle of `linesᵀ lines`.
pub fn second_moments(lines: Arc<dyn Source>, products: Precision) -> Result<Array2<f64>> {
    let (count, size) = (lines.n_rows() as f64, lines.n_columns());
    let summary = gather::summarize(&Rows::new(lines), true, products)?;
    // The products about zero are those about the mean, plus the mean's own.
    let mean =
        (Array1::from(summary.origin.clone()) + ndarray::aview1(&summary.offset)) * count.sqrt();
    let scale = vec![(count / summary.bessel()).sqrt(); size];
    let mut upper = Covariance { summary: Arc::new(summary), spread: None }
        .upper(&(0..size).collect::<Vec<_>>(), &scale);
    add_outer(&mut upper, &mean, &mean);
    Ok(upper)
}

/// Forms the products of rows.
pub struct Gram {
    turned: Arc<dyn Turned>,
    square: Square,
    /// With one entry for each row.
    errors: Errors,
}

impl Gram {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let rows = problem.rows()?;
        let (turned, upper, squares, products): (Arc<dyn Turned>, _, _, _) =
            match rows.source.sparse() {
                Some(sparse) => {
                    let turned = SparseTurned::new(problem, &rows, sparse)?;
                    let (upper, squares) = (turned.upper()?, turned.squares.clone());
                    (Arc::new(turned), upper, squares, Precision::Double)
                }
                None => {
                    let turned = Arc::new(Transposed::new(problem, products)?);
                    let upper = second_moments(turned.clone(), products)?;
                    let squares = upper.diag().to_owned();
                    (turned.clone(), upper, squares, turned.precision())
                }
            };
        let error = product_error(products, correlation_norm(upper.view()));
        let per_column = squares * (error * turned.unit() * turned.unit());
        let square = Square::new(upper, problem.precision(), products);
        Ok(Self { errors: Errors { per_column, of_largest: square.error() }, square, turned })
    }
}

impl Route for Gram {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        self.turned.to_columns(problem, &self.square.pairs(count)?, &self.errors)
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        let values = self.square.values(count)?;
        Ok(self.errors.certain(problem, &self.turned.in_units(&values), count))
    }
}

/// Iterates on the products of sparse rows. The basis, which would cost far more than the stored
/// entries if it had an entry for each column, has one for each row.
pub struct IteratedGram {
    turned: SparseTurned,
    shape: Shape,
    krylov: Krylov,
    errors: Errors,
}

impl IteratedGram {
    pub fn new(problem: &Problem, rows: &Rows, sparse: &Sparse, shape: Shape) -> Result<Self> {
        let turned = SparseTurned::new(problem, rows, sparse)?;
        let error = product_error(Precision::Double, rows.count() as f64);
        let per_column = &turned.squares * (error * turned.unit() * turned.unit());
        let krylov = Krylov::new(rows.count(), LINE, krylov::tolerance(problem.precision()))?;
        Ok(Self {
            turned,
            shape,
            krylov,
            errors: Errors { per_column, of_largest: 4.0 * f64::EPSILON },
        })
    }
}

impl Route for IteratedGram {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        let budget = self.shape.krylov_budget(Precision::Double, count);
        match self.krylov.solve(count, budget, &|block| self.turned.product(block))? {
            Some(of_rows) => self.turned.to_columns(problem, &of_rows.leading(count), &self.errors),
            None => Ok(None),
        }
    }
}
