//! Functions of one column that are linear between knots, and flat beyond them.

use super::{check_finite, check_vector};
use crate::error::ensure;
use crate::{Matrix, Result};

/// A probability nearer than this to 0 or 1 counts as that end, as in scikit-learn.
pub(crate) const LEAST_PROBABILITY: f64 = 1e-7;

/// Each matrix has a row for each column, or one row for them all.
///
/// The first knot gives the first value and the last knot the last. Between them, a knot that is
/// repeated gives the mean of its first and last values.
#[derive(Clone, Debug, PartialEq)]
pub struct Piecewise {
    pub knots: Matrix,
    pub values: Matrix,
    pub link: Link,
}

/// What joins the linear pieces to the standard normal distribution.
#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    None,
    /// The values are probabilities, and the output is their normal quantile. An input within its
    /// function's margin of the first or last knot counts as that knot.
    ToNormal {
        margin: Vec<f64>,
    },
    /// The knots are probabilities, and the input is their normal quantile.
    FromNormal,
}

impl Piecewise {
    /// The number of distinct functions: 1, or one for each column.
    pub(crate) fn count(&self) -> usize {
        self.knots.rows().max(self.values.rows())
    }

    /// The knots and values of one function.
    pub(crate) fn function(&self, at: usize) -> (&[f64], &[f64]) {
        (self.knots.row(at % self.knots.rows()), self.values.row(at % self.values.rows()))
    }

    pub(super) fn size(&self) -> usize {
        self.count() * self.knots.columns()
    }

    pub(super) fn check(&self, inputs: usize) -> Result<()> {
        for (name, matrix) in [("knots", &self.knots), ("values", &self.values)] {
            let rows = matrix.rows();
            ensure!(
                rows == 1 || rows == inputs,
                "{name} needs a row for each of {inputs} columns or one for all, but has {rows}"
            );
            check_finite(name, matrix.values())?;
        }
        let (knots, values) = (self.knots.columns(), self.values.columns());
        ensure!(knots == values, "each column has {knots} knots but {values} values");
        if let Some(column) = (0..self.knots.rows()).find(|&at| !self.knots.row(at).is_sorted()) {
            return Err(crate::Error::Invalid(format!("row {column} of knots does not ascend")));
        }
        if let Link::ToNormal { margin } = &self.link {
            check_vector("margin", Some(margin), self.count())?;
            ensure!(margin.iter().all(|&margin| margin >= 0.0), "a margin is negative");
        }
        Ok(())
    }

    pub(super) fn is_monotonic(&self) -> bool {
        let mut rows = self.values.values().chunks_exact(self.values.columns());
        rows.all(|row| row.is_sorted() || row.iter().rev().is_sorted())
    }

    pub(super) fn inverse(&self) -> Result<Self> {
        ensure!(self.is_monotonic(), "a piecewise step whose values rise and fall has no inverse");
        let (mut knots, mut values) = (Vec::new(), Vec::new());
        for at in 0..self.count() {
            let ((inputs, outputs), first) = (self.function(at), knots.len());
            knots.extend_from_slice(outputs);
            values.extend_from_slice(inputs);
            if !outputs.is_sorted() {
                knots[first..].reverse();
                values[first..].reverse();
            }
        }
        let link = match self.link {
            Link::None => Link::None,
            Link::ToNormal { .. } => Link::FromNormal,
            Link::FromNormal => Link::ToNormal { margin: vec![0.0; self.count()] },
        };
        let matrix = |values| Matrix::new(self.count(), self.knots.columns(), values);
        Ok(Self { knots: matrix(knots)?, values: matrix(values)?, link })
    }
}
