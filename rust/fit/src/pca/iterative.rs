//! Block Lanczos iteration over the rows, for a few components of a large table.
//!
//! One iteration is wrong by a rounding error of its largest eigenvalue. So where a few directions
//! dwarf the rest, as a price does word counts, deflation locks each level of the spectrum once it
//! is found, and projects it out of the next iteration.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};

use super::data_matrix::{DataMatrix, Side, Transpose, data_matrix};
use super::plan::{Shape, deflation_budget};
use super::problem::{Problem, Solver};
use super::verify::{Errors, Verifier, agrees, product_error};
use crate::Result;
use crate::linalg::{
    BlockLanczos, Eigen, gram, lanczos, mirrored, multiply, orthonormalize, remove_span,
};
use crate::precision::Precision;

/// Below this ratio to the largest eigenvalue, the rounding of the projection itself shows.
const DEEPEST: f64 = 1e-22;

pub struct Iterative {
    matrix: Box<dyn DataMatrix>,
    /// For an iteration on the side of the rows.
    transpose: Option<Arc<dyn Transpose>>,
    shape: Shape,
    deflates: bool,
    locked: Eigen,
    lanczos: Option<BlockLanczos>,
}

impl Iterative {
    pub fn new(
        problem: &Problem,
        shape: Shape,
        side: Side,
        products: Precision,
        deflates: bool,
    ) -> Result<Self> {
        let matrix = data_matrix(problem, products)?;
        let transpose = (side == Side::Rows).then(|| matrix.transpose()).transpose()?;
        let length = if side == Side::Rows { problem.statistics.count } else { problem.live.len() };
        let locked = Eigen { values: Vec::new(), vectors: Array2::zeros((0, length)) };
        Ok(Self { matrix, transpose, shape, deflates, locked, lanczos: None })
    }

    fn start(&self, problem: &Problem) -> Result<BlockLanczos> {
        let input = if self.deflates { Precision::Double } else { problem.precision() };
        let (length, block) = (self.locked.vectors.ncols(), self.matrix.block());
        let lanczos = BlockLanczos::new(length, block, lanczos::tolerance(input))?;
        let floor = self.locked.values.first().map_or(f64::NEG_INFINITY, |first| DEEPEST * first);
        Ok(if self.shape.is_sparse() { lanczos.one_level().down_to(floor) } else { lanczos })
    }

    /// Takes the locked vectors out of `block`. The second round clears the first's rounding.
    fn project(&self, mut block: Array2<f64>) -> Result<Array2<f64>> {
        for _ in 0..if self.locked.values.is_empty() { 0 } else { 2 } {
            remove_span(self.locked.vectors.view(), &mut block)?;
        }
        Ok(block)
    }

    fn times(&self, block: ArrayView2<f64>) -> Result<Array2<f64>> {
        match &self.transpose {
            Some(transpose) => transpose.gram_times(block),
            None => self.matrix.covariance_times(block),
        }
    }

    fn deflated_times(&self, block: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.project(self.times(self.project(block.to_owned())?.view())?)
    }

    /// At least `count` pairs of the data matrix's products, if they converge within the budget.
    fn converge(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        while self.locked.values.len() < count {
            let wanted = count - self.locked.values.len();
            let budget = match self.deflates {
                true => deflation_budget(wanted, !self.locked.values.is_empty()),
                false => self.shape.lanczos_budget(self.matrix.scaling().products, count),
            };
            let mut lanczos = self.lanczos.take().map_or_else(|| self.start(problem), Ok)?;
            let level =
                lanczos.solve(wanted, budget, &|block| self.deflated_times(block))?.cloned();
            let Some(Eigen { values, vectors }) = level else { return Ok(None) };
            let mut vectors = self.project(vectors)?;
            if values.len() >= wanted {
                self.lanczos = Some(lanczos);
                return Ok(Some(self.after_locked(values, vectors)));
            }
            if !self.deflates {
                return Ok(None);
            }
            // Each product shrinks what is left of the lower levels in these vectors by the gap.
            for _ in 0..3 {
                let images = self.deflated_times(vectors.view())?;
                let better = orthonormalize(images.view(), &gram(images.view())?)?;
                let Some((better, _)) = better else { return Ok(None) };
                vectors = better;
            }
            self.locked = self.after_locked(values, vectors);
        }
        Ok(Some(self.locked.clone()))
    }

    fn after_locked(&self, values: Vec<f64>, vectors: Array2<f64>) -> Eigen {
        let mut all = self.locked.clone();
        all.values.extend(values);
        all.vectors.append(Axis(0), vectors.view()).expect("equal lengths");
        all.sorted()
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
        let Some(found) = self.converge(problem, count)? else { return Ok(None) };
        let (verifier, mut eigen) = (self.verifier(problem, found.values[0]), found.leading(count));
        if !self.deflates {
            return verifier.pairs(problem, eigen);
        }
        // The upper triangle takes each product from the smaller vector's image, the finer one.
        let images = self.times(eigen.vectors.view())?;
        let measured = mirrored(multiply(eigen.vectors.view(), images.t())?);
        let is_measured = agrees(measured.view(), &eigen.values, problem.precision());
        eigen.values = verifier.in_units(&eigen.values);
        Ok((is_measured && problem.are_real(&eigen)).then_some(eigen))
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        let found = self.converge(problem, count)?.filter(|_| !self.deflates);
        Ok(found.and_then(|Eigen { values, .. }| {
            self.verifier(problem, values[0]).values(problem, &values, count)
        }))
    }
}
