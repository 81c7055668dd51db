//! The number of threads, and the private pool that holds them.

use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

pub const MAX_THREADS: usize = 1024;

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Sets the number of threads, from 1 to [`MAX_THREADS`].
pub fn set_count(count: usize) {
    COUNT.store(count.clamp(1, MAX_THREADS), Relaxed);
}

pub fn count() -> usize {
    if COUNT.load(Relaxed) == 0 {
        let from = |name| {
            std::env::var(name).ok()?.split(',').next()?.trim().parse::<NonZero<usize>>().ok()
        };
        let count = from("EIGENPIPE_NUM_THREADS").or_else(|| from("OMP_NUM_THREADS"));
        set_count(
            count.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get),
        );
    }
    COUNT.load(Relaxed)
}

/// The threads that help the caller, or `None` if they cannot be had.
pub(super) fn helpers() -> Option<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    // Never wait: a thread that held the lock at a fork does not exist in the child.
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    // The parent's pool has no threads here, and dropping it would try to wake them.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    if slot.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() != count() - 1) {
        let builder = ThreadPoolBuilder::new().num_threads(count() - 1);
        *slot = Some((
            process,
            Arc::new(builder.thread_name(|index| format!("eigenpipe-{index}")).build().ok()?),
        ));
    }
    slot.as_ref().map(|(_, pool)| pool.clone())
}
