//! Refuses a job that will not fit before it allocates, since a failed allocation aborts.

use sysinfo::System;

use crate::{Error, Result};

/// Bytes for the small things that no estimate counts.
const HEADROOM: f64 = 16e6;
/// The `f64` values in one of OpenBLAS's buffers. It takes one for each thread that is inside it,
/// and ends the process if it cannot.
pub const BLAS_BUFFER: f64 = 4.3e6;

fn available_bytes() -> f64 {
    let mut system = System::new();
    system.refresh_memory();
    let container = system
        .cgroup_limits()
        .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    container.min(system.available_memory() + system.free_swap()) as f64
}

/// Whether `values` more `f64` can be held.
pub fn fits(values: f64) -> bool {
    let bytes = values * 8.0;
    if bytes > 256e6 && bytes > available_bytes() {
        return false;
    }
    // An address-space limit shows only when the memory is asked for.
    bytes < 1e6
        || std::hint::black_box(&mut Vec::<u8>::new())
            .try_reserve_exact((bytes + HEADROOM) as usize)
            .is_ok()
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
