//! Block Lanczos iteration with full reorthogonalisation, thick restarts and a residual test.

use ndarray::{Array2, ArrayView2, Axis, s};

use super::Eigen;
use crate::linalg::{Eigh, extend_basis, multiply, random_vectors, remove_span};
use crate::precision::Precision;
use crate::{Result, parallel};

/// The size at which the basis is cut back to its best vectors.
pub fn largest_basis(count: usize) -> usize {
    (4 * count).max(count + 360)
}

/// The residual, relative to its eigenvalue, at which a pair keeps the promise for `input`.
pub fn tolerance(input: Precision) -> f64 {
    if input == Precision::Single { 2e-5 } else { 1e-7 }
}

/// The state of an iteration, which can be asked for more pairs later.
pub struct BlockLanczos {
    /// The residual that is accepted, relative to each eigenvalue.
    tolerance: f64,
    /// Values under this fraction of the largest are left for another iteration.
    span: Option<f64>,
    /// Values up to this are given up as noise.
    floor: f64,
    /// Vectors that have been multiplied, and the matrix's upper triangle in their basis.
    basis: Array2<f64>,
    projected: Array2<f64>,
    /// The block to multiply next, and the first basis vector that it is coupled to.
    pending: Array2<f64>,
    coupled_from: usize,
    products: usize,
    converged: Option<Eigen>,
}

impl BlockLanczos {
    pub fn new(length: usize, block: usize, tolerance: f64) -> Result<Self> {
        let basis = Array2::zeros((0, length));
        let pending = extend_basis(basis.view(), random_vectors(block.min(length), length, 1))?;
        Ok(Self {
            tolerance,
            span: None,
            floor: f64::NEG_INFINITY,
            basis,
            projected: Array2::zeros((0, 0)),
            pending,
            coupled_from: 0,
            products: 0,
            converged: None,
        })
    }

    /// Makes it stop early, with fewer pairs, where the wanted values span more than it resolves.
    pub fn one_level(self) -> Self {
        Self { span: Some(1e-6), ..self }
    }

    /// Makes it give up if no value is above `floor`.
    pub fn down_to(self, floor: f64) -> Self {
        Self { floor, ..self }
    }

    /// At least `count` leading pairs of the matrix that `operator` multiplies rows by, or `None`
    /// if they have not converged within `budget` products with one vector.
    pub fn solve(
        &mut self,
        count: usize,
        budget: usize,
        operator: &dyn Fn(ArrayView2<f64>) -> Result<Array2<f64>>,
    ) -> Result<Option<&Eigen>> {
        let (block, length) = self.pending.dim();
        let mut next_check = 2 * count + 2 * block;
        while self.converged.as_ref().is_none_or(|eigen| eigen.values.len() < count) {
            if self.products >= budget || self.basis.nrows() + 2 * block > length {
                return Ok(None);
            }
            parallel::checkpoint()?;
            let coupling = self.step(operator)?;
            let full = self.basis.nrows() + block > largest_basis(count).min(length - 2 * block);
            if self.basis.nrows() < count + block || (self.products < next_check && !full) {
                continue;
            }
            let mut ritz = Eigh::reduced(self.projected.clone(), Precision::Double)?;
            let size = self.projected.nrows();
            let kept = if full { (count + size) / 2 } else { count + block };
            ritz.leading(kept)?;
            let mixes = ritz.vectors(kept)?;
            let residuals = multiply(mixes.slice(s![.., size - block..]), coupling.view())?;
            let excess: Vec<f64> = (0..kept)
                .map(|rank| {
                    residuals.row(rank).dot(&residuals.row(rank)).sqrt()
                        / self.allowed_residual(&ritz.values[..kept], rank)
                })
                .collect();
            let done = (0..kept)
                .take_while(|&rank| excess[rank] <= 1.0 && ritz.values[rank] > 0.0)
                .count();

            if ritz.values[0] <= self.floor {
                return Ok(None);
            }
            if let Some(level) =
                self.top_level(&ritz.values[..count]).filter(|&level| done >= level)
            {
                let vectors = multiply(mixes.slice(s![..level, ..]), self.basis.view())?;
                return Ok(Some(
                    self.converged.insert(Eigen { values: ritz.values[..level].to_vec(), vectors }),
                ));
            }
            if done >= count && self.may_hide_copies(&ritz.values[..count]) {
                *self = Self {
                    products: self.products,
                    span: self.span,
                    floor: self.floor,
                    ..Self::new(length, (2 * block).max(count + 1), self.tolerance)?
                };
                return self.solve(count, budget, operator);
            }
            if done >= count {
                let found = &ritz.values[..done];
                let extras_are_unsure =
                    self.top_level(found).is_some() || self.may_hide_copies(found);
                let done = if extras_are_unsure { count } else { done };
                let vectors = multiply(mixes.slice(s![..done, ..]), self.basis.view())?;
                self.converged = Some(Eigen { values: ritz.values[..done].to_vec(), vectors });
            } else if excess[0] <= 1.0 && ritz.values[count - 1] <= ritz.values[0] * 1e-13 {
                // What is left is below the rounding of the products.
                return Ok(None);
            }
            if full {
                self.basis = multiply(mixes.view(), self.basis.view())?;
                self.projected = Array2::from_diag(&ndarray::aview1(&ritz.values[..kept]));
                self.coupled_from = 0;
            }
            // A block seldom gains more than a factor of 100, so a check before then is wasted.
            let blocks_to_go = (excess[..count].iter().copied().fold(1.0, f64::max).log(100.0)
                as usize)
                .clamp(1, 4);
            next_check = self.products + blocks_to_go * block.max(size / 16);
        }
        Ok(self.converged.as_ref())
    }

