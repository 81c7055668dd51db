//! The one pass over the whitened rows that each iteration of ICA makes.
//!
//! It works in `f32`: white values are near 1, and the sampling error of a rotation is far above
//! their rounding. The rotation itself stays in `f64`, so the sources are as white as the input.

use std::ops::Range;

use eigenpipe_simd::transcendental::{exp_negative, ln_1p_positive};
use eigenpipe_simd::{self as kernels, Accumulate, Ahead, Buffer, Operand, Part, Store, arch};
use ndarray::{Array1, Array2, s};
use pulp::Simd;

use crate::data::{Reader, Rows};
use crate::{Result, memory, parallel};

/// Rows in one task, and in one sweep through the cache.
const SEGMENT_ROWS: usize = 2048;
const BLOCK_ROWS: usize = 128;
/// Whitened rows up to this many values are kept between passes, whatever the input's size.
const SMALL: usize = 1 << 26;
/// Only a row of negligible weight can be further out, and it must not overflow.
const FARTHEST: f64 = 1e15;

/// Weighted means over the rows, for the sources `y` of one rotation.
pub struct Expectations {
    /// `tanh(yᵢ) · yⱼ`.
    pub products: Array2<f64>,
    /// `tanh′(yᵢ)`.
    pub slopes: Array1<f64>,
    /// `ln(2 cosh(yᵢ))`, or zeros if it was not asked for.
    pub contrasts: Array1<f64>,
}

/// Rows padded with zeros to whole vectors.
#[derive(Default)]
struct Segment {
    values: Vec<f32>,
    weights: Vec<f32>,
    is_weighted: bool,
}

#[derive(Default)]
struct Workspace {
    reader: Reader,
    segment: Segment,
    buffers: [Buffer; 3],
}

pub struct Whitened {
    rows: Rows,
    stride: usize,
    /// Empty if the rows are whitened afresh in each pass, which gives bitwise identical results.
    held: Vec<Segment>,
}

impl Whitened {
    /// `rows` are white, and were made from `inputs` columns.
    pub fn new(rows: Rows, inputs: usize) -> Result<Self> {
        let stride = kernels::padded::<f32>(rows.width());
        let mut whitened = Self { rows, stride, held: Vec::new() };
        let values = whitened.rows.count() * stride;
        if (values <= SMALL || 4 * stride <= inputs) && memory::fits(values as f64 / 2.0) {
            let mut held: Vec<_> = whitened.ranges().map(|_| Segment::default()).collect();
            parallel::for_each(
                held.iter_mut().zip(whitened.ranges()),
                values as f64 * inputs as f64 / 4.0,
                |reader, (segment, range)| whitened.read(range, reader, segment),
            )?;
            whitened.held = held;
        }
        Ok(whitened)
    }

    pub fn width(&self) -> usize {
        self.rows.width()
    }

    fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send + use<> {
        parallel::pieces(self.rows.source.n_rows(), SEGMENT_ROWS)
    }

    fn read(&self, range: Range<usize>, reader: &mut Reader, segment: &mut Segment) -> Result<()> {
        let block = self.rows.read::<f64>(range, reader)?;
        segment.values.resize(block.rows * self.stride, 0.0);
        let rows = block.values.chunks_exact(self.width());
        for (single, row) in segment.values.chunks_exact_mut(self.stride).zip(rows) {
            for (single, value) in single.iter_mut().zip(row) {
                *single = value.clamp(-FARTHEST, FARTHEST) as f32;
            }
        }
        segment.is_weighted = block.weights.is_some();
        segment.weights =
            (0..block.rows).map(|row| block.weights.map_or(1.0, |all| all[row] as f32)).collect();
        Ok(())
    }

