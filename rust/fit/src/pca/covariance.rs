//! The route for n ≥ p: decompose the covariance.

use super::verify::{Errors, correlation_norm, product_error};
use super::{Eigen, Problem, Route};
use crate::Result;
use crate::linalg::{LeadingEigh, add_outer};
use crate::precision::Precision;

pub struct FromCovariance {
    square: LeadingEigh,
    errors: Errors,
}

impl FromCovariance {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let (mut upper, spread, products) = problem.covariance(products)?;
        let per_column = spread * product_error(products, correlation_norm(upper.view()));
        if let Some(mean_term) = &problem.mean_term {
            add_outer(&mut upper, mean_term, mean_term);
        }
        // The mean's own products would swamp an `f32` reduction.
        let square = LeadingEigh::new(
            upper,
            problem.precision(),
            if problem.mean_term.is_some() { Precision::Double } else { products },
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
