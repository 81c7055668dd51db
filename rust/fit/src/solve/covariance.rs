//! The route for n ≥ p: decompose the covariance.

use super::accuracy::{Errors, correlation_norm, product_error};
use super::square::Square;
use super::{Eigen, Problem, Route};
use crate::Result;
use crate::linalg::add_outer;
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
            add_outer(&mut upper, lift, lift);
        }
        // The mean's own products would swamp an `f32` reduction.
        let square = Square::new(
            upper,
            problem.precision(),
            if problem.lift.is_some() { Precision::Double } else { products },
        );
        Ok(Self { errors: Errors { per_column, of_largest: square.error() }, square })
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
