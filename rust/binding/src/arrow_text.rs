//! Reads an Arrow column of text, or a dictionary of text, with no Python object for a cell.

use std::ffi::CStr;
use std::sync::Arc;

use eigenpipe_fit::data::factorize::{CHUNK_ROWS, Factorized, Factorizer, text_level};
use eigenpipe_fit::parallel;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrow::{Array, Schema, chunk, element, import};
use crate::work::detached;

#[derive(Clone, Copy)]
enum Encoding {
    Offsets32,
    Offsets64,
    Views,
}

impl Encoding {
    fn of(format: &CStr) -> Option<Self> {
        match format.to_bytes() {
            b"u" => Some(Self::Offsets32),
            b"U" => Some(Self::Offsets64),
            b"vu" => Some(Self::Views),
            _ => None,
        }
    }
}

/// The bytes of one entry, or `None` if it is null.
///
/// # Safety
/// `array` holds text in that `encoding`, and `row` is below its length.
#[inline]
unsafe fn text(array: &Array, encoding: Encoding, row: usize) -> Option<&[u8]> {
    let at = array.offset as usize + row;
    // SAFETY: by Arrow's layouts. The buffers are a validity bitmap, which may be null; offsets or
    // 16-byte views for `offset + length` entries; and the bytes that those point into.
    unsafe {
        let buffer = |index: usize| array.buffers.add(index).read();
        if array.null_count != 0
            && !buffer(0).is_null()
            && buffer(0).add(at / 8).read() >> (at % 8) & 1 == 0
        {
            return None;
        }
        let (data, start, end) = match encoding {
            Encoding::Offsets32 => {
                let [start, end] = buffer(1).add(4 * at).cast::<[i32; 2]>().read_unaligned();
                (buffer(2), start as usize, end as usize)
            }
            Encoding::Offsets64 => {
                let [start, end] = buffer(1).add(8 * at).cast::<[i64; 2]>().read_unaligned();
                (buffer(2), start as usize, end as usize)
            }
            Encoding::Views => {
                let view = buffer(1).add(16 * at);
                match view.cast::<[u32; 4]>().read_unaligned().map(|field| field as usize) {
                    [length @ ..=12, ..] => (view, 4, 4 + length),
                    [length, _, index, start] => (buffer(2 + index), start, start + length),
                }
            }
        };
        Some(if end > start {
            std::slice::from_raw_parts(data.add(start), end - start)
        } else {
            &[]
        })
    }
}

pub fn factorize(column: &Bound<PyAny>) -> PyResult<Vec<Factorized>> {
    let failure = || PyValueError::new_err("it cannot be read as Arrow text");
    let (schema, arrays) = import(column)?;
    // SAFETY: a schema's format is a C string, and its dictionary is null or another schema.
    let (format, values) = unsafe {
        let values = schema.dictionary.cast::<Schema>().as_ref();
        (CStr::from_ptr(schema.format), values.map(|values| CStr::from_ptr(values.format)))
    };
    let encoding = Encoding::of(values.unwrap_or(format)).ok_or_else(failure)?;
    let indices = values.map(|_| element(format).ok_or_else(failure)).transpose()?;
    let pieces = |array: &Arc<Array>| {
        let (length, array) = (array.length as usize, array.clone());
        let height = if indices.is_some() { length } else { CHUNK_ROWS };
        parallel::pieces(length, height).map(move |rows| (array.clone(), rows))
    };
    let pieces: Vec<_> = arrays.iter().flat_map(pieces).collect();
    let cycles = 30.0 * pieces.iter().map(|piece| piece.1.len()).sum::<usize>() as f64;
    let mut chunks: Vec<_> = pieces.iter().map(|_| None).collect();
    let tasks = pieces.into_iter().zip(&mut chunks);
    detached(column.py(), || {
        parallel::for_each(tasks, cycles, |(): &mut (), ((array, rows), out)| {
            let Some(element) = indices else {
                let mut factorizer = Factorizer::default();
                for row in rows {
                    // SAFETY: the schema gave the encoding, and the rows are the array's own.
                    match unsafe { text(&array, encoding, row) } {
                        Some(text) => factorizer.push_text(text)?,
                        None => factorizer.push(None)?,
                    }
                }
                *out = Some(factorizer.finish());
                return Ok(());
            };
            // SAFETY: an array has a dictionary if its schema has, in that schema's encoding.
            let levels = unsafe {
                let values = &*array.dictionary.cast::<Array>();
                let texts = (0..values.length as usize).map(|row| text(values, encoding, row));
                texts.map(|text| text.map(text_level).transpose()).collect::<Result<_, _>>()?
            };
            *out = Some(Factorized { indices: chunk(array, element), levels });
            Ok(())
        })
    })?;
    Ok(chunks.into_iter().flatten().collect())
}
