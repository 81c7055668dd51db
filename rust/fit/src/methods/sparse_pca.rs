//! Sparse components from a covariance alone, by the block generalised power method (Journée,
//! Nesterov, Richtárik and Sepulchre).
//!
//! It seeks uncorrelated factors of unit variance whose loadings, which are their covariances with
//! the columns, are as large as can be after an ℓ1 penalty has shrunk them towards 0. That settles
//! which columns each component uses. Their values are then refitted without the penalty, which
//! wins back the variance that shrinking gave up.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Zip, aview1, s};

use super::{Limits, Outcome, largest_magnitude, nearest_orthogonal};
use crate::linalg::{Eigen, Eigh, fix_sign, multiply};
use crate::{Result, memory, parallel};

/// What is left of a component's last loading when the penalty would take that too.
const REMNANT: f64 = 1e-3;
/// A score with less than this fraction of its variance to itself is a mix of the others.
const DEPENDENT: f64 = 1e-12;
const ROTATION: Limits = Limits { iterations: 50, tolerance: 1e-4 };

/// The covariance of the columns.
#[derive(Clone, Copy)]
pub enum Products<'a> {
    Matrix(ArrayView2<'a, f64>),
    /// `FᵀF`, for an `F` with few rows. Wide data have no room for the matrix.
    Root(ArrayView2<'a, f64>),
}

pub struct SparseComponents {
    /// Of unit length.
    pub components: Array2<f64>,
    /// The variance of each score that the scores before it leave unexplained, descending.
    pub adjusted_variance: Vec<f64>,
    /// The covariances of each score with the columns.
    pub covariances: Array2<f64>,
    pub outcome: Outcome,
}

/// As many components as `start` has leading eigenpairs of the `covariance`. Null ones stay as
/// they are.
///
/// A component keeps the columns whose loading is above `alpha` typical deviations of the columns
/// that it is made of.
pub fn sparse_pca(
    covariance: Products,
    start: &Eigen,
    alpha: f64,
    limits: Limits,
) -> Result<SparseComponents> {
    let rank = start.values.iter().take_while(|&&value| value > 0.0).count();
    let mut found = SparseComponents {
        components: start.vectors.clone(),
        adjusted_variance: start.values.clone(),
        covariances: &start.vectors * &aview1(&start.values).insert_axis(Axis(1)),
        outcome: Outcome { iterations: 0, converged: true },
    };
    if rank == 0 || alpha == 0.0 {
        return Ok(found);
    }
    memory::require(
        24.0 * start.vectors.len() as f64,
        || format!("Sparse PCA with {rank} components"),
        "Ask for fewer with n_components.",
    )?;
    // In units of the largest eigenvalue, fourth powers stay in range.
    let problem = Problem { covariance, unit: start.values[0] };
    let deviations = aview1(&start.values[..rank]).mapv(|value| (value / problem.unit).sqrt());
    let mut loadings = &start.vectors.slice(s![..rank, ..]) * &deviations.insert_axis(Axis(1));
    quartimax(&mut loadings)?;
    // A geometric mean, so that a trace of one very wide column does not raise the threshold.
    let variances = match covariance {
        Products::Matrix(matrix) => matrix.diag().to_owned(),
        Products::Root(root) => root.fold_axis(Axis(0), 0.0, |sum, entry| sum + entry * entry),
    };
    let logs = variances.mapv(|own| (own / problem.unit).max(f64::MIN_POSITIVE).ln());
    let thresholds = unit_rows(&loadings).pow2().dot(&logs).exp().sqrt() * alpha;

    let shrink = |loadings| shrunk(loadings, &thresholds);
    let (support, selecting) = problem.iterate(shrink(loadings), limits, shrink)?;
    let restrict = |mut loadings: Array2<f64>| {
        loadings.zip_mut_with(&support, |loading, &kept| {
            *loading = if kept == 0.0 { 0.0 } else { *loading }
        });
        loadings
    };
    let (refitted, refitting) = problem.iterate(support.clone(), limits, restrict)?;
    found.outcome = Outcome {
        iterations: selecting.iterations + refitting.iterations,
        converged: selecting.converged && refitting.converged,
    };

    let components = unit_rows(&refitted);
    let scores = multiply(problem.images(&components)?.view(), components.t())?;
    for (place, (index, variance)) in adjusted(scores).into_iter().enumerate() {
        found.components.row_mut(place).assign(&components.row(index));
        fix_sign(found.components.row_mut(place));
        found.adjusted_variance[place] = variance * problem.unit;
    }
    found.covariances = problem.images(&found.components)? * problem.unit;
    Ok(found)
}

struct Problem<'a> {
    covariance: Products<'a>,
    unit: f64,
}

