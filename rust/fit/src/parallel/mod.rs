//! Shares work between threads.
//!
//! - Sums are cut by the data's shape and merged in a fixed tree, so the number of threads never
//!   changes a result.
//! - Work is shared only inside [`watched`], which Python enters after it has released the GIL.
//! - No task waits for another. The caller works too, and then waits only for threads that hold
//!   one of its own tasks.
//! - A forked child starts a pool of its own, and never touches its parent's.

mod affinity;
mod for_each;
mod interrupt;
mod pool;
mod reduce;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use affinity::Affinity;
pub use for_each::for_each;
pub use interrupt::{Watcher, checkpoint, checkpoint_after, report, watched};
pub(crate) use pool::lock;
pub use pool::{MAX_THREADS, count, set_count};
pub use reduce::reduce;

/// Work, in processor cycles, that repays waking another thread.
pub const PARALLEL_CYCLES: f64 = 4e5;

/// `0..total` in consecutive pieces of `size`.
pub fn pieces(
    total: usize,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send + Clone {
    (0..total).step_by(size.max(1)).map(move |start| start..total.min(start + size.max(1)))
}
