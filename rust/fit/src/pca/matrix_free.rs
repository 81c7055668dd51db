//! The route for few components of a large square table: Krylov iteration over the rows.

use super::operator::Operator;
use super::plan::Shape;
use super::verify::{Errors, product_error};
use super::{Eigen, Problem, Route};
use crate::Result;
use crate::data::sparse;
use crate::linalg::{BlockLanczos, lanczos};
use crate::precision::Precision;

pub struct MatrixFree {
    operator: Operator,
    shape: Shape,
    krylov: BlockLanczos,
}

impl MatrixFree {
    pub fn new(problem: &Problem, products: Precision, shape: Shape) -> Result<Self> {
        let operator = Operator::new(problem, products)?;
        let start = |block| {
            BlockLanczos::new(problem.live.len(), block, lanczos::tolerance(problem.precision()))
        };
        let krylov = match operator.products {
            _ if operator.is_sparse() => start(sparse::LINE)?.one_level(),
            Precision::Single => start(16)?,
            Precision::Double => start(12)?,
        };
        Ok(Self { operator, shape, krylov })
    }

    /// At least `count` converged pairs, and how wrong the products may have made them.
    fn converge(&mut self, problem: &Problem, count: usize) -> Result<Option<(Eigen, Errors)>> {
        let Operator { products, unit, .. } = self.operator;
        let budget = self.shape.krylov_budget(products, count);
        let found =
            self.krylov.solve(count, budget, &|block| self.operator.apply(problem, block))?;
        let Some(eigen) = found.filter(|eigen| eigen.values.len() >= count) else {
            return Ok(None);
        };
        let values: Vec<f64> = eigen.values.iter().map(|value| value * unit).collect();
        let correlation_norm =
            (values[0] / problem.variance.sum()).min(1.0) * problem.live.len() as f64;
        let errors = Errors {
            per_column: &problem.variance * product_error(products, correlation_norm),
            of_largest: 4.0 * products.epsilon(),
        };
        Ok(Some((Eigen { values, vectors: eigen.vectors.clone() }, errors)))
    }
}

impl Route for MatrixFree {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        self.converge(problem, count)?
            .map_or(Ok(None), |(eigen, errors)| errors.verify(problem, eigen.leading(count)))
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        Ok(self
            .converge(problem, count)?
            .and_then(|(eigen, errors)| errors.certain(problem, &eigen.values, count)))
    }
}
