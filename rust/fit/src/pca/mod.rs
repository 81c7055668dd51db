//! The leading eigenpairs of a covariance, by the cheapest route that keeps the accuracy promise.
//!
//! Routes are tried in order of cost. Each checks its own answer and declines if it cannot vouch
//! for it; the last one always answers.

mod careful;
mod covariance;
mod deflated;
mod gram;
mod matrix_free;
mod operator;
mod plan;
mod problem;
mod row_product;
mod sparse_turned;
mod transposed;
mod turned;
pub mod verify;

use ndarray::{Array2, Axis};
pub use plan::starts_from_covariance;
use plan::{Kind, Shape};
pub use problem::Problem;

use crate::linalg::{Eigen, extend_basis, fix_sign, random_vectors};
use crate::{Error, Result, memory, parallel};

/// One way to the eigenpairs. Its vectors have an entry for each live column.
trait Route: Send {
    /// The `count` leading pairs, or `None` if they cannot be vouched for.
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>>;

    /// At least `count` leading values, if they can be vouched for with less work than the pairs.
    fn values(&mut self, _problem: &Problem, _count: usize) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }
}

pub struct Solver {
    problem: Problem,
    route: Option<(Kind, Box<dyn Route>)>,
    /// Pairs that were found on the way to their values.
    found: Option<Eigen>,
}

impl Solver {
    pub fn new(problem: Problem) -> Self {
        Self { problem, route: None, found: None }
    }

    /// Asks one route after another until one answers.
    fn ask<R>(
        &mut self,
        count: usize,
        mut question: impl FnMut(&mut dyn Route, &Problem) -> Result<Option<R>>,
    ) -> Result<R> {
        let problem = &self.problem;
        let mut declined = None;
        loop {
            if let Some((kind, route)) = &mut self.route {
                if let Some(answer) = question(route.as_mut(), problem)? {
                    return Ok(answer);
                }
                declined = Some(*kind);
            }
            self.route = None;
            parallel::checkpoint()?;
            let shape = Shape::of(problem)?;
            let kind = shape.next_route(declined, count)?;
            let route: Box<dyn Route> = match kind {
                Kind::Krylov(products) => {
                    let rows = problem.rows()?;
                    match rows.source.sparse().filter(|_| shape.is_wide()) {
                        Some(sparse) => {
                            Box::new(gram::IteratedGram::new(problem, &rows, sparse, shape)?)
                        }
                        None => Box::new(matrix_free::MatrixFree::new(problem, products, shape)?),
                    }
                }
                Kind::Dense(products) if shape.is_wide() => {
                    Box::new(gram::Gram::new(problem, products)?)
                }
                Kind::Dense(products) => {
                    Box::new(covariance::FromCovariance::new(problem, products)?)
                }
                Kind::Deflated => Box::new(deflated::Deflated::new(problem)?),
                Kind::Careful => Box::new(careful::Careful::new(problem, shape.is_wide())?),
            };
            self.route = Some((kind, route));
        }
    }

    fn check(&self, count: usize) -> Result<()> {
        let most = self.problem.spectrum_length();
        if (1..=most).contains(&count) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "n_components={count} must be between 1 and min(n_samples, n_features)={most}"
        )))
    }

    /// At least `count` leading eigenvalues.
    pub fn values(&mut self, count: usize) -> Result<Vec<f64>> {
        self.check(count)?;
        let (rank, mut values) = (self.problem.rank_limit(), Vec::new());
        let count = count.min(rank);
        if count > 0 {
            let mut found = None;
            values = self.ask(count, |route, problem| {
                if let Some(values) = route.values(problem, count)? {
                    return Ok(Some(values));
                }
                found = route.pairs(problem, count)?;
                Ok(found.as_ref().map(|eigen| eigen.values.clone()))
            })?;
            self.found = found.or(self.found.take());
        }
        values.truncate(rank);
        if values.len() == rank || values.last() == Some(&0.0) {
            values.resize(self.problem.spectrum_length(), 0.0);
        }
        Ok(values)
    }

    /// The `count` leading pairs, over all columns and with the conventional signs.
    pub fn pairs(&mut self, count: usize) -> Result<Eigen> {
        self.check(count)?;
        let (width, live) = (self.problem.table.width, self.problem.live.len());
        memory::require(
            plan::component_values(count, width),
            || format!("Holding {count} components of {width} columns"),
            plan::FEWER,
        )?;
        let real = count.min(self.problem.rank_limit());
        let Eigen { mut values, mut vectors } = match &self.found {
            Some(found) if found.values.len() >= real => found.leading(real),
            _ if real == 0 => Eigen { values: Vec::new(), vectors: Array2::zeros((0, live)) },
            _ => self.ask(real, |route, problem| route.pairs(problem, real))?,
        };
        if real < count.min(live) {
            let nulls =
                extend_basis(vectors.view(), random_vectors(count.min(live) - real, live, 0))?;
            vectors.append(Axis(0), nulls.view()).expect("equal lengths");
        }
        values.resize(count, 0.0);
        if live < width {
            let from_live = vectors.nrows();
            vectors = self.problem.over_all_columns(vectors.view(), count);
            let constants =
                (0..width).filter(|column| self.problem.live.binary_search(column).is_err());
            (from_live..count).zip(constants).for_each(|axis| vectors[axis] = 1.0);
        }
        vectors.rows_mut().into_iter().for_each(fix_sign);
        Ok(Eigen { values, vectors })
    }
}
