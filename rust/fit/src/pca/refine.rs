//! Makes the eigenpairs of a formed covariance keep the promise, paying only for those in doubt.
//!
//! The doubtful axes `D` are multiplied by a better operator: the formed matrix where the
//! eigensolver lost them, and the rows where the products did. With `G` the trusted axes, the
//! Schur complement `DᵀCD − (GᵀCD)ᵀ Λ⁻¹ (GᵀCD)` then holds their variances on their own scale.

use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use ndarray_linalg::{CholeskyInto, UPLO};

use super::data_matrix::exact_times;
use super::probe::{self, PROBES};
use super::problem::{Problem, along};
use super::verify::{has_mixed_units, score_error, score_rounding, tolerance, whitening_tolerance};
use crate::linalg::{Eigen, Eigh, gram, mirrored, multiply, multiply_add};
use crate::precision::Precision;
use crate::{Result, parallel};

/// Each round resolves at least five decades.
const ROUNDS: usize = 6;
/// The largest squared angle of a rotation that its second-order form keeps orthogonal.
const MOST_TURN: f64 = 3e-6;
/// Up to this width, `f64` products of all columns cost no more than a thin pass.
const NARROW: usize = 64;

/// Eigenpairs, and for each of them what it may be wrong by.
pub struct Estimate {
    pub eigen: Eigen,
    pub solver_errors: Vec<f64>,
    product_errors: Vec<f64>,
    /// The variance up to which each is null.
    pub floors: Vec<f64>,
    /// The error of the products, and the floor, along each column.
    per_column: Array1<f64>,
    pub column_floors: Array1<f64>,
    pub tolerance: f64,
    pub whitening: f64,
}

impl Estimate {
    pub fn new(
        problem: &Problem,
        eigen: Eigen,
        errors: Vec<f64>,
        per_column: &Array1<f64>,
    ) -> Self {
        let mut estimate = Self {
            eigen,
            solver_errors: errors,
            product_errors: Vec::new(),
            floors: Vec::new(),
            per_column: per_column.clone(),
            column_floors: &problem.rank_tolerance + &problem.variance * score_error(problem),
            tolerance: tolerance(problem.precision()),
            whitening: whitening_tolerance(problem.precision()),
        };
        estimate.assess(0);
        estimate
    }

    /// Works out the products' errors and the floors of the axes from `first` on.
    fn assess(&mut self, first: usize) {
        let (worst, highest) =
            (largest_magnitude(&self.per_column), largest_magnitude(&self.column_floors));
        self.product_errors.truncate(first);
        self.floors.truncate(first);
        for (rank, vector) in self.eigen.vectors.rows().into_iter().enumerate().skip(first) {
            // Most values are so far above both that their vectors need not be read.
            let value = self.eigen.values[rank];
            let is_clear = 16.0 * worst <= self.tolerance * value && highest < value;
            self.product_errors.push(if is_clear {
                worst
            } else {
                along(vector, &self.per_column)
            });
            self.floors.push(if is_clear { highest } else { along(vector, &self.column_floors) });
        }
    }

    pub fn count(&self) -> usize {
        self.eigen.values.len()
    }

    pub fn error(&self, rank: usize) -> f64 {
        self.solver_errors[rank] + self.product_errors[rank]
    }

    /// Replaces a bound by a measurement, if that is smaller.
    pub fn measure(&mut self, rank: usize, error: f64) {
        if error < self.error(rank) {
            (self.solver_errors[rank], self.product_errors[rank]) = (0.0, error);
        }
    }

    /// The first axis that is not known to be real and accurate, or else their number.
    pub fn first_doubtful(&self) -> usize {
        let is_sure = |&rank: &usize| {
            let value = self.eigen.values[rank];
            value > self.floors[rank] && self.error(rank) <= self.tolerance * value
        };
        (0..self.count()).take_while(is_sure).count()
    }

    /// The first axis whose value could be all error, or else their number.
    pub fn first_lost(&self) -> usize {
        let is_seen =
            |&rank: &usize| self.eigen.values[rank] > self.floors[rank].max(self.error(rank));
        (0..self.count()).take_while(is_seen).count()
    }

