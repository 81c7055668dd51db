//! Finds the rotation of white rows that makes their columns least Gaussian.
//!
//! FastICA's fixed-point step is the quickest when the sources really are independent, but on real
//! data it crawls or cycles. So after a few steps the search goes on as Picard-O (Ablin, Cardoso
//! and Gramfort), a quasi-Newton descent towards the same fixed points.

use std::collections::VecDeque;

use ndarray::{Array1, Array2, Axis};

use super::pass::{Expectations, Whitened};
use crate::linalg::{multiply, random_vectors};
use crate::methods::{Limits, Outcome, largest_magnitude, nearest_orthogonal};
use crate::{Result, parallel};

const FIXED_POINT_STEPS: usize = 20;
/// Past steps that shape the next one.
const MEMORY: usize = 7;
/// The curvature that is assumed for a pair of nearly Gaussian sources.
const LEAST_CURVATURE: f64 = 0.01;
const HALVINGS: usize = 8;
/// Differences of the loss below this are the rounding of a pass.
const LOSS_NOISE: f64 = 1e-6;

/// A rotation, and how the loss `Σ sign(tailsᵢ) · ln cosh(yᵢ)` behaves around it.
pub struct Point {
    pub rotation: Array2<f64>,
    /// Above 0 for a heavy-tailed source, below 0 for a light-tailed one, and 0 for a Gaussian.
    pub tails: Array1<f64>,
    moments: Expectations,
}

impl Point {
    fn signs(&self) -> Array1<f64> {
        self.tails.mapv(f64::signum)
    }

    fn loss(&self, signs: &Array1<f64>) -> f64 {
        (&self.moments.contrasts * signs).sum()
    }

    /// The derivative of the loss by the angle between each pair of sources.
    fn gradient(&self, signs: &Array1<f64>) -> Array2<f64> {
        let signed = &self.moments.products * &signs.view().insert_axis(Axis(1));
        &signed - &signed.t()
    }

    /// Divides by the second derivatives that independent sources would have.
    fn over_curvature(&self, mut gradient: Array2<f64>) -> Array2<f64> {
        for ((i, j), entry) in gradient.indexed_iter_mut() {
            *entry /= (self.tails[i].abs() + self.tails[j].abs()).max(LEAST_CURVATURE);
        }
        gradient
    }

    /// The largest angle, in radians, by which a Newton step would rotate a pair of sources.
    fn remaining_angle(&self) -> f64 {
        largest_magnitude(&self.over_curvature(self.gradient(&self.signs())))
    }

    fn fixed_point_update(&self) -> Array2<f64> {
        (Array2::from_diag(&self.moments.slopes) - &self.moments.products)
            * &self.signs().insert_axis(Axis(1))
    }
}

fn inner(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    (a * b).sum()
}

/// Recent steps with the changes of the gradient that they caused, newest first.
#[derive(Default)]
struct History(VecDeque<(Array2<f64>, Array2<f64>)>);

impl History {
    fn remember(&mut self, step: Array2<f64>, change: Array2<f64>) {
        if inner(&step, &change) > 0.0 {
            self.0.push_front((step, change));
            self.0.truncate(MEMORY);
        }
    }

    /// The L-BFGS step, cut down to at most a radian for any pair.
    fn step(&self, point: &Point, gradient: &Array2<f64>) -> Array2<f64> {
        let mut rest = -gradient;
        let mut alphas = Vec::new();
        for (step, change) in &self.0 {
            let alpha = inner(step, &rest) / inner(step, change);
            rest.scaled_add(-alpha, change);
            alphas.push(alpha);
        }
        let mut next = point.over_curvature(rest);
        for ((step, change), alpha) in self.0.iter().zip(alphas).rev() {
            let amount = alpha - inner(change, &next) / inner(step, change);
            next.scaled_add(amount, step);
        }
        let angle = largest_magnitude(&next);
        next / angle.max(1.0)
    }
}

struct Search<'a> {
    rows: &'a Whitened,
    limits: Limits,
    passes: usize,
}

impl Search<'_> {
    /// One pass, at the rotation nearest to `update` after `rotation`.
    fn visit(&mut self, update: Array2<f64>, rotation: &Array2<f64>) -> Result<Point> {
        parallel::checkpoint()?;
        self.passes += 1;
        let rotation = multiply(nearest_orthogonal(update.view())?.view(), rotation.view())?;
        let moments = self.rows.moments(&rotation, self.passes >= FIXED_POINT_STEPS)?;
        Ok(Point { rotation, tails: &moments.slopes - &moments.products.diag(), moments })
    }

    fn is_spent(&self) -> bool {
        self.passes >= self.limits.iterations
    }

    /// Takes a quasi-Newton step from `point`, shortened until the loss falls.
    fn descend(&mut self, point: &Point, history: &mut History) -> Result<Point> {
        let signs = point.signs();
        let gradient = point.gradient(&signs);
        let (mut step, mut halvings) = (history.step(point, &gradient), 0);
        loop {
            let next = self.visit(&step + &Array2::<f64>::eye(signs.len()), &point.rotation)?;
            let (rise, slope) = (next.loss(&signs) - point.loss(&signs), next.gradient(&signs));
            // Where rounding hides the fall, the slopes at both ends of the step still show it.
            let fell = rise < -LOSS_NOISE
                || (rise < LOSS_NOISE && inner(&(&slope + &gradient), &step) < 0.0);
            if fell && next.signs() == signs {
                history.remember(step, slope - gradient);
                return Ok(next);
            }
            if fell || halvings == HALVINGS || self.is_spent() {
                history.0.clear();
                return Ok(next);
            }
            (step, halvings) = (step / 2.0, halvings + 1);
        }
    }
}

pub fn rotate(rows: &Whitened, limits: Limits, seed: u64) -> Result<(Point, Outcome)> {
    let width = rows.width();
    let (mut search, mut history) = (Search { rows, limits, passes: 0 }, History::default());
    let mut point = search.visit(random_vectors(width, width, seed), &Array2::eye(width))?;
    loop {
        let converged = point.remaining_angle() <= limits.tolerance;
        if converged || search.is_spent() {
            return Ok((point, Outcome { iterations: search.passes, converged }));
        }
        point = match search.passes {
            ..FIXED_POINT_STEPS => search.visit(point.fixed_point_update(), &point.rotation)?,
            _ => search.descend(&point, &mut history)?,
        };
    }
}
