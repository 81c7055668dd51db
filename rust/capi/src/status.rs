//! How failures cross into C: a status, and a message kept for each thread.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use eigenpipe_runtime::Error;

/// The outcome of a call. After any but 0, `eigenpipe_last_error` has the details.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum EigenpipeStatus {
    /// Success.
    Ok = 0,
    /// A null or misaligned pointer, an impossible length, buffers that overlap, or a wrong column.
    BadArgument = 1,
    /// `n_columns` is not the model's number of inputs.
    WrongWidth = 2,
    /// The input holds infinity, or NaN that the model does not fill.
    NonFinite = 3,
    /// A result is too large for its floating-point type.
    Overflow = 4,
    /// The file could not be read.
    Io = 5,
    /// The file is not an eigenpipe model.
    ForeignFile = 6,
    /// The file was cut short or altered.
    DamagedFile = 7,
    /// The file has a later format than this library reads.
    NewerFile = 8,
    /// A bug in the library.
    Internal = 9,
    /// A level that training did not have, and that the model does not accept.
    UnknownLevel = 10,
}

pub(crate) struct Failure(pub EigenpipeStatus, pub String);

impl Failure {
    pub fn argument(message: impl Into<String>) -> Self {
        Self(EigenpipeStatus::BadArgument, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid(_) => EigenpipeStatus::BadArgument,
            Error::NonFinite { .. } => EigenpipeStatus::NonFinite,
            Error::UnknownLevel { .. } | Error::RefusedLevel { .. } => {
                EigenpipeStatus::UnknownLevel
            }
            Error::Overflow { .. } => EigenpipeStatus::Overflow,
            Error::Io(_) => EigenpipeStatus::Io,
            Error::Foreign { .. } => EigenpipeStatus::ForeignFile,
            Error::Damaged(_) => EigenpipeStatus::DamagedFile,
            Error::Newer { .. } => EigenpipeStatus::NewerFile,
            _ => EigenpipeStatus::Internal,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Text from a file may hold NUL, which would cut it short.
pub(crate) fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

pub(crate) fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs `call`, and turns its failure or panic into a status.
#[inline]
pub(crate) fn report(call: impl FnOnce() -> Result<(), Failure>) -> EigenpipeStatus {
    let Failure(status, message) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return EigenpipeStatus::Ok,
        Ok(Err(failure)) => failure,
        Err(_) => Failure(EigenpipeStatus::Internal, "eigenpipe met an internal error".into()),
    };
    // A thread that is exiting has nowhere to keep the message.
    let _ = LAST_ERROR.try_with(|last| last.replace(to_c_string(&message)));
    status
}
