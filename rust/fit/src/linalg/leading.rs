//! The leading eigenpairs of a formed matrix: by iteration if few are wanted, else by reduction.

use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::Array2;

use super::lanczos::BlockLanczos;
use super::{Eigen, cost};
use crate::Result;
use crate::linalg::{Eigh, SINGLE_FROM, mirrored, multiply};
use crate::precision::Precision;

const BLOCK: usize = 12;

pub struct LeadingEigh {
    /// The upper triangle, until it is reduced. While iterating, both triangles, over `scale`.
    matrix: Array2<f64>,
    scale: f64,
    tolerance: f64,
    /// The narrowest type in which it may be reduced.
    products: Precision,
    lanczos: Option<BlockLanczos>,
    reduced: Option<Eigh>,
}

impl LeadingEigh {
    pub fn new(upper: Array2<f64>, input: Precision, products: Precision) -> Self {
        let tolerance = if input == Precision::Single { 1e-6 } else { 1e-10 };
        Self { matrix: upper, scale: 1.0, tolerance, products, lanczos: None, reduced: None }
    }

    /// The solver's error relative to the largest eigenvalue, with a wide margin.
    pub fn error(&self) -> f64 {
        let in_single = self.products == Precision::Single && self.matrix.nrows() >= SINGLE_FROM;
        if in_single { 2.0 * self.products.epsilon() } else { 32.0 * f64::EPSILON }
    }

    fn iterate(&mut self, count: usize) -> Result<Option<Eigen>> {
        let size = self.matrix.nrows();
        let Some(budget) =
            cost::matrix_budget(size, count, self.products).filter(|_| self.reduced.is_none())
        else {
            return Ok(None);
        };
        let lanczos = match &mut self.lanczos {
            Some(lanczos) => lanczos,
            unstarted => {
                self.matrix = mirrored(std::mem::take(&mut self.matrix));
                self.scale = largest_magnitude(self.matrix.diag());
                unstarted.insert(BlockLanczos::new(size, BLOCK, self.tolerance)?)
            }
        };
        let found = lanczos.solve(count, budget, &|block| {
            multiply((&block / self.scale).view(), self.matrix.view())
        })?;
        Ok(found.map(|eigen| Eigen {
            values: eigen.values.iter().map(|value| value * self.scale).collect(),
            vectors: eigen.vectors.clone(),
        }))
    }

    fn reduce(&mut self) -> Result<&mut Eigh> {
        self.lanczos = None;
        Ok(match &mut self.reduced {
            Some(reduced) => reduced,
            unreduced => {
                unreduced.insert(Eigh::reduced(std::mem::take(&mut self.matrix), self.products)?)
            }
        })
    }

    /// At least `count` leading values.
    pub fn values(&mut self, count: usize) -> Result<Vec<f64>> {
        match self.iterate(count)? {
            Some(eigen) => Ok(eigen.values),
            None => Ok(self.reduce()?.leading(count)?.to_vec()),
        }
    }

    pub fn pairs(&mut self, count: usize) -> Result<Eigen> {
        if let Some(eigen) = self.iterate(count)? {
            return Ok(eigen.leading(count));
        }
        let reduced = self.reduce()?;
        Ok(Eigen {
            values: reduced.leading(count)?[..count].to_vec(),
            vectors: reduced.vectors(count)?,
        })
    }
}
