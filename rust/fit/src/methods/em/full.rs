//! The maximization step for a free covariance.

use eigenpipe_runtime::Dependence;
use eigenpipe_runtime::cholesky::{factorize, triangle};
use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, Axis, aview1, s};

use super::anderson::Anderson;
use super::{Columns, FLOOR, check_length};
use crate::Result;
use crate::linalg::{Eigh, gram, multiply, to_matrix};

/// A direction with less variance than this, on the correlation scale, is taken to be null.
const NULL: f64 = 1e-6;
/// An accelerated step leaves each direction this fraction of the variance that a plain one does.
/// A singular covariance is a fixed point of EM, from which it would not come back.
const KEPT_VARIANCE: f64 = 0.25;
/// Below this variance, a direction must be borne out by the observed values of enough rows.
const THIN: f64 = 1e-4;
/// If one is not, each variance is raised as if by this many rows of independent columns.
const PRIOR_ROWS: f64 = 1.0;
/// An accelerated step that adds more than this to the deviance of all the rows is taken back.
const SETBACK: f64 = 0.05;

pub struct FullModel {
    /// The mean, and then the lower triangle of the covariance.
    parameters: Array1<f64>,
    precision: Array2<f64>,
    /// What each column's covariances are multiplied by.
    shrinkage: Vec<f64>,
    /// The triangle of the mean conditional covariance in the last pass.
    lost: Vec<f64>,
    /// What is added to each variance.
    ridge: f64,
    /// Of the covariance.
    log_determinant: f64,
    anderson: Anderson,
    /// After an accelerated step: the least deviance so far, and the plain step that it replaced.
    retreat: Option<(f64, Array1<f64>)>,
    /// The variances below [`THIN`] and their directions, while nothing rules out a spurious one.
    thin: Option<Vec<(f64, Array1<f64>)>>,
}

fn unpacked(entries: &[f64], width: usize) -> Array2<f64> {
    Array2::from_shape_fn((width, width), |(i, j)| entries[triangle(i.max(j)) + i.min(j)])
}

impl FullModel {
    /// Unless the likelihood `is_bounded`, a column with too few values to be regressed on the
    /// others is shrunk, as if there were more rows in which it was independent of them.
    pub fn new(columns: &Columns, is_bounded: bool) -> Self {
        let (width, live) = (columns.origin.len(), columns.live().count() as f64);
        let shrink = |observed: &f64| {
            let is_rare = !is_bounded && observed * columns.rows < 3.0 * live;
            if is_rare { columns.rows / (columns.rows + live) } else { 1.0 }
        };
        let mut parameters = Array1::zeros(width + triangle(width));
        (1..=width).for_each(|row| parameters[width + triangle(row) - 1] = 1.0);
        Self {
            parameters,
            precision: Array2::eye(width),
            shrinkage: columns.observed.iter().map(shrink).collect(),
            lost: vec![0.0; triangle(width)],
            ridge: 0.0,
            log_determinant: 0.0,
            anderson: Anderson::default(),
            retreat: None,
            thin: (!is_bounded).then(Vec::new),
        }
    }

    fn split(&self) -> (&[f64], &[f64]) {
        self.parameters.as_slice().expect("contiguous").split_at(self.shrinkage.len())
    }

    pub fn shift(&self) -> &[f64] {
        self.split().0
    }

    pub fn dependence(&self) -> Result<Dependence> {
        Ok(Dependence::Precision(to_matrix(self.precision.view())?))
    }

    fn eigen(&self) -> Result<(Vec<f64>, Array2<f64>)> {
        let width = self.shrinkage.len();
        let eigh = Eigh::new(unpacked(self.split().1, width))?;
        let vectors = eigh.vectors(width)?;
        Ok((eigh.values, vectors))
    }

    /// Whether the model is near a singular covariance that only a few rows speak for.
    ///
    /// Any k columns that are observed together in at most k rows have an exact relation there, and
    /// the likelihood has no bound in that direction. Its variance is then nearly all the model's
    /// own, handed back by the rows that lack one of those columns.
    fn has_spurious_direction(&self, columns: &Columns) -> bool {
        let Some(thin) = self.thin.as_ref().filter(|thin| !thin.is_empty()) else { return false };
        let lost = unpacked(&self.lost, self.shrinkage.len());
        thin.iter().any(|(variance, direction)| {
            let observed = 1.0 - lost.dot(direction).dot(direction) / variance;
            observed * columns.rows < columns.live().count() as f64
        })
    }

