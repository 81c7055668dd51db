//! Weighted means, extremes and second moments, and their one merge.

use ndarray::Array2;

use crate::precision::Precision;

/// What affine stages need to know about some rows. Summaries of parts merge into that of the whole.
///
/// Second moments are weighted means, not sums, so the scale of the weights cannot overflow them.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// The number of rows whose weight is above 0.
    pub count: usize,
    pub weight: f64,
    /// The mean is `origin + offset`. The two parts keep digits that one number would lose.
    pub origin: Vec<f64>,
    pub offset: Vec<f64>,
    pub minimum: Vec<f64>,
    pub maximum: Vec<f64>,
    /// The mean squared deviation of each column.
    pub squares: Vec<f64>,
    /// The mean products of deviations, on and above the diagonal. Rows may have padding.
    pub comoments: Option<Array2<f64>>,
    /// The relative rounding error of each column's values.
    pub epsilon: Vec<f64>,
    /// The precision in which the products were formed.
    pub products: Precision,
}

impl Moments {
    /// The summary of no rows.
    pub fn empty(width: usize, comoments: bool) -> Self {
        Self {
            count: 0,
            weight: 0.0,
            origin: vec![0.0; width],
            offset: vec![0.0; width],
            minimum: vec![f64::INFINITY; width],
            maximum: vec![f64::NEG_INFINITY; width],
            squares: vec![0.0; width],
            comoments: comoments
                .then(|| Array2::zeros((width, eigenpipe_simd::padded::<f32>(width)))),
            epsilon: vec![0.0; width],
            products: Precision::Double,
        }
    }

    pub fn width(&self) -> usize {
        self.origin.len()
    }

    /// Adds the rows of `other`. Co-moments are kept only if both have them.
    pub(crate) fn merge_from(&mut self, other: &Self) {
        if other.comoments.is_none() {
            self.comoments = None;
        }
        if other.count == 0 {
            return;
        }
        if self.count == 0 {
            self.origin.clone_from(&other.origin);
        }
        let width = self.width();
        let weight = self.weight + other.weight;
        let (ours, theirs) = (self.weight / weight, other.weight / weight);
        let gap: Vec<f64> = (0..width)
            .map(|i| (other.origin[i] - self.origin[i]) + (other.offset[i] - self.offset[i]))
            .collect();
        for (i, gap) in gap.iter().enumerate() {
            // The heavier side's origin is the nearer one.
            if theirs > ours {
                (self.origin[i], self.offset[i]) = (other.origin[i], other.offset[i] - ours * gap);
            } else {
                self.offset[i] += theirs * gap;
            }
            self.squares[i] =
                ours * self.squares[i] + theirs * other.squares[i] + ours * theirs * gap * gap;
            self.minimum[i] = self.minimum[i].min(other.minimum[i]);
            self.maximum[i] = self.maximum[i].max(other.maximum[i]);
            self.epsilon[i] = self.epsilon[i].max(other.epsilon[i]);
        }
        if let (Some(totals), Some(parts)) = (&mut self.comoments, &other.comoments) {
            for (i, (totals, parts)) in totals.rows_mut().into_iter().zip(parts.rows()).enumerate()
            {
                let (totals, parts) =
                    (totals.into_slice().expect("row-major"), parts.to_slice().expect("row-major"));
                let between = ours * theirs * gap[i];
                for ((total, part), gap) in
                    totals[i..width].iter_mut().zip(&parts[i..]).zip(&gap[i..])
                {
                    *total = ours * *total + theirs * part + between * gap;
                }
            }
        }
        self.count += other.count;
        self.weight = weight;
        self.products = self.products.min(other.products);
    }

    /// The summary of some columns, in the given order.
    pub(crate) fn select(&self, columns: &[usize]) -> Self {
        let pick = |values: &[f64]| columns.iter().map(|&column| values[column]).collect();
        let comoments = self.comoments.as_ref().map(|all| {
            Array2::from_shape_fn((columns.len(), columns.len()), |(i, j)| {
                all[(columns[i].min(columns[j]), columns[i].max(columns[j]))]
            })
        });
        Self {
            origin: pick(&self.origin),
            offset: pick(&self.offset),
            minimum: pick(&self.minimum),
            maximum: pick(&self.maximum),
            squares: pick(&self.squares),
            epsilon: pick(&self.epsilon),
            comoments,
            ..*self
        }
    }

    /// `n / (n − 1)`, which turns mean squares into variances.
    pub fn bessel(&self) -> f64 {
        self.count as f64 / (self.count as f64 - 1.0).max(1.0)
    }

    /// Whether a column varies by no more than its own rounding.
    pub fn is_constant(&self, column: usize) -> bool {
        let (low, high) = (self.minimum[column], self.maximum[column]);
        high - low <= 4.0 * self.epsilon[column] * low.abs().max(high.abs())
    }
}