impl Problem<'_> {
    /// `vectors @ covariance`, at the cost of the entries that are not 0 if those are few.
    fn images(&self, vectors: &Array2<f64>) -> Result<Array2<f64>> {
        let covariance = match self.covariance {
            Products::Matrix(matrix) => matrix,
            Products::Root(root) => {
                return multiply((multiply(vectors.view(), root.t())? / self.unit).view(), root);
            }
        };
        let stored = vectors.iter().filter(|&&entry| entry != 0.0).count();
        if 6 * stored > vectors.len() {
            return Ok(multiply(vectors.view(), covariance)? / self.unit);
        }
        let mut images = Array2::zeros(vectors.dim());
        let pairs = images.outer_iter_mut().zip(vectors.outer_iter());
        parallel::for_each(pairs, (stored * vectors.ncols()) as f64, |(): &mut (), pair| {
            let (mut image, vector) = pair;
            for (&entry, row) in vector.iter().zip(covariance.rows()) {
                if entry != 0.0 {
                    image.scaled_add(entry, &row);
                }
            }
            Ok(())
        })?;
        Ok(images / self.unit)
    }

    /// The loadings of the uncorrelated factors that are nearest to the scores of `vectors`.
    fn loadings(&self, vectors: &Array2<f64>) -> Result<Array2<f64>> {
        let images = self.images(vectors)?;
        let scores = multiply(images.view(), vectors.t())?;
        // Decomposing the correlations keeps a weak component from drowning in a strong one.
        let deviations = scores.diag().mapv(|variance| variance.max(f64::MIN_POSITIVE).sqrt());
        let reduced = Eigh::new(scores / &deviations / deviations.view().insert_axis(Axis(1)))?;
        let axes = reduced.vectors(deviations.len())?;
        let roots = aview1(&reduced.values)
            .mapv(|value| if value > DEPENDENT { value.sqrt() } else { 0.0 })
            .insert_axis(Axis(1));
        let whitening = &axes * &roots.mapv(reciprocal) / &deviations;
        let rotation = nearest_orthogonal((axes * roots * deviations).view())?;
        multiply(multiply(rotation.t(), whitening.view())?.view(), images.view())
    }

    /// Alternates between factors and the vectors that `thin` makes of their loadings.
    fn iterate(
        &self,
        mut vectors: Array2<f64>,
        limits: Limits,
        thin: impl Fn(Array2<f64>) -> Array2<f64>,
    ) -> Result<(Array2<f64>, Outcome)> {
        let mut directions = unit_rows(&vectors);
        for iterations in 1..=limits.iterations {
            parallel::checkpoint()?;
            vectors = thin(self.loadings(&vectors)?);
            let before = std::mem::replace(&mut directions, unit_rows(&vectors));
            if largest_magnitude(&(before - &directions)) <= limits.tolerance {
                return Ok((vectors, Outcome { iterations, converged: true }));
            }
        }
        Ok((vectors, Outcome { iterations: limits.iterations, converged: false }))
    }
}

