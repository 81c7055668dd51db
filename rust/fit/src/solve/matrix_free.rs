//! The route for few components of a large square table: Krylov iteration over the rows.

use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::accuracy::{Errors, product_error};
use super::cost::Shape;
use super::krylov::{self, Krylov};
use super::row_operator::second_moment_product;
use super::{Eigen, Problem, Route};
use crate::source::Precision;
use crate::sparse::{self, Sparse};
use crate::{Result, Rows};

pub struct MatrixFree {
    operator: Operator,
    shape: Shape,
    krylov: Krylov,
}

/// The problem's matrix over `unit`, its largest variance.
struct Operator {
    rows: Rows,
    /// Sparse rows, less `center`.
    sparse: Option<Sparse>,
    products: Precision,
    center: Vec<f64>,
    /// For every column of the table.
    scale: Array1<f64>,
    /// What is left of the mean after `center`, scaled.
    remainder: Array1<f64>,
    unit: f64,
}

impl Operator {
    fn apply(&self, problem: &Problem, block: ArrayView2<f64>) -> Result<Array2<f64>> {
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
        if let Some(lift) = &problem.lift {
            images += &((block.dot(lift) / self.unit).insert_axis(Axis(1)) * lift);
        }
        Ok(images)
    }
}

impl MatrixFree {
    pub fn new(problem: &Problem, products: Precision, shape: Shape) -> Result<Self> {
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
        let block = if sparse.is_some() {
            sparse::LINE
        } else if products == Precision::Single {
            16
        } else {
            12
        };
        let krylov =
            Krylov::new(problem.live.len(), block, krylov::tolerance(problem.precision()))?;
        Ok(Self {
            operator: Operator { rows, sparse, products, center, scale, remainder, unit },
            shape,
            krylov,
        })
    }

    /// At least `count` converged pairs, and how wrong the products may have made them.
    fn converge(&mut self, problem: &Problem, count: usize) -> Result<Option<(Eigen, Errors)>> {
        let Operator { products, unit, .. } = self.operator;
        let budget = self.shape.krylov_budget(products, count);
        let Some(eigen) =
            self.krylov.solve(count, budget, &|block| self.operator.apply(problem, block))?
        else {
            return Ok(None);
        };
        let values: Vec<f64> = eigen.values.iter().map(|value| value * unit).collect();
        let correlation_norm =
            (values[0] / problem.variance.sum()).min(1.0) * problem.live.len() as f64;
        let errors = Errors {
            per_column: &problem.variance * product_error(products, correlation_norm),
            of_largest: 4.0 * products.epsilon(),
        };
        Ok(Some((Eigen { values, vectors: eigen.vectors.clone() }, errors)))
    }
}

impl Route for MatrixFree {
    fn pairs(&mut self, problem: &Problem, count: usize) -> Result<Option<Eigen>> {
        self.converge(problem, count)?
            .map_or(Ok(None), |(eigen, errors)| errors.verify(problem, eigen.leading(count)))
    }

    fn values(&mut self, problem: &Problem, count: usize) -> Result<Option<Vec<f64>>> {
        Ok(self
            .converge(problem, count)?
            .and_then(|(eigen, errors)| errors.certain(problem, &eigen.values, count)))
    }
}
