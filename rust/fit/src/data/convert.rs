//! The loops that turn entries of any type and layout into rows of floats.

use std::marker::PhantomData;
use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_simd::{arch, prefetch};
use pulp::Simd;

use super::element::{BrainHalf, Flag, Half, Stored, Swapped};
use super::transpose::transposed;
use super::{Element, Layout};

/// The side of the smallest squares in which it pays to transpose.
pub const TILE: usize = 4;
/// Columns that are transposed together, so that whole cache lines of each row are written at once.
pub const BAND: usize = 16;

/// Evaluates `$body` with `$E` as the type that stores `$element`.
macro_rules! with_stored {
    ($element:expr, $E:ident => $body:expr) => {
        with_stored!($element, $E => $body; Bool Flag, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F16 Half, BF16 BrainHalf, F32 f32, F64 f64)
    };
    ($element:expr, $E:ident => $body:expr; $($variant:ident $type:ty),+) => {
        match $element {$(
            Element::$variant => {
                type $E = $type;
                $body
            }
        )+}
    };
}

/// Copies a block that is not empty into rows of `out` that are `pitch` values apart.
///
/// # Safety
/// Every entry of `block` must be readable.
pub unsafe fn copy<T: Real>(block: Layout, out: &mut [T], pitch: usize) {
    let Layout { start, shape: [rows, columns], strides: [down, across], element, swapped } = block;
    let size = element.size() as isize;
    if swapped {
        with_stored!(element, E => Block::<Swapped<E>>(block, PhantomData).copy_any(out, pitch));
    } else if across == size || (columns == 1 && down == size) {
        with_stored!(element, E => copy_rows(Block::<E>(block, PhantomData), out, pitch));
    } else if down == size {
        for band in bands(columns) {
            let starts: [_; BAND] = std::array::from_fn(|column| {
                start.wrapping_offset((band.start + column) as isize * across)
            });
            // SAFETY: these are columns of the block, and their entries are adjacent.
            unsafe {
                transpose(&starts[..band.len()], element, rows, &mut out[band.start..], pitch)
            };
        }
    } else {
        with_stored!(element, E => Block::<E>(block, PhantomData).copy_any(out, pitch));
    }
}

/// Runs of at most [`BAND`] columns. The last overlaps the one before, to make whole squares.
pub fn bands(columns: usize) -> impl Iterator<Item = Range<usize>> {
    (0..columns).step_by(BAND).map(move |first| {
        let end = columns.min(first + BAND);
        end.saturating_sub((end - first).next_power_of_two().max(TILE))..end
    })
}

/// Copies columns, which are not empty, into rows of `out` that are `pitch` values apart.
///
/// # Safety
/// `rows` adjacent entries must be readable at each of `starts`.
pub unsafe fn transpose<T: Real>(
    starts: &[*const u8],
    element: Element,
    rows: usize,
    out: &mut [T],
    pitch: usize,
) {
    with_stored!(element, E => transpose_band(Band::<E>(starts, rows, PhantomData), out, pitch));
}

/// Readable entries of type `E`. Only `copy` makes one.
struct Block<E>(Layout, PhantomData<E>);

/// Columns with this many readable entries each. Only `transpose` makes one.
struct Band<'a, E>(&'a [*const u8], usize, PhantomData<E>);

impl<E: Stored> Block<E> {
    /// # Safety
    /// An entry of the block must start `offset` bytes into it.
    #[inline(always)]
    unsafe fn at<T: Real>(&self, offset: isize) -> T {
        // SAFETY: the block's entries are readable.
        unsafe { self.0.start.offset(offset).cast::<E>().read_unaligned() }.to()
    }

    #[inline(never)]
    fn copy_any<T: Real>(&self, out: &mut [T], pitch: usize) {
        let Layout { shape: [rows, columns], strides: [down, across], .. } = self.0;
        // Where rows are closer together than columns, finish with each cache line while it is here.
        let band = if down.abs() < across.abs() { 8 } else { columns };
        for first in (0..columns).step_by(band) {
            for row in 0..rows {
                for (column, out) in
                    (first..columns.min(first + band)).zip(&mut out[row * pitch + first..])
                {
                    // SAFETY: the row and the column are the block's.
                    *out = unsafe { self.at(row as isize * down + column as isize * across) };
                }
            }
        }
    }
}

