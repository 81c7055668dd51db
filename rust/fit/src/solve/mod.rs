//! The leading eigenpairs of a covariance, by the cheapest route that keeps the accuracy promise.
//!
//! Routes are tried in order of cost. Each checks its own answer and declines if it cannot vouch
//! for it; the last one always answers.

pub mod accuracy;
mod careful;
mod cost;
mod covariance;
mod deflated;
mod gram;
mod krylov;
mod matrix_free;
mod operator;
mod problem;
mod row_product;
mod sparse_turned;
mod square;
mod transposed;
mod turned;

pub(crate) use cost::matrix_budget;
pub use cost::starts_from_covariance;
use cost::{Kind, Shape};
use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
pub(crate) use krylov::Krylov;
use ndarray::{Array2, ArrayViewMut1, Axis, s};
pub use problem::Problem;
pub(crate) use square::Square;

use crate::linalg::{extend_basis, random_vectors};
use crate::{Error, Result, memory, threads};

/// Eigenvalues in descending order, and their orthonormal vectors as rows.
#[derive(Clone, Debug)]
pub struct Eigen {
    pub values: Vec<f64>,
    pub vectors: Array2<f64>,
}

impl Eigen {
    fn leading(&self, count: usize) -> Self {
        Self {
            values: self.values[..count].to_vec(),
            vectors: self.vectors.slice(s![..count, ..]).to_owned(),
        }
    }

    fn sorted(self) -> Self {
        if self.values.is_sorted_by(|a, b| a >= b) {
            return self;
        }
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| self.values[b].total_cmp(&self.values[a]));
        Self {
            values: order.iter().map(|&rank| self.values[rank]).collect(),
            vectors: self.vectors.select(Axis(0), &order),
        }
    }
}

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
            threads::checkpoint()?;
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
            cost::component_values(count, width),
            || format!("Holding {count} components of {width} columns"),
            cost::FEWER,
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

/// Makes the first of the largest entries positive. The margin keeps ties from flipping it.
pub(crate) fn fix_sign(mut vector: ArrayViewMut1<f64>) {
    let largest = largest_magnitude(vector.view());
    if vector
        .iter()
        .find(|entry| entry.abs() >= largest * (1.0 - 1e-4))
        .is_some_and(|&entry| entry < 0.0)
    {
        vector.mapv_inplace(|entry| 0.0 - entry);
    }
}
