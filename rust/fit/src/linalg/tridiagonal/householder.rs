//! Householder reduction of a symmetric matrix to tridiagonal form.
//!
//! Each step sweeps the remaining triangle once, finishing the previous step's update while it
//! multiplies by its own reflector. Unlike LAPACK's, that sweep is shared between threads. While the
//! triangle is too large for the cache, the updates are [`Deferred`] instead.

use eigenpipe_runtime::Real;
use eigenpipe_simd::elementwise::{convert, dot, sum_of_squares};
use eigenpipe_simd::{Ahead, Buffer, arch, has_32_registers, lanes};
use ndarray::Array2;
use pulp::Simd;

use super::deferred::{Deferred, ROWS, multiply_band};
use super::eigenpairs::Tridiagonal;
use crate::Result;
use crate::parallel::{self, Affinity};

/// The size of a triangle up to which updating it at every step is the quicker way.
const CACHED_BYTES: usize = 2 << 20;

/// A symmetric matrix as `Q T Qᵀ`, where `Q` is a product of reflectors `I − factor · v vᵀ`.
pub struct Tridiagonalization {
    pub tridiagonal: Tridiagonal,
    /// Row `i` holds reflector `i` to the right of the diagonal.
    pub reflectors: Array2<f64>,
    pub factors: Vec<f64>,
}

/// Every `count`-th band of rows, each from its square on the diagonal to the right edge.
#[derive(Default)]
struct Partition {
    entries: Buffer,
    /// The first row of each band, and where its entries start.
    bands: Vec<(usize, usize)>,
    /// Its part of the product with the reflector.
    product: Buffer,
}

/// The vectors of one step. The matrix still lacks the update `− v wᵀ − w vᵀ`.
struct Vectors<'a, T> {
    v: &'a [T],
    w: &'a [T],
    reflector: &'a [T],
    /// Rows before this one are finished.
    first: usize,
    band: usize,
}

impl Tridiagonalization {
    /// Reduces, in `T`, `scale` times the matrix whose upper triangle is given.
    pub fn new<T: Real>(mut matrix: Array2<f64>, scale: f64) -> Result<Self> {
        let (size, band) = (matrix.nrows(), lanes::<T>().max(ROWS));
        let width = size.next_multiple_of(band);
        let count = match size * size_of::<T>() {
            ..3072 => 1,
            bytes => (bytes / 2048 * 2).min(16),
        };
        let is_large = |step: usize| (size - step).pow(2) * size_of::<T>() / 2 > CACHED_BYTES;
        let mut partitions: Vec<Partition> = (0..count).map(|_| Partition::default()).collect();
        parallel::for_each(
            partitions.iter_mut().enumerate(),
            (size * size) as f64,
            |(): &mut (), (index, partition)| {
                partition.fill::<T>(
                    &matrix,
                    scale,
                    (index * band..size).step_by(count * band),
                    band,
                );
                Ok(())
            },
        )?;

        let [mut diagonal, mut off_diagonal, mut factors] = [(); 3].map(|()| vec![0.0; size]);
        let mut buffers: [Buffer; 4] = Default::default();
        let [mut v, w, mut reflector, spare] =
            buffers.each_mut().map(|buffer| buffer.take::<T>(width));
        let mut affinity = Affinity::new(count);
        let mut deferred = is_large(0).then(Deferred::default);
        for (step, mut kept) in matrix.rows_mut().into_iter().enumerate() {
            let partition = &partitions[step / band % count];
            let (top, start) = partition.bands[step / band / count];
            let mut row = &partition.entries.view::<T>()[start + (step - top) * (width - top)..]
                [..width - top];
            if let Some(deferred) = &mut deferred {
                deferred.push([v, w], top);
                spare[top..].copy_from_slice(row);
                deferred.update(step, 1, top, &mut spare[top..], Ahead::default());
                row = &spare[top..];
            }
            let kept = &mut kept.as_slice_mut().expect("row-major")[step..];
            (diagonal[step], off_diagonal[step], factors[step]) = start_step(
                &row[step - top..],
                &v[step..],
                &w[step..],
                &mut reflector[step..],
                kept,
            );
            (v[step], w[step]) = (T::zero(), T::zero());
            if step + 1 == size {
                break;
            }
            let vectors = Vectors { v, w, reflector, first: step + 1, band };
            // The helpers are already awake from the last step, so less work repays sharing.
            let cycles = ((size - step).pow(2) * size_of::<T>()) as f64 / 2.0;
            affinity.for_each(&mut partitions, cycles, |index, partition| match &deferred {
                Some(deferred) => partition.multiply(&vectors, deferred, index == count / 2),
                None => sweep(partition, &vectors),
            })?;
            if let Some(full) = deferred.as_mut().filter(|deferred| deferred.is_full()) {
                full.clear();
                deferred.take_if(|_| !is_large(step));
            }
            finish_step(
                &partitions,
                &reflector[step + 1..],
                T::of(factors[step]),
                &mut w[step + 1..],
                step + 1,
            );
            std::mem::swap(&mut v, &mut reflector);
            reflector[step] = T::zero();
        }
        Ok(Self {
            tridiagonal: Tridiagonal { diagonal, off_diagonal },
            reflectors: matrix,
            factors,
        })
    }
}

