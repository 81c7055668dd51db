use crate::Result;
use crate::error::ensure;
use eigenpipe_simd::{self as kernels, Ahead, DEPTH, Operand, Part, Store};

/// A row-major matrix of `f64`, with at least one row and one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    columns: usize,
    values: Vec<f64>,
}

impl Matrix {
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) unless there are `rows · columns > 0` values.
    pub fn new(rows: usize, columns: usize, values: Vec<f64>) -> Result<Self> {
        ensure!(!values.is_empty(), "a matrix of shape ({rows}, {columns}) is empty");
        ensure!(
            rows.checked_mul(columns) == Some(values.len()),
            "{} values do not fill a matrix of shape ({rows}, {columns})",
            values.len()
        );
        Ok(Self { columns, values })
    }

    pub(crate) fn from_fn(
        rows: usize,
        columns: usize,
        entry: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            values.extend((0..columns).map(|column| entry(row, column)));
        }
        Self { columns, values }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    #[inline]
    pub(crate) fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.columns + column]
    }

    pub(crate) fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows(), |row, column| self.at(column, row))
    }

    pub(crate) fn scale_rows(&mut self, factors: &[f64]) {
        for (row, factor) in self.values.chunks_exact_mut(self.columns).zip(factors) {
            row.iter_mut().for_each(|value| *value *= factor);
        }
    }

    pub(crate) fn scale_columns(&mut self, factors: &[f64]) {
        for row in self.values.chunks_exact_mut(self.columns) {
            row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }
    }

    /// `out += vector @ self`.
    pub(crate) fn add_product(&self, vector: &[f64], out: &mut [f64]) {
        for (row, factor) in self.values.chunks_exact(self.columns).zip(vector) {
            out.iter_mut().zip(row).for_each(|(out, value)| *out += factor * value);
        }
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let packed = kernels::pack_panels(self.columns, other.columns, |k, j| other.at(k, j));
        let left = Operand::rows(&self.values, self.rows(), self.columns);
        let right = Operand::panels(packed.view(), other.columns, self.columns);
        let stride = kernels::padded::<f64>(other.columns);
        let mut product = vec![0.0; self.rows() * stride];
        for start in (0..self.columns).step_by(DEPTH) {
            let sink = Store { values: &mut product, stride, resume: true };
            let depth = DEPTH.min(self.columns - start);
            kernels::multiply(
                left.skip(start),
                right.skip(start),
                depth,
                Part::All,
                Ahead::default(),
                sink,
            );
        }
        Self::from_fn(self.rows(), other.columns, |row, column| product[row * stride + column])
    }
}
