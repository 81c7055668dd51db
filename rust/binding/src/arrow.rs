//! Reads one column through Arrow's C stream interface, leaving its buffers where they are.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::zeroed;
use std::sync::Arc;

use eigenpipe_fit::data::{Bits, Chunk, Element, Layout, Strided, Values};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::Foreign;

#[repr(C)]
pub struct Schema {
    pub format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    n_children: i64,
    children: *mut c_void,
    pub dictionary: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
pub struct Array {
    pub length: i64,
    pub null_count: i64,
    pub offset: i64,
    n_buffers: i64,
    n_children: i64,
    pub buffers: *const *const u8,
    children: *mut c_void,
    pub dictionary: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut Schema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut Array) -> c_int,
    get_last_error: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private_data: *mut c_void,
}

macro_rules! release_on_drop {
    ($($type:ty),+) => {$(
        impl Drop for $type {
            fn drop(&mut self) {
                if let Some(release) = self.release {
                    // SAFETY: we own the structure, and Arrow allows releasing it after a move.
                    unsafe { release(self) }
                }
            }
        }
    )+};
}
release_on_drop!(Schema, Array);

// SAFETY: an exported array's buffers are immutable, and it may be released from any thread.
unsafe impl Send for Array {}
// SAFETY: as above.
unsafe impl Sync for Array {}

pub fn element(format: &CStr) -> Option<Element> {
    use Element::*;
    let [letter] = format.to_bytes() else { return None };
    let position = b"bcCsSiIlLefg".iter().position(|known| known == letter)?;
    Some([Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64][position])
}

/// The chunks of the numeric or Boolean column behind `column.__arrow_c_stream__()`.
pub fn chunks(column: &Bound<PyAny>) -> PyResult<Vec<Chunk>> {
    let (schema, arrays) = import(column)?;
    // SAFETY: a schema's format is a C string.
    let element = element(unsafe { CStr::from_ptr(schema.format) })
        .filter(|_| schema.dictionary.is_null() && arrays.iter().all(|own| own.n_buffers == 2))
        .ok_or_else(|| PyValueError::new_err("the column cannot be read as Arrow numbers"))?;
    Ok(arrays.into_iter().map(|array| chunk(array, element)).collect())
}

/// The column's type, and its chunks that are not empty.
pub fn import(column: &Bound<PyAny>) -> PyResult<(Schema, Vec<Arc<Array>>)> {
    let failure = || PyValueError::new_err("the column's Arrow stream cannot be read");
    let capsule = column.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<Stream>().as_ptr();
    // SAFETY: a capsule of that name holds a stream, which it releases itself; the schema is
    // zeroed, as "released", for the producer to fill, and is read only if that succeeded.
    let schema = unsafe {
        let mut schema: Schema = zeroed();
        let is_read =
            (*stream).release.is_some() && ((*stream).get_schema)(stream, &mut schema) == 0;
        is_read.then_some(schema).ok_or_else(failure)?
    };
    let mut chunks = Vec::new();
    loop {
        // SAFETY: as for the schema. An array that comes back released ends the stream.
        let array = unsafe {
            let mut array: Array = zeroed();
            (((*stream).get_next)(stream, &mut array) == 0).then_some(array).ok_or_else(failure)?
        };
        match array.release {
            None => return Ok((schema, chunks)),
            Some(_) if array.length > 0 => chunks.push(Arc::new(array)),
            Some(_) => {}
        }
    }
}

/// `array` must hold entries of that type.
pub fn chunk(array: Arc<Array>, element: Element) -> Chunk {
    let (length, offset, size) = (array.length as usize, array.offset as usize, element.size());
    // SAFETY: a primitive array has a validity bitmap, which may be null, and a buffer of values,
    // each with `offset + length` entries that live until the array is released.
    unsafe {
        let [valid, values] = array.buffers.cast::<[*const u8; 2]>().read();
        let bits = |start| Bits {
            bytes: Foreign::shared(
                std::ptr::slice_from_raw_parts(start, (offset + length).div_ceil(8)),
                array.clone(),
            ),
            offset,
        };
        let layout = Layout {
            start: values.wrapping_add(offset * size),
            shape: [length, 1],
            strides: [size as isize; 2],
            element,
            swapped: false,
        };
        let values = match element {
            Element::Bool => Values::Flags(bits(values)),
            _ => Values::Numbers(Strided::new(layout, Box::new(array.clone()))),
        };
        Chunk {
            length,
            values,
            valid: (array.null_count != 0 && !valid.is_null()).then(|| bits(valid)),
        }
    }
}
