//! The model file. `docs/format.md` specifies it.

mod column_maps;
mod columns;
#[doc(hidden)]
pub mod container;
mod limits;
mod model_file;
mod regression_fill;
mod replace;
#[doc(hidden)]
pub mod steps;

pub use columns::OutputNames;
pub use container::Tensor;
pub use model_file::{Label, ModelFile};
#[doc(hidden)]
pub use replace::replace_file;
