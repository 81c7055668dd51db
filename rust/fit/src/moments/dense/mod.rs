//! The pass over dense rows: each block is centred in cache and then multiplied.

mod centre;
mod corrections;
mod pass;
mod segment;

pub use pass::Pass;
pub use segment::Workspace;
