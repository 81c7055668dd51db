//! Sources for columns of vectors, and for tensors that NumPy cannot show.

use std::ffi::c_void;
use std::sync::Arc;

use eigenpipe_fit::data::{Element, Joined, Layout, Stacked, Strided};
use numpy::PyUntypedArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::arrays::layout;
use crate::errors::to_python;
use crate::source::Source;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stacked, module)?)?;
    module.add_function(wrap_pyfunction!(joined, module)?)?;
    module.add_function(wrap_pyfunction!(bfloat16_tensor, module)?)
}

/// The layout of both blocks, if the rows of `next` go on where those of `last` end.
fn continued(last: Layout, next: Layout) -> Option<Layout> {
    let size = last.element.size() as isize;
    let pitch = size * last.shape[1] as isize;
    let is_dense =
        |own: Layout| own.strides[1] == size && (own.shape[0] == 1 || own.strides[0] == pitch);
    let is_alike =
        (last.shape[1], last.element, last.swapped) == (next.shape[1], next.element, next.swapped);
    let follows = next.start == last.start.wrapping_offset(pitch * last.shape[0] as isize);
    let shape = [last.shape[0] + next.shape[0], last.shape[1]];
    (is_alike && follows && is_dense(last) && is_dense(next)).then_some(Layout {
        shape,
        strides: [pitch, size],
        ..last
    })
}

#[pyfunction]
fn stacked(arrays: Vec<Bound<PyUntypedArray>>) -> PyResult<Source> {
    let mut layouts: Vec<Layout> = Vec::new();
    for array in &arrays {
        let next = layout(array).ok_or_else(|| PyValueError::new_err("expected real arrays"))?;
        match layouts.last_mut().and_then(|last| Some((continued(*last, next)?, last))) {
            Some((both, last)) => *last = both,
            None => layouts.push(next),
        }
    }
    let owner: Arc<Vec<_>> = Arc::new(arrays.into_iter().map(Bound::unbind).collect());
    // SAFETY: each layout covers the entries of some of the arrays and no others, and `owner` keeps
    // them all alive. As with NumPy's own functions, the caller must not write to them meanwhile.
    let block = |layout| unsafe { Strided::new(layout, Box::new(owner.clone())) };
    Stacked::source(layouts.into_iter().map(block).collect()).map(Source).map_err(to_python)
}

#[pyfunction]
fn joined(parts: Vec<(Bound<Source>, usize, usize)>) -> PyResult<Source> {
    let parts = parts.iter().map(|(source, start, stop)| (source.get().0.clone(), *start..*stop));
    Joined::source(parts.collect()).map(Source).map_err(to_python)
}

/// DLPack's `DLTensor`.
#[repr(C)]
struct Tensor {
    data: *const u8,
    device: [i32; 2],
    dimensions: i32,
    /// The kind of number and its bits.
    dtype: [u8; 2],
    lanes: u16,
    shape: *const i64,
    /// In entries. Null stands for row-major.
    strides: *const i64,
    byte_offset: u64,
}

/// The fields of a versioned capsule, up to its tensor.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: [*const c_void; 2],
    flags: u64,
    tensor: Tensor,
}

/// The DLPack tensor in `capsule`, and its number of dimensions, if it is of bfloat16 on the CPU.
#[pyfunction]
fn bfloat16_tensor(capsule: Bound<PyCapsule>) -> PyResult<Option<(Source, i32)>> {
    // SAFETY: capsules of these names hold these structures, the second in major version 1, and
    // free them only when they are freed themselves.
    let tensor = unsafe {
        match capsule.pointer_checked(Some(c"dltensor")) {
            Ok(pointer) => pointer.cast::<Tensor>().as_ref(),
            Err(_) => {
                let pointer = capsule.pointer_checked(Some(c"dltensor_versioned"))?;
                if pointer.cast::<u32>().read() != 1 {
                    return Ok(None);
                }
                &pointer.cast::<Versioned>().as_ref().tensor
            }
        }
    };
    if (tensor.dtype, tensor.lanes) != ([4, 16], 1) || ![1, 3, 11].contains(&tensor.device[0]) {
        return Ok(None);
    }
    let dimensions = tensor.dimensions;
    let pair = |values: *const i64, first: i64| match dimensions {
        // SAFETY: the shape, and the strides if there are any, have an entry for each dimension.
        1 => Ok([first, unsafe { values.read() }]),
        // SAFETY: as above.
        2 => Ok(unsafe { values.cast::<[i64; 2]>().read() }),
        _ => Err(PyValueError::new_err(format!(
            "X must be 2-D, or one 1-D row, but has {dimensions} dimensions."
        ))),
    };
    let shape = pair(tensor.shape, 1)?;
    let strides = if tensor.strides.is_null() { [shape[1], 1] } else { pair(tensor.strides, 0)? };
    let layout = Layout {
        start: tensor.data.wrapping_add(tensor.byte_offset as usize),
        shape: shape.map(|length| length.max(0) as usize),
        strides: strides.map(|stride| 2 * stride as isize),
        element: Element::BF16,
        swapped: false,
    };
    // SAFETY: the layout is the tensor's own, whose memory lives as long as the unconsumed capsule.
    let source = unsafe { Strided::new(layout, Box::new(capsule.unbind())) };
    Ok(Some((Source(Arc::new(source)), dimensions)))
}
