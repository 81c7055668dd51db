//! The transpose of a dense data matrix, as a source whose rows are the live columns.

mod byte_gram;

use std::ops::Range;
use std::sync::Arc;

use eigenpipe_runtime::Real;
use eigenpipe_simd::{
    Accumulate, Ahead, Buffer, DEPTH, Operand, Part, arch, multiply, pack_panels, padded,
};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use pulp::Simd;

use super::Transpose;
use super::scaling::{Scaling, second_moments};
use crate::data::{Floats, SLACK, Source, Strided, either_float};
use crate::linalg::multiply_add;
use crate::precision::Precision;
use crate::{Result, memory, parallel};

/// Rows that are copied and then centred while they are in L1.
const HEIGHT: usize = 32;

/// It is computed block by block.
pub struct DenseTranspose {
    source: Arc<dyn Source>,
    roots: Vec<(usize, f64)>,
    scaling: Scaling,
    holds_bytes: bool,
}

impl DenseTranspose {
    pub fn new(scaling: &Scaling) -> Result<Self> {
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
        Ok(Self { source, roots: scaling.roots()?, scaling: scaling.clone(), holds_bytes: false })
    }

    /// The live columns of unweighted 8-bit rows, neither centred nor scaled.
    pub fn of_bytes(scaling: &Scaling) -> Result<Self> {
        let mut raw = Self { holds_bytes: true, ..Self::new(scaling)? };
        raw.scaling.center.fill(0.0);
        raw.scaling.scale.fill(1.0);
        raw.scaling.offset.fill(0.0);
        Ok(raw)
    }

    /// Visits the live columns `lines` in slabs of at most `height` rows, before they are transposed.
    fn each_slab<T: Real>(
        &self,
        lines: Range<usize>,
        height: usize,
        buffer: &mut Buffer,
        mut visit: impl FnMut(Slab<T>),
    ) -> Result<()> {
        let Scaling { center, scale, offset, .. } = &self.scaling;
        let mut line = lines.start;
        while line < lines.end {
            // Live columns that lie close together are read as one slab.
            let first = self.scaling.live[line];
            let live = &self.scaling.live[line..lines.end];
            let live = &live[..live.partition_point(|&column| column < first + 512)];
            let columns = first..live[live.len() - 1] + 1;
            let width = columns.len();
            let map = [center, scale, offset].map(|values| {
                values[columns.clone()].iter().copied().map(T::of).collect::<Vec<T>>()
            });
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
                visit(Slab { values, width, rows, live, line: line - lines.start });
            }
            line += live.len();
        }
        Ok(())
    }

    fn copy_as<T: Real>(&self, lines: Range<usize>, out: &mut [T]) -> Result<()> {
        let count = self.roots.len();
        self.each_slab::<T>(lines, HEIGHT, &mut Buffer::default(), |slab| {
            let view = ArrayView2::from_shape((slab.rows.len(), slab.width), slab.values);
            let transposed = Strided::from_view(view.expect("a full slab").reversed_axes());
            for (columns, line) in slab.runs() {
                let out = &mut out[line * count + slab.rows.start..];
                transposed.copy_into(columns, 0..slab.rows.len(), out, count);
            }
        })
    }

    /// No slab is transposed for this.
    fn times_as<T: Real>(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        const WIDTH: usize = 192;
        let (count, length) = vectors.dim();
        let packed = pack_panels(length, count, |row, vector| T::of(vectors[(vector, row)]));
        let left = Operand::<T>::panels(packed.view(), count, length);
        let mut images = Array2::zeros((count, self.scaling.live.len()));
        let cycles = (images.len() * length) as f64 / self.scaling.products.throughput();
        let height = length.div_ceil(length.div_ceil(DEPTH / 2));
        let bands = images.axis_chunks_iter_mut(Axis(1), WIDTH).enumerate();
        parallel::for_each(
            bands,
            cycles,
            |[buffer, sums]: &mut [Buffer; 2], (index, mut band)| {
                let lines = index * WIDTH..index * WIDTH + band.ncols();
                self.each_slab::<T>(lines, height, buffer, |slab| {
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
                        let totals =
                            ArrayView2::from_shape((count, stride), totals).expect("whole rows");
                        for (columns, line) in slab.runs() {
                            band.slice_mut(s![.., line..line + columns.len()])
                                .assign(&totals.slice(s![.., columns]));
                        }
                    }
                })
            },
        )?;
        Ok(images)
    }
}

impl Transpose for DenseTranspose {
    fn gram_times(&self, vectors: ArrayView2<f64>) -> Result<Array2<f64>> {
        let (images, mut products) = (self.times(vectors)?, Array2::zeros(vectors.dim()));
        for lines in parallel::pieces(self.n_rows(), 16 * self.copy_height()) {
            let mut block = Array2::zeros((lines.len(), self.n_columns()));
            self.copy_as(lines.clone(), block.as_slice_mut().expect("row-major"))?;
            multiply_add(1.0, images.slice(s![.., lines]), block.view(), products.view_mut())?;
        }
        Ok(products)
    }

    fn gram(self: Arc<Self>) -> Result<Array2<f64>> {
        let exact = byte_gram::byte_gram(&self.scaling)?;
        exact.map_or_else(|| second_moments(self.clone(), self.scaling.products), Ok)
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
    live: &'a [usize],
    /// The place of its first column among the lines that were asked for.
    line: usize,
}

impl<T> Slab<'_, T> {
    /// Each run of live columns in the slab, with the place of its first among the lines.
    fn runs(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.live.chunk_by(|a, b| a + 1 == *b).scan(self.line, |line, run| {
            let first = run[0] - self.live[0];
            Some((first..first + run.len(), std::mem::replace(line, *line + run.len())))
        })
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

impl Source for DenseTranspose {
    fn n_rows(&self) -> usize {
        self.scaling.live.len()
    }

    fn n_columns(&self) -> usize {
        self.roots.len()
    }

    fn precision(&self) -> Precision {
        self.scaling.products
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        assert_eq!(columns, 0..self.n_columns(), "only whole rows are read");
        either_float!(out, out => self.copy_as(rows, out))
    }

    fn holds_bytes(&self) -> bool {
        self.holds_bytes
    }

    fn copy_height(&self) -> usize {
        192
    }

    fn splits_by_column(&self) -> bool {
        false
    }
}
