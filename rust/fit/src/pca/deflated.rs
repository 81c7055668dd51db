//! The route for sparse rows in which a few directions dwarf the rest, as a price does word counts.
//!
//! One iteration is wrong by a rounding error of its largest eigenvalue. So each level of the
//! spectrum is locked once it is found, and projected out of the next iteration.

use ndarray::{Array2, ArrayView2, Axis};

use super::operator::Operator;
use super::plan::deflation_budget;
use super::verify::agrees;
use super::{Eigen, Problem, Route};
use crate::Result;
use crate::data::sparse::LINE;
use crate::linalg::{BlockLanczos, gram, lanczos, mirrored, multiply, orthonormalize, remove_span};
use crate::precision::Precision;

/// Below this share of the largest eigenvalue, the rounding of the projection itself shows.
const DEEPEST: f64 = 1e-22;

pub struct Deflated {
    operator: Operator,
    locked: Eigen,
    krylov: BlockLanczos,
}

/// Takes the span of `locked` out of `block`. The second round clears the first's rounding.
fn project(locked: &Eigen, mut block: Array2<f64>) -> Result<Array2<f64>> {
    for _ in 0..2 {
        remove_span(locked.vectors.view(), &mut block)?;
    }
    Ok(block)
}

fn start(problem: &Problem) -> Result<BlockLanczos> {
    Ok(BlockLanczos::new(problem.live.len(), LINE, lanczos::tolerance(Precision::Double))?
        .one_level())
}

impl Deflated {
    pub fn new(problem: &Problem) -> Result<Self> {
        let locked = Eigen { values: Vec::new(), vectors: Array2::zeros((0, problem.live.len())) };
        Ok(Self {
            operator: Operator::new(problem, Precision::Double)?,
            locked,
            krylov: start(problem)?,
        })
    }

    /// At least `count` pairs, in the operator's unit.
    fn converge(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        while self.locked.values.len() < count {
            let (locked, wanted) = (&self.locked, count - self.locked.values.len());
            let apply = |block: ArrayView2<f64>| {
                let block = project(locked, block.to_owned())?;
                project(locked, self.operator.apply(problem, block.view())?)
            };
            let budget = deflation_budget(wanted, !locked.values.is_empty());
            let Some(level) = self.krylov.solve(wanted, budget, &apply)? else { return Ok(None) };
            let Eigen { values, vectors } = level.clone();
            let mut vectors = project(locked, vectors)?;
            if values.len() >= wanted {
                return Ok(Some(locked.followed_by(values, vectors)));
            }
            // Each product shrinks what is left of the lower levels in these vectors by the gap.
            for _ in 0..3 {
                let images = apply(vectors.view())?;
                let Some((better, _)) = orthonormalize(images.view(), &gram(images.view())?)?
                else {
                    return Ok(None);
                };
                vectors = better;
            }
            self.locked = locked.followed_by(values, vectors);
            self.krylov = start(problem)?.down_to(DEEPEST * self.locked.values[0]);
        }
        Ok(Some(self.locked.clone()))
    }
}

impl Eigen {
    fn followed_by(&self, values: Vec<f64>, vectors: Array2<f64>) -> Self {
        let mut all = self.clone();
        all.values.extend(values);
        all.vectors.append(Axis(0), vectors.view()).expect("equal lengths");
        all
    }
}

impl Route for Deflated {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        let Some(found) = self.converge(problem, count)? else { return Ok(None) };
        let Eigen { values, vectors } = found.sorted().leading(count);
        // The upper triangle takes each product from the smaller vector's image, the finer one.
        let images = self.operator.apply(problem, vectors.view())?;
        let measured = mirrored(multiply(vectors.view(), images.t())?);
        let is_measured = agrees(measured.view(), &values, problem.precision());
        let values = values.iter().map(|value| value * self.operator.unit).collect();
        Ok(Some(Eigen { values, vectors }).filter(|eigen| is_measured && problem.are_real(eigen)))
    }
}
