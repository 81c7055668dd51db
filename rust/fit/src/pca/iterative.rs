//! Block Lanczos iteration over the rows, for a few components of a large table.
//!
//! One iteration is wrong by a rounding error of its largest eigenvalue. So where a few directions
//! dwarf the rest, as a price does word counts, deflation locks each level of the spectrum once it
//! is found, and projects it out of the next iteration.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use super::data_matrix::{DataMatrix, Side, Transpose, data_matrix};
use super::plan::Shape;
use super::problem::{Input, Problem, Solver, with_nulls};
use super::verify::{Errors, Verifier, agrees, product_error, score_error};
use crate::Result;
use crate::linalg::cost::OPEN_PATIENCE;
use crate::linalg::lanczos::{self, Stop};
use crate::linalg::{BlockLanczos, Eigen, mirrored, multiply, orthonormalize};
use crate::precision::Precision;

/// Below this ratio to the largest eigenvalue, the rounding of the projection itself shows.
const DEEPEST: f64 = 1e-22;

pub struct Iterative {
    input: Arc<dyn Input>,
    matrix: Box<dyn DataMatrix>,
    /// For an iteration on the side of the rows, which finds only one level.
    transpose: Option<Arc<dyn Transpose>>,
    shape: Shape,
    is_last_resort: bool,
    locked: Eigen,
    lanczos: Option<BlockLanczos>,
    stop: Option<Stop>,
}

impl Iterative {
    pub fn new(
        problem: &Problem,
        shape: Shape,
        side: Side,
        products: Precision,
        is_last_resort: bool,
    ) -> Result<Self> {
        let matrix = data_matrix(problem, products)?;
        let transpose = (side == Side::Rows).then(|| matrix.transpose()).transpose()?;
        let length = if side == Side::Rows { problem.statistics.count } else { problem.live.len() };
        let locked = Eigen::none(length);
        let input = problem.input.clone();
        Ok(Self {
            input,
            matrix,
            transpose,
            shape,
            is_last_resort,
            locked,
            lanczos: None,
            stop: None,
        })
    }

    /// Whether the products are fine enough to show that a direction is null.
    fn sees_nulls(&self) -> bool {
        self.matrix.scaling().products == Precision::Double && !self.shape.is_sparse()
    }

    fn start(&self, problem: &Problem) -> Result<BlockLanczos> {
        let (scaling, input) = (self.matrix.scaling(), problem.precision());
        let (length, unit) = (self.locked.vectors.ncols(), scaling.unit * scaling.unit);
        let lanczos = BlockLanczos::new(length, self.matrix.block(), lanczos::tolerance(input))?;
        let floor = match self.locked.values.first() {
            None => f64::NEG_INFINITY,
            Some(first) if !self.sees_nulls() => DEEPEST * first,
            Some(_) => {
                let floors = &problem.rank_tolerance + &problem.variance * score_error(problem);
                floors.fold(f64::INFINITY, |a, &b| a.min(b)) / (8.0 * unit)
            }
        };
        let lanczos = lanczos.down_to(floor);
        Ok(match (scaling.products, input) {
            (Precision::Double, Precision::Double) => lanczos.one_level(1e-6),
            (Precision::Double, Precision::Single) => lanczos.one_level(1e-9),
            // Locking clears the rounding of a few large columns, but not that of all the others.
            (Precision::Single, _) => {
                let mut squares = problem.second_moments().to_vec();
                let median = *squares.select_nth_unstable_by(length / 2, f64::total_cmp).1;
                lanczos.one_level(2e-4).resolving(2e-7 * median * length as f64 / unit)
            }
        })
    }

    fn times(&self, block: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.input.count_pass();
        match &self.transpose {
            Some(transpose) => transpose.gram_times(block),
            None => self.matrix.covariance_times(block),
        }
    }

    fn deflated_times(&self, block: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.locked.deflate(self.times(self.locked.deflate(block.to_owned())?.view())?)
    }

