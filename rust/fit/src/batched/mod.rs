//! Solvers for rows that come in batches. The caller makes each pass, wherever the rows are.

mod lanczos;
mod product;
mod stand_ins;

pub use lanczos::block_size;
pub(crate) use lanczos::leading_pairs;
pub use product::{Product, batch_product};
pub(crate) use stand_ins::stand_ins;
