//! Takes the directions of a few dominant columns out of a covariance, exactly.
//!
//! An eigensolver is wrong by a rounding error of the largest eigenvalue, which an income beside
//! indicator columns makes larger than all the others. The gap makes those directions quick to
//! find, and a block reflector then leaves the rest as a smaller matrix on its own scale.

use ndarray::{Array1, Array2, Axis};

use super::problem::scatter;
use crate::linalg::{Eigen, Eigh, Svd, mirrored, multiply, multiply_add, orthonormalize};
use crate::{Result, parallel};

/// The ratio of two neighbouring variances that ends a level of dominant columns.
const GAP: f64 = 100.0;
/// The largest ratio of variances within a level.
const LEVEL: f64 = 1e3;
const MOST_COLUMNS: usize = 64;
/// A smaller matrix is solved and refined in less time.
const LEAST_SIZE: usize = 32;

/// One level of dominant directions.
pub struct Dominant {
    pub eigen: Eigen,
    /// The orthonormal rows `U` of the reflector `I − 2UᵀU`, which maps them onto their columns.
    reflector: Array2<f64>,
    /// The other columns.
    pub rest: Vec<usize>,
}

/// The columns of the largest variances, if a gap sets them apart from the rest.
fn dominant_columns(variances: &Array1<f64>) -> Option<Vec<usize>> {
    let mut order: Vec<usize> = (0..variances.len()).collect();
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let variance = |rank: usize| variances[order[rank]];
    let count = (1..=MOST_COLUMNS.min(order.len() / 4))
        .take_while(|&count| variance(count - 1) * LEVEL >= variance(0))
        .find(|&count| variance(count - 1) > GAP * variance(count))?;
    Some(order[..count].to_vec())
}

/// An orthonormal basis of the leading invariant subspace, by subspace iteration from `columns`.
fn invariant_subspace(matrix: &Array2<f64>, columns: &[usize]) -> Result<Option<Array2<f64>>> {
    let largest = matrix[(columns[0], columns[0])];
    let mut basis =
        scatter(Array2::eye(columns.len()).view(), columns, (columns.len(), matrix.ncols()));
    let mut last_change = f64::INFINITY;
    for _ in 0..16 {
        parallel::checkpoint()?;
        let mut next = multiply(basis.view(), matrix.view())? / largest;
        for _ in 0..2 {
            let Some(better) = orthonormalize(next)? else {
                return Ok(None);
            };
            next = better;
        }
        // The entries outside the columns are the small ones, and must be right on their own scale.
        let mut moved = next.clone();
        let overlap = multiply(next.view(), basis.t())?;
        multiply_add(-1.0, overlap.view(), basis.view(), moved.view_mut())?;
        let mut outside = next.clone();
        for &column in columns {
            moved.column_mut(column).fill(0.0);
            outside.column_mut(column).fill(0.0);
        }
        let [change, size] = [moved, outside].map(|entries| entries.pow2().sum().sqrt());
        basis = next;
        if change <= 1e-14 * size {
            return Ok(Some(basis));
        }
        if change > last_change / 8.0 {
            break;
        }
        last_change = change;
    }
    Ok(None)
}

impl Dominant {
    /// Replaces `upper` by what is left of it, if it has dominant columns.
    pub fn split_off(upper: &mut Array2<f64>) -> Result<Option<Self>> {
        let (size, variances) = (upper.nrows(), upper.diag().to_owned());
        let columns = (size >= LEAST_SIZE).then(|| dominant_columns(&variances)).flatten();
        let Some(columns) = columns else { return Ok(None) };
        *upper = mirrored(std::mem::take(upper));
        let Some(basis) = invariant_subspace(upper, &columns)? else { return Ok(None) };
        let images = multiply(basis.view(), upper.view())?;
        let ritz = Eigh::new(multiply(basis.view(), images.t())?)?;
        let rest: Vec<usize> = (0..size).filter(|column| !columns.contains(column)).collect();
        let rest_trace: f64 = rest.iter().map(|&column| variances[column]).sum();
        // Whatever is left must be smaller, even if the dominant columns are nearly collinear.
        if ritz.values[columns.len() - 1] < rest_trace {
            return Ok(None);
        }
        let vectors = multiply(ritz.vectors(columns.len())?.view(), basis.view())?;

        // The basis that is nearest to the columns' own axes is mirrored onto them by their sum.
        let Svd { left, right, .. } = Svd::new(basis.select(Axis(1), &columns).view())?;
        let mut sums = multiply(right.t().dot(&left).view(), basis.view())?;
        columns.iter().enumerate().for_each(|(row, &column)| sums[(row, column)] += 1.0);
        let Some(reflector) = orthonormalize(sums)? else {
            return Ok(None);
        };
        *upper = reflected(upper, &reflector, &rest)?;
        Ok(Some(Self { eigen: Eigen { values: ritz.values, vectors }, reflector, rest }))
    }

    /// This level's pairs, followed by the given ones of what was left.
    pub fn before(&self, rest: Eigen) -> Result<Eigen> {
        let shape = (rest.values.len(), self.reflector.ncols());
        let mut vectors = scatter(rest.vectors.view(), &self.rest, shape);
        let amounts = multiply(vectors.view(), self.reflector.t())?;
        multiply_add(-2.0, amounts.view(), self.reflector.view(), vectors.view_mut())?;
        Ok(self.eigen.clone().followed_by(Eigen { values: rest.values, vectors }))
    }
}

/// The rows and columns `rest` of `H · matrix · H`, for `H = I − 2UᵀU`.
fn reflected(matrix: &Array2<f64>, reflector: &Array2<f64>, rest: &[usize]) -> Result<Array2<f64>> {
    let mut update = multiply(reflector.view(), matrix.view())?;
    let inner = multiply(update.view(), reflector.t())?;
    multiply_add(-1.0, inner.view(), reflector.view(), update.view_mut())?;
    let (reflector, update) = (reflector.select(Axis(1), rest), update.select(Axis(1), rest));
    let mut left = Array2::zeros((rest.len(), rest.len()));
    for (mut row, &index) in left.rows_mut().into_iter().zip(rest) {
        let source = matrix.row(index);
        row.iter_mut().zip(rest).for_each(|(entry, &column)| *entry = source[column]);
    }
    multiply_add(-2.0, reflector.t(), update.view(), left.view_mut())?;
    multiply_add(-2.0, update.t(), reflector.view(), left.view_mut())?;
    Ok(left)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::{gram, load, random_vectors};

    #[test]
    fn what_is_left_keeps_its_own_accuracy() {
        load().unwrap();
        let mut factor = random_vectors(40, 90, 3);
        for (row, scale) in [(7, 1e7), (21, 3e7)] {
            factor.row_mut(row).mapv_inplace(|entry| entry * scale);
        }
        let mut upper = gram(factor.view()).unwrap();
        let dominant = Dominant::split_off(&mut upper).unwrap().expect("two columns dominate");
        let all = dominant.before(Eigh::new(upper).unwrap().pairs(38).unwrap()).unwrap();
        let roots = Array1::from(all.values).sqrt().insert_axis(Axis(1));
        let whitened = all.vectors.dot(&factor) / roots;
        let errors = whitened.dot(&whitened.t()) - Array2::<f64>::eye(40);
        assert!(errors.iter().all(|error| error.abs() < 1e-11));
    }
}
