//! The C interface over `eigenpipe-runtime`. `include/eigenpipe.h` is generated from this crate.

mod columns;
mod status;

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::path::Path;
use std::{ptr, slice};

use columns::Names;
use eigenpipe_runtime::file::ModelFile;
use eigenpipe_runtime::{Model, Real};
pub use status::EigenpipeStatus;
use status::{Failure, report};

/// A fitted pipeline. It never changes, so any number of threads may use it at once.
pub struct EigenpipeModel {
    file: ModelFile,
    input_names: Names,
    output_names: Names,
}

/// The addresses of `rows · columns` values at `data`, if a slice could lie there.
fn span<T>(
    name: &str,
    data: *const T,
    rows: usize,
    columns: usize,
) -> Result<Range<usize>, Failure> {
    if data.is_null() {
        return Err(Failure::argument(format!("{name} is a null pointer")));
    }
    if !data.is_aligned() {
        return Err(Failure::argument(format!("{name} is not aligned for its type")));
    }
    rows.checked_mul(columns)
        .and_then(|length| length.checked_mul(size_of::<T>()))
        .filter(|&bytes| bytes <= isize::MAX as usize)
        .and_then(|bytes| Some(data.addr()..data.addr().checked_add(bytes)?))
        .ok_or_else(|| Failure::argument(format!("{name} cannot hold {rows} x {columns} values")))
}

/// Stores what `read` gives in `*model`, or null if it fails.
///
/// # Safety
/// `model` is null or writable.
unsafe fn create(
    model: *mut *mut EigenpipeModel,
    read: impl FnOnce() -> Result<ModelFile, Failure>,
) -> EigenpipeStatus {
    report(|| {
        span("model", model, 1, 1)?;
        // SAFETY: null and alignment were just checked, and the caller says that it is writable.
        let store = |value| unsafe { model.write(value) };
        store(ptr::null_mut());
        // C has no use for the attributes, which can be as large as the model.
        let file = ModelFile { attributes: Default::default(), ..read()? };
        let (input_names, output_names) = Default::default();
        store(Box::into_raw(Box::new(EigenpipeModel { file, input_names, output_names })));
        Ok(())
    })
}

/// Reads the model file at `path` into `*model`, which is set to NULL on failure.
/// Release the model with `eigenpipe_free`.
///
/// # Safety
/// `path` ends with NUL (outside Unix it is UTF-8), and `model` can be written to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_load(
    path: *const c_char,
    model: *mut *mut EigenpipeModel,
) -> EigenpipeStatus {
    let read = || {
        span("path", path, 1, 1)?;
        // SAFETY: it is not null, and the caller ends it with NUL.
        let path = unsafe { CStr::from_ptr(path) };
        #[cfg(unix)]
        let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes());
        #[cfg(not(unix))]
        let path = path.to_str().map_err(|_| Failure::argument("path is not UTF-8"))?;
        ModelFile::load(path).map_err(|error| {
            let Failure(status, message) = error.into();
            Failure(status, format!("{}: {message}", Path::new(path).display()))
        })
    };
    // SAFETY: the caller makes the same promise about `model`.
    unsafe { create(model, read) }
}

/// As `eigenpipe_load`, from the contents of a file. The bytes are not needed afterwards.
///
/// # Safety
/// `bytes` points to `length` bytes, and `model` can be written to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_from_bytes(
    bytes: *const u8,
    length: usize,
    model: *mut *mut EigenpipeModel,
) -> EigenpipeStatus {
    let read = || {
        span("bytes", bytes, length, 1)?;
        // SAFETY: null and size were just checked, and the caller provides that many bytes.
        Ok(ModelFile::from_bytes(unsafe { slice::from_raw_parts(bytes, length) })?)
    };
    // SAFETY: the caller makes the same promise about `model`.
    unsafe { create(model, read) }
}

/// The number of columns that the model takes, or 0 for NULL.
///
/// # Safety
/// `model` is NULL, or was loaded and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_n_inputs(model: *const EigenpipeModel) -> usize {
    // SAFETY: the caller passes null or a live model.
    unsafe { model.as_ref() }.map_or(0, |model| model.file.model.n_inputs())
}

/// The number of columns that the model gives, or 0 for NULL.
///
/// # Safety
/// `model` is NULL, or was loaded and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_n_outputs(model: *const EigenpipeModel) -> usize {
    // SAFETY: the caller passes null or a live model.
    unsafe { model.as_ref() }.map_or(0, |model| model.file.model.n_outputs())
}

