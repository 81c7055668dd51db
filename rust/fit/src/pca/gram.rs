//! The routes for n < p: decompose the products of rows, then map the vectors back to columns.

use std::sync::Arc;

use super::plan::Shape;
use super::sparse_turned::SparseTurned;
use super::transposed::Transposed;
use super::turned::{Turned, second_moments};
use super::verify::{Errors, correlation_norm, product_error};
use super::{Eigen, Problem, Route};
use crate::Result;
use crate::data::sparse::LINE;
use crate::data::{Rows, Source, Sparse};
use crate::linalg::{BlockLanczos, LeadingEigh, lanczos};
use crate::precision::Precision;

/// Forms the products of rows.
pub struct Gram {
    turned: Arc<dyn Turned>,
    square: LeadingEigh,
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
        let square = LeadingEigh::new(upper, problem.precision(), products);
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
    krylov: BlockLanczos,
    errors: Errors,
}

impl IteratedGram {
    pub fn new(problem: &Problem, rows: &Rows, sparse: &Sparse, shape: Shape) -> Result<Self> {
        let turned = SparseTurned::new(problem, rows, sparse)?;
        let error = product_error(Precision::Double, rows.count() as f64);
        let per_column = &turned.squares * (error * turned.unit() * turned.unit());
        let krylov =
            BlockLanczos::new(rows.count(), LINE, lanczos::tolerance(problem.precision()))?
                .one_level();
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
        let found = self.krylov.solve(count, budget, &|block| self.turned.product(block))?;
        match found.filter(|eigen| eigen.values.len() >= count) {
            Some(of_rows) => self.turned.to_columns(problem, &of_rows.leading(count), &self.errors),
            None => Ok(None),
        }
    }
}
