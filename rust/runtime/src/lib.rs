//! Loads and applies fitted eigenpipe models, with no LAPACK, no Python and no threads.

mod error;
pub mod file;
mod fuse;
#[doc(hidden)]
pub mod kernel;
mod matrix;
mod model;
mod ops;
mod program;
mod step;

pub use error::{Error, Result};
#[doc(hidden)]
pub use fuse::Fused;
pub use kernel::Real;
pub use matrix::Matrix;
pub use model::{Model, Projector};
#[doc(hidden)]
pub use ops::map_stored;
pub use step::{Affine, Kernel, KernelMap, Linear, Step};
