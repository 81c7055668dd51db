//! Eigenpairs, and the convention for their signs.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::largest_of_many_with;
use ndarray::{Array2, ArrayViewMut1, Axis, Zip, s};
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

    /// In place, since few pairs are out of order and all of them can take gigabytes.
    pub(crate) fn sorted(mut self) -> Self {
        if self.values.is_sorted_by(|a, b| a >= b) {
            return self;
        }
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| self.values[b].total_cmp(&self.values[a]));
        for start in 0..order.len() {
            let mut rank = start;
            while order[rank] != start {
                let source = std::mem::replace(&mut order[rank], rank);
                self.values.swap(rank, source);
                let (a, b) = self.vectors.multi_slice_mut((s![rank, ..], s![source, ..]));
                Zip::from(a).and(b).for_each(std::mem::swap);
                rank = source;
            }
            order[rank] = rank;
        }
        self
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_keeps_each_vector_with_its_value() {
        let mut values: Vec<f64> = (0..50).map(f64::from).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut values);
        let vectors = Array2::from_shape_fn((50, 3), |(rank, _)| values[rank]);
        let Eigen { values, vectors } = Eigen { values, vectors }.sorted();
        assert_eq!(values, (0..50).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!(vectors.column(2).to_vec(), values);
    }
}
