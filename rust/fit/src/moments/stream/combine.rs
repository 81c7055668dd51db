//! The moments of sparse linear combinations of a stream's columns.

use ndarray::Array2;

use super::StreamingMoments;
use crate::moments::merge::Moments;
use crate::{Error, Result, memory};

/// `offset + Σ factor · (column − center)`, with a `(column, center, factor)` for each term.
pub type Combination = (f64, Vec<(usize, f64, f64)>);

impl StreamingMoments {
    /// Each result takes its extremes from its first term, so they hold only if the other terms
    /// move its values within that range, as a change of fill or a union of levels does.
    pub fn combined(&self, combinations: &[Combination]) -> Result<Self> {
        let width = self.moments.width();
        let terms = || combinations.iter().flat_map(|own| &own.1);
        let is_mixing = combinations.iter().any(|own| own.1.len() > 1);
        if (is_mixing && !self.has_covariance()) || terms().any(|term| term.0 >= width) {
            return Err(Error::Invalid(format!(
                "the summary has no covariance of {width} columns"
            )));
        }
        let size = combinations.len()
            * self.size().div_ceil(width).max(combinations.len().min(self.moments.count));
        let job = || format!("A summary of {} columns", combinations.len());
        memory::require(4.0 * size as f64, job, "Use fewer columns or levels.")?;
        let of_factor = |block: ndarray::ArrayView2<f64>| {
            Array2::from_shape_fn((block.nrows(), combinations.len()), |(i, j)| {
                combinations[j].1.iter().map(|&(at, _, factor)| factor * block[(i, at)]).sum()
            })
        };
        let factor = self.parts.as_ref().filter(|parts| parts.matrix.is_none());
        let block = factor.map(|parts| parts.factor.joined(width)).transpose()?;
        let squares = block.map(|block| of_factor(block.view()).pow2().sum_axis(ndarray::Axis(0)));
        self.mapped(
            |old| combine(old, combinations, squares.as_ref().and_then(|own| own.as_slice())),
            of_factor,
        )
    }
}

fn combine(old: &Moments, combinations: &[Combination], squares: Option<&[f64]>) -> Moments {
    let count = combinations.len();
    let mut new = Moments {
        count: old.count,
        weight: old.weight,
        concentration: old.concentration,
        products: old.products,
        ..Moments::empty(count, false)
    };
    new.comoments = old.comoments.as_ref().map(|before| {
        let (mut after, mut half) = (Array2::zeros((count, count)), vec![0.0; old.width()]);
        for (i, (_, terms)) in combinations.iter().enumerate() {
            for (b, half) in half.iter_mut().enumerate() {
                *half =
                    terms.iter().map(|&(a, _, factor)| factor * before[(a.min(b), a.max(b))]).sum();
            }
            for (j, (_, terms)) in combinations.iter().enumerate().skip(i) {
                after[(i, j)] = terms.iter().map(|&(b, _, factor)| factor * half[b]).sum();
            }
        }
        after
    });
    for (j, (offset, terms)) in combinations.iter().enumerate() {
        let (mut spread, mut ends) = (0.0, [*offset; 2]);
        (new.origin[j], new.epsilon[j]) = (*offset, f64::EPSILON);
        for (index, &(at, center, factor)) in terms.iter().enumerate() {
            let image = |value: f64| (value - center) * factor;
            if index == 0 {
                ends = [old.minimum[at], old.maximum[at]].map(|end| image(end) + offset);
                new.origin[j] += image(old.origin[at]);
            } else {
                new.offset[j] += image(old.origin[at]);
            }
            new.offset[j] += factor * old.offset[at];
            new.absolute_deviation[j] += factor.abs() * old.absolute_deviation[at];
            new.epsilon[j] = new.epsilon[j].max(old.epsilon[at]);
            spread += factor * factor * old.squares[at];
        }
        let own = new
            .comoments
            .as_ref()
            .map_or_else(|| squares.map_or(spread, |all| all[j]), |all| all[(j, j)]);
        // Terms that cancel, as all the levels of a column do, leave only round-off.
        new.squares[j] = if own > 64.0 * f64::EPSILON * spread { own } else { 0.0 };
        if new.squares[j] == 0.0 {
            ends = [new.mean(j); 2];
        } else if ends[0] == ends[1] {
            ends = [-1.0, 1.0].map(|sign| new.mean(j) + sign * own.sqrt());
        }
        (new.minimum[j], new.maximum[j]) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
    }
    new
}
