//! Carries out a plan, and completes what its solvers find.

use ndarray::{Array2, Axis};

use super::direct::Direct;
use super::iterative::Iterative;
use super::plan::{self, Method, Shape};
use super::problem::{Problem, Solver, scatter};
use super::svd::JacobiSvd;
use crate::linalg::{Eigen, extend_basis, fix_sign, random_vectors};
use crate::{Error, Result, memory, parallel};

/// A spectrum of up to this length is cheap enough to find whole.
const SHORT_SPECTRUM: usize = 1000;

pub struct Pca {
    problem: Problem,
    /// The methods that have not been tried. They are planned at the first question.
    plan: Option<(Shape, std::vec::IntoIter<Method>)>,
    solver: Option<(Method, Box<dyn Solver>)>,
    /// Pairs that were found on the way to their values.
    found: Option<Eigen>,
}

impl Pca {
    pub fn new(problem: Problem) -> Self {
        Self { problem, plan: None, solver: None, found: None }
    }

    /// The name of the solver that gave the latest answer.
    pub fn solver(&self) -> Option<&'static str> {
        self.solver.as_ref().map(|(method, _)| method.name())
    }

    /// Asks one solver after another until one answers.
    fn ask<R>(
        &mut self,
        count: usize,
        mut question: impl FnMut(&mut dyn Solver, &Problem) -> Result<Option<R>>,
    ) -> Result<R> {
        let problem = &self.problem;
        let (shape, methods) = match &mut self.plan {
            Some(plan) => plan,
            unplanned => {
                let shape = Shape::of(problem)?;
                unplanned.insert((shape, shape.plan(count).into_iter()))
            }
        };
        loop {
            if let Some((_, solver)) = &mut self.solver
                && let Some(answer) = question(solver.as_mut(), problem)?
            {
                return Ok(answer);
            }
            self.solver = None;
            parallel::checkpoint()?;
            let method = shape.next_that_fits(methods, count)?;
            let solver: Box<dyn Solver> = match method {
                Method::Iterative { side, products, deflates } => {
                    Box::new(Iterative::new(problem, *shape, side, products, deflates)?)
                }
                Method::Direct { side, products } => {
                    Box::new(Direct::new(problem, side, products)?)
                }
                Method::Svd { side } => Box::new(JacobiSvd::new(problem, side)?),
            };
            self.solver = Some((method, solver));
        }
    }

    /// The sum of the eigenvalues after the first `count`.
    pub fn dropped_variance(&mut self, count: usize) -> Result<f64> {
        let (values, problem) = (self.values(count)?, &self.problem);
        let length = problem.spectrum_length();
        let total =
            problem.variance.sum() + problem.mean_term.as_ref().map_or(0.0, |term| term.dot(term));
        let unseen = if values.len() < length { total - values.iter().sum::<f64>() } else { 0.0 };
        // Too little may be left for that subtraction to tell. Sparse rows are summed in `f64`, and
        // would be made dense for the whole spectrum if they are wide, so they get more room.
        let is_spared = self.plan.as_ref().is_some_and(|(shape, _)| shape.is_sparse())
            && length < problem.scale.len();
        let least = total * if is_spared { 1e-11 } else { 1e-4 };
        let dropped = values[count..].iter().sum::<f64>() + unseen.max(0.0);
        if values.len() < length && length <= SHORT_SPECTRUM && dropped < least {
            return Ok(self.values(length)?[count..].iter().sum());
        }
        Ok(dropped)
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
            values = self.ask(count, |solver, problem| {
                if let Some(values) = solver.values(problem, count)? {
                    return Ok(Some(values));
                }
                found = solver.pairs(problem, count)?;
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
        let (width, live) = (self.problem.scale.len(), self.problem.live.len());
        memory::require(
            plan::component_values(count, width),
            || format!("Holding {count} components of {width} columns"),
            plan::FEWER,
        )?;
        let real = count.min(self.problem.rank_limit());
        let Eigen { mut values, mut vectors } = match &self.found {
            Some(found) if found.values.len() >= real => found.leading(real),
            _ if real == 0 => Eigen { values: Vec::new(), vectors: Array2::zeros((0, live)) },
            _ => self.ask(real, |solver, problem| solver.pairs(problem, real))?,
        };
        if real < count.min(live) {
            let nulls =
                extend_basis(vectors.view(), random_vectors(count.min(live) - real, live, 0))?;
            vectors.append(Axis(0), nulls.view()).expect("equal lengths");
        }
        values.resize(count, 0.0);
        if live < width {
            let from_live = vectors.nrows();
            vectors = scatter(vectors.view(), &self.problem.live, (count, width));
            let constants =
                (0..width).filter(|column| self.problem.live.binary_search(column).is_err());
            (from_live..count).zip(constants).for_each(|axis| vectors[axis] = 1.0);
        }
        vectors.rows_mut().into_iter().for_each(fix_sign);
        Ok(Eigen { values, vectors })
    }
}
