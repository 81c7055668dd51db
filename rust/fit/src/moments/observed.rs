//! Column means of rows that have missing values.

use super::merge::Moments;
use super::observed_moments::{Column, ObservedMoments};
use crate::Result;
use crate::data::Rows;

/// Each column's mean without its missing values, or NaN if it has none, and the weight behind it.
#[derive(Clone)]
pub struct Observed {
    pub mean: Vec<f64>,
    pub weight: Vec<f64>,
}

impl Observed {
    /// # Errors
    /// Infinity in a row whose weight is above 0.
    pub fn of(rows: &Rows) -> Result<Self> {
        let columns = ObservedMoments::of(rows)?.0;
        let mean = |&[count, _, origin, offset, ..]: &Column| {
            if count > 0.0 { origin + offset } else { f64::NAN }
        };
        let weight = columns.iter().map(|column| column[1]).collect();
        Ok(Self { mean: columns.iter().map(mean).collect(), weight })
    }

    /// Of rows in which nothing was missing.
    pub fn of_complete(moments: &Moments) -> Self {
        let mean = |column| if moments.count > 0 { moments.mean(column) } else { f64::NAN };
        let width = moments.width();
        Self { mean: (0..width).map(mean).collect(), weight: vec![moments.weight; width] }
    }

    pub fn merge_from(&mut self, other: &Self) {
        let theirs = other.mean.iter().copied().zip(other.weight.iter().copied());
        for ((mean, weight), theirs) in self.mean.iter_mut().zip(&mut self.weight).zip(theirs) {
            // Moving from the heavier side keeps the digits of the mean, and passes over an empty side.
            let ours = (*mean, *weight);
            let (heavy, light) = if theirs.1 > ours.1 { (theirs, ours) } else { (ours, theirs) };
            *weight += theirs.1;
            *mean = heavy.0
                + if light.1 > 0.0 { (light.0 - heavy.0) * (light.1 / *weight) } else { 0.0 };
        }
    }
}
