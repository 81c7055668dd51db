//! The route for n ≥ p: decompose the covariance.

use super::accuracy::{Errors, SOLVER_ERROR, add_outer, correlation_norm, product_error};
use super::square::Square;
use super::{Eigen, Problem, Route};
use crate::Result;
use crate::source::Precision;

pub struct FromCovariance {
    square: Square,
    errors: Errors,
}

impl FromCovariance {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let (mut upper, spread, products) = problem.covariance(products)?;
        let per_column = spread * product_error(products, correlation_norm(upper.view()));
        if let Some(lift) = &problem.lift {
            add_outer(&mut upper, lift);
        }
        Ok(Self {
            square: Square::new(upper, problem.precision()),
            errors: Errors { per_column, of_largest: SOLVER_ERROR },
        })
    }
}

impl Route for FromCovariance {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        self.errors.verify(problem, self.square.pairs(count)?)
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        Ok(self.errors.certain(problem, &self.square.values(count)?, count))
    }
}
