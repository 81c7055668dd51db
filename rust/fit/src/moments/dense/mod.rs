//! The pass over dense rows: each block is centred in cache and then multiplied.

mod about_zero;
mod bands;
mod blocking;
mod centre;
mod corrections;
mod products;
mod segment;

pub use bands::by_column_bands;
pub use blocking::Blocking;
pub use centre::{Centred, Form};
pub use segment::Workspace;
