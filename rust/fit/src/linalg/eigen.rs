//! Eigenpairs, and the convention for their signs.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::largest_of_many_with;
use ndarray::{Array2, ArrayViewMut1, Axis, s};
use pulp::Simd;

use super::remove_span;
use crate::Result;

/// Eigenvalues in descending order, and their orthonormal vectors as rows.
#[derive(Clone, Debug)]
pub struct Eigen {
    pub values: Vec<f64>,
    pub vectors: Array2<f64>,
}

impl Eigen {
    pub(crate) fn leading(&self, count: usize) -> Self {
        Self {
            values: self.values[..count].to_vec(),
            vectors: self.vectors.slice(s![..count, ..]).to_owned(),
        }
    }

    /// No pairs, of vectors of this length.
    pub(crate) fn none(length: usize) -> Self {
        Self { values: Vec::new(), vectors: Array2::zeros((0, length)) }
    }

    pub(crate) fn into_leading(self, count: usize) -> Self {
        if self.values.len() == count { self } else { self.leading(count) }
    }

    pub(crate) fn followed_by(mut self, later: Self) -> Self {
        self.values.extend(later.values);
        self.vectors.append(Axis(0), later.vectors.view()).expect("equal lengths");
        self
    }

    /// Takes the vectors out of the rows of `block`. The second round clears the first's rounding.
    pub(crate) fn deflate(&self, mut block: Array2<f64>) -> Result<Array2<f64>> {
        for _ in 0..if self.values.is_empty() { 0 } else { 2 } {
            remove_span(self.vectors.view(), &mut block)?;
        }
        Ok(block)
    }

    pub(crate) fn sorted(self) -> Self {
        if self.values.is_sorted_by(|a, b| a >= b) {
            return self;
        }
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| self.values[b].total_cmp(&self.values[a]));
        Self {
            values: order.iter().map(|&rank| self.values[rank]).collect(),
            vectors: self.vectors.select(Axis(0), &order),
        }
    }
}

/// Makes the first of the largest entries positive. The margin keeps ties from flipping it.
pub(crate) fn fix_sign(mut vector: ArrayViewMut1<f64>) {
    let is_negative = match vector.as_slice() {
        Some(entries) => leads_negative(entries),
        None => leads_negative(&vector.to_vec()),
    };
    if is_negative {
        vector.mapv_inplace(|entry| 0.0 - entry);
    }
}

#[pulp::with_simd(leads_negative = arch())]
#[inline(always)]
fn leads_negative_with<'a, S: Simd>(simd: S, entries: &'a [f64]) -> bool {
    let least = largest_of_many_with(simd, entries) * (1.0 - 1e-4);
    for chunk in entries.chunks(256) {
        if largest_of_many_with(simd, chunk) >= least {
            return chunk
                .iter()
                .find(|entry| entry.abs() >= least)
                .is_some_and(|&entry| entry < 0.0);
        }
    }
    false
}