    /// Some leading pairs as they are, if they keep the promise.
    pub fn confirm(mut self, problem: &Problem) -> Result<Option<Eigen>> {
        if self.first_lost() < self.count() || self.may_omit_a_larger_one() {
            return Ok(None);
        }
        if self.first_doubtful() < self.count() && problem.input.has_rows() {
            probe::on_rows(&mut self, problem)?;
        }
        Ok((self.first_doubtful() == self.count()).then(|| self.eigen.sorted()))
    }

    /// A direction that was left out could be larger than it seems, unless the columns with large
    /// errors lie within the directions that were found.
    fn may_omit_a_larger_one(&self) -> bool {
        let half = self.eigen.values[self.count() - 1] / 2.0;
        let columns = self.per_column.iter().zip(self.eigen.vectors.columns());
        let outside = columns
            .filter(|(error, _)| **error > half)
            .map(|(error, entries)| error * (1.0 - entries.dot(&entries)).max(0.0));
        outside.sum::<f64>() > half
    }

    /// All the pairs, with null ones set to 0, unless another solver is the cheaper way to them.
    pub fn refine(
        mut self,
        problem: &Problem,
        products: Precision,
        matrix: impl Fn() -> Result<Array2<f64>>,
    ) -> Result<Option<Eigen>> {
        let size = self.count();
        // Rows that are few cost little more than the matrix, and show both kinds of error at once.
        let are_few = problem.input.has_rows() && problem.statistics.count < 4 * size;
        let seen = self.first_lost().saturating_sub(self.first_doubtful());
        if are_few && seen > 2 * PROBES && self.first_unresolved().is_some() {
            probe::on_rows(&mut self, problem)?;
        }
        if !self.refine_on_matrix(matrix)? {
            return Ok(None);
        }
        for round in 0..ROUNDS {
            let mut first = self.first_doubtful();
            if first == size || self.are_null(first, problem)? {
                return Ok(Some(self.with_nulls(first)));
            }
            let is_single = products == Precision::Single && round == 0;
            if !problem.input.has_rows() || (is_single && size <= NARROW) {
                return Ok(None);
            }
            if round == 0 && size - first > 2 * PROBES {
                let (lost, lost_are_null) =
                    (self.first_lost(), probe::on_rows(&mut self, problem)?);
                first = self.first_doubtful();
                if first == size || (first == lost && lost_are_null) {
                    return Ok(Some(self.with_nulls(first)));
                }
            }
            if is_single && 3 * (size - first) > size || !self.refine_on_rows(first, problem)? {
                return Ok(None);
            }
        }
        Ok(None)
    }

    /// Mends what the eigensolver lost beside the largest values, one level after another.
    fn refine_on_matrix(&mut self, form: impl Fn() -> Result<Array2<f64>>) -> Result<bool> {
        let Some(mut first) = self.first_unresolved() else { return Ok(true) };
        let matrix = form()?;
        for _ in 0..ROUNDS {
            let is_seen = |&rank: &usize| self.eigen.values[rank] > self.solver_errors[rank];
            let seen = first + (first..self.count()).take_while(is_seen).count();
            if seen - first > 2 * PROBES {
                probe::on_matrix(self, first..seen, matrix.view())?;
                let Some(later) = self.first_unresolved() else { break };
                first = later;
            }
            let images = multiply(self.eigen.vectors.slice(s![first.., ..]), matrix.view())?;
            if !self.rotate(first, images.view())? {
                return Ok(false);
            }
            self.assess(first);
            let Some(later) = self.first_unresolved() else { break };
            first = later;
        }
        Ok(true)
    }

    /// The first axis that the eigensolver's error puts in doubt, unless that of the products
    /// would leave all such axes in doubt anyway.
    fn first_unresolved(&self) -> Option<usize> {
        let allowed = |rank: usize| self.tolerance * self.eigen.values[rank];
        let would_gain = |rank: usize| {
            let products = self.product_errors[rank];
            products <= allowed(rank)
                || self.solver_errors[rank] > (4.0 * products).max(self.floors[rank] / 4.0)
        };
        let mut unresolved = (0..self.count())
            .filter(|&rank| 2.0 * self.solver_errors[rank] > allowed(rank))
            .peekable();
        let first = *unresolved.peek()?;
        unresolved.any(would_gain).then_some(first)
    }

