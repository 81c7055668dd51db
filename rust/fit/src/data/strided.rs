//! An array of any element type, byte order, alignment and strides, read in place.

use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_simd::Ahead;

use super::{Element, Floats, Source, convert, either_float};
use crate::precision::Precision;
use crate::{Result, parallel};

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

    /// The bytes of `rows`, if they follow one another with no padding.
    pub(super) fn bytes(&self, rows: Range<usize>) -> Option<&[u8]> {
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
        let Layout { start, shape, strides, .. } = self.layout;
        assert!(rows.end <= shape[0] && columns.end <= shape[1]);
        if rows.is_empty() || columns.is_empty() {
            return;
        }
        let out = &mut out[..(rows.len() - 1) * pitch + columns.len()];
        let start = start.wrapping_offset(
            rows.start as isize * strides[0] + columns.start as isize * strides[1],
        );
        let block = Layout { start, shape: [rows.len(), columns.len()], ..self.layout };
        // SAFETY: the block is a part of this array, as was just checked.
        unsafe { convert::copy(block, out, pitch) }
    }

    /// Copies all the rows, on as many threads as that repays.
    pub fn copy_whole(&self, out: &mut [f64]) -> Result<()> {
        let (width, cycles) = (self.n_columns().max(1), out.len() as f64);
        let height = ((1 << 15) / width).max(32);
        let blocks = out.chunks_mut(height * width).enumerate();
        parallel::for_each(blocks, cycles, |(): &mut (), (index, out)| {
            self.copy_into(
                index * height..index * height + out.len() / width,
                0..width,
                out,
                width,
            );
            Ok(())
        })
    }

    /// The address of `row`, if this is one column of adjacent entries in the native byte order.
    pub(super) fn column_from(&self, row: usize) -> Option<(*const u8, Element)> {
        let Layout { start, shape, strides, element, swapped } = self.layout;
        (shape[1] == 1 && strides[0] == element.size() as isize && !swapped)
            .then(|| (start.wrapping_add(row * element.size()), element))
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
        if down < across { ((1 << 16) / self.n_columns()).clamp(16, 96) } else { 1 }
    }

    fn ahead(&self, rows: Range<usize>) -> Ahead<'_> {
        let Layout { start, shape, strides: [down, across], element, .. } = self.layout;
        let first = start.addr().wrapping_add_signed(rows.start as isize * down);
        let is_close = |stride: isize| (1..=4 * element.size() as isize).contains(&stride);
        match self.bytes(rows.clone()) {
            Some(bytes) => Ahead::of(bytes),
            None if is_close(across) && across * shape[1] as isize == down => {
                Ahead::spaced(first, 1, rows.len() * down as usize, 0)
            }
            None if is_close(across) && shape[1] > 1 => {
                Ahead::spaced(first, rows.len(), shape[1] * across as usize, down)
            }
            None if is_close(down) => {
                Ahead::spaced(first, shape[1], rows.len() * down as usize, across)
            }
            None => Ahead::default(),
        }
    }
}
