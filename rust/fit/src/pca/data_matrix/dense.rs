//! The data matrix of dense rows.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use eigenpipe_simd::{
    Accumulate, Ahead, Buffer, Operand, Part, SLAB_STRIDE, Slabs, multiply, pack_panels, padded,
};
use ndarray::{Array2, ArrayView2, s};

use crate::data::{Reader, Rows};
use crate::{Result, parallel};

use super::dense_transpose::DenseTranspose;
use super::{DataMatrix, Scaling, Transpose};
use crate::pca::problem::Problem;
use crate::precision::Precision;

pub struct DenseMatrix(Arc<Scaling>);

impl DenseMatrix {
    pub fn new(problem: &Problem, rows: Rows, products: Precision) -> Result<Self> {
        // Centring, scaling and multiplying must not leave the range of `f32`.
        let moderate = |&variance: &f64| variance == 0.0 || (1e-20..1e20).contains(&variance);
        let products = match problem.statistics.variance.iter().all(moderate) {
            true => products.max(rows.source.precision()),
            false => Precision::Double,
        };
        let mut scaling = Scaling::new(problem, rows, problem.rounded_mean(products), products);
        if products == Precision::Single && scaling.rows.are_unweighted_bytes() {
            let (minimum, maximum) = problem.input.extremes()?;
            let ranges = scaling.center.iter().zip(minimum.iter().zip(maximum));
            let shift = |(mean, (low, high)): (&f64, (&f64, f64))| {
                (mean + 0.5).floor().max(high - 127.0).min(low + 128.0)
            };
            scaling.byte_shifts = Some(ranges.map(shift).collect());
        }
        Ok(Self(Arc::new(scaling)))
    }

    /// `A` itself.
    pub fn formed(&self) -> Result<Array2<f64>> {
        Ok(DenseTranspose::new(&self.0)?.lines(0..self.0.live.len())?.reversed_axes())
    }
}

impl DataMatrix for DenseMatrix {
    fn scaling(&self) -> &Scaling {
        &self.0
    }

    fn block(&self) -> usize {
        if self.0.products == Precision::Single { 16 } else { 12 }
    }

    fn covariance_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let Scaling { rows, center, products, .. } = &*self.0;
        self.0.covariance_times(vectors, |scaled| match products {
            Precision::Single => second_moment_product::<f32>(rows, center, scaled),
            Precision::Double => second_moment_product::<f64>(rows, center, scaled),
        })
    }

    fn transpose(&self) -> Result<Arc<dyn Transpose>> {
        Ok(Arc::new(DenseTranspose::new(&self.0)?))
    }
}

#[derive(Default)]
struct Workspace {
    reader: Reader,
    centred: Buffer,
    scores: Buffer,
}

/// `vectors @ Σ w (x − center)ᵀ (x − center) / Σ w`. The centre must be exact in `T`.
pub fn second_moment_product<T: Real>(
    rows: &Rows,
    center: &[f64],
    vectors: ArrayView2<f64>,
) -> Result<Array2<f64>> {
    let (count, width) = vectors.dim();
    let length = rows.source.n_rows();
    let center: Vec<T> = center.iter().copied().map(T::of).collect();
    let packed = pack_panels(width, count, |column, vector| T::of(vectors[(vector, column)]));
    let directions = Operand::<T>::panels(packed.view(), count, width);
    let block_rows = ((1 << 21) / width).clamp(24, 120) / 24 * 24;
    let (score_stride, stride, slabs) =
        (padded::<T>(count), padded::<T>(width), Slabs::<T>::ranges(width).len());

    let add_segment = |workspace: &mut Workspace, segment: Range<usize>| {
        let (mut totals, mut weight) = (Array2::zeros((count, stride)), 0.0);
        for first in segment.clone().step_by(block_rows) {
            let end = segment.end.min(first + block_rows);
            let block = rows.read::<T>(first..end, &mut workspace.reader)?;
            if block.rows == 0 {
                continue;
            }
            let ahead = rows.source.ahead(end..segment.end.min(end + block_rows));
            let slab_size = block.rows * SLAB_STRIDE;
            let centred = workspace.centred.take::<T>(slabs * slab_size);
            let scores = workspace.scores.take::<T>(block.rows * score_stride);
            let values = &block.values[..block.rows * width];
            Slabs { values, center: &center, ahead }.project(directions, centred, scores);
            for (scores, &weight) in
                scores.chunks_exact_mut(score_stride).zip(block.weights.unwrap_or_default())
            {
                scores.iter_mut().for_each(|score| *score *= T::of(weight));
            }
            weight += block.weights.map_or(block.rows as f64, |weights| weights.iter().sum());
            let totals = totals.as_slice_mut().expect("row-major");
            for (slab, columns) in Slabs::<T>::ranges(width).enumerate() {
                let (this, later) = centred[slab * slab_size..].split_at(slab_size);
                let (left, right) = (
                    Operand::columns(scores, count, score_stride),
                    Operand::columns(this, columns.len(), SLAB_STRIDE),
                );
                let sink = Accumulate { totals: &mut totals[columns.start..], stride };
                multiply(
                    left,
                    right,
                    block.rows,
                    Part::All,
                    Ahead::of(&later[..slab_size.min(later.len())]),
                    sink,
                );
            }
        }
        Ok((totals, weight))
    };
    let cycles = length as f64 * width as f64 * count as f64 / 8.0;
    // Each segment costs as much to merge as a few dozen rows do to multiply.
    let most = (length / 600).clamp(16, 48).max((cycles / 3e8) as usize);
    let segments = (length / (4 * block_rows)).clamp(2, most) & !1;
    let pieces = parallel::pieces(length, length.div_ceil(segments).next_multiple_of(4));
    let sum = parallel::reduce(pieces, cycles, add_segment, |sum, (totals, weight)| {
        sum.0 += &totals;
        sum.1 += weight;
    })?;
    let (totals, weight) = sum.expect("a fit has rows");
    Ok(&totals.slice(s![.., ..width]) / weight)
}
