//! The names of a model's columns, and the codes of their levels.

use std::borrow::Cow;
use std::ffi::{CString, c_char};
use std::sync::OnceLock;
use std::{ptr, slice};

use eigenpipe_runtime::file::ModelFile;

use crate::status::{Failure, report, to_c_string};
use crate::{EigenpipeModel, EigenpipeStatus, span};

/// The names of one side's columns as C strings, made when the first is asked for.
#[derive(Default)]
pub(crate) struct Names(OnceLock<Vec<CString>>);

impl Names {
    fn get(
        &self,
        file: &ModelFile,
        column: usize,
        name: fn(&ModelFile, usize) -> Option<Cow<'_, str>>,
    ) -> *const c_char {
        let all = || (0..).map_while(|at| name(file, at)).map(|own| to_c_string(&own)).collect();
        self.0.get_or_init(all).get(column).map_or(ptr::null(), |own| own.as_ptr())
    }
}

/// The label of an input column, or NULL if the model has no labels or no such column. The text is
/// UTF-8 and lasts as long as the model. An integer is given in decimal, and a NUL as `\0`.
///
/// # Safety
/// `model` is NULL, or was loaded and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_input_name(
    model: *const EigenpipeModel,
    column: usize,
) -> *const c_char {
    // SAFETY: the caller passes null or a live model.
    let model = unsafe { model.as_ref() };
    model.map_or(ptr::null(), |own| own.input_names.get(&own.file, column, ModelFile::input_name))
}

/// As `eigenpipe_input_name`, for an output column: `pca0` or `city_Oslo`, for example. It is NULL
/// if the outputs are the columns of an input without labels.
///
/// # Safety
/// `model` is NULL, or was loaded and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_output_name(
    model: *const EigenpipeModel,
    column: usize,
) -> *const c_char {
    // SAFETY: the caller passes null or a live model.
    let model = unsafe { model.as_ref() };
    model.map_or(ptr::null(), |own| own.output_names.get(&own.file, column, ModelFile::output_name))
}

/// 1 if an input column holds levels, whose codes `eigenpipe_level_code` gives, and otherwise 0.
///
/// # Safety
/// `model` is NULL, or was loaded and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_is_categorical(
    model: *const EigenpipeModel,
    column: usize,
) -> std::ffi::c_int {
    // SAFETY: the caller passes null or a live model.
    unsafe { model.as_ref() }.is_some_and(|own| own.file.is_categorical(column)).into()
}

/// Sets `*code` to the number that stands for a level in a row, or to NaN on failure. A missing
/// value needs no call: it is NaN.
///
/// The level is `length` bytes of UTF-8, which need not end with NUL. A number or a boolean is given
/// as its text, such as `3`, `0.5` or `true`. A level that training did not have gets a code if the
/// model accepts such levels, and is otherwise `EIGENPIPE_STATUS_UNKNOWN_LEVEL`.
///
/// # Safety
/// `model` is NULL or live, `text` points to `length` bytes, and `code` can be written to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn eigenpipe_level_code(
    model: *const EigenpipeModel,
    column: usize,
    text: *const c_char,
    length: usize,
    code: *mut f64,
) -> EigenpipeStatus {
    report(|| {
        span("code", code, 1, 1)?;
        let find = || {
            // SAFETY: the caller passes null or a live model.
            let model = unsafe { model.as_ref() };
            let model = model.ok_or_else(|| Failure::argument("model is a null pointer"))?;
            span("text", text, length, 1)?;
            // SAFETY: null and size were just checked, and the caller provides that many bytes.
            let text = unsafe { slice::from_raw_parts(text.cast::<u8>(), length) };
            Ok(model.file.level_code(column, text)?)
        };
        let found: Result<f64, Failure> = find();
        // SAFETY: null and alignment were checked above, and the caller says that it is writable.
        unsafe { code.write(*found.as_ref().unwrap_or(&f64::NAN)) };
        found.map(drop)
    })
}
