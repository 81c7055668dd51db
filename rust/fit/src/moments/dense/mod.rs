//! The pass over dense rows: each block is centred in cache and then multiplied.

mod about_zero;
mod blocking;
mod centre;
mod corrections;
mod products;
mod segment;

pub use blocking::Blocking;
pub use centre::{Centred, Form};
pub use segment::Workspace;
