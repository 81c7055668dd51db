//! Mergeable moments of rows, and their exact eigendecomposition.
//!
//! Rows come from a [`Source`](data::Source). A [`StageInput`](stage_input::StageInput) answers a
//! stage's questions about them, accumulating and solving no more than is asked, and [`transform`]
//! maps them through a fitted model.

pub mod batched;
pub mod data;
pub mod diagnose;
mod error;
pub mod linalg;
pub mod memory;
pub mod methods;
pub mod moments;
pub mod parallel;
mod pca;
pub mod precision;
pub mod stage_input;
pub mod transform;

pub use error::{Error, Result};