    /// A Ritz value is off by its squared residual over its gap, but within a cluster by the
    /// residual itself, so there less is allowed.
    fn allowed_residual(&self, values: &[f64], rank: usize) -> f64 {
        let around = &values[rank.saturating_sub(1)..values.len().min(rank + 2)];
        let gap = around.windows(2).map(|pair| pair[0] - pair[1]).fold(f64::INFINITY, f64::min);
        let most = self.tolerance * values[rank].abs();
        (most / 50.0 * gap).sqrt().max(most / 50.0).min(most)
    }

    /// If `values` span too much: how many come before the widest gap within the span.
    fn top_level(&self, values: &[f64]) -> Option<usize> {
        let least = self.span? * values[0];
        let within = values.partition_point(|&value| value >= least);
        let drop = |level: &usize| values[*level] / values[level - 1];
        (within < values.len()).then(|| (1..=within).min_by(|a, b| drop(a).total_cmp(&drop(b))))?
    }

    /// A block finds no more copies of a repeated eigenvalue than it has vectors.
    fn may_hide_copies(&self, values: &[f64]) -> bool {
        let block = self.pending.nrows();
        values.len() > block
            && values[..values.len() - 1]
                .windows(block)
                .any(|run| run[0] - run[block - 1] <= 10.0 * self.tolerance * run[0])
    }

    /// Multiplies the pending block. Returns what is left of its images in the next block's basis.
    fn step(
        &mut self,
        operator: &dyn Fn(ArrayView2<f64>) -> Result<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        let mut images = operator(self.pending.view())?;
        let (old, block) = (self.basis.nrows(), self.pending.nrows());
        self.products += block;
        self.basis.append(Axis(0), self.pending.view()).expect("equal lengths");

        let overlap = remove_span(self.basis.slice(s![self.coupled_from.., ..]), &mut images)?;
        let mut projected = Array2::zeros((old + block, old + block));
        projected.slice_mut(s![..old, ..old]).assign(&self.projected);
        projected.slice_mut(s![self.coupled_from.., old..]).assign(&overlap.t());
        (self.projected, self.coupled_from) = (projected, old);

        self.pending = extend_basis(self.basis.view(), images.clone())?;
        multiply(images.view(), self.pending.t())
    }
}
