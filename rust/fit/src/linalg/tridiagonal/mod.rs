//! The three stages of the dense symmetric eigenproblem.

mod back_transform;
mod deferred;
mod divide;
mod eigenpairs;
mod householder;
mod ql;
mod secular;
mod twisted;

pub use back_transform::back_transform;
pub use householder::Tridiagonalization;
