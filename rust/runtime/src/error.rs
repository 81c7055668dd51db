/// Why a model could not be built, read or applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Steps or buffers whose sizes or numbers do not make sense.
    #[error("{0}")]
    Invalid(String),
    /// NaN or infinity in the input. Rows and columns count from 0.
    #[error("the input has {value} at row {row}, column {column}")]
    NonFinite { row: usize, column: usize, value: f64 },
    /// A level that the model was not fitted on and does not accept. `value` is its code, the
    /// number itself in a numeric column, or NaN if it is missing. `nearest` is the closest known one.
    #[error("the input has a level that training did not have at row {row}, column {column}")]
    UnknownLevel { row: usize, column: usize, value: f64, nearest: f64 },
    /// A level that has no code, since the model does not accept it. `column` is ready to print.
    #[error(
        "column {column} has the level {level:?}, which training did not have{}",
        nearest.as_ref().map(|own| format!("; the nearest is {own:?}")).unwrap_or_default()
    )]
    RefusedLevel { column: String, level: String, nearest: Option<String> },
    /// A finite row whose result the output type cannot hold.
    #[error("the result for row {row} is too large for its floating-point type")]
    Overflow { row: usize },
    /// A file of some other kind.
    #[error("not an eigenpipe {expected} file: {reason}")]
    Foreign { expected: &'static str, reason: String },
    /// An eigenpipe file that was cut short or altered.
    #[error("the file is damaged: {0}")]
    Damaged(String),
    /// A file from a later release.
    #[error(
        "the file has format {found}, which is newer than this release reads \
         (up to {supported}). Upgrade eigenpipe."
    )]
    Newer { found: u64, supported: u64 },
    /// A file could not be opened, read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Invalid`] with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
