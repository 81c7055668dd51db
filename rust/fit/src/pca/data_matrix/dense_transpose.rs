//! The transpose of a dense data matrix, whose lines are the live columns.

mod gram;

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use eigenpipe_simd::elementwise::convert;
use eigenpipe_simd::{
    Accumulate, Ahead, Buffer, DEPTH, Operand, Part, arch, multiply, pack_panels, padded,
};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use pulp::Simd;

use super::Transpose;
use super::scaling::Scaling;
use crate::data::{Floats, SLACK, Source, Strided};
use crate::linalg::multiply_add;
use crate::precision::Precision;
use crate::{Result, memory, parallel};

/// Rows that are copied and then centred while they are in L1.
const HEIGHT: usize = 32;

/// It is computed block by block.
pub struct DenseTranspose {
    source: Arc<dyn Source>,
    roots: Vec<(usize, f64)>,
    scaling: Arc<Scaling>,
}

impl DenseTranspose {
    pub fn new(scaling: &Arc<Scaling>) -> Result<Self> {
        let mut source = scaling.rows.source.clone();
        let (length, width) = (source.n_rows(), source.n_columns());
        if !source.splits_by_column() {
            memory::require(
                length as f64 * width as f64,
                || format!("Holding {length} mapped rows of {width} columns"),
                "Use fewer columns.",
            )?;
            let mut values = vec![0.0; length * width];
            let blocks = values.chunks_mut(16 * width).enumerate();
            parallel::for_each(blocks, (length * width) as f64, |(): &mut (), (block, out)| {
                source.copy_rows(16 * block..16 * block + out.len() / width, out)
            })?;
            source = Arc::new(Strided::from_vec::<f64>(values, width));
        }
        Ok(Self { source, roots: scaling.roots()?, scaling: scaling.clone() })
    }

    /// The number of lines, and their length.
    pub fn shape(&self) -> [usize; 2] {
        [self.scaling.live.len(), self.roots.len()]
    }

    /// The centre, the scale and the offset of some columns.
    fn map<T: Real>(&self, columns: Range<usize>) -> Map<T> {
        let Scaling { center, scale, offset, .. } = &*self.scaling;
        [center, scale, offset].map(|values| rounded(&values[columns.clone()]))
    }

    /// Visits the live columns `lines` in slabs of at most `height` rows, before they are transposed.
    fn each_slab<T: Real>(
        &self,
        lines: Range<usize>,
        height: usize,
        map: impl Fn(Range<usize>) -> Map<T>,
        buffer: &mut Buffer,
        mut visit: impl FnMut(Slab<T>),
    ) -> Result<()> {
        let mut line = lines.start;
        while line < lines.end {
            // Live columns that lie close together are read as one slab.
            let first = self.scaling.live[line];
            let live = &self.scaling.live[line..lines.end];
            let live = &live[..live.partition_point(|&column| column < first + 512)];
            let columns = first..live[live.len() - 1] + 1;
            let width = columns.len();
            let map = map(columns.clone());
            let is_whole = live.len() == width;
            let runs = live.chunk_by(|a, b| a + 1 == *b).scan(line - lines.start, |line, run| {
                let start = run[0] - first;
                Some((start..start + run.len(), std::mem::replace(line, *line + run.len())))
            });
            let runs = if is_whole { vec![(0..width, line - lines.start)] } else { runs.collect() };
            for (index, rows) in self.roots.chunks(height).enumerate() {
                let values = buffer.take::<T>(rows.len() * width + SLACK);
                let mut rest = &mut *values;
                for run in rows.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(|run| run.chunks(HEIGHT)) {
                    let part = rest.split_off_mut(..run.len() * width).expect("room for all rows");
                    self.source.copy(
                        run[0].0..run[0].0 + run.len(),
                        columns.clone(),
                        Floats::of(part),
                    )?;
                    standardize(part, &map, run);
                }
                let rows = index * height..index * height + rows.len();
                visit(Slab { values, width, rows, runs: &runs });
            }
            line += live.len();
        }
        Ok(())
    }

    /// Some of the lines, as the rows of a matrix.
    pub fn lines(&self, lines: Range<usize>) -> Result<Array2<f64>> {
        let mut block = Array2::zeros((lines.len(), self.roots.len()));
        let (out, count) = (block.as_slice_mut().expect("row-major"), self.roots.len());
        let map = |columns| self.map::<f64>(columns);
        self.each_slab(lines, HEIGHT, map, &mut Buffer::default(), |slab| {
            slab.transpose_into(0..slab.rows.len(), &mut out[slab.rows.start..], count);
        })?;
        Ok(block)
    }

