//! A problem's matrix as something to multiply by, at one pass over the rows for each block.

use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::Problem;
use super::row_product::second_moment_product;
use crate::Result;
use crate::data::{Rows, Sparse, sparse};
use crate::precision::Precision;

/// The problem's matrix over `unit`, its largest variance.
pub struct Operator {
    rows: Rows,
    /// Sparse rows, less `center`.
    sparse: Option<Sparse>,
    pub products: Precision,
    center: Vec<f64>,
    /// For every column of the table.
    scale: Array1<f64>,
    /// What is left of the mean after `center`, scaled.
    remainder: Array1<f64>,
    pub unit: f64,
}

impl Operator {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let rows = problem.rows()?;
        let products = products.max(problem.arithmetic_precision(&rows));
        let unit = largest_magnitude(&problem.variance).max(f64::MIN_POSITIVE);
        let scale = ndarray::aview1(&problem.scale).mapv(|scale| scale / unit.sqrt());
        let mean = problem.rounded_mean(products);
        let (sparse, center) = match rows.source.sparse() {
            Some(stored) => stored
                .shifted(&mean, &problem.statistics.variance)
                .map(|(shifted, shift)| (Some(shifted), shift))?,
            None => (None, mean),
        };
        let remainder = Array1::from(problem.statistics.mean_from(&center)) * &scale;
        Ok(Self { rows, sparse, products, center, scale, remainder, unit })
    }

    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    pub fn apply(&self, problem: &Problem, block: ArrayView2<f64>) -> Result<Array2<f64>> {
        let vectors = problem.over_all_columns(block, block.nrows());
        let scaled = &vectors * &self.scale;
        let mut images = match (&self.sparse, self.products) {
            (Some(stored), _) => sparse::second_moment_product(stored, &self.rows, scaled.view())?,
            (None, Precision::Single) => {
                second_moment_product::<f32>(&self.rows, &self.center, scaled.view())?
            }
            (None, Precision::Double) => {
                second_moment_product::<f64>(&self.rows, &self.center, scaled.view())?
            }
        };
        let count = problem.statistics.count as f64;
        for (mut image, vector) in images.rows_mut().into_iter().zip(vectors.rows()) {
            let excess = vector.dot(&self.remainder);
            ndarray::Zip::from(&mut image).and(&self.scale).and(&self.remainder).for_each(
                |entry, scale, remainder| {
                    *entry = (*entry * scale - excess * remainder) * (count / (count - 1.0));
                },
            );
        }
        if problem.live.len() < problem.table.width {
            images = Array2::from_shape_fn(block.dim(), |(vector, entry)| {
                images[(vector, problem.live[entry])]
            });
        }
        if let Some(mean_term) = &problem.mean_term {
            images += &((block.dot(mean_term) / self.unit).insert_axis(Axis(1)) * mean_term);
        }
        Ok(images)
    }
}
