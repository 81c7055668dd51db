//! Carries out a plan, and completes what its solvers find.

use super::data_matrix::Side;
use super::direct::{Covariance, Gram};
use super::iterative::Iterative;
use super::plan::{self, Method, Shape};
use super::problem::{Problem, Solver, scatter, with_nulls};
use super::residual::residual_variance;
use super::svd::JacobiSvd;
use super::verify::{has_mixed_units, tolerance};
use crate::linalg::{Eigen, fix_sign};
use crate::precision::Precision;
use crate::{Error, Result, memory, parallel};

/// A spectrum of up to this length is cheap enough to find whole.
const SHORT_SPECTRUM: usize = 1000;

pub struct Pca {
    problem: Problem,
    /// The methods that have not been tried. They are planned at the first question.
    plan: Option<(Shape, std::vec::IntoIter<Method>)>,
    solver: Option<(Method, Box<dyn Solver>)>,
    /// The latest pairs, where they may be asked for again.
    found: Option<Eigen>,
    /// The values of the latest pairs.
    known: Vec<f64>,
    /// Whether an iteration has been given up as too slow.
    is_slow: bool,
}

impl Pca {
    pub fn new(problem: Problem) -> Self {
        Self { problem, plan: None, solver: None, found: None, known: Vec::new(), is_slow: false }
    }

