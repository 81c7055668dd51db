//! Where rows come from. A source converts blocks as they are read and is never copied whole.

mod blocks;
mod columns;
mod compact;
mod convert;
mod element;
pub mod factorize;
mod mapped;
mod masked;
mod rows;
mod source;
pub mod sparse;
mod strided;
mod transpose;
mod weights;

pub use blocks::{Joined, Stacked};
pub use columns::{Bits, Chunk, Columns, Values};
pub(crate) use compact::CompactRows;
pub use element::Element;
pub use mapped::{Mapped, map_rows};
pub use masked::Masked;
pub(crate) use rows::SLACK;
pub use rows::{Block, Reader, Rows};
pub(crate) use source::either_float;
pub use source::{Floats, Shared, Source};
pub use sparse::Sparse;
pub use strided::{Layout, Strided};
