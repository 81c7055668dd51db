//! The leading eigenpairs of a formed matrix: by iteration if few are wanted, else by reduction.

use eigenpipe_simd::elementwise::largest_magnitude;
use ndarray::{Array2, s};

use super::lanczos::BlockLanczos;
use super::{Eigen, cost};
use crate::Result;
use crate::linalg::{Eigh, SINGLE_FROM, mirrored, multiply};
use crate::precision::Precision;

const BLOCK: usize = 12;
/// The ratio of eigenvalues that a reduction in `f32` resolves.
const SINGLE_SPAN: f64 = 4e3;

pub struct LeadingEigh {
    /// The upper triangle, until it is reduced. While iterating, both triangles, over `scale`.
    matrix: Array2<f64>,
    size: usize,
    scale: f64,
    tolerance: f64,
    /// The narrowest type in which it may be reduced.
    products: Precision,
    lanczos: Option<BlockLanczos>,
    reduced: Option<(Eigh, Precision)>,
}

impl LeadingEigh {
    pub fn new(upper: Array2<f64>, input: Precision, products: Precision) -> Self {
        let tolerance = if input == Precision::Single { 1e-6 } else { 1e-10 };
        let size = upper.nrows();
        Self { matrix: upper, size, scale: 1.0, tolerance, products, lanczos: None, reduced: None }
    }

    /// The error of the latest answer relative to the largest eigenvalue, with a wide margin.
    pub fn error(&self) -> f64 {
        let in_single = matches!(self.reduced, Some((_, Precision::Single)));
        if in_single { 2.0 * Precision::Single.epsilon() } else { 32.0 * f64::EPSILON }
    }

    /// `f32` if its rounding is likely to be far below the last of `count` values, of which the
    /// diagonal gives an idea.
    fn precision_for(&self, count: usize) -> Precision {
        let size = self.size;
        if self.products == Precision::Double || size < SINGLE_FROM {
            return Precision::Double;
        }
        let mut diagonal = self.matrix.diag().to_vec();
        let rank = count.min(size - size / 10);
        let typical = *diagonal.select_nth_unstable_by(rank, |a, b| b.total_cmp(a)).1;
        // The Frobenius norm bounds the largest value.
        let rows = self.matrix.rows().into_iter().enumerate();
        let squares: f64 =
            rows.map(|(i, row)| row.slice_move(s![i..])).map(|row| row.dot(&row)).sum();
        let span = if 2 * count > size { SINGLE_SPAN / 8.0 } else { SINGLE_SPAN };
        if (2.0 * squares).sqrt() < span * typical { Precision::Single } else { Precision::Double }
    }

    /// The rank that an even sample of the rows and columns shows, if most of many `wanted` pairs
    /// would be null by it.
    pub fn apparent_rank(&self, wanted: usize) -> Result<Option<usize>> {
        let count = (self.size / 8).min(128);
        if count < 16 || wanted < 32 || self.reduced.is_some() {
            return Ok(None);
        }
        let entry = |i, j| self.matrix[(i * self.size / count, j * self.size / count)];
        let roots: Vec<f64> =
            (0..count).map(|i| entry(i, i).max(f64::MIN_POSITIVE).sqrt()).collect();
        let cosine = |(i, j): (usize, usize)| entry(i.min(j), i.max(j)) / roots[i] / roots[j];
        let sample = Array2::from_shape_fn((count, count), |at| cosine(at).clamp(-1.0, 1.0));
        let noise = (2.0 * self.products.epsilon() + 256.0 * f64::EPSILON) * (count as f64).sqrt();
        let rank = Eigh::new(sample)?.values.partition_point(|&value| value > noise);
        Ok((1..(count * 3 / 4).min(wanted / 2)).contains(&rank).then_some(rank))
    }

    fn iterate(&mut self, count: usize, patience: f64) -> Result<Option<Eigen>> {
        let size = self.size;
        let budget = cost::matrix_budget(size, count, self.products).unwrap_or(0) as f64 * patience;
        let is_worth_it = self.lanczos.is_some() || budget > cost::least_budget(count);
        if self.reduced.is_some() || !is_worth_it {
            return Ok(None);
        }
        let lanczos = match &mut self.lanczos {
            Some(lanczos) => lanczos,
            unstarted => {
                self.matrix = mirrored(std::mem::take(&mut self.matrix));
                self.scale = largest_magnitude(self.matrix.diag());
                unstarted.insert(BlockLanczos::new(size, BLOCK, self.tolerance)?)
            }
        };
        let found = lanczos.solve(count, budget as usize, &|block| {
            multiply((&block / self.scale).view(), self.matrix.view())
        })?;
        Ok(found.map(|eigen| Eigen {
            values: eigen.values.iter().map(|value| value * self.scale).collect(),
            vectors: eigen.vectors.clone(),
        }))
    }

    fn reduce(&mut self, count: usize) -> Result<&mut Eigh> {
        self.lanczos = None;
        if self.reduced.is_none() {
            let precision = self.precision_for(count);
            self.reduced =
                Some((Eigh::reduced(std::mem::take(&mut self.matrix), precision)?, precision));
        }
        Ok(&mut self.reduced.as_mut().expect("it was just reduced").0)
    }

    /// At least `count` leading values, for a caller that may go on to ask for more.
    pub fn values(&mut self, count: usize) -> Result<Vec<f64>> {
        if let Some(eigen) = self.iterate(count, cost::OPEN_PATIENCE)? {
            return Ok(eigen.values);
        }
        // From here on, all of them cost no more than the further questions would.
        let wanted = if 8 * count > self.size { self.size } else { count };
        let reduced = self.reduce(count)?;
        let wanted = if reduced.values.len() >= count { count } else { wanted };
        Ok(reduced.leading(wanted)?.to_vec())
    }

    pub fn pairs(&mut self, count: usize) -> Result<Eigen> {
        if let Some(eigen) = self.iterate(count, 1.0)? {
            return Ok(eigen.leading(count));
        }
        self.reduce(count)?.pairs(count)
    }
}
