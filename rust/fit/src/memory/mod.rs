//! Refuses a job that will not fit before it allocates, since a failed allocation aborts.

mod cgroup;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sysinfo::System;

use crate::{Error, Result};

/// The advice when nothing in the call could be smaller.
pub const RAISE: &str = "Raise the limit on memory.";
/// Bytes for the small things that no estimate counts.
const HEADROOM: f64 = 16e6;
/// The `f64` values in the buffer that OpenBLAS maps for a thread.
pub const BLAS_BUFFER: f64 = 4.3e6;
/// The address space that a new thread can take, for its stack, its heap and that buffer.
const THREAD_BYTES: f64 = 2e8;

/// The bytes of the latest large job that was let through, which it may not have taken yet.
static PROMISED: AtomicU64 = AtomicU64::new(0);

fn available_bytes() -> f64 {
    let free = System::new().map_or(u64::MAX, |mut system| {
        system.refresh_memory();
        system.available_memory() + system.free_swap()
    });
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroup::room(&groups, "/sys/fs/cgroup".as_ref()).min(free) as f64
}

/// Whether `values` more `f64` can be held.
pub fn fits(values: f64) -> bool {
    let bytes = values * 8.0;
    if bytes > 256e6 && bytes > available_bytes() {
        return false;
    }
    let fits = bytes < 2e5 || can_map(bytes + HEADROOM);
    if fits && bytes > HEADROOM {
        PROMISED.store(bytes as u64, Relaxed);
    }
    fits
}

/// An address-space limit shows only when the memory is asked for.
fn can_map(bytes: f64) -> bool {
    std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_ok()
}

/// Whether one more thread can join a job without taking the memory that the job was promised.
pub fn has_room_for_a_thread() -> bool {
    can_map(PROMISED.load(Relaxed) as f64 + THREAD_BYTES)
}

/// Fails unless `values` more `f64` can be held, saying what `job` needs and what to do `instead`.
pub fn require(values: f64, job: impl FnOnce() -> String, instead: &str) -> Result<()> {
    if fits(values) {
        return Ok(());
    }
    let gigabytes = (values * 8.0 + HEADROOM) / 1e9;
    Err(Error::Memory(format!(
        "{} needs about {gigabytes:.1} GB of memory, more than is available. {instead}",
        job()
    )))
}