impl Partition {
    /// Multiplies by the reflector, after the deferred updates if they are due. Otherwise the one
    /// partition that `corrects` adds what they would have given.
    fn multiply<T: Real>(&mut self, vectors: &Vectors<T>, deferred: &Deferred, corrects: bool) {
        let Vectors { reflector, first, band, .. } = *vectors;
        let (width, first) = (reflector.len(), first / band * band);
        let product = self.product.take::<T>(width);
        if corrects && !deferred.is_full() {
            deferred.times(reflector, first, product);
        } else {
            product[first..].fill(T::zero());
        }
        let entries = self.entries.take::<T>(self.entries.view::<T>().len());
        for &(top, start) in self.bands.iter().filter(|(top, _)| *top >= first) {
            let (rows, later) = entries[start..].split_at_mut(band * (width - top));
            if deferred.is_full() {
                let ahead = Ahead::of(&later[..rows.len().min(later.len())]);
                deferred.update(top, band, top, rows, ahead);
            }
            multiply_band(rows, &reflector[top..], &mut product[top..]);
        }
    }

    fn fill<T: Real>(
        &mut self,
        upper: &Array2<f64>,
        scale: f64,
        tops: impl Iterator<Item = usize>,
        band: usize,
    ) {
        let size = upper.nrows();
        let (width, upper) = (size.next_multiple_of(band), upper.as_slice().expect("row-major"));
        let mut length = 0;
        for top in tops {
            self.bands.push((top, length));
            length += band * (width - top);
        }
        self.product.take::<T>(width);
        let entries = self.entries.take::<T>(length);
        for &(top, start) in &self.bands {
            for (row, out) in
                (top..size.min(top + band)).zip(entries[start..].chunks_mut(width - top))
            {
                let (left, right) = out.split_at_mut(row - top);
                left.iter_mut()
                    .zip(top..)
                    .for_each(|(out, column)| *out = T::of(upper[column * size + row] * scale));
                right
                    .iter_mut()
                    .zip(&upper[row * size + row..(row + 1) * size])
                    .for_each(|(out, entry)| *out = T::of(entry * scale));
            }
        }
    }
}

/// Finishes `row`, which starts on the diagonal, and makes the reflector that clears it.
///
/// Returns the diagonal entry, the one beside it, and the reflector's factor. That is worked out
/// in `f64` from the rounded reflector, so `Q` is orthogonal to `f64` precision in either type.
#[pulp::with_simd(start_step = arch())]
#[inline(always)]
fn start_step_with<'a, S: Simd, T: Real>(
    simd: S,
    row: &'a [T],
    v: &'a [T],
    w: &'a [T],
    reflector: &'a mut [T],
    kept: &'a mut [f64],
) -> (f64, f64, f64) {
    for (((out, &entry), &v_j), &w_j) in reflector.iter_mut().zip(row).zip(v).zip(w) {
        *out = entry - v[0] * w_j - w[0] * v_j;
    }
    let diagonal = std::mem::replace(&mut reflector[0], T::zero()).widen();
    convert(reflector, kept);
    let (head, tail) = (
        kept.get(1).copied().unwrap_or(0.0),
        sum_of_squares(simd, kept.get(2..).unwrap_or_default()),
    );
    // The matrix's largest entry is about 1, so a tail this small is far below its rounding.
    if tail < T::epsilon().widen().powi(4) {
        reflector.fill(T::zero());
        kept.fill(0.0);
        return (diagonal, head, 0.0);
    }
    let beside = -(head * head + tail).sqrt().copysign(head);
    let shrink = T::of((head - beside).recip());
    for entry in reflector.iter_mut() {
        *entry *= shrink;
    }
    reflector[1] = T::one();
    convert(reflector, kept);
    (diagonal, beside, 2.0 / sum_of_squares(simd, kept))
}

