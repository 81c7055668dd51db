//! Weighted means, extremes and second moments, and their one merge.

use ndarray::Array2;

use crate::precision::Precision;

/// What affine stages need to know about some rows. Moments of parts merge into those of the whole.
///
/// Second moments are weighted means, not sums, so the scale of the weights cannot overflow them.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// The number of rows whose weight is above 0.
    pub count: usize,
    pub weight: f64,
    /// Σw² / (Σw)², which is 1 / `count` for equal weights.
    pub concentration: f64,
    /// The mean is `origin + offset`. The two parts keep digits that one number would lose.
    pub origin: Vec<f64>,
    pub offset: Vec<f64>,
    pub minimum: Vec<f64>,
    pub maximum: Vec<f64>,
    /// The mean squared deviation of each column.
    pub squares: Vec<f64>,
    /// A bound on each column's mean absolute deviation, which decays as extremes do not.
    pub absolute_deviation: Vec<f64>,
    /// The mean products of deviations, on and above the diagonal. Rows may have padding.
    pub comoments: Option<Array2<f64>>,
    /// The relative rounding error of each column's values, as a weighted root mean square.
    pub epsilon: Vec<f64>,
    /// The precision in which the products were formed.
    pub products: Precision,
}

impl Moments {
    /// The moments of no rows.
    pub fn empty(width: usize, comoments: bool) -> Self {
        Self {
            count: 0,
            weight: 0.0,
            concentration: 0.0,
            absolute_deviation: vec![0.0; width],
            origin: vec![0.0; width],
            offset: vec![0.0; width],
            minimum: vec![f64::INFINITY; width],
            maximum: vec![f64::NEG_INFINITY; width],
            squares: vec![0.0; width],
            comoments: comoments.then(|| Self::zero_comoments(width)),
            epsilon: vec![0.0; width],
            products: Precision::Double,
        }
    }

    pub(super) fn zero_comoments(width: usize) -> Array2<f64> {
        Array2::zeros((width, eigenpipe_simd::padded::<f32>(width)))
    }

    pub fn width(&self) -> usize {
        self.origin.len()
    }

    pub fn mean(&self, column: usize) -> f64 {
        self.origin[column] + self.offset[column]
    }

    /// Kish's effective sample size, (Σw)² / Σw².
    pub fn effective_count(&self) -> f64 {
        let (effective, count) = (self.concentration.recip(), self.count as f64);
        if effective < count * (1.0 - 1e-9) { effective } else { count }
    }

    /// Everything that has one entry for each column.
    pub(super) fn vectors(&mut self) -> [&mut Vec<f64>; 7] {
        let Self { origin, offset, minimum, maximum, squares, epsilon, absolute_deviation, .. } =
            self;
        [origin, offset, minimum, maximum, squares, epsilon, absolute_deviation]
    }

    /// A copy without the co-moments.
    pub(super) fn of_columns(&self) -> Self {
        self.with_vectors(<[f64]>::to_vec, None)
    }

    fn with_vectors(
        &self,
        map: impl Fn(&[f64]) -> Vec<f64>,
        comoments: Option<Array2<f64>>,
    ) -> Self {
        Self {
            origin: map(&self.origin),
            offset: map(&self.offset),
            minimum: map(&self.minimum),
            maximum: map(&self.maximum),
            squares: map(&self.squares),
            absolute_deviation: map(&self.absolute_deviation),
            epsilon: map(&self.epsilon),
            comoments,
            ..*self
        }
    }

    /// Adds the rows of `other`. Co-moments are kept only if both have them.
    ///
    /// Returns each side's fraction of the weight, and the difference of their means.
    pub(super) fn merge_from(&mut self, other: &Self) -> (f64, f64, Vec<f64>) {
        let width = self.width();
        if other.comoments.is_none() {
            self.comoments = None;
        }
        if other.count == 0 {
            return (1.0, 0.0, vec![0.0; width]);
        }
        if self.count == 0 {
            self.origin.clone_from(&other.origin);
        }
        let weight = self.weight + other.weight;
        let (ours, theirs) = (self.weight / weight, other.weight / weight);
        let difference: Vec<f64> = (0..width)
            .map(|i| (other.origin[i] - self.origin[i]) + (other.offset[i] - self.offset[i]))
            .collect();
        for (i, difference) in difference.iter().enumerate() {
            // The heavier side's origin is the nearer one.
            if theirs > ours {
                (self.origin[i], self.offset[i]) =
                    (other.origin[i], other.offset[i] - ours * difference);
            } else {
                self.offset[i] += theirs * difference;
            }
            // Keeping the offset small lets the mean of a column that has gone quiet settle exactly.
            let mean = self.mean(i);
            (self.origin[i], self.offset[i]) = (mean, self.offset[i] - (mean - self.origin[i]));
            self.squares[i] = ours * self.squares[i]
                + theirs * other.squares[i]
                + ours * theirs * difference * difference;
            self.minimum[i] = self.minimum[i].min(other.minimum[i]);
            self.maximum[i] = self.maximum[i].max(other.maximum[i]);
            self.absolute_deviation[i] = ours * self.absolute_deviation[i]
                + theirs * other.absolute_deviation[i]
                + 2.0 * ours * theirs * difference.abs();
            if self.epsilon[i] != other.epsilon[i] {
                self.epsilon[i] =
                    (ours * self.epsilon[i].powi(2) + theirs * other.epsilon[i].powi(2)).sqrt();
            }
        }
        if let (Some(totals), Some(parts)) = (&mut self.comoments, &other.comoments) {
            for (i, (totals, parts)) in totals.rows_mut().into_iter().zip(parts.rows()).enumerate()
            {
                let (totals, parts) =
                    (totals.into_slice().expect("row-major"), parts.to_slice().expect("row-major"));
                let between = ours * theirs * difference[i];
                for ((total, part), difference) in
                    totals[i..width].iter_mut().zip(&parts[i..]).zip(&difference[i..])
                {
                    *total = ours * *total + theirs * part + between * difference;
                }
            }
        }
        self.count += other.count;
        self.weight = weight;
        self.concentration =
            ours * ours * self.concentration + theirs * theirs * other.concentration;
        self.products = self.products.min(other.products);
        (ours, theirs, difference)
    }

    /// The moments of some columns, in the given order.
    pub(crate) fn select(&self, columns: &[usize]) -> Self {
        let comoments = self.comoments.as_ref().map(|all| {
            Array2::from_shape_fn((columns.len(), columns.len()), |(i, j)| {
                all[(columns[i].min(columns[j]), columns[i].max(columns[j]))]
            })
        });
        self.with_vectors(
            |values| columns.iter().map(|&column| values[column]).collect(),
            comoments,
        )
    }

    /// With divisor n − 1.
    pub fn variance(&self) -> Vec<f64> {
        self.squares.iter().map(|square| square * self.bessel()).collect()
    }

    /// `n / (n − 1)`, which turns mean squares into variances.
    pub fn bessel(&self) -> f64 {
        self.count as f64 / (self.count as f64 - 1.0).max(1.0)
    }
}
