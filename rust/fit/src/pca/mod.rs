//! The leading eigenpairs of a covariance, by the cheapest solver that keeps the accuracy promise.
//!
//! The solvers of a plan are tried in order. Each verifies its own answer and declines if it
//! cannot; the last one always answers.

mod data_matrix;
mod direct;
mod dominant;
mod iterative;
mod outlook;
mod plan;
mod probe;
mod problem;
mod refine;
mod residual;
mod solver;
mod svd;
pub mod verify;

pub(crate) use data_matrix::second_moment_product;
pub use plan::starts_from_covariance;
pub use problem::{Input, Problem};
pub use solver::Pca;