    /// The moments of the sources `rotation @ row`.
    pub fn moments(&self, rotation: &Array2<f64>, with_contrasts: bool) -> Result<Expectations> {
        let width = self.width();
        let packed = kernels::pack_panels(width, width, |k, source| rotation[(source, k)] as f32);
        let task = |workspace: &mut Workspace, (index, range)| {
            let Workspace { reader, segment, buffers } = workspace;
            let segment: &Segment = match self.held.get(index) {
                Some(held) => held,
                None => self.read(range, reader, segment).map(|()| &*segment)?,
            };
            let sums = self.sums(segment, packed.view(), with_contrasts, buffers);
            Ok((sums, segment.weights.iter().copied().map(f64::from).sum::<f64>()))
        };
        let cycles = (self.rows.count() * self.stride) as f64 * (width as f64 / 8.0 + 2.0);
        let merge = |total: &mut (Array2<f64>, f64), (sums, weight)| {
            total.0 += &sums;
            total.1 += weight;
        };
        let (sums, weight) = parallel::reduce(self.ranges().enumerate(), cycles, task, merge)?
            .expect("there are rows");
        let means = sums.slice(s![.., ..width]).mapv(|sum| sum / weight);
        Ok(Expectations {
            products: means.slice(s![..width, ..]).to_owned(),
            slopes: 1.0 - &means.row(width),
            contrasts: means.row(width + 1).to_owned(),
        })
    }

    /// Weighted sums: the products, then a row for `tanh²` and a row for the contrasts.
    fn sums(
        &self,
        segment: &Segment,
        rotation: &[f32],
        with_contrasts: bool,
        buffers: &mut [Buffer; 3],
    ) -> Array2<f64> {
        let (width, stride) = (self.width(), self.stride);
        let mut sums = Array2::zeros((width + 2, stride));
        let totals = sums.as_slice_mut().expect("row-major");
        let blocks = segment.values.chunks(BLOCK_ROWS * stride);
        for (values, weights) in blocks.zip(segment.weights.chunks(BLOCK_ROWS)) {
            let rows = weights.len();
            let [sources, bent, spare] = buffers.each_mut().map(|buffer| buffer.take(values.len()));
            kernels::multiply(
                Operand::rows(values, rows, stride),
                Operand::panels(rotation, width, width),
                width,
                Part::All,
                Ahead::default(),
                Store { values: sources, stride, resume: false },
            );
            let mut add = |row: usize, left: Operand<f32>, right: &[f32]| {
                let sink = Accumulate { totals: &mut totals[row * stride..], stride };
                let right = Operand::columns(right, width, stride);
                kernels::multiply(left, right, rows, Part::All, Ahead::default(), sink);
            };
            hyperbolic_tangents(sources, bent, spare);
            add(width, Operand::rows(weights, 1, rows), spare);
            if with_contrasts {
                log_cosh(sources, spare);
                add(width + 1, Operand::rows(weights, 1, rows), spare);
            }
            if segment.is_weighted {
                for (row, weight) in bent.chunks_exact_mut(stride).zip(weights) {
                    row.iter_mut().for_each(|value| *value *= weight);
                }
            }
            add(0, Operand::columns(bent, width, stride), sources);
        }
        sums
    }
}

#[pulp::with_simd(hyperbolic_tangents = arch())]
#[inline(always)]
fn hyperbolic_tangents_with<'a, S: Simd>(
    simd: S,
    values: &'a [f32],
    tangents: &'a mut [f32],
    squares: &'a mut [f32],
) {
    for ((&value, tangent), square) in values.iter().zip(tangents).zip(squares) {
        // Beyond 10 the tangent rounds to 1 in any case.
        let decay = exp_negative(simd, if value.abs() < 10.0 { -2.0 * value.abs() } else { -20.0 });
        *tangent = ((1.0 - decay) / (1.0 + decay)).copysign(value);
        *square = *tangent * *tangent;
    }
}

#[pulp::with_simd(log_cosh = arch())]
#[inline(always)]
fn log_cosh_with<'a, S: Simd>(simd: S, values: &'a [f32], out: &'a mut [f32]) {
    for (&value, out) in values.iter().zip(out) {
        // The cap keeps the logarithm's series clear of slow subnormal numbers.
        let decay = exp_negative(simd, if value.abs() < 10.0 { -2.0 * value.abs() } else { -20.0 });
        *out = value.abs() + ln_1p_positive(simd, decay);
    }
}