    /// At least `count` pairs of the data matrix's products, if they converge within the budget.
    /// There are fewer if all the others are null.
    fn converge(
        &mut self,
        problem: &Problem,
        count: usize,
        patience: f64,
    ) -> Result<Option<Eigen>> {
        while self.locked.values.len() < count {
            if self.stop.is_some() {
                let is_null = self.stop == Some(Stop::Exhausted) && self.sees_nulls();
                return Ok(is_null.then(|| self.locked.clone()));
            }
            let wanted = count - self.locked.values.len();
            let budget = match self.is_last_resort {
                true => self.shape.last_resort_budget(wanted, !self.locked.values.is_empty()),
                false => {
                    (self.shape.lanczos_budget(self.matrix.scaling().products, count) as f64
                        * patience) as usize
                }
            };
            let mut lanczos = self.lanczos.take().map_or_else(|| self.start(problem), Ok)?;
            let level =
                lanczos.solve(wanted, budget, &|block| self.deflated_times(block))?.cloned();
            let Some(Eigen { values, vectors }) = level else {
                self.stop = lanczos.stop();
                continue;
            };
            if values.len() >= wanted {
                self.lanczos = Some(lanczos);
                return Ok(Some(self.after_locked(values, self.locked.deflate(vectors)?)));
            }
            if self.transpose.is_some() {
                self.stop = Some(Stop::Unresolved);
                continue;
            }
            // A product shrinks what is left of the lower levels in these vectors by the gap.
            let images = self.deflated_times(vectors.view())?;
            let Some(vectors) = orthonormalize(images)? else { return Ok(None) };
            self.locked = self.after_locked(values, vectors);
        }
        Ok(Some(self.locked.clone()))
    }

    fn after_locked(&self, values: Vec<f64>, vectors: Array2<f64>) -> Eigen {
        self.locked.clone().followed_by(Eigen { values, vectors }).sorted()
    }

    /// Knows how wrong the products may have made pairs whose `largest` value is this.
    fn verifier(&self, problem: &Problem, largest: f64) -> Verifier {
        let scaling = self.matrix.scaling();
        let (products, unit) = (scaling.products, scaling.unit * scaling.unit);
        let per_column = match self.transpose.as_ref().and_then(|transpose| transpose.squares()) {
            Some(squares) => squares * (unit * product_error(products, squares.len() as f64)),
            None => {
                let ratio = (largest * unit / problem.variance.sum()).min(1.0);
                &problem.variance * product_error(products, ratio * problem.live.len() as f64)
            }
        };
        let errors = Errors { per_column, of_largest: 4.0 * products.epsilon() };
        Verifier { errors, unit, transpose: self.transpose.clone() }
    }
}

impl Solver for Iterative {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        let Some(found) = self.converge(problem, count, 1.0)? else { return Ok(None) };
        let (verifier, real) =
            (self.verifier(problem, found.values[0]), count.min(found.values.len()));
        let mut eigen = found.into_leading(real);
        if self.transpose.is_some() {
            return verifier.pairs_from_rows(problem, &eigen);
        }
        if verifier.values(problem, &eigen.values, real).is_none() {
            // The upper triangle takes each product from the smaller vector's image, the finer one.
            let images = self.times(eigen.vectors.view())?;
            let measured = mirrored(multiply(eigen.vectors.view(), images.t())?);
            if !agrees(measured.view(), &eigen.values, problem.precision()) {
                return Ok(None);
            }
        }
        eigen.values = verifier.in_units(&eigen.values);
        if !problem.are_real(&eigen) {
            return Ok(None);
        }
        with_nulls(eigen, count).map(Some)
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        Ok(self.converge(problem, count, OPEN_PATIENCE)?.and_then(|Eigen { values, .. }| {
            self.verifier(problem, values[0]).values(problem, &values, count)
        }))
    }

    fn is_slow(&self) -> bool {
        self.stop == Some(Stop::Slow)
    }
}
