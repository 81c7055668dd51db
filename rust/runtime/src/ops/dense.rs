//! `(x - center) @ matrix + offset`, with the matrix packed once.

mod narrow;

use narrow::Narrow;
use pulp::Simd;

use super::{Work, rounded_center};
use crate::{Fused, Matrix};
use eigenpipe_simd::elementwise::{all_finite, load, store, subtract};
use eigenpipe_simd::{
    self as kernels, Ahead, Buffer, DEPTH, Operand, Part, Real, SLAB_STRIDE, Slabs, Store, arch,
};

/// Many outputs are summed this many at a time, so that the sums stay in cache.
const BAND: usize = 288;
/// With more, a row's multiplications outweigh what grouping saves.
const MOST_GROUPED_INPUTS: usize = 24;

pub struct Dense<T> {
    inputs: usize,
    outputs: usize,
    center: Vec<T>,
    weights: Buffer,
    /// Padded to whole vectors.
    offset: Vec<T>,
    /// Where the outputs fill half a vector or less: the same map, for several rows side by side.
    grouped: Option<Box<Self>>,
    /// The last outputs, or all, where they are too few for a vector and the inputs are many.
    narrow: Option<Narrow<T>>,
}

impl<T: Real> Dense<T> {
    pub fn new(map: &Fused, matrix: &Matrix) -> Self {
        let (inputs, outputs) = (matrix.rows(), matrix.columns());
        if narrow::IS_BUILT && outputs <= narrow::MOST_OUTPUTS && inputs > MOST_GROUPED_INPUTS {
            let (center, offset) = rounded_center::<T>(map);
            let offset: Vec<T> = offset.into_iter().map(T::of).collect();
            let (narrow, weights) =
                (Some(Narrow::new(&center, matrix, offset.clone())), Buffer::default());
            return Self { inputs, outputs, center, weights, offset, grouped: None, narrow };
        }
        let (lanes, spare) = (kernels::lanes::<T>(), outputs % kernels::lanes::<T>());
        if narrow::IS_BUILT
            && spare > 0
            && 3 * spare < lanes
            && inputs >= 16 * lanes
            && outputs <= 2 * BAND
        {
            let mut dense = Self::side_by_side(map, matrix, 1);
            dense.narrow = Some(Narrow::new(&dense.center, matrix, vec![T::zero(); spare]));
            return dense;
        }
        let group = lanes / matrix.columns();
        let pays = group > 1 && matrix.rows() <= MOST_GROUPED_INPUTS;
        let grouped = pays.then(|| Box::new(Self::side_by_side(map, matrix, group.min(8))));
        Self { grouped, ..Self::side_by_side(map, matrix, 1) }
    }

    /// The block-diagonal map of `group` rows at once. Its zeros leave every sum's bits as they are.
    fn side_by_side(map: &Fused, matrix: &Matrix, group: usize) -> Self {
        let (height, width) = (matrix.rows(), matrix.columns());
        let (inputs, outputs) = (group * height, group * width);
        let (center, offset) = rounded_center(map);
        let mut offset: Vec<T> = offset.repeat(group).into_iter().map(T::of).collect();
        offset.resize(kernels::padded::<T>(outputs), T::zero());
        let weights = kernels::pack_panels(inputs, outputs, |input, output| match group {
            1 => weight(matrix.at(input, output)),
            _ if input / height == output / width => {
                weight(matrix.at(input % height, output % width))
            }
            _ => T::zero(),
        });
        Self { inputs, outputs, center, weights, offset, grouped: None, narrow: None }
    }

    #[inline(always)]
    fn narrow(&self) -> Option<&Narrow<T>> {
        self.narrow.as_ref().filter(|_| narrow::IS_BUILT)
    }

    #[inline]
    pub fn apply(&self, rows: usize, values: &[T], out: &mut [T], ahead: Ahead, work: &mut Work) {
        if let Some(narrow) = self.narrow().filter(|own| own.outputs() == self.outputs) {
            return narrow.apply(values, out, self.outputs);
        }
        let Some(grouped) = self.grouped.as_ref().filter(|_| rows >= 64) else {
            return self.apply_each(rows, values, out, ahead, work);
        };
        // Room for either way, so that a projector's rehearsal covers both.
        work.sums.take::<T>(rows * self.offset.len());
        let groups = values.len() / grouped.inputs;
        let (first, filled) = (groups * grouped.inputs, groups * grouped.outputs);
        grouped.apply_each(groups, &values[..first], &mut out[..filled], ahead, work);
        // Zero times NaN or infinity spoils the neighbours of a bad row, so then all are redone.
        let (first, filled) = if all_finite(&out[..filled]) { (first, filled) } else { (0, 0) };
        self.apply_each(
            rows - first / self.inputs,
            &values[first..],
            &mut out[filled..],
            Ahead::default(),
            work,
        );
    }

