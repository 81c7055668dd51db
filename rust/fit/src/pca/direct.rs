//! Forms the covariance or the Gram matrix of the rows, and decomposes it.

use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, Axis};

use super::data_matrix::data_matrix;
use super::dominant::Dominant;
use super::problem::{Problem, Solver};
use super::refine::Estimate;
use super::residual::completed;
use super::verify::{Errors, Verifier, correlation_norm, product_error};
use crate::Result;
use crate::linalg::{Eigen, LeadingEigh, add_outer, mirrored};
use crate::precision::Precision;

/// The eigenpairs of `AAᵀ`, which give those of the problem through `Aᵀ`.
pub struct Gram {
    eigh: LeadingEigh,
    verifier: Verifier,
    is_dense: bool,
}

impl Gram {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let matrix = data_matrix(problem, products)?;
        let (scaling, transpose) = (matrix.scaling(), matrix.transpose()?);
        let upper = transpose.clone().gram()?;
        problem.input.count_pass();
        let squares = transpose.squares().map_or(upper.diag(), |squares| squares.view());
        let (unit, products) = (scaling.unit * scaling.unit, scaling.products);
        let per_column = &squares * unit * product_error(products, correlation_norm(upper.view()));
        let eigh = LeadingEigh::new(upper, problem.precision(), products);
        let errors = Errors { per_column, of_largest: 0.0 };
        let is_dense = scaling.rows.source.sparse().is_none();
        Ok(Self { eigh, is_dense, verifier: Verifier { errors, unit, transpose: Some(transpose) } })
    }

    /// `count` pairs, if all but those that were `found` are null.
    fn with_nulls(&self, problem: &Problem, found: &Eigen, count: usize) -> Result<Option<Eigen>> {
        let real = self.verifier.pairs_from_rows(problem, found)?;
        real.map_or(Ok(None), |real| completed(problem, real, count))
    }
}

impl Solver for Gram {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        if self.is_dense
            && let Some(rank) = self.eigh.apparent_rank(count)?
        {
            let found = self.eigh.pairs(rank)?;
            self.verifier.errors.of_largest = self.eigh.error();
            if let Some(all) = self.with_nulls(problem, &found, count)? {
                return Ok(Some(all));
            }
        }
        let found = self.eigh.pairs(count)?;
        self.verifier.errors.of_largest = self.eigh.error();
        // Values that look like 0 are null if the others leave no residual.
        let values = self.verifier.in_units(&found.values);
        let noise = self.verifier.errors.worst(&values) / 16.0;
        let real = values.partition_point(|&value| value > noise);
        if real == count || real == 0 || !self.is_dense {
            return self.verifier.pairs_from_rows(problem, &found);
        }
        self.with_nulls(problem, &found.leading(real), count)
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        let values = self.eigh.values(count)?;
        self.verifier.errors.of_largest = self.eigh.error();
        Ok(self.verifier.values(problem, &values, count))
    }
}

/// The eigenpairs of `AᵀA`: first those of any dominant columns, then those of what they leave.
pub struct Covariance {
    levels: Vec<Dominant>,
    rest: LeadingEigh,
    rest_trace: f64,
    /// The error of the products along each column.
    per_column: Array1<f64>,
    products: Precision,
    /// Every pair, where refining some of them has taken that.
    refined: Option<Eigen>,
}

/// The upper triangle of the problem's matrix, the error along each column, and its precision.
fn form(problem: &Problem, products: Precision) -> Result<(Array2<f64>, Array1<f64>, Precision)> {
    let (mut upper, spread, products) = problem.covariance(products)?;
    let mut per_column = spread * product_error(products, correlation_norm(upper.view()));
    if let Some(mean_term) = &problem.mean_term {
        add_outer(&mut upper, mean_term, mean_term);
        per_column
            .scaled_add(product_error(Precision::Double, upper.nrows() as f64), &mean_term.pow2());
    }
    Ok((upper, per_column, products))
}

