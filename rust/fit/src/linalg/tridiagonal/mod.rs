//! The three stages of the dense symmetric eigenproblem.

mod back_transform;
mod eigenpairs;
mod householder;

pub use back_transform::back_transform;
pub use householder::Tridiagonalization;
