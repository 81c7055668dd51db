//! Loads and applies fitted eigenpipe models, with no LAPACK, no Python and no threads.
//!
//! Fit a pipeline in Python and call its `save`. [`Model::load`] reads the file, and
//! [`Model::transform`] maps row-major `f32` or `f64` rows into a slice of yours, bitwise as Python
//! does on the same machine.
//!
//! ```
//! use eigenpipe_runtime::Model;
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/golden/affine.safetensors");
//! let model = Model::load(path)?;
//! let rows = vec![0.5_f32; 3 * model.n_inputs()];
//! let mut scores = vec![0.0; 3 * model.n_outputs()];
//! model.transform(&rows, &mut scores)?;
//!
//! // Where no allocation is allowed, make a projector beforehand, one for each thread.
//! let mut projector = model.projector::<f32>();
//! let mut first = vec![0.0; model.n_outputs()];
//! projector.transform(&rows[..model.n_inputs()], &mut first)?;
//! assert_eq!(first, scores[..model.n_outputs()]);
//! # Ok::<(), eigenpipe_runtime::Error>(())
//! ```
//!
//! - **Threads.** The crate starts none. A [`Model`] is `Send + Sync`: share it, and give each
//!   thread its own rows. A row's result is bitwise identical alone and in any batch.
//! - **Columns** go by position. [`file::ModelFile`] has their labels in the model's order, the
//!   outputs' names and the fitted attributes. A categorical column holds the code that
//!   [`file::ModelFile::level_code`] gives, or NaN if its value is missing.
//! - **Bad input** is an [`Error`], not a panic: a damaged, foreign or newer file, slices of the
//!   wrong length, NaN or infinity.
//! - **The inverse** is another model, [`Model::inverse`].

#[doc(hidden)]
pub mod cholesky;
mod codes;
mod error;
mod explain;
pub mod file;
mod fuse;
mod inputs;
mod levels;
mod lower;
mod matrix;
mod model;
mod ops;
mod program;
mod regression_fill;
mod step;

pub use eigenpipe_simd::Real;
pub use error::{Error, Result};
#[doc(hidden)]
pub use fuse::{Fused, Sweep, fuse};
pub use levels::{Level, Levels};
#[doc(hidden)]
pub use lower::Slot;
pub use matrix::Matrix;
#[doc(hidden)]
pub use model::Compact;
pub use model::{Model, Projector};
#[doc(hidden)]
pub use ops::StoredMap;
#[doc(hidden)]
pub use program::suits_f32;
pub use regression_fill::{Dependence, RegressionFill};
#[doc(hidden)]
pub use regression_fill::{Regression, Solved};
pub use step::{
    Affine, Branch, Branches, Code, ColumnMap, Kernel, KernelMap, Linear, Link, Lookup,
    LookupColumn, Piecewise, Properties, Quantizer, RowNorm, Step, Table,
};