/// Turns the partitions' products, from row `first` on, into the `w` of the next update.
#[pulp::with_simd(finish_step = arch())]
#[inline(always)]
fn finish_step_with<'a, S: Simd, T: Real>(
    simd: S,
    partitions: &'a [Partition],
    reflector: &'a [T],
    factor: T,
    w: &'a mut [T],
    first: usize,
) {
    w.fill(T::zero());
    for partition in partitions {
        for (w, &part) in w.iter_mut().zip(&partition.product.view::<T>()[first..]) {
            *w += factor * part;
        }
    }
    let correction = T::of(0.5) * factor * dot(simd, w, reflector);
    for (w, &entry) in w.iter_mut().zip(reflector) {
        *w -= correction * entry;
    }
}

/// Updates a partition's unfinished rows and multiplies them by the reflector.
#[pulp::with_simd(sweep = arch())]
#[inline(always)]
fn sweep_with<'a, S: Simd, T: Real>(
    simd: S,
    partition: &'a mut Partition,
    vectors: &'a Vectors<'a, T>,
) {
    match has_32_registers::<S>() {
        true => sweep_by::<S, T, ROWS>(simd, partition, vectors),
        false => sweep_by::<S, T, 2>(simd, partition, vectors),
    }
}

/// `N` rows at a time, which share the loads of the vectors.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indexed tiles stay in registers")]
fn sweep_by<S: Simd, T: Real, const N: usize>(
    simd: S,
    partition: &mut Partition,
    vectors: &Vectors<T>,
) {
    let Vectors { v, w, reflector, first, band } = *vectors;
    let (width, lanes, zero) = (v.len(), T::lanes::<S>(), T::splat(simd, T::zero()));
    let product = partition.product.take::<T>(width);
    product[first / band * band..].fill(T::zero());
    let length = partition.entries.view::<T>().len();
    let entries = partition.entries.take::<T::Vector<S>>(length / lanes);
    let [v_all, w_all, reflector_all] =
        [v, w, reflector].map(bytemuck::cast_slice::<T, T::Vector<S>>);
    let finished = partition.bands.partition_point(|(top, _)| top + band <= first);
    for &(top, start) in &partition.bands[finished..] {
        let (left, count) = (top / lanes, (width - top) / lanes);
        let (v_all, w_all) = (&v_all[left..][..count], &w_all[left..][..count]);
        let reflector_all = &reflector_all[left..][..count];
        for row in (top.max(first / N * N)..top + band).step_by(N) {
            let mut rest = &mut entries[start / lanes + (row - top) * count..];
            let lines: [_; N] =
                std::array::from_fn(|_| rest.split_off_mut(..count).expect("a row"));
            let columns =
                &mut bytemuck::cast_slice_mut::<T, T::Vector<S>>(product)[left..][..count];
            let [mut by_v, mut by_w, mut own, mut sums] = [[zero; N]; 4];
            for i in 0..N {
                (by_v[i], by_w[i]) = (T::splat(simd, -v[row + i]), T::splat(simd, -w[row + i]));
                own[i] = T::splat(simd, reflector[row + i]);
            }
            for j in 0..count {
                let (v_j, w_j, part, mut column) =
                    (v_all[j], w_all[j], reflector_all[j], columns[j]);
                for i in 0..N {
                    let entry =
                        T::vfma(simd, by_v[i], w_j, T::vfma(simd, by_w[i], v_j, lines[i][j]));
                    lines[i][j] = entry;
                    sums[i] = T::vfma(simd, entry, part, sums[i]);
                    column = T::vfma(simd, entry, own[i], column);
                }
                // The square on the diagonal is stored whole; the rest stands for its mirror image too.
                if j * lanes >= band {
                    columns[j] = column;
                }
            }
            for (product, sum) in product[row..].iter_mut().zip(sums) {
                *product += T::vsum(simd, sum);
            }
        }
    }
}