    /// No slab is transposed for this.
    fn times_as<T: Real>(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (count, length) = vectors.dim();
        // Short columns need long bands to repay the work on each slab.
        let width = if length <= 64 { 480 } else { 192 };
        let packed = pack_panels(length, count, |row, vector| T::of(vectors[(vector, row)]));
        let left = Operand::<T>::panels(packed.view(), count, length);
        let mut images = Array2::zeros((count, self.scaling.live.len()));
        let each = length as f64 * (1.0 + count as f64 / self.scaling.products.throughput());
        let cycles = images.ncols() as f64 * (each + count as f64);
        let height = length.div_ceil(length.div_ceil(DEPTH / 2));
        let bands = images.axis_chunks_iter_mut(Axis(1), width).enumerate();
        parallel::for_each(
            bands,
            cycles,
            |[buffer, sums]: &mut [Buffer; 2], (index, mut band)| {
                let lines = index * width..index * width + band.ncols();
                self.each_slab(
                    lines,
                    height,
                    |columns| self.map::<T>(columns),
                    buffer,
                    |slab| {
                        let stride = padded::<T>(slab.width);
                        let totals = sums.take::<f64>(count * stride);
                        if slab.rows.start == 0 {
                            totals.fill(0.0);
                        }
                        let (left, right) = (
                            left.skip(slab.rows.start),
                            Operand::columns(slab.values, slab.width, slab.width),
                        );
                        multiply(
                            left,
                            right,
                            slab.rows.len(),
                            Part::All,
                            Ahead::default(),
                            Accumulate { totals, stride },
                        );
                        if slab.rows.end == length {
                            for (image, totals) in
                                band.rows_mut().into_iter().zip(totals.chunks(stride))
                            {
                                let image = image.into_slice().expect("row-major");
                                for (columns, line) in slab.runs {
                                    image[*line..][..columns.len()]
                                        .copy_from_slice(&totals[columns.clone()]);
                                }
                            }
                        }
                    },
                )
            },
        )?;
        Ok(images)
    }
}

impl Transpose for DenseTranspose {
    fn gram_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (images, mut products) = (self.times(vectors)?, Array2::zeros(vectors.dim()));
        for lines in parallel::pieces(self.shape()[0], 3072) {
            let block = self.lines(lines.clone())?;
            multiply_add(1.0, images.slice(s![.., lines]), block.view(), products.view_mut())?;
        }
        Ok(products)
    }

    fn gram(self: Arc<Self>) -> Result<Array2<f64>> {
        self.exact_gram()?.map_or_else(|| self.rounded_gram(), Ok)
    }

    fn squares(&self) -> Option<&Array1<f64>> {
        None
    }

    fn times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        match self.scaling.products {
            Precision::Single => self.times_as::<f32>(vectors),
            Precision::Double => self.times_as::<f64>(vectors),
        }
    }
}

/// Centred and scaled rows of neighbouring columns, the first and last of which are live.
struct Slab<'a, T> {
    /// Packed rows, and then [`SLACK`].
    values: &'a [T],
    width: usize,
    rows: Range<usize>,
    /// Each run of live columns, with the place of its first among the lines that were asked for.
    runs: &'a [(Range<usize>, usize)],
}

impl<T: Real> Slab<'_, T> {
    /// Writes some of its `rows` as the columns of `out`, whose lines are `pitch` values apart.
    fn transpose_into(&self, rows: Range<usize>, out: &mut [T], pitch: usize) {
        let view = ArrayView2::from_shape((self.rows.len(), self.width), self.values);
        let transposed = Strided::from_view(view.expect("a full slab").reversed_axes());
        for (columns, line) in self.runs {
            transposed.copy_into(columns.clone(), rows.clone(), &mut out[line * pitch..], pitch);
        }
    }
}

type Map<T> = [Vec<T>; 3];

fn rounded<T: Real>(values: &[f64]) -> Vec<T> {
    let mut rounded = vec![T::zero(); values.len()];
    convert(values, &mut rounded);
    rounded
}

#[pulp::with_simd(standardize = arch())]
#[inline(always)]
fn standardize_with<'a, S: Simd, T: Real>(
    _simd: S,
    slab: &'a mut [T],
    map: &'a Map<T>,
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
