//! What is to be decomposed, and what every solver answers.

use std::sync::Arc;

use eigenpipe_runtime::{Affine, Linear, Model, Step};
use eigenpipe_simd::elementwise::largest_of_many;
use ndarray::{Array1, Array2, ArrayRef1, ArrayView1, ArrayView2, CowArray, Ix1, Zip};

use crate::data::Rows;
use crate::linalg::{Eigen, complement, mirrored, to_matrix};
use crate::moments::{Covariance, Statistics, accumulate, round_off};
use crate::precision::Precision;
use crate::{Error, Result};

/// What the solvers can ask of a table.
pub trait Input: Send + Sync {
    fn has_rows(&self) -> bool;
    /// Rows that have the table's covariance, though perhaps not its mean.
    fn centrable_rows(&self) -> Result<Rows>;
    /// The table's statistics, with the mean of those rows.
    fn centrable_statistics(&self) -> Result<Arc<Statistics>>;
    /// Notes one more pass over the rows.
    fn count_pass(&self);
    /// The minimum and the maximum of each column.
    fn extremes(&self) -> Result<(Vec<f64>, Vec<f64>)>;
    /// Whether the covariance is known to be diagonal.
    fn is_uncorrelated(&self) -> bool;
    /// Whether the covariance can be had without a pass.
    fn has_covariance(&self) -> bool;
    /// The covariance, from products of at least this precision if the rows are still there.
    fn covariance(&self, products: Precision) -> Result<Covariance>;
}

/// One way to the eigenpairs. Its vectors have an entry for each live column.
pub trait Solver: Send {
    /// The `count` leading pairs, or `None` if they cannot be verified.
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>>;

    /// At least `count` leading values, if they can be verified with less work than the pairs.
    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>>;

    /// A number of leading values and the sum of all later ones, if that is known on its own scale.
    fn remainder(&self) -> Option<(usize, f64)> {
        None
    }

    /// Whether it declined because an iteration converges too slowly, as it would in any precision.
    fn is_slow(&self) -> bool {
        false
    }
}

/// `Σᵢ vectorᵢ² · squaresᵢ`.
pub fn along(vector: ArrayView1<f64>, squares: &ArrayRef1<f64>) -> f64 {
    Zip::from(vector).and(squares).fold(0.0, |sum, entry, square| sum + entry * entry * square)
}

fn largest(values: &ArrayRef1<f64>) -> f64 {
    largest_of_many(values.as_slice().expect("contiguous"))
}

/// A matrix of zeros of this `shape`, with the entries of `vectors` in the given `columns`.
pub fn scatter(vectors: ArrayView2<f64>, columns: &[usize], shape: (usize, usize)) -> Array2<f64> {
    let mut all = Array2::zeros(shape);
    for (vector, row) in vectors.rows().into_iter().zip(all.rows_mut()) {
        let row = row.into_slice().expect("row-major");
        Zip::from(vector).and(columns).for_each(|&entry, &column| row[column] = entry);
    }
    all
}

/// Makes up `count` pairs with null ones.
pub fn with_nulls(real: Eigen, count: usize) -> Result<Eigen> {
    let known = real.values.len();
    if known >= count {
        return Ok(real);
    }
    let vectors = complement(real.vectors.view(), count - known)?;
    Ok(real.followed_by(Eigen { values: vec![0.0; count - known], vectors }))
}

/// The matrix to decompose: a table's covariance with scaled columns, plus `mean_term · mean_termᵀ`.
///
/// Columns that add nothing to it are left out; the rest are the live ones.
pub struct Problem {
    pub input: Arc<dyn Input>,
    pub statistics: Arc<Statistics>,
    /// For every column of the table; 0 for a constant one.
    pub scale: Vec<f64>,
    pub live: Arc<Vec<usize>>,
    /// From here on, one entry for each live column.
    pub variance: Array1<f64>,
    /// The variance below which a direction holds only the input's rounding.
    pub rank_tolerance: Array1<f64>,
    /// The mean times √(n / (n − 1)), for second moments about zero.
    pub mean_term: Option<Array1<f64>>,
    /// The largest entries of the diagonal, and of the tolerances.
    pub largest_second_moment: f64,
    pub largest_tolerance: f64,
}

