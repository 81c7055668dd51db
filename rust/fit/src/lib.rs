//! Mergeable summaries of rows, and their exact eigendecomposition.
//!
//! Rows come from a [`Source`](source::Source). A [`View`] answers a stage's questions about them,
//! gathering and solving no more than is asked, and [`apply`] maps them through a fitted model.

mod apply;
pub mod diagnose;
mod error;
pub mod gather;
pub mod linalg;
pub mod memory;
mod quantiles;
mod rows;
mod solve;
pub mod solvers;
pub mod source;
pub mod sparse;
mod statistics;
pub mod stream;
mod summary;
mod table;
pub mod threads;
mod view;
mod weights;

pub use apply::{Applier, apply};
pub use error::{Error, Result};
pub use quantiles::quantiles;
pub use rows::{Reader, Rows};
pub use solve::Eigen;
pub use summary::Summary;
pub use view::View;
