//! Shifts one block by its own mean while it is in cache, and packs it for multiplying.

use eigenpipe_runtime::Real;
use eigenpipe_simd::elementwise::{sum, sum_of_squares};
use eigenpipe_simd::{Buffer, DEPTH, Operand, Pair, Quad, Term, arch, padded, prefetch};
use pulp::Simd;

use crate::Result;
use crate::data::{Block, SLACK};
use crate::precision::Precision;

/// Rows that are swept across together, each a stream that the processor can prefetch.
const STREAMS: usize = 8;

/// The per-column figures of a block.
#[derive(Clone, Copy)]
pub enum Figure {
    /// What was subtracted: the mean, as nearly as the block's type holds it.
    Shift,
    Minimum,
    Maximum,
    /// `Σ w · (x − shift)`.
    Residual,
    /// `Σ w · (x − shift)²`, if the block was not packed.
    Squares,
}

/// What a block's panels hold.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// Whole numbers, two rows to a [`Pair`](eigenpipe_simd::Pair). The figures are `f32`.
    Pairs,
    /// The same, four rows to a [`Quad`](eigenpipe_simd::Quad).
    Quads,
    Single,
    #[default]
    Double,
}

impl Form {
    /// For `products` of this many columns, which are exact if the values `are_bytes`.
    pub fn fastest(products: Precision, are_bytes: bool, width: usize) -> Self {
        match (are_bytes && width > 32 && Pair::is_fast(), products) {
            (true, _) if Quad::is_fast() => Self::Quads,
            (true, _) => Self::Pairs,
            (false, Precision::Single) => Self::Single,
            (false, Precision::Double) => Self::Double,
        }
    }
}

#[derive(Default)]
pub struct Centred {
    pub rows: usize,
    pub weight: f64,
    /// Σw² / (Σw)².
    pub concentration: f64,
    /// Each column's, if some row has next to no weight. Otherwise the range bounds it well enough.
    pub absolute_deviation: Vec<f64>,
    pub form: Form,
    width: usize,
    figures: Buffer,
    /// `√w · (x − shift)`.
    panels: Buffer,
}

impl Centred {
    pub fn fill<T: Real>(&mut self, block: &Block<T>, width: usize, pack: bool) {
        (self.rows, self.width, self.form) =
            (block.rows, width, if T::IS_F32 { Form::Single } else { Form::Double });
        centre(self, block, pack);
    }

    /// For unweighted rows of 8-bit integers.
    pub fn fill_with_integers(&mut self, block: &Block<f32>, width: usize, form: Form) {
        (self.rows, self.width, self.form) = (block.rows, width, form);
        centre(self, block, true);
        self.interleave();
    }

    /// Takes a block that needs no centring. `write` gets the panels, and their capacity.
    pub fn fill_with_panels<T: Real>(
        &mut self,
        [rows, width]: [usize; 2],
        form: Form,
        write: impl FnOnce(&mut [T], usize) -> Result<()>,
    ) -> Result<()> {
        (self.rows, self.width, self.form) = (rows, width, form);
        let capacity = self.capacity();
        write(self.panels.take(padded::<T>(width) * capacity), capacity)?;
        if matches!(form, Form::Pairs | Form::Quads) {
            self.interleave();
        }
        Ok(())
    }

    fn interleave(&mut self) {
        let (capacity, rows, width) = (self.capacity(), self.rows, padded::<f32>(self.width));
        let panels = self.panels.take(width * capacity);
        let sums = &mut self.figures.take(5 * width)[Figure::Residual as usize * width..];
        match self.form {
            Form::Quads => interleave(panels, capacity, rows, [0, 8, 16, 24], sums),
            _ => interleave(panels, capacity, rows, [0, 16], sums),
        }
    }

    /// Vectors in a panel. The spare ones keep panels from falling on the same cache sets.
    fn capacity(&self) -> usize {
        self.rows + 3
    }

    pub fn figure<T: Real>(&self, figure: Figure) -> &[T] {
        &self.figures.view()[figure as usize * padded::<T>(self.width)..][..self.width]
    }

    pub fn operand<T: Term>(&self) -> Operand<'_, T> {
        Operand::panels(self.panels.view(), self.width, self.capacity())
    }
}