impl Covariance {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let (mut upper, per_column, products) = form(problem, products)?;
        let mut levels = Vec::new();
        while let Some(level) = Dominant::split_off(&mut upper)? {
            levels.push(level);
        }
        let rest_trace = upper.diag().sum();
        let rest = LeadingEigh::new(upper, problem.precision(), products);
        Ok(Self { levels, rest, rest_trace, per_column, products, refined: None })
    }

    fn dominant_values(&self) -> Vec<f64> {
        self.levels.iter().flat_map(|level| level.eigen.values.iter().copied()).collect()
    }

    /// The `count` leading pairs, or all the dominant ones, with the eigensolver's error in each.
    fn solve(&mut self, problem: &Problem, count: usize) -> Result<Estimate> {
        let locked = self.dominant_values().len();
        let mut eigen = match count.saturating_sub(locked) {
            0 => Eigen::none(problem.live.len() - locked),
            wanted => self.rest.pairs(wanted)?,
        };
        let error = self.rest.error() * largest_magnitude(&eigen.values);
        let mut errors = vec![error; eigen.values.len()];
        for level in self.levels.iter().rev() {
            eigen = level.before(eigen)?;
            let error = 32.0 * f64::EPSILON * level.eigen.values[0];
            errors.splice(..0, level.eigen.values.iter().map(|_| error));
        }
        Ok(Estimate::new(problem, eigen, errors, &self.per_column))
    }

    /// `count` pairs, if one thin pass shows that all after the first `rank` are null.
    fn with_nulls(
        &mut self,
        problem: &Problem,
        rank: usize,
        count: usize,
    ) -> Result<Option<Eigen>> {
        let Some(real) = self.solve(problem, rank)?.confirm(problem)? else { return Ok(None) };
        Ok(completed(problem, real, count)?.map(|all| all.into_leading(count)))
    }
}

impl Solver for Covariance {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        let size = problem.live.len();
        if let Some(all) = &self.refined {
            return Ok(Some(all.leading(count)));
        }
        if problem.input.has_rows()
            && let Some(rank) = self.rest.apparent_rank(count)?
            && let rank = rank + self.dominant_values().len()
            && let Some(all) = self.with_nulls(problem, rank, count)?
        {
            return Ok(Some(all));
        }
        if count + 1 < size {
            let estimate = self.solve(problem, count)?;
            let real = estimate.first_lost();
            if (1..count).contains(&real) && 8 * real + 2 * count < size && problem.input.has_rows()
            {
                if let Some(all) = self.with_nulls(problem, real, count)? {
                    return Ok(Some(all));
                }
            } else if let Some(eigen) = estimate.confirm(problem)? {
                return Ok(Some(eigen.into_leading(count)));
            }
            // Better products are the likelier cure, and every vector would be found in vain.
            if self.products == Precision::Single && 2 * count < size {
                return Ok(None);
            }
        }
        let products = self.products;
        let matrix = || Ok(mirrored(form(problem, products)?.0));
        let all = self.solve(problem, size)?.refine(problem, products, matrix)?;
        if count == size {
            return Ok(all);
        }
        self.refined = all;
        Ok(self.refined.as_ref().map(|all| all.leading(count)))
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        if let Some(all) = &self.refined {
            return Ok(Some(all.values.clone()));
        }
        // What the dominant columns leave has the errors and the floors of the other columns.
        let mut values = self.dominant_values();
        let (mut per_column, mut floors) =
            (self.per_column.clone(), problem.rank_tolerance.clone());
        if !values.is_empty() && self.solve(problem, 0)?.first_doubtful() < values.len() {
            return Ok(None);
        }
        for level in &self.levels {
            per_column = per_column.select(Axis(0), &level.rest) * 4.0;
            floors = floors.select(Axis(0), &level.rest) * 4.0;
        }
        if count > values.len() {
            let wanted = count - values.len();
            let rest = self.rest.values(wanted)?;
            let errors = Errors { per_column, of_largest: self.rest.error() };
            let Some(rest) = errors.certain(problem, &floors, &rest, wanted) else {
                return Ok(None);
            };
            values.extend(rest);
        }
        Ok(Some(values))
    }

    fn remainder(&self) -> Option<(usize, f64)> {
        Some((self.dominant_values().len(), self.rest_trace))
    }
}
