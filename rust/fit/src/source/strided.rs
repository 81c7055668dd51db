//! An array of any element type, byte order, alignment and strides, read in place.

use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_runtime::kernel::{Ahead, arch};
use pulp::Simd;

use super::element::{Flag, Half, Stored, Swapped};
use super::{Element, Floats, Precision, Source, either_float};
use crate::Result;

/// Where an array's entries are.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The first entry of the first row.
    pub start: *const u8,
    pub shape: [usize; 2],
    /// Bytes to the next row and to the next column.
    pub strides: [isize; 2],
    pub element: Element,
    pub swapped: bool,
}

pub struct Strided<'a> {
    layout: Layout,
    _owner: Box<dyn Send + Sync + 'a>,
}

// SAFETY: the memory is only read, and the owner that keeps it alive is `Send` and `Sync`.
unsafe impl Send for Strided<'_> {}
// SAFETY: as above.
unsafe impl Sync for Strided<'_> {}

impl<'a> Strided<'a> {
    /// # Safety
    /// Every entry of `layout` must stay readable, and unchanged, while `owner` lives.
    pub unsafe fn new(layout: Layout, owner: Box<dyn Send + Sync + 'a>) -> Self {
        Self { layout, _owner: owner }
    }

    /// Row-major values.
    pub fn from_vec<T: Real>(values: Vec<T>, columns: usize) -> Self {
        let view = ndarray::ArrayView2::from_shape((values.len() / columns, columns), &values);
        let layout = Strided::from_view(view.expect("the rows are within the values")).layout;
        Self { layout, _owner: Box::new(values) }
    }

    pub fn from_view<T: Real>(view: ndarray::ArrayView2<'a, T>) -> Self {
        let layout = Layout {
            start: view.as_ptr().cast(),
            shape: view.dim().into(),
            strides: [0, 1].map(|axis| view.strides()[axis] * size_of::<T>() as isize),
            element: if T::IS_F32 { Element::F32 } else { Element::F64 },
            swapped: false,
        };
        Self { layout, _owner: Box::new(view) }
    }

    /// The layout that has these single columns as its own, if they are alike and evenly spaced.
    pub(super) fn side_by_side(columns: &[&Self]) -> Option<Layout> {
        let first = columns.first()?.layout;
        let across = columns.get(1).map_or(0, |second| {
            second.layout.start.addr().wrapping_sub(first.start.addr()) as isize
        });
        let continues = |(index, column): (usize, &&Self)| {
            let Layout { start, shape, strides, element, swapped } = column.layout;
            start == first.start.wrapping_offset(index as isize * across)
                && (shape, strides[0], element, swapped)
                    == ([first.shape[0], 1], first.strides[0], first.element, first.swapped)
        };
        let layout = Layout {
            shape: [first.shape[0], columns.len()],
            strides: [first.strides[0], across],
            ..first
        };
        columns.iter().enumerate().all(continues).then_some(layout)
    }

    /// The bytes of `rows`, if they follow one another with no gaps.
    fn bytes(&self, rows: Range<usize>) -> Option<&[u8]> {
        let Layout { start, shape, strides, element, .. } = self.layout;
        let row_bytes = shape[1] * element.size();
        let dense = (shape[1] == 1 || strides[1] == element.size() as isize)
            && (shape[0] == 1 || strides[0] == row_bytes as isize);
        // SAFETY: the rows exist and their entries, which `new` promises are readable, fill the range.
        (dense && !rows.is_empty() && rows.end <= shape[0]).then(|| unsafe {
            std::slice::from_raw_parts(start.add(rows.start * row_bytes), rows.len() * row_bytes)
        })
    }

    /// Copies a block into rows of `out` that are `pitch` values apart.
    pub fn copy_into<T: Real>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        out: &mut [T],
        pitch: usize,
    ) {
        let Layout { start, shape, strides, element, swapped } = self.layout;
        assert!(rows.end <= shape[0] && columns.end <= shape[1]);
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let out = &mut out[..(rows.len() - 1) * pitch + columns.len()];
        let start = start.wrapping_offset(
            rows.start as isize * strides[0] + columns.start as isize * strides[1],
        );
        let block = Layout { start, shape: [rows.len(), columns.len()], ..self.layout };
        macro_rules! by_element {
            ($($variant:ident => $type:ty),+) => {
                match element {$(
                    Element::$variant if swapped && size_of::<$type>() > 1 => Block::<Swapped<$type>>::new(block, pitch).copy_any(out),
                    Element::$variant => copy_block(Block::<$type>::new(block, pitch), out),
                )+}
            };
        }
        by_element!(Bool => Flag, I8 => i8, U8 => u8, I16 => i16, U16 => u16, I32 => i32, U32 => u32,
            I64 => i64, U64 => u64, F16 => Half, F32 => f32, F64 => f64);
    }
}