    /// −2 log posterior for each unit of weight, but for the rows' conditional determinants.
    fn deviance(&self, products: &[f64], total: f64) -> f64 {
        let mut deviance = self.log_determinant;
        for (i, row) in self.precision.rows().into_iter().enumerate() {
            let variance = self.split().1[triangle(i + 1) - 1];
            let prior = self.ridge + (self.shrinkage[i].recip() - 1.0) * variance;
            let own = aview1(&products[i * (row.len() + 1)..][..row.len()]);
            deviance += row.dot(&own) / total + prior * row[i];
        }
        deviance
    }

    pub fn update(&mut self, columns: &Columns, sums: &[f64], tolerance: f64) -> Result<bool> {
        let width = self.shrinkage.len();
        check_length(sums, (width + 1).pow(2) + triangle(width) + 1)?;
        let (products, lost) = sums.split_at((width + 1).pow(2));
        let total = products[products.len() - 1];
        let moved: Vec<f64> =
            products[width * (width + 1)..].iter().map(|sum| sum / total).collect();
        self.lost = lost.iter().map(|sum| sum / total).collect();
        let deviance = self.deviance(products, total) - self.lost.pop().expect("the last sum");

        // No change can be told from the rounding of a large mean, or of a large precision.
        let offsets = columns.live().map(|at| columns.origin[at].abs() / columns.deviation[at]);
        let magnitude = offsets.fold(4.0 * largest_magnitude(self.precision.diag()), f64::max);
        let rounding = f64::EPSILON * magnitude;
        let mut least = deviance;
        if let Some((before, plain)) = self.retreat.take() {
            if deviance > before + SETBACK / columns.rows + rounding * width as f64 {
                self.anderson = Anderson::default();
                return self.move_to(plain).map(|()| false);
            }
            least = least.min(before);
        }

        if self.has_spurious_direction(columns) {
            (self.ridge, least) = (PRIOR_ROWS / columns.rows, f64::INFINITY);
            (self.thin, self.anderson) = (None, Anderson::default());
        }

        let mut image = columns.rounded(self.shift());
        image.iter_mut().zip(&moved).for_each(|(shift, moved)| *shift += moved);
        for i in 0..width {
            image.extend((0..=i).map(|j| {
                let filled = products[i * (width + 1) + j] / total - moved[i] * moved[j];
                let entry = filled + self.lost[triangle(i) + j];
                match (i == j, columns.deviation[i] > 0.0 && columns.deviation[j] > 0.0) {
                    (_, false) => f64::from(i == j),
                    (true, true) => entry + self.ridge,
                    (false, true) => entry * self.shrinkage[i] * self.shrinkage[j],
                }
            }));
        }
        let image = Array1::from(image);
        let residual = &image - &self.parameters;

        let change = largest_magnitude(&residual);
        let mut correction = self.anderson.correction(&image, residual);
        // Where EM crawls, the accelerated step tells the distance left better than its own does.
        if change <= rounding || change.max(largest_magnitude(&correction) / 10.0) <= tolerance {
            return Ok(true);
        }
        let is_safe = |correction: &Array1<f64>| {
            let mut margin =
                (&image * (1.0 - KEPT_VARIANCE) + correction).to_vec().split_off(width);
            (1..=width).for_each(|row| margin[triangle(row) - 1] += FLOOR);
            factorize(&mut margin, width, 0.0) == width
        };
        for shortening in [0.5, 0.25, 0.25, 0.0] {
            if is_safe(&correction) {
                break;
            }
            correction *= shortening;
        }
        let is_accelerated = correction.iter().any(|&entry| entry != 0.0);
        self.move_to(correction + &image)?;
        self.retreat = is_accelerated.then_some((least, image));
        Ok(false)
    }

    fn move_to(&mut self, parameters: Array1<f64>) -> Result<()> {
        self.parameters = parameters;
        let (values, vectors) = self.eigen()?;
        self.log_determinant = values.iter().map(|value| value.max(FLOOR).ln()).sum();
        if let Some(thin) = &mut self.thin {
            let pairs = values.iter().zip(vectors.rows()).filter(|(value, _)| **value < THIN);
            *thin = pairs.map(|(value, vector)| (value.max(FLOOR), vector.to_owned())).collect();
        }
        let weights = aview1(&values).mapv(|value| value.max(FLOOR).sqrt().recip());
        self.precision = gram((vectors * weights.insert_axis(Axis(1))).t())?;
        Ok(())
    }

    /// Without the part that the floor on the variances gives to null directions.
    pub fn lost_covariance(&self) -> Result<Array2<f64>> {
        let (values, vectors) = self.eigen()?;
        let null = vectors.slice(s![values.partition_point(|&value| value > NULL).., ..]);
        let mut lost = unpacked(&self.lost, values.len());
        for _side in 0..2 {
            lost -= &multiply(multiply(lost.view(), null.t())?.view(), null)?;
            lost = lost.reversed_axes();
        }
        Ok(lost)
    }
}
