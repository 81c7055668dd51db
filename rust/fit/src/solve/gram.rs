//! The route for n < p: decompose the products of rows, then map the vectors back to columns.

use std::sync::Arc;

use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
use ndarray::Array1;

use super::accuracy::{Errors, add_outer, agrees, along, correlation_norm, product_error};
use super::square::Square;
use super::transposed::Transposed;
use super::{Eigen, Problem, Route};
use crate::linalg::{orthonormalize, own_products};
use crate::source::{Precision, Source};
use crate::statistics::Covariance;
use crate::{Result, Rows, gather};

pub struct Gram {
    turned: Arc<Transposed>,
    /// The products of rows, over `turned.unit²`.
    square: Square,
    /// With one entry for each row.
    errors: Errors,
}

impl Gram {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let turned = Arc::new(Transposed::new(problem, products)?);
        let (lines, size) = (turned.n_rows() as f64, turned.n_columns());
        let summary = gather::summarize(&Rows::new(turned.clone()), true, products)?;
        // The products about zero are those about the mean, plus the mean's own.
        let mean = (Array1::from(summary.origin.clone()) + ndarray::aview1(&summary.offset))
            * lines.sqrt();
        let scale = vec![(lines / summary.bessel()).sqrt(); size];
        let mut upper = Covariance { summary: Arc::new(summary), spread: None }
            .upper(&(0..size).collect::<Vec<_>>(), &scale);
        add_outer(&mut upper, &mean);
        let per_column = &upper.diag()
            * (product_error(turned.precision(), correlation_norm(upper.view()))
                * turned.unit
                * turned.unit);
        let square = Square::new(upper, problem.precision(), turned.precision());
        Ok(Self { errors: Errors { per_column, of_largest: square.error() }, square, turned })
    }

    fn in_units(&self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|value| value * self.turned.unit * self.turned.unit).collect()
    }
}

impl Route for Gram {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        let of_rows = self.square.pairs(count)?;
        let values = self.in_units(&of_rows.values);
        // The smallest could be noise, or could have displaced a direction that is really larger.
        if self.errors.worst(&values) >= values[count - 1] {
            return Ok(None);
        }
        let images = self.turned.images(of_rows.vectors.view())?;
        // The images' own products measure the eigenvalues again, far more accurately.
        let measured = own_products(images.view())?;
        if !agrees(measured.view(), &of_rows.values, problem.precision()) {
            return Ok(None);
        }
        let Some((vectors, lengths)) = orthonormalize(images.view(), &measured)? else {
            return Ok(None);
        };
        let values =
            self.in_units(&lengths.iter().map(|length| length * length).collect::<Vec<_>>());
        let highest_floor = largest_magnitude(&problem.null_floor);
        let all_real = values.iter().zip(vectors.rows()).all(|(&value, vector)| {
            value > highest_floor || value > along(vector, &problem.null_floor)
        });
        Ok(all_real.then(|| Eigen { values, vectors }.sorted()))
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        let values = self.square.values(count)?;
        Ok(self.errors.certain(problem, &self.in_units(&values), count))
    }
}
