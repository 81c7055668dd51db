/// Why a fit or a batch transform failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    /// A column whose variance `f64` cannot hold.
    #[error("the variance of column {column} is outside the range of float64")]
    Range { column: usize },
    /// Something was asked of a summary that only its rows could tell.
    #[error("{0} needs the rows, which are gone")]
    RowsGone(&'static str),
    #[error("{0}")]
    Memory(String),
    #[error("interrupted")]
    Interrupted,
    #[error("the solver failed: {0}")]
    Solver(String),
    #[error(transparent)]
    Runtime(#[from] eigenpipe_runtime::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn non_finite(row: usize, column: usize, value: f64) -> Self {
        eigenpipe_runtime::Error::NonFinite { row, column, value }.into()
    }

    /// Renumbers an error about a block that began at row `first`.
    pub(crate) fn at_block(error: eigenpipe_runtime::Error, first: usize) -> Self {
        use eigenpipe_runtime::Error::{NonFinite, Overflow, UnknownLevel};
        match error {
            NonFinite { row, column, value } => Self::non_finite(first + row, column, value),
            UnknownLevel { row, column, value, nearest } => {
                UnknownLevel { row: first + row, column, value, nearest }.into()
            }
            Overflow { row } => Overflow { row: first + row }.into(),
            other => other.into(),
        }
    }
}

impl From<ndarray_linalg::error::LinalgError> for Error {
    fn from(error: ndarray_linalg::error::LinalgError) -> Self {
        Self::Solver(error.to_string())
    }
}