fn reciprocal(value: f64) -> f64 {
    if value > 0.0 { value.recip() } else { 0.0 }
}

fn unit_rows(vectors: &Array2<f64>) -> Array2<f64> {
    let lengths = vectors.map_axis(Axis(1), |row| row.dot(&row).sqrt());
    vectors * &lengths.mapv(reciprocal).insert_axis(Axis(1))
}

/// Moves each row's loadings towards 0 by its threshold. A row always keeps one column, and no two
/// rows keep the same single one.
fn shrunk(mut loadings: Array2<f64>, thresholds: &Array1<f64>) -> Array2<f64> {
    let mut taken = vec![false; loadings.ncols()];
    for (mut row, &threshold) in loadings.rows_mut().into_iter().zip(thresholds) {
        let excess = |loading: f64| (loading.abs() - threshold).max(0.0);
        if row.iter().filter(|&&loading| excess(loading) > 0.0).count() > 1 {
            row.mapv_inplace(|loading| excess(loading).copysign(loading));
            continue;
        }
        let column = largest_free(row.view(), &taken);
        let loading = row[column];
        row.fill(0.0);
        row[column] = excess(loading).max(REMNANT * loading.abs()).copysign(loading);
        taken[column] = true;
    }
    loadings
}

/// The first of the largest entries that are not `taken`. The margin keeps ties from flipping it.
fn largest_free(row: ArrayView1<f64>, taken: &[bool]) -> usize {
    let free = || (0..row.len()).filter(|&column| !taken[column]);
    let largest = largest_magnitude(free().map(|column| &row[column]));
    free().find(|&column| row[column].abs() >= largest * (1.0 - 1e-9)).unwrap_or(0)
}

/// Rotates the rows so that each column loads on few of them. Groups of columns that are equally
/// strong come out of PCA mixed, and the penalty would be slow to part them.
fn quartimax(loadings: &mut Array2<f64>) -> Result<()> {
    for _ in 0..ROTATION.iterations {
        let mut widest: f64 = 0.0;
        for i in 0..loadings.nrows() {
            parallel::checkpoint()?;
            for j in i + 1..loadings.nrows() {
                let (first, second) = loadings.multi_slice_mut((s![i, ..], s![j, ..]));
                // The best angle is a quarter of the argument of Σ (x + iy)⁴.
                let (real, imaginary) =
                    Zip::from(&first).and(&second).fold((0.0, 0.0), |(real, imaginary), x, y| {
                        let (u, v) = (x * x - y * y, 2.0 * x * y);
                        (real + (u * u - v * v), imaginary + 2.0 * u * v)
                    });
                let angle = f64::atan2(imaginary, real) / 4.0;
                let (sine, cosine) = angle.sin_cos();
                Zip::from(first).and(second).for_each(|x, y| {
                    (*x, *y) = (cosine * *x + sine * *y, cosine * *y - sine * *x);
                });
                widest = widest.max(angle.abs());
            }
        }
        if widest <= ROTATION.tolerance {
            break;
        }
    }
    Ok(())
}

/// Takes the scores with this covariance one by one, each time that with the most variance that
/// the earlier ones leave unexplained. Returns their positions and those variances.
fn adjusted(mut covariance: Array2<f64>) -> Vec<(usize, f64)> {
    let whole = covariance.diag().to_owned();
    let mut left: Vec<usize> = (0..whole.len()).collect();
    let mut taken = Vec::new();
    while !left.is_empty() {
        left.sort_by(|&a, &b| covariance[(b, b)].total_cmp(&covariance[(a, a)]));
        let index = left.remove(0);
        let pivot = covariance.row(index).to_owned();
        let variance = if pivot[index] > DEPENDENT * whole[index] { pivot[index] } else { 0.0 };
        for &other in &left {
            covariance.row_mut(other).scaled_add(-pivot[other] * reciprocal(variance), &pivot);
        }
        taken.push((index, variance));
    }
    taken
}
