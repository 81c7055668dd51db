//! A problem's rows, centred, scaled and turned, so that its live columns are rows.

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use eigenpipe_runtime::kernel::elementwise::largest_magnitude;
use eigenpipe_runtime::kernel::{Buffer, arch};
use ndarray::ArrayView2;
use pulp::Simd;

use super::Problem;
use crate::source::{Floats, Precision, Source, Strided, either_float};
use crate::{Result, memory};

/// The p × n matrix `G` for which `G Gᵀ · unit²` is the problem's matrix. Entries are about 1.
pub struct Transposed {
    source: Arc<dyn Source>,
    live: Vec<usize>,
    /// Each row of the source whose weight is above 0, with the root of its relative weight.
    rows: Vec<(usize, f64)>,
    /// For every column of the source: `(x − center) · scale + offset`.
    center: Vec<f64>,
    scale: Vec<f64>,
    offset: Vec<f64>,
    precision: Precision,
    pub unit: f64,
}

impl Transposed {
    pub fn new(problem: &Problem, products: Precision) -> Result<Self> {
        let rows = problem.rows()?;
        let (length, width) = (rows.source.n_rows(), rows.width());
        let weights = rows
            .weights(0..length, &mut Buffer::default())?
            .map_or_else(|| vec![1.0; length], |weights| weights.to_vec());
        let count = rows.count() as f64;
        let mean_weight = weights.iter().sum::<f64>() / count;
        let kept = weights
            .iter()
            .enumerate()
            .filter(|(_, weight)| **weight > 0.0)
            .map(|(row, weight)| (row, (weight / mean_weight).sqrt()));

        let lift =
            problem.lift.clone().unwrap_or_else(|| ndarray::Array1::zeros(problem.live.len()));
        let size = largest_magnitude(&(&problem.variance + &lift * &lift)).sqrt();
        let precision = products.max(problem.arithmetic_precision(&rows));
        let center = problem.rounded_mean(precision);
        let scale: Vec<f64> = problem.scale.iter().map(|scale| scale / size).collect();
        let mut offset: Vec<f64> = problem
            .statistics
            .mean_from(&center)
            .iter()
            .zip(&scale)
            .map(|(rest, scale)| -rest * scale)
            .collect();
        problem.live.iter().zip(&lift).for_each(|(&column, lift)| {
            offset[column] += lift / size * ((count - 1.0) / count).sqrt()
        });

        let mut source = rows.source;
        if !source.splits_by_column() {
            memory::require(
                length as f64 * width as f64,
                || format!("Holding {length} mapped rows of {width} columns"),
                "Use fewer columns.",
            )?;
            let mut values = vec![0.0; length * width];
            let blocks = values.chunks_mut(16 * width).enumerate();
            crate::threads::for_each(
                blocks,
                (length * width) as f64,
                |(): &mut (), (block, out)| {
                    source.copy_rows(16 * block..16 * block + out.len() / width, out)
                },
            )?;
            source = Arc::new(Strided::from_vec::<f64>(values, width));
        }
        Ok(Self {
            source,
            live: problem.live.clone(),
            rows: kept.collect(),
            center,
            scale,
            offset,
            precision,
            unit: size / (count - 1.0).sqrt(),
        })
    }

    fn copy_as<T: Real>(&self, lines: Range<usize>, out: &mut [T]) -> Result<()> {
        const HEIGHT: usize = 32;
        let (mut line, count) = (lines.start, self.rows.len());
        let mut slab = Vec::new();
        while line < lines.end {
            // Live columns that lie close together are read as one slab.
            let first = self.live[line];
            let live = &self.live[line..lines.end];
            let live = &live[..live.partition_point(|&column| column < first + 512)];
            let columns = first..live[live.len() - 1] + 1;
            let width = columns.len();
            let map = [&self.center, &self.scale, &self.offset].map(|values| {
                values[columns.clone()].iter().copied().map(T::of).collect::<Vec<T>>()
            });
            let mut done = 0;
            for run in self.rows.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(|run| run.chunks(HEIGHT))
            {
                slab.resize(run.len() * width, T::zero());
                self.source.copy(
                    run[0].0..run[0].0 + run.len(),
                    columns.clone(),
                    Floats::of(&mut slab),
                )?;
                standardize(&mut slab, &map, run);
                let view = ArrayView2::from_shape((run.len(), width), &slab)
                    .expect("a full slab")
                    .reversed_axes();
                let mut target = line - lines.start;
                for adjacent in live.chunk_by(|a, b| a + 1 == *b) {
                    let from = adjacent[0] - first;
                    Strided::from_view(view).copy_into(
                        from..from + adjacent.len(),
                        0..run.len(),
                        &mut out[target * count + done..],
                        count,
                    );
                    target += adjacent.len();
                }
                done += run.len();
            }
            line += live.len();
        }
        Ok(())
    }
}

#[pulp::with_simd(standardize = arch())]
#[inline(always)]
fn standardize_with<'a, S: Simd, T: Real>(
    _simd: S,
    slab: &'a mut [T],
    map: &'a [Vec<T>; 3],
    rows: &'a [(usize, f64)],
) {
    let [center, scale, offset] = map;
    for (row, &(_, root)) in slab.chunks_exact_mut(center.len()).zip(rows) {
        for (((value, &center), &scale), &offset) in
            row.iter_mut().zip(center).zip(scale).zip(offset)
        {
            *value = ((*value - center) * scale + offset) * T::of(root);
        }
    }
}

impl Source for Transposed {
    fn n_rows(&self) -> usize {
        self.live.len()
    }

    fn n_columns(&self) -> usize {
        self.rows.len()
    }

    fn precision(&self) -> Precision {
        self.precision
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        assert_eq!(columns, 0..self.n_columns(), "only whole rows are read");
        either_float!(out, out => self.copy_as(rows, out))
    }

    fn copy_height(&self) -> usize {
        192
    }

    fn splits_by_column(&self) -> bool {
        false
    }
}
