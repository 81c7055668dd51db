//! Merges blocks' means, and what their differences add to the products.
//!
//! Each block's products are about its own shift. Two rank-one corrections a block, applied in
//! batches, turn their sum into the products about the common mean.

use eigenpipe_runtime::Real;
use eigenpipe_simd::{arch, padded};
use pulp::Simd;

use super::centre::{Centred, Figure};
use crate::moments::Moments;

/// Pairs of vectors whose outer products are still to be added.
#[derive(Default)]
pub struct Corrections {
    pub left: Vec<f64>,
    pub right: Vec<f64>,
    pub count: usize,
}

/// Merges a block's per-column figures, and notes the corrections that its products need.
#[pulp::with_simd(add_figures = arch())]
#[inline(always)]
pub fn add_figures_with<'a, S: Simd, T: Real>(
    _simd: S,
    sums: &'a mut Moments,
    block: &'a Centred,
    corrections: &'a mut Corrections,
    _figures: std::marker::PhantomData<T>,
) {
    let width = sums.width();
    let [shift, minimum, maximum, residual, squares] =
        [Figure::Shift, Figure::Minimum, Figure::Maximum, Figure::Residual, Figure::Squares]
            .map(|figure| &block.figure::<T>(figure)[..width]);
    let weight = sums.weight + block.weight;
    let (ours, theirs) = (sums.weight / weight, block.weight / weight);
    let (between, per_weight) = (sums.weight * theirs, 1.0 / block.weight);

    let stride = padded::<f64>(width);
    let used = corrections.count * stride;
    let [left, right] = [&mut corrections.left, &mut corrections.right].map(|rows| {
        rows.resize(rows.len().max(used + 2 * stride), 0.0);
        rows[used..].split_at_mut(stride)
    });
    let (differences, residuals) = (&mut right.0[..width], &mut right.1[..width]);
    let (origin, offset) = (&mut sums.origin[..width], &mut sums.offset[..width]);
    for i in 0..width {
        residuals[i] = residual[i].widen();
        differences[i] = if between > 0.0 {
            (shift[i].widen() - origin[i]) + (residuals[i] * per_weight - offset[i])
        } else {
            0.0
        };
    }
    if theirs > ours {
        // The heavier side's origin is the nearer one.
        for i in 0..width {
            (origin[i], offset[i]) =
                (shift[i].widen(), residuals[i] * per_weight - ours * differences[i]);
        }
    } else {
        offset
            .iter_mut()
            .zip(&*differences)
            .for_each(|(offset, difference)| *offset += theirs * difference);
    }
    let measured = &block.absolute_deviation;
    for (i, deviation) in sums.absolute_deviation[..width].iter_mut().enumerate() {
        let own =
            if measured.is_empty() { maximum[i].widen() - minimum[i].widen() } else { measured[i] };
        *deviation = ours * *deviation + theirs * (own + 2.0 * ours * differences[i].abs());
    }
    for (low, value) in sums.minimum.iter_mut().zip(minimum) {
        *low = if value.widen() < *low { value.widen() } else { *low };
    }
    for (high, value) in sums.maximum.iter_mut().zip(maximum) {
        *high = if value.widen() > *high { value.widen() } else { *high };
    }
    if sums.comoments.is_some() {
        left.0
            .iter_mut()
            .zip(&*differences)
            .for_each(|(left, difference)| *left = between * difference);
        left.1
            .iter_mut()
            .zip(&*residuals)
            .for_each(|(left, residual)| *left = -per_weight * residual);
        // A block's variance is at least its squared range over twice its rows. Beside that, the
        // shift's own error rarely shows in a product.
        let unseen = (0.005 * T::epsilon().widen() * block.rows as f64).sqrt();
        let shows = (0..width).fold(false, |shows, i| {
            shows | (residuals[i].abs() > unseen * (maximum[i] - minimum[i]).widen())
        });
        corrections.count += 1 + usize::from(shows || block.weight != block.rows as f64);
    } else {
        for (i, sum) in sums.squares[..width].iter_mut().enumerate() {
            *sum += squares[i].widen() - per_weight * residuals[i] * residuals[i]
                + between * differences[i] * differences[i];
        }
    }
    sums.count += block.rows;
    sums.weight = weight;
    sums.concentration = ours * ours * sums.concentration + theirs * theirs * block.concentration;
}