#[pulp::with_simd(copy_rows = arch())]
#[inline(always)]
fn copy_rows_with<'a, S: Simd, E: Stored, T: Real>(
    _simd: S,
    block: Block<E>,
    out: &'a mut [T],
    pitch: usize,
) {
    let Layout { shape: [rows, columns], strides: [down, _], .. } = block.0;
    let gapless = down == (columns * size_of::<E>()) as isize && pitch == columns;
    let (runs, length) = if gapless { (1, rows * columns) } else { (rows, columns) };
    let bytes = length * size_of::<E>();
    for run in 0..runs {
        // The processor does not foresee a jump to a distant row, and a short one ends before it reacts.
        if bytes <= 2048 && down > 4096 {
            let later = block.0.start.addr().wrapping_add_signed((run as isize + 6) * down);
            (0..bytes + 63).step_by(64).for_each(|line| prefetch(later.wrapping_add(line)));
        }
        for (index, out) in out[run * pitch..][..length].iter_mut().enumerate() {
            // SAFETY: a run is one row, or all the rows if they follow one another with no padding.
            *out = unsafe { block.at(run as isize * down + (index * size_of::<E>()) as isize) };
        }
    }
}

#[pulp::with_simd(transpose_band = arch())]
#[inline(always)]
fn transpose_band_with<'a, S: Simd, E: Stored, T: Real>(
    simd: S,
    band: Band<'a, E>,
    out: &'a mut [T],
    pitch: usize,
) {
    let (lanes, side) = (T::lanes::<S>(), band.0.len().min(band.1));
    match side.min(lanes) {
        16.. if lanes >= 16 => band.transpose::<S, T, 16>(simd, out, pitch),
        8.. if lanes >= 8 => band.transpose::<S, T, 8>(simd, out, pitch),
        _ if side >= TILE => band.transpose::<S, T, TILE>(simd, out, pitch),
        _ => band.transpose::<S, T, 1>(simd, out, pitch),
    }
}

impl<E: Stored> Band<'_, E> {
    /// In squares of side `N`. The last of each row and column of them overlaps the one before.
    #[inline(always)]
    fn transpose<S: Simd, T: Real, const N: usize>(self, simd: S, out: &mut [T], pitch: usize) {
        /// Rows whose lines stay in L1 even if the pitch is a power of two.
        const HEIGHT: usize = 32;
        let Self(starts, rows, _) = self;
        assert!(starts.len().min(rows) >= N && (rows - 1) * pitch + starts.len() <= out.len());
        let out = out.as_mut_ptr();
        for strip in (0..rows).step_by(HEIGHT) {
            for first in (0..starts.len()).step_by(N).map(|first| first.min(starts.len() - N)) {
                let starts = &starts[first..first + N];
                for top in (strip..rows.min(strip + HEIGHT)).step_by(N).map(|top| top.min(rows - N))
                {
                    let mut square = [[T::zero(); N]; N];
                    for (column, start) in square.iter_mut().zip(starts) {
                        // SAFETY: these are among the column's `rows` entries.
                        let entries =
                            unsafe { start.cast::<E>().add(top).cast::<[E; N]>().read_unaligned() };
                        for (value, entry) in column.iter_mut().zip(entries) {
                            *value = entry.to();
                        }
                    }
                    for (row, values) in transposed(simd, square).into_iter().enumerate() {
                        // SAFETY: the assertion covers this row, up to the last column.
                        unsafe {
                            out.add((top + row) * pitch + first).cast::<[T; N]>().write(values)
                        };
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::data::Strided;

    fn check<E: Real, T: Real>(rows: usize, columns: usize) {
        let stored = Array2::from_shape_fn((columns, rows), |(j, i)| E::of((100 * i + j) as f64));
        let mut out = Array2::from_elem((rows, columns + 1), -T::one());
        let values = out.as_slice_mut().unwrap();
        Strided::from_view(stored.t()).copy_into(0..rows, 0..columns, values, columns + 1);
        let expected = |(i, j)| T::of(if j < columns { (100 * i + j) as f64 } else { -1.0 });
        assert_eq!(out, Array2::from_shape_fn(out.dim(), expected), "{rows} × {columns}");
    }

    #[test]
    fn columns_of_every_shape_become_rows() {
        for (rows, columns) in (1..70).flat_map(|rows| (1..40).map(move |columns| (rows, columns)))
        {
            check::<f32, f32>(rows, columns);
            check::<f32, f64>(rows, columns);
            check::<f64, f64>(rows, columns);
        }
    }
}
