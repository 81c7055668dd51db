//! Opens eigenpipe's private copy of OpenBLAS and forwards LAPACK calls to it.
//!
//! The library is opened at the first fit, so a process that only transforms never maps it. Its
//! symbols start with `scipy_`; this crate defines the plain names that `lapack-sys` and
//! `cblas-sys` link to. Call [`load`] before any of them.

mod forward;
mod gate;
mod library;

pub use library::{is_loaded, load, set_folder};