#[pulp::with_simd(centre = arch())]
#[inline(always)]
fn centre_with<'a, S: Simd, T: Real>(
    simd: S,
    centred: &'a mut Centred,
    block: &'a Block<'a, T>,
    pack: bool,
) {
    let (width, capacity, form) = (centred.width, centred.capacity(), centred.form);
    assert!(block.values.len() >= block.rows * width + SLACK);
    let sweeps =
        Sweeps::<S, T> { simd, values: block.values, rows: block.rows, width, capacity, form };
    let vectors = width.div_ceil(T::lanes::<S>());
    let (figures, panels) = (
        centred.figures.take(5 * vectors),
        centred.panels.take(if pack { vectors * capacity } else { 0 }),
    );
    centred.absolute_deviation.clear();
    centred.concentration = 1.0 / block.rows as f64;
    let Some(weights) = block.weights else {
        centred.weight = block.rows as f64;
        return sweeps.run::<false>(&[], centred.weight, figures, panels);
    };
    let mut roots = [T::zero(); DEPTH];
    for (root, weight) in roots.iter_mut().zip(weights) {
        *root = T::of(*weight).sqrt();
    }
    centred.weight = sum(simd, weights);
    sweeps.run::<true>(&roots, centred.weight, figures, panels);
    let total = centred.weight;
    if total > 1e-150 {
        centred.concentration = sum_of_squares(simd, weights) / (total * total);
    }
    if weights.iter().fold(false, |light, &weight| light | (weight < 1e-10 * total)) {
        let shift = bytemuck::cast_slice::<_, T>(figures);
        centred.absolute_deviation.resize(width, 0.0);
        for (row, weight) in block.values.chunks_exact(width).zip(weights) {
            let fraction = weight / total;
            for ((sum, &value), &shift) in centred.absolute_deviation.iter_mut().zip(row).zip(shift)
            {
                *sum += fraction * (value - shift).abs().widen();
            }
        }
    }
}

/// Adding this to a small whole number leaves it, in two's complement, in the low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Packs each `N` of a panel's `rows` of whole numbers into one, in place, at these bit `shifts`.
/// Each column's sum goes to `sums`.
#[pulp::with_simd(interleave = arch())]
#[inline(always)]
fn interleave_with<'a, S: Simd, const N: usize>(
    simd: S,
    panels: &'a mut [f32],
    capacity: usize,
    rows: usize,
    shifts: [u32; N],
    sums: &'a mut [f32],
) {
    let (rounder, mask) = (simd.splat_f32s(ROUNDER), simd.splat_u32s((1 << (32 / N)) - 1));
    let [panels, sums] = [panels, sums].map(bytemuck::cast_slice_mut::<_, S::f32s>);
    for (panel, sum) in panels.chunks_exact_mut(capacity).zip(sums) {
        let mut totals = [simd.splat_f32s(0.0); N];
        panel[rows..].fill(simd.splat_f32s(0.0));
        for term in 0..rows.div_ceil(N) {
            let mut packed = simd.splat_u32s(0);
            for ((&row, shift), total) in panel[N * term..][..N].iter().zip(shifts).zip(&mut totals)
            {
                *total = simd.add_f32s(*total, row);
                let bits = simd.and_u32s(bytemuck::cast(simd.add_f32s(row, rounder)), mask);
                packed =
                    simd.or_u32s(packed, simd.wrapping_dyn_shl_u32s(bits, simd.splat_u32s(shift)));
            }
            panel[term] = bytemuck::cast(packed);
        }
        *sum = totals[0];
        for total in &totals[1..] {
            *sum = simd.add_f32s(*sum, *total);
        }
    }
}

#[derive(Clone, Copy)]
struct Sweeps<'a, S, T> {
    simd: S,
    values: &'a [T],
    rows: usize,
    width: usize,
    capacity: usize,
    form: Form,
}