/// # Safety
/// As for `eigenpipe_transform_f32`.
unsafe fn transform<T: Real, Out>(
    model: *const EigenpipeModel,
    rows: *const T,
    n_rows: usize,
    n_columns: usize,
    out: *mut Out,
    map: fn(&Model, &[T], &mut [Out]) -> eigenpipe_runtime::Result<()>,
) -> EigenpipeStatus {
    report(|| {
        // SAFETY: the caller passes null or a live model.
        let model = unsafe { model.as_ref() };
        let model = &model.ok_or_else(|| Failure::argument("model is a null pointer"))?.file.model;
        let (inputs, outputs) = (model.n_inputs(), model.n_outputs());
        if n_columns != inputs {
            let message =
                format!("the rows have {n_columns} columns, but the model takes {inputs}");
            return Err(Failure(EigenpipeStatus::WrongWidth, message));
        }
        if n_rows == 0 {
            return Ok(());
        }
        let (from, to) = (span("rows", rows, n_rows, inputs)?, span("out", out, n_rows, outputs)?);
        if from.start < to.end && to.start < from.end {
            return Err(Failure::argument("out overlaps rows"));
        }
        // SAFETY: null, alignment, size and overlap were just checked. The caller provides buffers
        // of these lengths and leaves them alone until we return.
        let (rows, out) = unsafe {
            (
                slice::from_raw_parts(rows, n_rows * inputs),
                slice::from_raw_parts_mut(out, n_rows * outputs),
            )
        };
        Ok(map(model, rows, out)?)
    })
}

/// Maps `n_rows` row-major rows into `out`, on the calling thread. With no rows, both buffers may
/// be NULL. After a failure the contents of `out` are unspecified.
///
/// # Safety
/// `model` is NULL or live. `rows` holds `n_rows * n_columns` values, `out` has room for
/// `n_rows * eigenpipe_n_outputs(model)`, and no other thread writes to either during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_transform_f32(
    model: *const EigenpipeModel,
    rows: *const f32,
    n_rows: usize,
    n_columns: usize,
    out: *mut f32,
) -> EigenpipeStatus {
    // SAFETY: the caller makes the same promises.
    unsafe { transform(model, rows, n_rows, n_columns, out, Model::transform) }
}

/// As `eigenpipe_transform_f32`, in double precision.
///
/// # Safety
/// As for `eigenpipe_transform_f32`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_transform_f64(
    model: *const EigenpipeModel,
    rows: *const f64,
    n_rows: usize,
    n_columns: usize,
    out: *mut f64,
) -> EigenpipeStatus {
    // SAFETY: the caller makes the same promises.
    unsafe { transform(model, rows, n_rows, n_columns, out, Model::transform) }
}

/// As `eigenpipe_transform_f32`, for a model that ends with `Quantize`; any other is an error. Each
/// row's code is `eigenpipe_n_outputs(model)` bytes: `int8_t` values, or packed bits.
///
/// # Safety
/// As for `eigenpipe_transform_f32`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_quantize_f32(
    model: *const EigenpipeModel,
    rows: *const f32,
    n_rows: usize,
    n_columns: usize,
    out: *mut u8,
) -> EigenpipeStatus {
    // SAFETY: the caller makes the same promises.
    unsafe { transform(model, rows, n_rows, n_columns, out, Model::quantize) }
}

/// As `eigenpipe_quantize_f32`, from rows in double precision.
///
/// # Safety
/// As for `eigenpipe_transform_f32`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_quantize_f64(
    model: *const EigenpipeModel,
    rows: *const f64,
    n_rows: usize,
    n_columns: usize,
    out: *mut u8,
) -> EigenpipeStatus {
    // SAFETY: the caller makes the same promises.
    unsafe { transform(model, rows, n_rows, n_columns, out, Model::quantize) }
}

/// The message of this thread's latest failure, or "" if it has had none; never NULL. The text is
/// UTF-8, belongs to the library, and lasts until the thread's next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn eigenpipe_last_error() -> *const c_char {
    status::last_error()
}

/// Releases a model. NULL is ignored.
///
/// # Safety
/// `model` is NULL, or was loaded and has not been freed, and no other thread is using it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_free(model: *mut EigenpipeModel) {
    if !model.is_null() {
        // SAFETY: it came from `Box::into_raw` in `create`, and the caller gives it up.
        drop(unsafe { Box::from_raw(model) });
    }
}
