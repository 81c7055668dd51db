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

/// Why an iteration gave no answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// It would not converge within the budget.
    Slow,
    /// The wanted values are below the rounding of the products.
    Unresolved,
    /// No value is above the floor.
    Exhausted,
}

/// The state of an iteration, which can be asked for more pairs later.
pub struct BlockLanczos {
    /// The residual that is accepted, relative to each eigenvalue.
    tolerance: f64,
    /// Values under this fraction of the largest are left for another iteration.
    span: Option<f64>,
    /// Values up to this are given up as noise.
    floor: f64,
    /// The smallest value that the operator resolves.
    resolution: f64,
    /// Whether the basis still begins with the random block.
    is_uncut: bool,
    stop: Option<Stop>,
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
            resolution: 0.0,
            is_uncut: true,
            stop: None,
            basis,
            projected: Array2::zeros((0, 0)),
            pending,
            coupled_from: 0,
            products: 0,
            converged: None,
        })
    }

    /// Makes it stop early, with fewer pairs, where the wanted values span more than it resolves.
    pub fn one_level(self, span: f64) -> Self {
        Self { span: Some(span), ..self }
    }

    /// Makes it give up if no value is above `floor`.
    pub fn down_to(self, floor: f64) -> Self {
        Self { floor, ..self }
    }

    /// Makes it give up if a wanted value is seen to be under `resolution`.
    pub fn resolving(self, resolution: f64) -> Self {
        Self { resolution, ..self }
    }

    /// Why the latest call of [`BlockLanczos::solve`] gave no answer.
    pub fn stop(&self) -> Option<Stop> {
        self.stop
    }

    fn give_up(&mut self, stop: Stop) -> Result<Option<&Eigen>> {
        self.stop = Some(stop);
        Ok(None)
    }

    /// At least `count` leading pairs of the matrix that `operator` multiplies rows by, or `None`
    /// if they are not on course to converge within `budget` more products with one vector.
    pub fn solve(
        &mut self,
        count: usize,
        budget: usize,
        operator: &dyn Fn(ArrayView2<f64>) -> Result<Array2<f64>>,
    ) -> Result<Option<&Eigen>> {
        let (block, length) = self.pending.dim();
        // A steep spectrum converges at once, and while the basis is small a check costs little.
        let settled = 2 * count + 2 * block;
        let mut next_check = if count <= 2 * block { count + block } else { settled };
        while self.converged.as_ref().is_none_or(|eigen| eigen.values.len() < count) {
            if self.products >= budget.saturating_add(budget / 2)
                || self.basis.nrows() + 2 * block > length
            {
                return self.give_up(Stop::Slow);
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

            // Three products bring out any value that is well above the floor.
            if ritz.values[0] <= self.floor {
                if self.products < 3 * block {
                    continue;
                }
                return self.give_up(Stop::Exhausted);
            }
            let is_visible = self.resolution > Precision::Single.epsilon() * ritz.values[0];
            if is_visible
                && self.products >= count + 2 * block
                && ritz.values[count - 1] < self.resolution
            {
                return self.give_up(Stop::Unresolved);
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
                    resolution: self.resolution,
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
                return self.give_up(Stop::Unresolved);
            } else if self.products >= settled {
                let last = self.top_level(&ritz.values[..count]).unwrap_or(count) - 1;
                let worst = excess[..=last].iter().copied().fold(1.0, f64::max);
                let steps = worst.ln() / self.rate(&ritz.values[..kept], mixes.view(), last);
                if self.is_uncut && steps * block as f64 > budget as f64 {
                    return self.give_up(Stop::Slow);
                }
            }
            if full {
                self.basis = multiply(mixes.view(), self.basis.view())?;
                self.projected = Array2::from_diag(&ndarray::aview1(&ritz.values[..kept]));
                (self.coupled_from, self.is_uncut) = (0, false);
            }
            // A block seldom gains more than a factor of 100, so a check before then is wasted.
            let blocks_to_go = (excess[..count].iter().copied().fold(1.0, f64::max).log(100.0)
                as usize)
                .clamp(1, 4);
            next_check = self.products + blocks_to_go * block.max(size / 16);
            if self.products < settled {
                next_check = self.products + block;
            }
        }
        Ok(self.converged.as_ref())
    }

    /// The logarithm of the factor by which each block is expected to shrink the residual of pair
    /// `last`: Chebyshev's, for the gap between that value and the one a block later.
    ///
    /// Early Ritz values lie too far apart. The part of the random block that falls on each tells
    /// how many eigenvalues it stands for, and at the edge of a bulk of noise the gap shrinks as
    /// that number to the power 2/3.
    fn rate(&self, values: &[f64], mixes: ArrayView2<f64>, last: usize) -> f64 {
        let (block, length) = self.pending.dim();
        let beyond = values[(last + block).min(values.len() - 1)].max(f64::MIN_POSITIVE);
        let weight = mixes.slice(s![..=last, ..block]).pow2().sum() / block as f64;
        let crowding = (weight * length as f64 / (last + 1) as f64).max(1.0);
        let gap = (values[last] / beyond - 1.0).max(0.0) / crowding.powf(2.0 / 3.0);
        (1.0 + 2.0 * gap).acosh()
    }

    /// A Ritz value is off by its squared residual over its gap, but within a cluster by the
    /// residual itself, so there less is allowed.
    fn allowed_residual(&self, values: &[f64], rank: usize) -> f64 {
        let around = &values[rank.saturating_sub(1)..values.len().min(rank + 2)];
        let gap = around.windows(2).map(|pair| pair[0] - pair[1]).fold(f64::INFINITY, f64::min);
        let most = self.tolerance * values[rank].abs();
        (most / 50.0 * gap).sqrt().max(most / 50.0).min(most)
    }

    fn top_level(&self, values: &[f64]) -> Option<usize> {
        top_level(values, self.span?)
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

/// If `values` span too much: how many come before the widest gap within the span.
pub(crate) fn top_level(values: &[f64], span: f64) -> Option<usize> {
    let within = values.partition_point(|&value| value >= span * values[0]);
    let drop = |level: &usize| values[*level] / values[level - 1];
    (within < values.len()).then(|| (1..=within).min_by(|a, b| drop(a).total_cmp(&drop(b))))?
}