impl Problem {
    /// With a `mean`, the second moments are about zero.
    pub fn new(input: Arc<dyn Input>, scale: Vec<f64>, mean: Option<Vec<f64>>) -> Result<Self> {
        let statistics = input.centrable_statistics()?;
        let count = statistics.count as f64;
        let mean_term = |column: usize| {
            mean.as_ref().map_or(0.0, |mean| mean[column] * (count / (count - 1.0)).sqrt())
        };
        let mut columns = 0..mean.as_ref().map_or(0, Vec::len);
        if let Some(column) = columns.find(|&column| mean_term(column).abs() > 1e150) {
            return Err(Error::Range { column });
        }
        // No branch, since the empty columns of sparse rows fall at random.
        let (mut live, mut found) = (vec![0; scale.len()], 0);
        for (column, &scale) in scale.iter().enumerate() {
            live[found] = column;
            found += usize::from((scale != 0.0) | (mean_term(column) != 0.0));
        }
        live.truncate(found);
        let scaled = |squares: &[f64]| {
            live.iter()
                .map(|&column| squares[column] * scale[column] * scale[column])
                .collect::<Array1<f64>>()
        };
        let (variance, mut rank_tolerance) =
            (scaled(&statistics.variance), scaled(&statistics.rank_tolerance));
        let mean_term: Option<Array1<f64>> =
            mean.is_some().then(|| live.iter().map(|&column| mean_term(column)).collect());
        if let Some(mean_term) = &mean_term {
            rank_tolerance.zip_mut_with(mean_term, |floor, mean_term| {
                *floor = floor.max(round_off(statistics.precision.epsilon(), *mean_term))
            });
        }
        let largest_tolerance = largest(&rank_tolerance);
        let mut problem = Self {
            input,
            statistics,
            scale,
            live: Arc::new(live),
            variance,
            rank_tolerance,
            mean_term,
            largest_second_moment: 0.0,
            largest_tolerance,
        };
        problem.largest_second_moment = largest(&problem.second_moments());
        Ok(problem)
    }

    pub fn precision(&self) -> Precision {
        self.statistics.precision
    }

    /// The diagonal of the matrix.
    pub fn second_moments(&self) -> CowArray<'_, f64, Ix1> {
        match &self.mean_term {
            Some(term) => (term.pow2() + &self.variance).into(),
            None => self.variance.view().into(),
        }
    }

    /// min(n, p): how many components there are, null ones included.
    pub fn spectrum_length(&self) -> usize {
        self.statistics.count.min(self.scale.len())
    }

    /// How many eigenvalues can be above 0.
    pub fn rank_limit(&self) -> usize {
        self.live.len().min(self.statistics.count - usize::from(self.mean_term.is_none()))
    }

    /// Whether every one of the directions holds more than the input's rounding.
    pub fn are_real(&self, eigen: &Eigen) -> bool {
        eigen.values.iter().zip(eigen.vectors.rows()).all(|(&value, vector)| {
            value > self.largest_tolerance || value > along(vector, &self.rank_tolerance)
        })
    }

    /// The table's mean, as nearly as `precision` holds it.
    pub fn rounded_mean(&self, precision: Precision) -> Vec<f64> {
        let round =
            |mean: f64| if precision == Precision::Single { f64::from(mean as f32) } else { mean };
        self.statistics
            .origin
            .iter()
            .zip(&self.statistics.offset)
            .map(|(origin, offset)| round(origin + offset))
            .collect()
    }

    /// The covariance's upper triangle, without the mean_term, and the scale of its errors.
    pub fn covariance(&self, products: Precision) -> Result<(Array2<f64>, Array1<f64>, Precision)> {
        if self.input.is_uncorrelated() {
            return Ok((
                Array2::from_diag(&self.variance),
                self.variance.clone(),
                Precision::Double,
            ));
        }
        let covariance = self.input.covariance(products)?;
        let scaled = |spread: &Vec<f64>| {
            self.live.iter().map(|&column| spread[column] * self.scale[column].powi(2)).collect()
        };
        let spread = covariance.spread.as_ref().map_or_else(|| self.variance.clone(), scaled);
        Ok((covariance.upper(&self.live, &self.scale)?, spread, covariance.moments.products))
    }

    /// The rows' scores on `vectors`, without the mean term.
    fn scores(&self, vectors: ArrayView2<f64>) -> Result<Rows> {
        let count = vectors.nrows();
        let matrix = to_matrix(scatter(vectors, &self.live, (count, self.scale.len())).t())?;
        let center = self.rounded_mean(Precision::Double);
        let linear = Some(Linear { matrix, inverse: None });
        let step = Step::Affine(Affine {
            center: Some(center),
            scale: Some(self.scale.clone()),
            linear,
            offset: None,
        });
        self.input.count_pass();
        let model = Model::new(self.scale.len(), vec![Arc::new(step)], false)?;
        Ok(self.input.centrable_rows()?.mapped(model, Precision::Double))
    }

    /// The covariance of those scores: one more pass.
    pub fn score_covariance(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let moments = Arc::new(accumulate(&self.scores(vectors)?, true, Precision::Double)?);
        let (count, covariance) = (vectors.nrows(), Covariance { moments, spread: None });
        Ok(mirrored(covariance.upper(&(0..count).collect::<Vec<_>>(), &vec![1.0; count])?))
    }

    /// The Rayleigh quotient of each of the unit `vectors`: one more pass.
    pub fn score_moments(&self, vectors: ArrayView2<f64>) -> Result<Array1<f64>> {
        let variance = accumulate(&self.scores(vectors)?, false, Precision::Double)?.variance();
        Ok(match &self.mean_term {
            Some(term) => vectors.dot(term).pow2() + Array1::from(variance),
            None => variance.into(),
        })
    }
}