    #[inline]
    fn apply_each(&self, rows: usize, values: &[T], out: &mut [T], ahead: Ahead, work: &mut Work) {
        let tiled = self.outputs - self.narrow().map_or(0, Narrow::outputs);
        let weights = Operand::panels(self.weights.view(), tiled, self.inputs);
        let finish = |sums: &mut [T], out| {
            if let Some(narrow) = self.narrow() {
                narrow.apply(values, &mut sums[tiled..], self.offset.len());
            }
            unpad(sums, &self.offset, self.outputs, out);
        };
        if self.inputs > DEPTH && rows >= 3 {
            let sums = work.sums.take::<T>(rows * self.offset.len());
            let slabs = Slabs { values, center: &self.center[..self.inputs], ahead };
            slabs.project(weights, work.centred.take(rows * SLAB_STRIDE), sums);
            return finish(sums, out);
        }
        let centred = work.centred.take(values.len());
        subtract(values, &self.center, centred);
        let left = Operand::rows(centred, rows, self.inputs);
        let multiply = |right, ahead, sums: &mut [T], stride| {
            let sink = Store { values: sums, stride, resume: false };
            kernels::multiply(left, right, self.inputs, Part::All, ahead, sink);
        };
        if self.outputs <= 2 * BAND {
            let sums = work.sums.take::<T>(rows * self.offset.len());
            multiply(weights, ahead, sums, self.offset.len());
            return finish(sums, out);
        }
        let (sums, bands) = (work.sums.take::<T>(rows * BAND), self.outputs.div_ceil(BAND));
        for (index, offset) in self.offset[..self.outputs].chunks(BAND).enumerate() {
            let first = index * BAND;
            multiply(
                weights.lines(first..first + offset.len()),
                ahead.share(index, bands),
                sums,
                BAND,
            );
            place(sums, BAND, offset, &mut out[first..], self.outputs);
        }
    }
}

/// Subnormal weights are rounding noise, and slow on some processors.
fn weight<T: Real>(value: f64) -> T {
    Some(T::of(value)).filter(|weight| !weight.is_subnormal()).unwrap_or(T::zero())
}

/// Adds the offset to rows of sums that are `stride` apart, and writes them `width` apart.
#[pulp::with_simd(place = arch())]
#[inline(always)]
fn place_with<'a, S: Simd, T: Real>(
    _simd: S,
    sums: &'a [T],
    stride: usize,
    offset: &'a [T],
    out: &'a mut [T],
    width: usize,
) {
    for (sums, out) in sums.chunks(stride).zip(out.chunks_mut(width)) {
        for ((out, &sum), &offset) in out.iter_mut().zip(sums).zip(offset) {
            *out = sum + offset;
        }
    }
}

/// Adds the offset and closes the gaps between rows. What a row's last vector spills, the next
/// row overwrites.
#[pulp::with_simd(unpad = arch())]
#[inline(always)]
fn unpad_with<'a, S: Simd, T: Real>(
    simd: S,
    sums: &'a [T],
    offset: &'a [T],
    width: usize,
    out: &'a mut [T],
) {
    let lanes = T::lanes::<S>();
    let (stride, sums) = (offset.len(), bytemuck::cast_slice::<T, T::Vector<S>>(sums));
    let vectors = stride / lanes;
    let (mut from, mut to) = (0, 0);
    // Until the last rows, there is room to write whole vectors.
    while let Some(out) = out.get_mut(to..to + stride) {
        let parts = out.chunks_exact_mut(lanes).zip(offset.chunks_exact(lanes));
        for ((out, offset), &sum) in parts.zip(&sums[from..from + vectors]) {
            store::<S, T>(out, T::vadd(simd, sum, load::<S, T>(offset)));
        }
        (from, to) = (from + vectors, to + width);
    }
    place_with(simd, bytemuck::cast_slice(&sums[from..]), stride, offset, &mut out[to..], width);
}
