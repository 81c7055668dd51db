//! NumPy arrays to and from the core's types.

use std::sync::Arc;

use eigenpipe_fit::data::{Element, Layout, Shared, Strided};
use eigenpipe_fit::memory;
use eigenpipe_fit::parallel::PARALLEL_CYCLES;
use eigenpipe_runtime as runtime;
use eigenpipe_runtime::file::Tensor;
use numpy::{
    PyArray1, PyArray2, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyReadonlyArray1,
    PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::to_python;
use crate::work::detached;

pub type Vector<'py> = Bound<'py, PyArray1<f64>>;
pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// The layout of a real array of one or two dimensions. One dimension is a row.
#[inline]
pub fn layout(array: &Bound<PyUntypedArray>) -> Option<Layout> {
    use Element::*;
    let dtype = array.dtype();
    let element = match (dtype.kind(), dtype.itemsize()) {
        (b'f', 4) => F32,
        (b'f', 8) => F64,
        (b'f', 2) => F16,
        (b'b', 1) => Bool,
        (b'i', size @ (1 | 2 | 4 | 8)) => [I8, I16, I32, I64][size.ilog2() as usize],
        (b'u', size @ (1 | 2 | 4 | 8)) => [U8, U16, U32, U64][size.ilog2() as usize],
        (b'V', 2) if is_bfloat16(&dtype) => BF16,
        _ => return None,
    };
    let (shape, strides) = match (array.shape(), array.strides()) {
        (&[columns], &[across]) => ([1, columns], [0, across]),
        (&[rows, columns], &[down, across]) => ([rows, columns], [down, across]),
        _ => return None,
    };
    // SAFETY: the pointer is to a live array object.
    let start = unsafe { (*array.as_array_ptr()).fields.data }.cast_const().cast();
    Some(Layout {
        start,
        shape,
        strides,
        element,
        swapped: dtype.is_native_byteorder() == Some(false),
    })
}

/// The dtype of that name is not NumPy's own, but comes from the package ml_dtypes.
#[cold]
fn is_bfloat16(dtype: &Bound<numpy::PyArrayDescr>) -> bool {
    dtype.typeobj().name().is_ok_and(|name| name == "bfloat16")
}

pub fn strided(array: &Bound<PyUntypedArray>) -> PyResult<Strided<'static>> {
    let layout = layout(array)
        .ok_or_else(|| PyValueError::new_err("expected a real array of one or two dimensions"))?;
    // SAFETY: the layout is the array's own, and our reference keeps its memory from being freed
    // or resized. As with NumPy's own functions, the caller must not write to it meanwhile.
    Ok(unsafe { Strided::new(layout, Box::new(array.clone().unbind())) })
}

/// Memory that another object owns.
pub struct Foreign<T> {
    values: *const [T],
    _owner: Arc<dyn Send + Sync>,
}

// SAFETY: the values are only read, and the owner is `Send` and `Sync`.
unsafe impl<T: Sync> Send for Foreign<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Foreign<T> {}

impl<T: Sync + 'static> Foreign<T> {
    /// # Safety
    /// `values` must stay valid while `owner` lives.
    pub unsafe fn shared(values: *const [T], owner: Arc<dyn Send + Sync>) -> Shared<T> {
        Arc::new(Self { values, _owner: owner })
    }
}

impl<T> AsRef<[T]> for Foreign<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: promised to `shared`.
        unsafe { &*self.values }
    }
}

/// A contiguous, aligned vector, in place.
pub fn shared<T: numpy::Element + Sync + 'static>(
    array: &PyReadonlyArray1<T>,
) -> PyResult<Shared<T>> {
    // SAFETY: our reference keeps the array's memory alive.
    Ok(unsafe { Foreign::shared(array.as_slice()?, Arc::new(array.as_untyped().clone().unbind())) })
}

/// Fails unless this many more `f64` can be held.
pub fn reserve(values: usize) -> PyResult<()> {
    memory::require(values as f64, || "Copying the model".into(), memory::RAISE).map_err(to_python)
}

/// A copy of a vector of any strides.
pub fn to_vector(array: &PyReadonlyArray1<f64>) -> PyResult<Vec<f64>> {
    to_rows(array.as_untyped())
}

fn to_rows(array: &Bound<PyUntypedArray>) -> PyResult<Vec<f64>> {
    reserve(array.len())?;
    let mut values = vec![0.0; array.len()];
    let source = strided(array)?;
    match values.len() as f64 > PARALLEL_CYCLES {
        true => detached(array.py(), || source.copy_whole(&mut values))?,
        false => source.copy_whole(&mut values).map_err(to_python)?,
    }
    Ok(values)
}

pub fn to_matrix(array: &PyReadonlyArray2<f64>) -> PyResult<runtime::Matrix> {
    runtime::Matrix::new(array.shape()[0], array.shape()[1], to_rows(array.as_untyped())?)
        .map_err(to_python)
}

pub fn to_tensor(array: &PyReadonlyArrayDyn<f64>) -> PyResult<Tensor> {
    reserve(array.len())?;
    let mut values = Vec::with_capacity(array.len());
    array.as_array().iter().for_each(|&value| values.push(value));
    Ok(Tensor { shape: array.shape().to_vec(), values })
}

pub fn copied<'py>(
    py: Python<'py>,
    shape: &[usize],
    values: &[f64],
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let array = empty::<f64>(py, shape)?;
    array.cast::<PyArrayDyn<f64>>()?.readwrite().as_slice_mut()?.copy_from_slice(values);
    Ok(array)
}

/// A copy, or Python's `MemoryError`.
pub fn to_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

/// An uninitialised row-major array, or NumPy's `MemoryError`.
#[inline]
pub fn empty<'py, T: numpy::Element>(
    py: Python<'py>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyUntypedArray>> {
    use numpy::npyffi::{NpyTypes, PY_ARRAY_API, get_type_object};
    use std::ptr::null_mut;
    // SAFETY: the shape has the stated length and is only read; the call takes over the reference
    // to the dtype, and returns a new array or null with an exception set.
    unsafe {
        let (class, dtype) =
            (get_type_object(py, NpyTypes::PyArray_Type), T::get_dtype(py).into_dtype_ptr());
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            dtype,
            shape.len() as _,
            shape.as_ptr().cast_mut().cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}