    /// The name of the solver that gave the latest answer.
    pub fn solver(&self) -> Option<&'static str> {
        self.solver.as_ref().map(|(method, _)| method.name())
    }

    /// Asks one solver after another until one answers. The plan is made for `likely` components.
    fn ask<R>(
        &mut self,
        count: usize,
        likely: usize,
        mut question: impl FnMut(&mut dyn Solver, &Problem) -> Result<Option<R>>,
    ) -> Result<R> {
        let problem = &self.problem;
        let (shape, methods) = match &mut self.plan {
            Some(plan) => plan,
            unplanned => {
                let shape = Shape::of(problem, likely)?;
                unplanned.insert((shape, shape.plan(likely).into_iter()))
            }
        };
        loop {
            if let Some((_, solver)) = &mut self.solver
                && let Some(answer) = question(solver.as_mut(), problem)?
            {
                return Ok(answer);
            }
            self.is_slow |= self.solver.take().is_some_and(|(_, solver)| solver.is_slow());
            parallel::checkpoint()?;
            let is_hopeful = |method: &Method| match *method {
                Method::Iterative { is_last_resort, .. } => is_last_resort || !self.is_slow,
                // Dominant columns drown the others in every entry of a Gram matrix.
                Method::Direct { side: Side::Rows, products } => {
                    let resolved = 4.0 * tolerance(problem.precision()) / products.epsilon();
                    !plan::spans_over(problem, count, resolved)
                }
                _ => true,
            };
            let method = shape.next_that_fits(&mut methods.filter(is_hopeful), count)?;
            let solver: Box<dyn Solver> = match method {
                Method::Iterative { side, products, is_last_resort } => {
                    Box::new(Iterative::new(problem, *shape, side, products, is_last_resort)?)
                }
                Method::Direct { side: Side::Columns, products } => {
                    Box::new(Covariance::new(problem, products)?)
                }
                Method::Direct { side: Side::Rows, products } => {
                    Box::new(Gram::new(problem, products)?)
                }
                Method::Svd { side } => Box::new(JacobiSvd::new(problem, side)?),
            };
            self.solver = Some((method, solver));
        }
    }

    /// The sum of the eigenvalues after the first `count`.
    pub fn dropped_variance(&mut self, count: usize) -> Result<f64> {
        let (values, problem) = (self.values(count)?, &self.problem);
        let (length, width) = (problem.spectrum_length(), problem.scale.len());
        let seen: f64 = values[count..].iter().sum();
        if values.len() == length {
            return Ok(seen);
        }
        let remainder = self.solver.as_ref().and_then(|(_, solver)| solver.remainder());
        let (locked, total) = remainder
            .filter(|(locked, _)| *locked <= values.len())
            .unwrap_or_else(|| (0, problem.second_moments().sum()));
        let dropped = seen + (total - values[locked..].iter().sum::<f64>()).max(0.0);
        // Too little may be left for that subtraction to tell. Sparse rows are summed in `f64`, and
        // would be made dense for anything better if they are wide, so they get more room.
        let is_sparse = self.plan.as_ref().is_some_and(|(shape, _)| shape.is_sparse());
        let least = match problem.precision() {
            _ if is_sparse && length < width => 1e-11,
            Precision::Single => 1e-4,
            Precision::Double => 1e-6,
        };
        if dropped >= least * total {
            return Ok(dropped);
        }
        let can_measure = problem.input.has_rows() && !is_sparse;
        let is_narrow = width <= length
            && (width <= 12 * count + 48
                || has_mixed_units(problem) && width * width < problem.statistics.count * count);
        if length <= SHORT_SPECTRUM && (is_narrow || !can_measure) {
            return Ok(self.values(length)?[count..].iter().sum());
        }
        if !can_measure {
            return Ok(dropped);
        }
        let kept = self.real_pairs(count)?;
        residual_variance(&self.problem, &kept)
    }

    /// The leading pairs over the live columns, as far as their values can be above 0.
    fn real_pairs(&mut self, count: usize) -> Result<Eigen> {
        let real = count.min(self.problem.rank_limit());
        match &self.found {
            Some(found) if found.values.len() >= real => Ok(found.leading(real)),
            _ if real == 0 => Ok(Eigen::none(self.problem.live.len())),
            _ => {
                let eigen = self.ask(real, real, |solver, problem| solver.pairs(problem, real))?;
                self.known.clone_from(&eigen.values);
                // The variance that a few leave has to be measured, if they hold nearly all of it.
                let hold_most =
                    eigen.values.iter().sum::<f64>() > 0.999 * self.problem.second_moments().sum();
                let are_few = 4 * real <= self.problem.rank_limit();
                self.found = (are_few && hold_most).then(|| eigen.clone());
                Ok(eigen)
            }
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
        if self.known.len() >= count && count > 0 {
            values.clone_from(&self.known);
            // Later ones may have come for free.
            if let Some((_, solver)) = self.solver.as_mut().filter(|_| values.len() < rank) {
                let more = solver.values(&self.problem, values.len())?.unwrap_or_default();
                let last = values[values.len() - 1];
                values.extend(more.iter().skip(self.known.len()).map(|value| value.min(last)));
            }
        } else if count > 0 {
            let mut found = None;
            values =
                self.ask(count, count.max(plan::OPEN_COUNT).min(rank), |solver, problem| {
                    if let Some(values) = solver.values(problem, count)? {
                        return Ok(Some(values));
                    }
                    found = solver.pairs(problem, count)?;
                    Ok(found.as_ref().map(|eigen| eigen.values.clone()))
                })?;
            if let Some(found) = found {
                self.known.clone_from(&found.values);
                self.found = Some(found);
            }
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
        let Eigen { mut values, mut vectors } =
            with_nulls(self.real_pairs(count)?, count.min(live))?;
        values.resize(count, 0.0);
        if live < width {
            let from_live = vectors.nrows();
            vectors = scatter(vectors.view(), &self.problem.live, (count, width));
            let constants =
                (0..width).filter(|column| self.problem.live.binary_search(column).is_err());
            (from_live..count).zip(constants).for_each(|axis| vectors[axis] = 1.0);
        }
        let cycles = vectors.len() as f64;
        parallel::for_each(vectors.outer_iter_mut(), cycles, |(): &mut (), vector| {
            fix_sign(vector);
            Ok(())
        })?;
        Ok(Eigen { values, vectors })
    }
}