    /// Mends what the products lost, by one pass in `f64`.
    fn refine_on_rows(&mut self, first: usize, problem: &Problem) -> Result<bool> {
        let doubtful = self.eigen.vectors.slice(s![first.., ..]);
        let images = exact_times(problem, doubtful)?;
        let scores = doubtful.rows().into_iter().zip(images.rows());
        let largest = scores.map(|(vector, image)| vector.dot(&image)).fold(0.0, f64::max);
        if !self.rotate(first, images.view())? {
            return Ok(false);
        }
        self.assess(first);
        let (rounding, squares) = (score_rounding(problem), problem.second_moments());
        for (rank, vector) in self.eigen.vectors.rows().into_iter().enumerate().skip(first) {
            self.product_errors[rank] = rounding * along(vector, &squares).sqrt() * largest.sqrt();
        }
        Ok(true)
    }

    /// Turns the axes from `first` on, whose `images` these are, away from the earlier ones, and
    /// then solves for them alone. Fails if they lean too far on the earlier ones.
    fn rotate(&mut self, first: usize, images: ArrayView2<f64>) -> Result<bool> {
        parallel::checkpoint()?;
        let Eigen { values, vectors } = &mut self.eigen;
        let (mut trusted, mut doubtful) = vectors.view_mut().split_at(Axis(0), first);
        let coupling = multiply(images, trusted.t())?;
        let angles = &coupling / &aview1(&values[..first]);
        let squares = gram(angles.view())?;
        let turn = squares.pow2().sum().sqrt();
        if turn.is_nan() || turn > MOST_TURN {
            return Ok(false);
        }
        // The upper triangle takes each product from the smaller vector's image, the finer one.
        let mut complement = multiply(doubtful.view(), images.t())?;
        let correction = multiply(angles.view(), coupling.t())?;
        complement = mirrored(complement - &correction);

        let leaning = multiply(angles.view(), trusted.view())?;
        let halfway = &doubtful - &leaning / 2.0;
        multiply_add(1.0, angles.t(), halfway.view(), trusted.view_mut())?;
        let mut turned = &doubtful - leaning;
        if turn > f64::EPSILON {
            multiply_add(-0.5, squares.view(), doubtful.view(), turned.view_mut())?;
        }
        let inner = Eigh::reduced(complement, Precision::Double)?.pairs(turned.nrows())?;
        doubtful.assign(&multiply(inner.vectors.view(), turned.view())?);
        // The rotation takes the doubtful values for 0, which leaves this much of the coupling.
        let largest = largest_magnitude(&inner.values);
        let turns = angles.pow2().sum_axis(Axis(0));
        for (value, turn) in values[..first].iter_mut().zip(turns) {
            if turn * largest > self.whitening.powi(2) / 4.0 * *value {
                return Ok(false);
            }
            *value *= 1.0 + turn;
        }
        values[first..].copy_from_slice(&inner.values);
        let error =
            32.0 * f64::EPSILON * largest + (self.tolerance + turn) * correction.diag().sum();
        self.solver_errors[first..].fill(error);
        Ok(true)
    }

    /// Whether every direction that the axes from `first` on span is null.
    fn are_null(&self, first: usize, problem: &Problem) -> Result<bool> {
        let most = |rank: usize| self.eigen.values[rank].max(0.0) + self.error(rank);
        if !(first..self.count()).all(|rank| most(rank) <= self.floors[rank]) {
            return Ok(false);
        }
        let lowest = self.column_floors.fold(f64::INFINITY, |a, &b| a.min(b));
        if !has_mixed_units(problem) || (first..self.count()).all(|rank| most(rank) <= lowest) {
            return Ok(true);
        }
        // A small real column can hide among the null directions of large ones.
        let weighted = &self.eigen.vectors.slice(s![first.., ..]) * &self.column_floors.sqrt();
        let mut room = gram(weighted.view())?;
        for (entry, rank) in room.diag_mut().iter_mut().zip(first..) {
            *entry = *entry * (1.0 - 1e-12) - most(rank);
        }
        Ok(room.cholesky_into(UPLO::Lower).is_ok())
    }

    fn with_nulls(mut self, first: usize) -> Eigen {
        self.eigen.values[first..].fill(0.0);
        self.eigen.sorted()
    }
}