impl Source for Strided<'_> {
    fn n_rows(&self) -> usize {
        self.layout.shape[0]
    }

    fn n_columns(&self) -> usize {
        self.layout.shape[1]
    }

    fn precision(&self) -> Precision {
        self.layout.element.precision()
    }

    fn copy(&self, rows: Range<usize>, columns: Range<usize>, out: Floats) -> Result<()> {
        either_float!(out, out => self.copy_into(rows, columns.clone(), out, columns.len()));
        Ok(())
    }

    fn packed(&self) -> Option<&[u8]> {
        let Layout { start, element, swapped, .. } = self.layout;
        let native = matches!(element, Element::F32 | Element::F64)
            && !swapped
            && start.addr().is_multiple_of(element.size());
        self.bytes(0..self.n_rows()).filter(|_| native)
    }

    fn holds_bytes(&self) -> bool {
        self.layout.element.size() == 1
    }

    fn copy_height(&self) -> usize {
        // A column is a stream of its own, which needs some length to get up to speed.
        let [down, across] = self.layout.strides.map(isize::unsigned_abs);
        if down < across { (1 << 16) / self.n_columns().max(256) + 1 } else { 1 }
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead {
        self.bytes(rows).map(Ahead::of).unwrap_or_default()
    }
}

/// A part of a live [`Strided`] whose entries are `E`. Only `copy_into` makes one.
struct Block<E> {
    layout: Layout,
    /// The distance between rows of the output.
    pitch: usize,
    entries: std::marker::PhantomData<E>,
}

/// The side of the squares in which column-major blocks are turned.
const TILE: usize = 4;

impl<E: Stored> Block<E> {
    fn new(layout: Layout, pitch: usize) -> Self {
        Self { layout, pitch, entries: std::marker::PhantomData }
    }

    /// The `V` that starts `offset` bytes into the block.
    ///
    /// # Safety
    /// It must cover entries of the block only.
    #[inline(always)]
    unsafe fn at<V>(&self, offset: isize) -> V {
        // SAFETY: `Strided::new` promises that the entries are readable.
        unsafe { self.layout.start.offset(offset).cast::<V>().read_unaligned() }
    }

    /// Copies the entries at `rows` × `columns`, one at a time.
    #[inline(always)]
    fn copy_part<T: Real>(&self, rows: Range<usize>, columns: Range<usize>, out: &mut [T]) {
        let strides = self.layout.strides;
        for row in rows {
            for (column, out) in columns.clone().zip(&mut out[row * self.pitch..][columns.clone()])
            {
                // SAFETY: callers pass rows and columns of the block.
                *out = unsafe {
                    self.at::<E>(row as isize * strides[0] + column as isize * strides[1])
                }
                .to();
            }
        }
    }

    #[inline(never)]
    fn copy_any<T: Real>(&self, out: &mut [T]) {
        let Layout { shape: [rows, columns], strides, .. } = self.layout;
        // Where rows are closer together than columns, finish with each cache line while it is here.
        let band = if strides[0].abs() < strides[1].abs() { 8 } else { columns.max(1) };
        for first in (0..columns).step_by(band) {
            self.copy_part(0..rows, first..columns.min(first + band), out);
        }
    }

    #[inline(always)]
    fn copy_row_major<T: Real>(&self, out: &mut [T]) {
        let Layout { shape, strides, .. } = self.layout;
        let gapless = strides[0] == (shape[1] * size_of::<E>()) as isize && self.pitch == shape[1];
        let (run, pitch) = if gapless { (out.len(), out.len()) } else { (shape[1], self.pitch) };
        for (row, out) in out.chunks_mut(pitch).enumerate() {
            for (column, out) in out[..run].iter_mut().enumerate() {
                // SAFETY: a run is one row, or rows that follow one another with no gaps.
                *out = unsafe {
                    self.at::<E>(row as isize * strides[0] + (column * size_of::<E>()) as isize)
                }
                .to();
            }
        }
    }

    #[inline(always)]
    fn copy_column_major<T: Real>(&self, out: &mut [T]) {
        let Layout { shape: [rows, columns], strides, .. } = self.layout;
        let whole_rows = rows / TILE * TILE;
        for first in (0..columns).step_by(TILE) {
            // The last band overlaps the one before it.
            let first = first.min(columns - TILE);
            for (top, out) in (0..whole_rows).step_by(TILE).zip(out.chunks_mut(TILE * self.pitch)) {
                let mut square = [[T::zero(); TILE]; TILE];
                for column in 0..TILE {
                    let offset =
                        (top * size_of::<E>()) as isize + (first + column) as isize * strides[1];
                    // SAFETY: these are the column's entries in rows `top..top + TILE`, which exist.
                    let entries = unsafe { self.at::<[E; TILE]>(offset) };
                    for (row, entry) in square.iter_mut().zip(entries) {
                        row[column] = entry.to();
                    }
                }
                for (row, values) in square.iter().enumerate() {
                    out[row * self.pitch + first..][..TILE].copy_from_slice(values);
                }
            }
        }
        self.copy_part(whole_rows..rows, 0..columns, out);
    }
}

#[pulp::with_simd(copy_block = arch())]
#[inline(always)]
fn copy_block_with<'a, S: Simd, E: Stored, T: Real>(_simd: S, block: Block<E>, out: &'a mut [T]) {
    let Layout { shape, strides, .. } = block.layout;
    let size = size_of::<E>() as isize;
    if strides[1] == size || (shape[1] == 1 && strides[0] == size) {
        block.copy_row_major(out);
    } else if strides[0] == size && shape[1] >= TILE {
        block.copy_column_major(out);
    } else {
        block.copy_any(out);
    }
}
