//! Forms the covariance or the Gram matrix of the rows, and decomposes it.

use super::data_matrix::{Side, data_matrix};
use super::problem::{Problem, Solver};
use super::verify::{Errors, Verifier, correlation_norm, product_error};
use crate::Result;
use crate::linalg::{Eigen, LeadingEigh, add_outer};
use crate::precision::Precision;

pub struct Direct {
    eigh: LeadingEigh,
    verifier: Verifier,
}

impl Direct {
    pub fn new(problem: &Problem, side: Side, products: Precision) -> Result<Self> {
        let (mut upper, spread, mut products, unit, transpose) = match side {
            Side::Columns => {
                let (upper, spread, products) = problem.covariance(products)?;
                (upper, spread, products, 1.0, None)
            }
            Side::Rows => {
                let matrix = data_matrix(problem, products)?;
                let (scaling, transpose) = (matrix.scaling(), matrix.transpose()?);
                let upper = transpose.clone().gram()?;
                let squares = transpose.squares().map_or(upper.diag(), |squares| squares.view());
                let unit = scaling.unit * scaling.unit;
                let spread = &squares * unit;
                (upper, spread, scaling.products, unit, Some(transpose))
            }
        };
        let per_column = spread * product_error(products, correlation_norm(upper.view()));
        if let (Side::Columns, Some(mean_term)) = (side, &problem.mean_term) {
            add_outer(&mut upper, mean_term, mean_term);
            // The mean's own products would swamp an `f32` tridiagonalization.
            products = Precision::Double;
        }
        let eigh = LeadingEigh::new(upper, problem.precision(), products);
        let errors = Errors { per_column, of_largest: eigh.error() };
        Ok(Self { eigh, verifier: Verifier { errors, unit, transpose } })
    }
}

impl Solver for Direct {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        self.verifier.pairs(problem, self.eigh.pairs(count)?)
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        Ok(self.verifier.values(problem, &self.eigh.values(count)?, count))
    }
}
