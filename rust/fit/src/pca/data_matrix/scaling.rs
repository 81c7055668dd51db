//! What the dense and the sparse data matrix share: how rows are centred, scaled and weighted.

use std::sync::Arc;

use eigenpipe_simd::Buffer;
use ndarray::{Array1, Array2, ArrayView2, Zip, aview1};

use crate::data::Rows;
use crate::pca::problem::{Problem, scatter};
use crate::precision::Precision;
use crate::{Result, parallel};

/// A row of `A` is `((x − center) · scale + offset) · √w`, with weights whose mean is 1.
pub struct Scaling {
    pub rows: Rows,
    pub products: Precision,
    pub live: Arc<Vec<usize>>,
    /// These three have an entry for every column of the source.
    pub center: Vec<f64>,
    pub scale: Vec<f64>,
    pub offset: Vec<f64>,
    /// For 8-bit rows: whole numbers near the centre that leave each value a signed byte.
    pub byte_shifts: Option<Vec<f64>>,
    /// With a mean term, the two parts of each live column's offset: minus what `center` leaves of
    /// the mean, and that term. Otherwise the first is the whole.
    parts: Option<[Array1<f64>; 2]>,
    pub unit: f64,
}

impl Scaling {
    pub fn new(problem: &Problem, rows: Rows, center: Vec<f64>, products: Precision) -> Self {
        let (count, live) = (rows.count() as f64, problem.live.clone());
        let size = problem.largest_second_moment.max(f64::MIN_POSITIVE).sqrt();
        let scale: Vec<f64> = problem.scale.iter().map(|scale| scale / size).collect();
        let mut offset = problem.statistics.mean_from(&center);
        offset.iter_mut().zip(&scale).for_each(|(rest, scale)| *rest *= -scale);
        let parts = problem.mean_term.as_ref().map(|mean_term| {
            let remainder = live.iter().map(|&column| offset[column]).collect();
            let mean_term = mean_term * (((count - 1.0) / count).sqrt() / size);
            live.iter().zip(&mean_term).for_each(|(&column, term)| offset[column] += term);
            [remainder, mean_term]
        });
        let unit = size / (count - 1.0).sqrt();
        Self { rows, products, live, center, scale, offset, byte_shifts: None, parts, unit }
    }

    /// Each row of the source whose weight is above 0, with its `√w`.
    pub fn roots(&self) -> Result<Vec<(usize, f64)>> {
        let (length, mut buffer) = (self.rows.source.n_rows(), Buffer::default());
        let Some(weights) = self.rows.weights(0..length, &mut buffer)? else {
            return Ok((0..length).map(|row| (row, 1.0)).collect());
        };
        let mean = weights.iter().sum::<f64>() / self.rows.count() as f64;
        let kept = weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
        Ok(kept.map(|(row, weight)| (row, (weight / mean).sqrt())).collect())
    }

    /// `AᵀA · v`, given the `product` with the rows' weighted second moments about `center`.
    pub fn covariance_times(
        &self,
        vectors: ArrayView2<f64>,
        product: impl FnOnce(ArrayView2<f64>) -> Result<Array2<f64>>,
    ) -> Result<Array2<f64>> {
        let (scale, count) = (aview1(&self.scale), self.rows.count() as f64);
        let is_all_live = self.live.len() == scale.len();
        let scaled = match is_all_live {
            true => &vectors * &scale,
            false => scatter(vectors, &self.live, (vectors.nrows(), scale.len())) * scale,
        };
        let mut images = product(scaled.view())?;
        let mut factors = &scale * count;
        if !is_all_live {
            images = Array2::from_shape_fn(vectors.dim(), |(i, j)| images[(i, self.live[j])]);
            factors = self.live.iter().map(|&column| factors[column]).collect();
        }
        let [remainder, mean_term] = &self.parts.clone().unwrap_or_else(|| {
            let remainder = self.live.iter().map(|&column| self.offset[column]).collect();
            [remainder, Array1::zeros(self.live.len())]
        });
        let lines = images.rows_mut().into_iter().zip(vectors.rows()).collect::<Vec<_>>();
        parallel::for_each(
            lines.into_iter(),
            4.0 * vectors.len() as f64,
            |(): &mut (), (image, vector)| {
                let [less, more] = [remainder, mean_term].map(|part| vector.dot(part) * count);
                Zip::from(image).and(&factors).and(remainder).and(mean_term).for_each(
                    |image, factor, remainder, term| {
                        *image = *image * factor - less * remainder + more * term
                    },
                );
                Ok(())
            },
        )?;
        Ok(images)
    }
}