impl<S: Simd, T: Real> Sweeps<'_, S, T> {
    /// The last vector of a row runs into the next row; those lanes are never looked at.
    #[inline(always)]
    fn load(self, row: usize, vector: usize) -> T::Vector<S> {
        // SAFETY: callers pass a row and a vector of the block, so the read ends less than one
        // vector past it, and `centre_with` checked that there is that much slack.
        unsafe {
            self.values
                .as_ptr()
                .add(row * self.width + vector * T::lanes::<S>())
                .cast::<T::Vector<S>>()
                .read_unaligned()
        }
    }

    #[inline(always)]
    fn run<const WEIGHTED: bool>(
        self,
        roots: &[T],
        weight: f64,
        figures: &mut [T::Vector<S>],
        panels: &mut [T::Vector<S>],
    ) {
        let simd = self.simd;
        let vectors = self.width.div_ceil(T::lanes::<S>());
        let (shift, rest) = figures.split_at_mut(vectors);
        let (minimum, rest) = rest.split_at_mut(vectors);
        let (maximum, rest) = rest.split_at_mut(vectors);
        let (residual, squares) = rest.split_at_mut(vectors);
        let zero = T::splat(simd, T::zero());
        shift.fill(zero);
        minimum.fill(T::splat(simd, T::infinity()));
        maximum.fill(T::splat(simd, T::neg_infinity()));
        residual.fill(zero);
        squares.fill(zero);

        let whole = self.rows / STREAMS * STREAMS;
        for first in (0..whole).step_by(STREAMS) {
            self.measure::<STREAMS, WEIGHTED>(first, roots, shift, minimum, maximum);
        }
        for row in whole..self.rows {
            self.measure::<1, WEIGHTED>(row, roots, shift, minimum, maximum);
        }
        let fraction = T::splat(simd, T::of(1.0 / weight));
        for vector in 0..vectors {
            // Clamped, so that a constant column centres to exactly 0.
            let mut mean = T::vmul(simd, shift[vector], fraction);
            if matches!(self.form, Form::Pairs | Form::Quads) {
                let rounder = T::splat(simd, T::of(ROUNDER.into()));
                mean = T::vsub(simd, T::vadd(simd, mean, rounder), rounder);
            }
            if self.form == Form::Quads {
                // Every deviation must fit a signed byte.
                let least = T::vsub(simd, maximum[vector], T::splat(simd, T::of(127.0)));
                let most = T::vadd(simd, minimum[vector], T::splat(simd, T::of(128.0)));
                mean = T::vmin(simd, T::vmax(simd, mean, least), most);
            }
            shift[vector] = T::vmin(simd, T::vmax(simd, mean, minimum[vector]), maximum[vector]);
        }
        for first in (0..whole).step_by(STREAMS) {
            self.subtract::<STREAMS, WEIGHTED>(first, roots, shift, residual, squares, panels);
        }
        for row in whole..self.rows {
            self.subtract::<1, WEIGHTED>(row, roots, shift, residual, squares, panels);
        }
    }

    #[inline(always)]
    fn measure<const ROWS: usize, const WEIGHTED: bool>(
        self,
        first: usize,
        roots: &[T],
        sums: &mut [T::Vector<S>],
        minimum: &mut [T::Vector<S>],
        maximum: &mut [T::Vector<S>],
    ) {
        let simd = self.simd;
        let mut weights = [T::splat(simd, T::one()); ROWS];
        if WEIGHTED {
            for (weight, &root) in weights.iter_mut().zip(&roots[first..first + ROWS]) {
                *weight = T::splat(simd, root * root);
            }
        }
        for (vector, ((sum, minimum), maximum)) in
            sums.iter_mut().zip(minimum).zip(maximum).enumerate()
        {
            let (mut total, mut low, mut high) = (T::splat(simd, T::zero()), *minimum, *maximum);
            for (row, &weight) in weights.iter().enumerate() {
                let value = self.load(first + row, vector);
                total = if WEIGHTED {
                    T::vfma(simd, value, weight, total)
                } else {
                    T::vadd(simd, total, value)
                };
                (low, high) = (T::vmin(simd, low, value), T::vmax(simd, high, value));
            }
            (*sum, *minimum, *maximum) = (T::vadd(simd, *sum, total), low, high);
        }
    }

    #[inline(always)]
    fn subtract<const ROWS: usize, const WEIGHTED: bool>(
        self,
        first: usize,
        roots: &[T],
        shift: &[T::Vector<S>],
        residual: &mut [T::Vector<S>],
        squares: &mut [T::Vector<S>],
        panels: &mut [T::Vector<S>],
    ) {
        let simd = self.simd;
        let zero = T::splat(simd, T::zero());
        let mut factors = [zero; ROWS];
        if WEIGHTED {
            for (factor, &root) in factors.iter_mut().zip(&roots[first..first + ROWS]) {
                *factor = T::splat(simd, root);
            }
        }
        for (vector, (&shift, residual)) in shift.iter().zip(residual).enumerate() {
            let (mut deviations, mut total) = ([zero; ROWS], zero);
            for (row, (deviation, &factor)) in deviations.iter_mut().zip(&factors).enumerate() {
                *deviation = T::vsub(simd, self.load(first + row, vector), shift);
                if WEIGHTED {
                    *deviation = T::vmul(simd, *deviation, factor);
                    total = T::vfma(simd, *deviation, factor, total);
                } else {
                    total = T::vadd(simd, total, *deviation);
                }
            }
            *residual = T::vadd(simd, *residual, total);
            if panels.is_empty() {
                // With no product to hide behind, the next block is fetched from here.
                let next = (self.rows + first) * self.width + vector * ROWS * T::lanes::<S>();
                for line in (0..ROWS * size_of::<T::Vector<S>>()).step_by(64) {
                    prefetch(self.values.as_ptr().wrapping_add(next).addr() + line);
                }
                let mut total = zero;
                for deviation in deviations {
                    total = T::vfma(simd, deviation, deviation, total);
                }
                squares[vector] = T::vadd(simd, squares[vector], total);
            } else {
                panels[vector * self.capacity + first..][..ROWS].copy_from_slice(&deviations);
            }
        }
    }
}
