//! The loops that turn entries of any type and layout into rows of floats.

use std::marker::PhantomData;
use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_runtime::kernel::arch;
use pulp::Simd;

use super::element::{Flag, Half, Stored, Swapped};
use super::{Element, Layout};

/// The side of the squares in which columns are turned into rows.
pub const TILE: usize = 4;
/// Columns that are turned together, so that whole cache lines of each row are written at once.
pub const BAND: usize = 16;

/// Evaluates `$body` with `$E` as the type that stores `$element`.
macro_rules! with_stored {
    ($element:expr, $E:ident => $body:expr) => {
        with_stored!($element, $E => $body; Bool Flag, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F16 Half, F32 f32, F64 f64)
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
    } else if down == size && columns >= TILE {
        for band in bands(columns) {
            let starts: [_; BAND] = std::array::from_fn(|column| {
                start.wrapping_offset((band.start + column) as isize * across)
            });
            // SAFETY: these are columns of the block, and their entries are adjacent.
            unsafe { turn(&starts[..band.len()], element, rows, &mut out[band.start..], pitch) };
        }
    } else {
        with_stored!(element, E => Block::<E>(block, PhantomData).copy_any(out, pitch));
    }
}

/// Runs of at most [`BAND`] columns. The last overlaps the one before, rather than miss a [`TILE`].
pub fn bands(columns: usize) -> impl Iterator<Item = Range<usize>> {
    (0..columns)
        .step_by(BAND)
        .map(move |first| first.min(columns.saturating_sub(TILE))..columns.min(first + BAND))
}

/// Copies at least [`TILE`] columns into rows of `out` that are `pitch` values apart.
///
/// # Safety
/// `rows` adjacent entries must be readable at each of `starts`.
pub unsafe fn turn<T: Real>(
    starts: &[*const u8],
    element: Element,
    rows: usize,
    out: &mut [T],
    pitch: usize,
) {
    with_stored!(element, E => turn_band(Band::<E>(starts, rows, PhantomData), out, pitch));
}

/// Readable entries of type `E`. Only `copy` makes one.
struct Block<E>(Layout, PhantomData<E>);

/// Columns with this many readable entries each. Only `turn` makes one.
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
    for run in 0..runs {
        for (index, out) in out[run * pitch..][..length].iter_mut().enumerate() {
            // SAFETY: a run is one row, or all the rows if they follow one another with no gaps.
            *out = unsafe { block.at(run as isize * down + (index * size_of::<E>()) as isize) };
        }
    }
}

#[pulp::with_simd(turn_band = arch())]
#[inline(always)]
fn turn_band_with<'a, S: Simd, E: Stored, T: Real>(
    _simd: S,
    band: Band<'a, E>,
    out: &'a mut [T],
    pitch: usize,
) {
    /// Rows whose lines stay in L1 even if the pitch is a power of two.
    const HEIGHT: usize = 32;
    let Band(starts, rows, _) = band;
    assert!(starts.len() >= TILE && (rows == 0 || (rows - 1) * pitch + starts.len() <= out.len()));
    let (out, whole) = (out.as_mut_ptr(), rows / TILE * TILE);
    // SAFETY: each read is within a column's `rows` entries, and each write within the row of `out`
    // for one of them, which the assertion covers.
    unsafe {
        for strip in (0..whole).step_by(HEIGHT) {
            for first in (0..starts.len()).step_by(TILE).map(|first| first.min(starts.len() - TILE))
            {
                let tile: [*const E; TILE] =
                    std::array::from_fn(|column| starts[first + column].cast());
                for top in (strip..whole.min(strip + HEIGHT)).step_by(TILE) {
                    let mut square = [[T::zero(); TILE]; TILE];
                    for (column, start) in square.iter_mut().zip(tile) {
                        for (value, entry) in column
                            .iter_mut()
                            .zip(start.add(top).cast::<[E; TILE]>().read_unaligned())
                        {
                            *value = entry.to();
                        }
                    }
                    for (row, values) in transposed(square).into_iter().enumerate() {
                        out.add((top + row) * pitch + first).cast::<[T; TILE]>().write(values);
                    }
                }
            }
        }
        for row in whole..rows {
            for (column, start) in starts.iter().enumerate() {
                *out.add(row * pitch + column) = start.cast::<E>().add(row).read_unaligned().to();
            }
        }
    }
}

/// Left to itself the compiler moves these one value at a time, so x86 gets its shuffles by name.
#[inline(always)]
fn transposed<T: Real>(square: [[T; TILE]; TILE]) -> [[T; TILE]; TILE] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE2 is part of x86-64.
    unsafe {
        use std::arch::x86_64::{
            __m128, __m128d, _MM_TRANSPOSE4_PS, _mm_unpackhi_pd as high, _mm_unpacklo_pd as low,
        };

        use bytemuck::{bytes_of, pod_read_unaligned as read};
        if T::IS_F32 {
            let [mut a, mut b, mut c, mut d]: [__m128; 4] = read(bytes_of(&square));
            _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
            return read(bytes_of(&[a, b, c, d]));
        }
        let [a, b, c, d]: [[__m128d; 2]; 4] = read(bytes_of(&square));
        let half =
            |i: usize| [low(a[i], b[i]), low(c[i], d[i]), high(a[i], b[i]), high(c[i], d[i])];
        read(bytes_of(&[half(0), half(1)]))
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::array::from_fn(|row| std::array::from_fn(|column| square[column][row]))
}
