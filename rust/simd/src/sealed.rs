//! The kernels' unsafe loops trust what a term and a sink say of their sizes, so no other crate
//! may add one.

pub trait Sealed {}
